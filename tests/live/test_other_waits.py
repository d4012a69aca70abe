"""-w: the kernel's waits that fire no lock tracepoint."""
import re
import subprocess
import sys
from pathlib import Path

import pytest

from other_waits import OTHER_WAITS, check_other_wait, file_lock_cycle, trace_stall
from reports import Report, label
from tracing import run, started, trace, wait_until


@pytest.mark.parametrize("stall", OTHER_WAITS)
def test_each_wait_has_its_object_its_holder_and_its_time(shell, stall):
    if stall == "vma" and "__vma_start_write" not in Path("/proc/kallsyms").read_text():
        pytest.skip("this kernel's VMA locks are rwsems")
    assert check_other_wait(shell, stall, 3 if stall == "vma" else 1) == pytest.approx(1, abs=0.1)


def test_without_the_option_nothing_changes(shell):
    assert not trace_stall(shell, "", "flock 0.3")[0].where(type="file-lock")


@pytest.mark.parametrize("options, expected", [("-Y other", True), ("-Y file-lock", True), ("-Y folio", False),
                                               ("-w -L file_lock", True), ("-w --min-wait 1s", False)])
def test_filters(shell, options, expected):
    assert bool(trace_stall(shell, options, "flock 0.3")[0].where(type="file-lock")) == expected


def test_a_chain_leads_from_a_user_lock_to_a_file_lock(shell):
    report, _ = trace_stall(shell, "-uw --by type,holder-comm", "chain")
    [link] = report.where(type="user-mutex")[0]["reasons"][0]["chain"]
    assert (label(link["lock"]), label(link["holder"])) == ("file_lock", "culprit")


def test_the_slowest_wait_and_a_saved_profile(shell, tmp_path):
    live, _ = trace_stall(shell, f"-wlo --slowest 1 --save {tmp_path}/saved", "fcntl 0.3")
    [slow] = live.json["slowest"]
    assert (slow["lock"]["path"].split("/")[-1], label(slow["holder"])) == ("run.lock", "culprit")
    assert re.search(r"/run\.lock on \d+:\d+, inode \d+, offset 100", run("-i", tmp_path / "saved", "-l").stdout)


def asleep_in_flock(pid):
    return wait_until(lambda: re.search(rf"-> FLOCK .* {pid} ", Path("/proc/locks").read_text()))


@pytest.mark.parametrize("nr_waiters", [2, 32])
def test_tasks_blocked_before_name_the_holder_and_not_another_waiter(tmp_path, nr_waiters):
    path, waiters = tmp_path / "lock", []
    with started("flock", "-F", path, "sh", "-c", "echo; exec sleep 60", stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        for _ in range(nr_waiters):
            waiters.append(subprocess.Popen(["flock", path, "true"]))
            asleep_in_flock(waiters[-1].pid)
        blocked = trace("-w", "-p", ",".join(str(each.pid) for each in waiters), "-d", 0.3).json["blocked"]
    assert [each.wait() for each in waiters] == [0] * nr_waiters
    assert [(task["holder"]["tid"], task["lock"]["inode"]) for task in blocked] == [(holder.pid, path.stat().st_ino)] * nr_waiters


def test_a_file_lock_that_has_outlived_its_taker(tmp_path):
    with open(tmp_path / "lock", "w") as file:
        subprocess.run(["flock", str(file.fileno())], pass_fds=[file.fileno()], check=True)
        with started("flock", file.name, "true") as waiter:
            asleep_in_flock(waiter.pid)
            assert "a process that shares its open file holds it" in run("-w", "-p", waiter.pid, "-d", 0.3).stdout


def test_a_deadlock_on_file_locks(shell):
    [cycle] = Report(shell(file_lock_cycle("--format json"))).json["deadlocks"]
    assert sorted(step["lock"]["path"][-2:] for step in cycle) == ["/a", "/b"]


def test_a_flock_that_a_child_has_inherited_is_no_deadlock(tmp_path):
    script = "import fcntl, os, time\nwhile True:\n    file = open('file', 'w'); fcntl.flock(file, fcntl.LOCK_EX)\n" \
             "    if not os.fork(): time.sleep(1.5); os._exit(0)\n    file.close()"
    report = trace("-w", "-d", 0.7, sys.executable, "-c", script, cwd=tmp_path)
    assert report.only(type="file-lock")["unfinished"] == 1 and not report.json["deadlocks"]
