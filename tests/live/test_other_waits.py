"""-w: the kernel's waits that fire no lock tracepoint."""
import contextlib
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from other_waits import OPTIONS, OTHER_WAITS, check_other_wait, skip_if_it_is_an_rwsem, trace_stall
from reports import label
from tracing import PROGRAMS, finish, run, started, trace, traced_shell, tracing, wait_until


@pytest.mark.parametrize("stall", OTHER_WAITS)
def test_each_wait_has_its_object_and_its_holder(stall):
    skip_if_it_is_an_rwsem(stall)
    wait_type = OTHER_WAITS[stall][0]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, traced_shell(*OPTIONS.split(), "-I", "200ms", cwd=folder) as shell:
        shell.start(PROGRAMS / "stalls", stall, 100)
        holder = {} if stall == "rcu" else {"holder-comm": "culprit"}
        report = shell.gather_until(lambda report: report.count(comm="victim", type=wait_type, **holder))
        connections = re.findall(r"0100007F:(\w+) 0100007F:(\w+)", Path("/proc/net/tcp").read_text())
    check_other_wait(report, stall)
    # A task that is woken as it leaves its CPU is on no wait queue, so its socket is not known.
    for instance in filter(None, (row["lock"]["instance"] for row in report.where(comm="victim", type="socket"))):
        assert tuple(f"{int(port):04X}" for port in re.findall(r":(\d+)", instance)) in connections


def test_without_the_option_nothing_changes(shell):
    assert not trace_stall(shell, "", "flock 0.1")[0].where(type="file-lock")


@pytest.mark.parametrize("options, expected", [("-Y other", True), ("-Y file-lock", True), ("-Y folio", False),
                                               ("-w -L file_lock", True), ("-w --min-wait 1h", False)])
def test_filters(shell, options, expected):
    assert bool(trace_stall(shell, options, "flock 0.1")[0].where(type="file-lock")) == expected


def test_a_chain_leads_from_a_user_lock_to_a_file_lock(shell):
    report, _ = trace_stall(shell, "-uw --by type,holder-comm", "chain 0.2")
    assert ("file_lock", "culprit") in {(label(link["lock"]), label(link["holder"])) for row in report.where(type="user-mutex")
                                        for reason in row["reasons"] for link in reason["chain"]}


def test_the_slowest_wait_and_a_saved_profile(shell, tmp_path):
    live, _ = trace_stall(shell, f"-Y file-lock -lo --slowest 100 --save {tmp_path}/saved", "fcntl 0.1")
    assert ("run.lock", "culprit") in {(Path(slow["lock"]["path"]).name, label(slow["holder"])) for slow in live.json["slowest"]}
    assert re.search(r"/run\.lock on \d+:\d+, inode \d+, offset 100", run("-i", tmp_path / "saved", "-l").stdout)


def asleep_in_flock(pid, kind="FLOCK"):
    """A request is listed just before its task sleeps."""
    wait_until(lambda: re.search(rf"-> {kind} .* {pid} ", Path("/proc/locks").read_text()) and Path(f"/proc/{pid}/wchan").read_text() != "0")


@pytest.mark.parametrize("nr_waiters", [2, 32])
def test_tasks_blocked_before_name_the_holder_and_not_another_waiter(tmp_path, nr_waiters):
    path, waiters = tmp_path / "lock", []
    with started("flock", "-F", path, "sh", "-c", "echo; exec sleep 60", stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        for _ in range(nr_waiters):
            waiters.append(subprocess.Popen(["flock", path, "true"]))
            asleep_in_flock(waiters[-1].pid)
        blocked = trace("-w", "-p", ",".join(str(each.pid) for each in waiters), "-d", 0.05).json["blocked"]
    assert [each.wait() for each in waiters] == [0] * nr_waiters
    assert [(task["holder"]["tid"], task["lock"]["inode"]) for task in blocked] == [(holder.pid, path.stat().st_ino)] * nr_waiters


def test_each_range_of_a_file_has_its_own_holder(tmp_path):
    def take(offset):
        script = f"import fcntl, time; fcntl.lockf(file := open('lock', 'a'), fcntl.LOCK_EX, 1, {offset}); print(flush=True); time.sleep(60)"
        return stack.enter_context(started(sys.executable, "-c", script, cwd=tmp_path, stdout=subprocess.PIPE))

    with contextlib.ExitStack() as stack:
        holders = {offset: take(offset) for offset in (7, 5000)}
        for holder in holders.values():
            holder.stdout.readline()
        tracer = stack.enter_context(tracing("-a", "-Y", "file-lock", "--by", "process,lock,holder-process", "--format", "json"))
        waiters = {offset: take(offset) for offset in holders}
        for waiter in waiters.values():
            asleep_in_flock(waiter.pid, "POSIX")
        report = finish(tracer)
    for offset, waiter in waiters.items():
        assert {(row["lock"]["instance"].rpartition(", ")[2], row["holder-process"]["pid"]) for row in report.of_process(waiter.pid).rows
                if row["holder-process"]["pid"]} == {(f"offset {offset}", holders[offset].pid)}


def test_a_semaphore_set_has_its_id():
    """The set that is waited for is not the first, whose id would be 0."""
    script = "import ctypes; libc = ctypes.CDLL(None); libc.semget(0, 1, 0o600); print(id := libc.semget(0, 1, 0o600), flush=True); " \
             "libc.semop(id, (ctypes.c_short * 3)(0, -1, 0), 1)"
    with started("unshare", "-i", sys.executable, "-c", script, stdout=subprocess.PIPE) as waiter:
        semid = int(waiter.stdout.readline())
        wait_until(lambda: "semtimedop" in Path(f"/proc/{waiter.pid}/wchan").read_text())
        [task] = trace("-w", "-p", waiter.pid, "-d", 0.05).json["blocked"]
    assert task["lock"]["instance"] == f"semid {semid}"


def test_a_file_lock_that_has_outlived_its_taker(tmp_path):
    with open(tmp_path / "lock", "w") as file:
        subprocess.run(["flock", str(file.fileno())], pass_fds=[file.fileno()], check=True)
        with started("flock", file.name, "true") as waiter:
            asleep_in_flock(waiter.pid)
            assert "a process that shares its open file holds it" in run("-w", "-p", waiter.pid, "-d", 0.05).stdout


def test_a_flock_that_a_child_has_inherited_is_no_deadlock(tmp_path):
    script = "import fcntl, os, time\nwhile True:\n    file = open('file', 'w'); fcntl.flock(file, fcntl.LOCK_EX)\n" \
             "    if not os.fork(): time.sleep(100)\n    file.close()"
    with traced_shell("-w", cwd=tmp_path) as shell:
        (tmp_path / "script").write_text(script)
        asleep_in_flock(shell.start(sys.executable, "script"))
        time.sleep(0.1)  # younger waits are not searched for cycles
        report = shell.finish()
    assert report.only(type="file-lock")["unfinished"] == 1 and not report.json["deadlocks"]
