"""The counters that the hooks give to --budget. tests/replay/test_budget.py has what is made of them."""
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from budgets import napping_threads, of_threads, printed_number, schedstat, share
from other_waits import in_own_folder
from reports import MS, Report
from suites import full
from tracing import LOCKSTAT, PROGRAMS, WORKLOAD, await_sleepers, finish, run, started, trace, tracing, wait_until


def stop(process, nr_threads=1):
    process.send_signal(signal.SIGSTOP)
    await_sleepers(process.pid, nr_threads, "get_signal")
    return schedstat(process.pid)


def test_running_and_runnable_are_the_schedulers():
    """Two loops share a CPU. The one that is traced is stopped at both ends, so that its counters stand still."""
    loop = "taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", "echo; while :; do :; done"
    with started(*loop, stdout=subprocess.PIPE) as process, started(*loop, stdout=subprocess.PIPE) as rival:
        process.stdout.readline()
        rival.stdout.readline()
        before = stop(process)
        with tracing("--budget", "--format", "json", "-p", process.pid) as tracer:
            process.send_signal(signal.SIGCONT)
            wait_until(lambda: all(now - then > 50 * MS for now, then in zip(schedstat(process.pid), before)))
            after = stop(process)
            budget = finish(tracer).json["budget"]
    for part, now, then in zip(("running_ns", "runnable_ns"), after, before):
        assert budget[part] <= now - then <= budget[part] + budget["kernel_locks_ns"], part


def test_spinning_in_a_wait_is_not_also_running(spinlocks):
    """Each trace is checked. There are as many as it takes for the threads to meet."""
    def run_times():
        stop(process, 5)
        return {int(task.name): int((task / "schedstat").read_text().split()[0]) for task in tasks.iterdir()}

    def spins_in_a_trace():
        before = run_times()
        with tracing("--budget", "--spin-sample", 0, "--by", "thread,caller,type", "--format", "json", "-p", process.pid) as tracer:
            process.send_signal(signal.SIGCONT)
            wait_until(lambda: schedstat(process.pid)[0] > sum(before.values()) + 200 * MS)
            after = run_times()
            report = finish(tracer)
        spun = {row["thread"]["tid"]: row["spin_ns"] for row in report.where(caller="alloc_fd", type="spinlock")}
        for row in report.json["budget"]["rows"]:
            tid = row["thread"]["tid"]
            assert row["running_ns"] <= max(after[tid] - before[tid] - spun.get(tid, 0), 0)
        return spun

    with started(WORKLOAD, "dup", "-n", 4, "-s", 1000) as process:
        tasks = Path(f"/proc/{process.pid}/task")
        wait_until(lambda: len(list(tasks.iterdir())) == 5)
        wait_until(spins_in_a_trace)


@pytest.fixture(scope="module")
def each_kind(shell):
    script = "workload hold 30 30; locks mutex 0.1; stalls flock 0.1; dd if=/dev/zero of=data bs=4k count=20 oflag=direct,dsync"
    return Report(shell(in_own_folder(f"lockstat --budget --spin-sample 0 --by thread,type --format json sh -c '{script}' 2>/dev/null")))


@pytest.mark.parametrize("comm, wait_type, part", [
    ("waiter", "mutex", "kernel_locks"), ("quick", "user-mutex", "user_locks"), ("victim", "file-lock", "other_waits")])
def test_a_threads_part_has_the_waits_of_its_rows_and_no_other(each_kind, comm, wait_type, part):
    budget = of_threads(each_kind, comm)
    assert 0 < each_kind.time(thread=comm, type=wait_type) <= budget[f"{part}_ns"] - budget["sampled_ns"] * (wait_type == "mutex")
    if wait_type != "mutex":
        tids = {row["thread"]["tid"] for row in each_kind.json["budget"]["rows"] if row["thread"]["comm"] == comm}
        assert budget[f"{part}_ns"] <= sum(row["wait_total_ns"] for row in each_kind.rows if row["thread"]["tid"] in tids)


def test_io_and_idling(each_kind):
    assert share(of_threads(each_kind, "dd"), "io") > 0 == of_threads(each_kind, "holder")["io_ns"]
    assert of_threads(each_kind, "holder")["idle_ns"] >= 60 * MS


def test_threads_that_start_and_exit():
    report = trace("--budget", "-t", sys.executable, "-c", napping_threads(2, 0.05))
    rows = [row for row in report.json["budget"]["rows"] if row["thread"]["tid"] != row["process"]["pid"]]
    assert len(rows) == 160 and not report.debug["not_in_budget"]
    assert printed_number(report.printed) <= sum(row["total_ns"] for row in rows) <= 80 * report.json["duration_ns"]


@full
def test_5000_threads_that_never_wake():
    with started(PROGRAMS / "hang", "queue", 5000, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        await_sleepers(process.pid, 4999)
        report = trace("--budget", "-p", process.pid, "-d", 0.2)
    budget = report.json["budget"]
    assert (budget["threads"], budget["user_locks_ns"]) == (5001, 4999 * report.json["duration_ns"])


def test_an_interruptible_wait_from_before_the_trace_counts_only_until_it_ends():
    """The second reader of a terminal waits for the first one's mutex."""
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal), started("sh", "-c", "read line", stdin=terminal) as first:
        await_sleepers(first.pid, 1, "wait_woken")
        with started("sh", "-c", "read line; exec sleep 60", stdin=terminal) as second:
            await_sleepers(second.pid, 1, "n_tty_read")
            with tracing("--budget", "--format", "json", "-p", second.pid) as tracer:
                time.sleep(0.1)
                keys.write(b"\n\n")
                await_sleepers(second.pid, 1, "nanosleep")
                time.sleep(0.2)
                budget = finish(tracer).json["budget"]
    assert budget["kernel_locks_ns"] >= 100 * MS and budget["idle_ns"] >= 200 * MS


def test_a_cgroup_has_only_its_own_threads(cgroup):
    with started("sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; echo; while :; do :; done", stdout=subprocess.PIPE) as hog:
        hog.stdout.readline()
        budget = trace("--budget", "-G", cgroup.name, "-d", 0.1).json["budget"]
    assert ([row["process"]["pid"] for row in budget["rows"]], budget["idle_ns"]) == ([hog.pid], 0)


def test_filters_that_would_falsify_it_are_refused():
    done = run("--budget", "-Y", "mutex", "true")
    assert done.returncode == 125 and "Leave out -Y" in done.stderr


def test_a_plain_report_ends_with_a_line_only_on_a_terminal(tool):
    command = f"{LOCKSTAT} {WORKLOAD} hold 100"
    assert re.search(r"waits took .* --explain", tool("script", "-qec", command, os.devnull).splitlines()[-1])
    assert "--explain" not in run(WORKLOAD, "hold", 100).stderr
