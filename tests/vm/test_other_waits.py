"""-w and --budget on older kernels, and the waits that need a disk, a network or a cgroup of their own."""
import re

import pytest

from chains import text_of
from incidents import functions
from other_waits import OPTIONS, check_other_wait, file_lock_cycle, in_own_folder, trace_stall
from reports import MS, Report, label
from staging import IN_TMP, KERNELS, SLOW_DISK, in_step, on, quick_on
from user_locks import STAGED, has_lock


@on("6.1", "6.12", "arm64")
@pytest.mark.parametrize("stall", ["ofd", "semaphore", "socket", "rcu"])
def test_the_object_and_the_holder(guest, stall):
    check_other_wait(trace_stall(guest.sh, OPTIONS, stall, IN_TMP + "ip link set lo up; ")[0], stall)


@on("6.12", "arm64")
@quick_on("6.12")
def test_a_deadlock_on_file_locks(guest):
    [cycle] = Report(guest.sh(IN_TMP + file_lock_cycle("--format json"))).json["deadlocks"]
    assert sorted(step["lock"]["path"][-2:] for step in cycle) == ["/a", "/b"]


@on("6.1", "rt")
@quick_on("6.1")
def test_the_journal_and_what_its_commit_waits_for(guest):
    report, _ = trace_stall(guest.sh, OPTIONS, "journal 3", SLOW_DISK)
    row = report.where(comm="victim", type="journal")[0]
    assert (row["lock"]["instance"], row["holder-comm"]) == ("jbd2/nullb0-8", "jbd2/nullb0-8")
    assert any("jbd2_journal_commit_transaction" in functions(reason["stack"]) for reason in row["reasons"])


@on("6.1")
@quick_on("6.1")
def test_a_call_that_restarts_for_the_rtnl_lock(guest):
    """Counting begins once a sample has caught a restart, so the trace goes on until then."""
    report = Report(guest.sh(IN_TMP + """
        grep -q veth /proc/modules || insmod /veth.ko
        : >intervals; lockstat -uw --by lock,comm -I 1s --format json stalls rtnl 100 >intervals 2>/dev/null &
        until grep -q 'restarted call.*restarted about' intervals; do kill -0 $!; sleep 0.2; done
        kill $!; wait $! || :; while pidof stalls victim culprit >/dev/null; do sleep 0.1; done
        grep -m1 'restarted call.*restarted about' intervals"""))
    assert report.time(lock="restarted call", comm="victim") > 0
    assert re.search(r"read\(\) of victim was restarted about \d+ times a second", str(report.json["notes"]))


@on("6.12")
@pytest.mark.parametrize("is_early", [False, True])
def test_a_sleep_of_no_known_kind_has_its_stack(guest, is_early):
    """The module's command waits for a completion."""
    script = "stage 'rwsem_r 1 0' & stage 'await 1'; lockstat --budget --format json -p $! -d 0.5; stage release; wait" \
        if is_early else "lockstat --budget --format json stage 'mutex_sleep 1 500000'"
    report = Report(guest.sh(script))
    sleeps = report.json["unclassified_kernel_sleeps"]
    assert "stage_write" in functions(sleeps["rows"][0]["stack"])
    assert report.json["budget"]["unclassified_ns"] >= 500 * MS <= sleeps["total_ns"]


@on("6.12")
@quick_on("6.12")
def test_a_new_process_is_not_charged_with_its_cgroups_earlier_throttling(guest):
    budget = Report(guest.sh("""
        mkdir -p /cg; mount -t cgroup2 none /cg; echo +cpu >/cg/cgroup.subtree_control; mkdir /cg/limited
        (echo 0 >/cg/limited/cgroup.procs; echo 20000 100000 >/cg/limited/cpu.max
         until grep -q 'nr_throttled [1-9][0-9]' /cg/limited/cpu.stat; do :; done; echo max >/cg/limited/cpu.max
         lockstat --budget --format json taskset 1 workload offset -n 2 -s 0.3)
        rmdir /cg/limited; umount /cg""")).json["budget"]
    assert budget["runnable_ns"] > 0 and budget["throttled_ns"] == 0


@on("6.12")
@quick_on("6.12")
def test_a_parent_cgroups_throttling_is_counted(guest):
    budget = Report(guest.sh("""
        mkdir -p /cg; mount -t cgroup2 none /cg; echo +cpu >/cg/cgroup.subtree_control; mkdir -p /cg/limited/child
        echo +cpu >/cg/limited/cgroup.subtree_control; echo 10000 50000 >/cg/limited/cpu.max
        lockstat --budget --format json sh -c "echo 0 >/cg/limited/child/cgroup.procs
            until grep -q 'nr_throttled [1-9][0-9]' /cg/limited/cpu.stat; do :; done"
        rmdir /cg/limited/child /cg/limited; umount /cg""")).json["budget"]
    assert 0 < budget["throttled_ns"] <= budget["runnable_ns"]


@on("6.1")
@quick_on("6.1")
def test_a_buffer_that_another_task_is_reading(guest):
    report = Report(guest.sh(SLOW_DISK + """
        for i in $(seq 10); do mkdir /disk/$i; touch /disk/$i/file; done
        umount /disk; mount -t ext4 /dev/nullb0 /disk
        lockstat -Y bit -l --format json sh -c 'for i in 1 2 3 4; do (for d in $(seq 10); do test -e /disk/$d/b$i || :; done) & done; wait'"""))
    # This kernel's __lock_buffer() ends in a tail call, and so leaves no frame.
    assert (label(report.rows[0]["lock"]), report.rows[0]["lock"]["type"]) == ("bit_lock", "bit")
    assert report.time() > 20 * MS


@on(*KERNELS, "7.3", "arm64")
@quick_on(*KERNELS)
def test_the_verifier_takes_all_sources_at_once_and_each_sees_its_waits(guest):
    options = "--budget -v --by comm,type,class,syscall,thread,holder-comm,holder-site,caller --slowest 1 --min-wait 1us -I 1h"
    script = "stalls flock 0; locks mutex 0 2 60000; workload queue 100"
    report = Report(guest.sh(IN_TMP + in_own_folder(in_step(options, script))))
    assert report.time(comm="victim", **{"class": "file_lock", "holder-comm": "culprit"}) > 0
    assert has_lock(report, *STAGED["locks mutex"])
    assert "read_line start_thread" in text_of(report.where(comm="waiter", caller="n_tty_read", syscall="read")[0]["stack"])
    for part, wait_type in ("other_waits", "file-lock"), ("user_locks", "user-mutex"):
        assert report.json["budget"][f"{part}_ns"] >= report.time(type=wait_type)
