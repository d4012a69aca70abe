"""-w and --budget on older kernels, and the waits that need a disk, a network or a cgroup of their own."""
import re

import pytest

from incidents import functions
from other_waits import check_other_wait, file_lock_cycle, trace_stall
from reports import MS, Report, label
from staging import KERNELS, always_on, on

IN_TMP = "export FOLDER=/tmp; "
SLOW_DISK = """
    for name in configfs crc16 crc32c_generic mbcache jbd2 ext4; do [ ! -e /$name.ko ] || insmod /$name.ko || :; done
    if [ ! -d /disk ]; then
        insmod /null_blk.ko memory_backed=1 irqmode=2 completion_nsec=20000000 gb=1
        /usr/bin/mke2fs -q -t ext4 -b 4096 -J size=4 -E nodiscard /dev/nullb0 16384; mkdir /disk; mount -t ext4 /dev/nullb0 /disk
    fi >&2
    export FOLDER=/disk
"""


@on("6.1", "arm64")
@pytest.mark.parametrize("stall", ["ofd", "semaphore"])
def test_each_wait(guest, stall):
    assert check_other_wait(lambda script: guest.sh(IN_TMP + script), stall) == pytest.approx(1, abs=0.1)


@on("6.12")
@pytest.mark.parametrize("stall", ["socket", "rcu"])
def test_the_object_and_the_holder(guest, stall):
    check_other_wait(lambda script: guest.sh(IN_TMP + "ip link set lo up; " + script), stall)


@on("6.12", "arm64")
def test_a_deadlock_on_file_locks(guest):
    [cycle] = Report(guest.sh(IN_TMP + file_lock_cycle("--format json"))).json["deadlocks"]
    assert sorted(step["lock"]["path"][-2:] for step in cycle) == ["/a", "/b"]


@on("6.1", "rt")
def test_the_journal_and_what_its_commit_waits_for(guest):
    report, own_clock = trace_stall(guest.sh, "-w --by comm,type,lock,holder-comm", "journal 3", SLOW_DISK)
    row = report.where(comm="victim", type="journal")[0]
    assert report.time(comm="victim") == pytest.approx(own_clock, rel=0.1)
    assert (row["lock"]["instance"], row["holder-comm"]) == ("jbd2/nullb0-8", "jbd2/nullb0-8")
    assert row["asleep_ns"] > 0.5 * row["wait_total_ns"]
    assert any("jbd2_journal_commit_transaction" in functions(reason["stack"]) for reason in row["reasons"])


@on("6.1")
def test_a_call_that_restarts_for_the_rtnl_lock(guest):
    report, _ = trace_stall(guest.sh, "-w", "rtnl 5", IN_TMP + "grep -q veth /proc/modules || insmod /veth.ko; ")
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
    assert report.json["budget"]["unclassified_ns"] == pytest.approx(sleeps["total_ns"], rel=0.1)


@on("6.12")
@pytest.mark.parametrize("limit, stall, cause", [("20000 100000 >cpu.max", "long-hold", "holder-throttled"),
                                                 ("5M >memory.high", "growth", "holder-reclaim")])
def test_a_cgroups_limit_is_named_as_the_cause(guest, limit, stall, cause):
    report = Report(guest.sh(f"""
        mkdir -p /cg; mount -t cgroup2 none /cg; echo +cpu +memory >/cg/cgroup.subtree_control
        mkdir /cg/limited; (cd /cg/limited; echo {limit})
        lockstat --explain --format json sh -c 'echo $$ >/cg/limited/cgroup.procs; exec stalls {stall} 2'
        rmdir /cg/limited; umount /cg"""))
    first, budget = report.json["findings"][0], report.json["budget"]
    assert (label(first["lock"]), first["cause"]) == ("cache_lock", cause), first["text"]
    assert (budget["throttled_ns"] > 0.5 * budget["runnable_ns"]) == (cause == "holder-throttled")


@on("6.12")
def test_a_new_process_is_not_charged_with_its_cgroups_earlier_throttling(guest):
    budget = Report(guest.sh("""
        mkdir -p /cg; mount -t cgroup2 none /cg; echo +cpu >/cg/cgroup.subtree_control; mkdir /cg/limited
        (echo 0 >/cg/limited/cgroup.procs; echo 20000 100000 >/cg/limited/cpu.max
         until grep -q 'nr_throttled [1-9][0-9]' /cg/limited/cpu.stat; do :; done; echo max >/cg/limited/cpu.max
         lockstat --budget --format json taskset 1 workload offset -n 2 -s 0.3)
        rmdir /cg/limited; umount /cg""")).json["budget"]
    assert budget["runnable_ns"] > 0 and budget["throttled_ns"] == 0


@on("6.1")
def test_a_buffer_that_another_task_is_reading(guest):
    report = Report(guest.sh(SLOW_DISK + """
        for i in $(seq 10); do mkdir /disk/$i; touch /disk/$i/file; done
        umount /disk; mount -t ext4 /dev/nullb0 /disk
        lockstat -Y bit -l --format json sh -c 'for i in 1 2 3 4; do (for d in $(seq 10); do test -e /disk/$d/b$i || :; done) & done; wait'"""))
    # This kernel's __lock_buffer() ends in a tail call, and so leaves no frame.
    assert (label(report.rows[0]["lock"]), report.rows[0]["lock"]["type"]) == ("bit_lock", "bit")
    assert report.time() > 20 * MS


@on(*KERNELS, "7.3", "arm64")
@always_on("rt")
def test_the_verifier_takes_the_budget_with_all_else(guest):
    options = "--budget -v --by syscall,lock,thread,holder-site --slowest 1 --min-wait 1us -I 1m"
    report, own_clock = trace_stall(guest.sh, options, "flock", IN_TMP)
    assert report.json["budget"]["other_waits_ns"] == pytest.approx(own_clock, rel=0.1)
    assert label(report.rows[0]["lock"]) == "file_lock"
