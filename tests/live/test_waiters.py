"""What the hooks record of each wait: who waited, where, for how long, and whether it was selected."""
import collections
import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from reports import label
from tracing import PROGRAMS, WORKLOAD, await_sleepers, finish, started, threads_of, trace, traced_shell, tracing, wait_until

FIRST_CPU, LAST_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


def is_asleep(tid):
    return ") S " in Path(f"/proc/{tid}/stat").read_text()


def wait_at_terminal(shell):
    """The shell itself waits once for a terminal's mutex."""
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal), started("sh", "-c", "read line", stdin=terminal) as holder:
        await_sleepers(holder.pid, 1, "wait_woken")
        print(f"read line <{os.ttyname(terminal)}; echo", file=shell.stdin, flush=True)
        await_sleepers(shell.pid, 1, "n_tty_read")
        wait_until(lambda: is_asleep(shell.pid))
        keys.write(b"\n\n")
        shell.stdout.readline()


def test_each_key_alone_follows_a_task_that_changes(cgroup):
    """The names differ only past their eighth byte. A thread or a process stays one row, under its latest name."""
    names, cpus, cgroups = ["long-name-one", "long-name-two"], [FIRST_CPU, LAST_CPU], [cgroup.parent, cgroup]
    expected = {"thread": {names[1]: 3}, "process": {names[1]: 3}, "comm": {names[0]: 1, names[1]: 2},
                "cpu": {FIRST_CPU: 1, LAST_CPU: 2}, "cgroup": {"/": 1, f"/{cgroup.name}": 2}}
    with started("sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell, contextlib.ExitStack() as stack:
        tracers = {key: stack.enter_context(tracing("-Y", "mutex", "-S", "n_tty_read", "--by", key, "--format", "json", "-p", shell.pid))
                   for key in expected}
        for name, cpu, group, nr_waits in zip(names, cpus, cgroups, (1, 2)):
            print(f"printf {name} >/proc/self/comm; echo $$ >{group}/cgroup.procs", file=shell.stdin)
            os.sched_setaffinity(shell.pid, [cpu])
            for _ in range(nr_waits):
                wait_at_terminal(shell)
        assert {key: {label(row[key]): row["contended"] for row in finish(tracer).rows} for key, tracer in tracers.items()} == expected


def test_a_rows_sums_are_those_of_its_single_waits():
    """The brief waits make their rows busy, so that the shortest and the longest come after the CPU has got its own sums."""
    lengths = " ".join(["0.3"] * 20 + ["0"] * 10 + ["0.8"])
    script = f"taskset -c {FIRST_CPU} {WORKLOAD} hold {lengths}; taskset -c {LAST_CPU} {WORKLOAD} interrupt {lengths}; " \
             f"{PROGRAMS}/locks mutex 0; {PROGRAMS}/locks timeout 0"
    report = trace("-Y", "mutex,user-mutex", "-L", "lock@n_tty_read,cache.shards[].mutex", "--max-overhead", 100, "--spin-sample", 0,
                   "--by", "process,cpu,type,context", "--slowest", 1000, "sh", "-c", script)
    waits = collections.defaultdict(list)
    for wait in report.json["slowest"]:
        waits[str(wait["process"]), wait["cpu"], wait["type"], wait["context"]].append(wait)
    assert {(row["cpu"], row["contended"], row["failed"]) for row in report.where(type="mutex")} == {(FIRST_CPU, 31, 0), (LAST_CPU, 31, 31)}
    assert len(waits) == len(report.rows) and report.count(type="user-mutex")
    for row in report.rows:
        own = waits[str(row["process"]), row["cpu"], row["type"], row["context"]]
        times = [wait["wait_ns"] for wait in own]
        assert [row[field] for field in ("contended", "wait_total_ns", "wait_min_ns", "wait_max_ns", "failed")] == \
            [len(times), sum(times), min(times), max(times), sum(wait["failed"] for wait in own)]


@pytest.mark.parametrize("option", ["-p", "-G", "-C"])
def test_sleeps_are_selected_like_other_waits(cgroup, tmp_path, option):
    def stage(cpu):
        return f"taskset -c {cpu} sh -c '{PROGRAMS}/locks mutex 0; {PROGRAMS}/stalls flock 0'"

    selection = {"-p": [], "-G": ["-G", cgroup.name], "-C": ["-C", FIRST_CPU]}[option]
    with traced_shell("-uw", "-Y", "user-mutex,file-lock", "--by", "cpu,type", *selection, traces_shell=not selection, cwd=tmp_path) as shell:
        with started("sh", "-c", stage(LAST_CPU), cwd=tmp_path) as bystander:
            bystander.wait()
        shell.run(f"(echo 0 >{cgroup}/cgroup.procs; {stage(FIRST_CPU)})")
        report = shell.finish()
    assert (report.labels("cpu"), report.labels("type")) == ({FIRST_CPU}, {"user-mutex", "file-lock"})


def test_and_so_are_tasks_that_were_blocked_before(cgroup):
    with started(WORKLOAD, "queue", 60000, 2) as selected, started(WORKLOAD, "queue", 60000, 1) as bystander:
        await_sleepers(selected.pid, 3, "n_tty_read")
        await_sleepers(bystander.pid, 2, "n_tty_read")
        (cgroup / "cgroup.procs").write_text(str(selected.pid))
        threads = threads_of(selected.pid, 4)
        wait_until(lambda: all(is_asleep(tid) for tid in threads))
        blocked = trace("-G", cgroup.name, "-d", 0.05).json["blocked"]
    assert [task["thread"]["tid"] in threads for task in blocked] == [True, True]


def test_sleeps_below_the_minimum_are_counted():
    report = trace("-Y", "user-mutex", "--min-wait", "1h", PROGRAMS / "locks", "mutex", 0)
    assert report.debug["below_min_wait"] > 0 and not report.count()


@pytest.mark.parametrize("switches", [[], ["--debug", "holder-quota=1"]], ids=["followed", "sampled"])
def test_a_holder_is_observed_only_if_its_lock_names_it(switches):
    """All that shows who has held a System V semaphore is the wake-up."""
    with traced_shell("-uw", "--by", "type,holder-comm", "-I", "100ms", *switches) as shell:
        shell.start(PROGRAMS / "stalls", "semaphore", 100)
        shell.start(PROGRAMS / "locks", "mutex", 100)
        report = shell.gather_until(lambda report: report.count(type="sysv-sem", **{"holder-comm": "culprit"}) >= 10 and any(
            row["observed_ns"] for row in report.where(type="user-mutex", **{"holder-comm": "slow"})))
    assert not any(row["observed_ns"] for row in report.where(type="sysv-sem"))


def test_whoever_sends_a_waiter_a_signal_is_no_holder():
    report = trace("--by", "holder,holder-process", "-Y", "mutex", "-S", "n_tty_read", WORKLOAD, "interrupt", 5, 5, 5)
    holders = {(label(row["holder"]), label(row["holder-process"])) for row in report.rows}
    assert holders - {("[unknown]", "[unknown]")} == {("holder", "workload")}
