"""Locks that spin, that are polled, or that are built from conditions. tests/replay/test_spinning.py has the logic."""
import contextlib
import os
import sqlite3
import subprocess
import sys

import pytest

from misjudged import explain
from reports import ROOT, label
from rounds import LOCKS, in_rounds
from suites import quick_only
from tracing import await_sleepers, started, traced_shell, wait_until

SOURCES = ROOT / "tests/programs"
POLLS = [("mailbox", "poll_mailbox"), ("ticket", "await_ticket"), ("poll", "poll_for_work")]


def await_finding(process, wait_type, lock):
    """Samples, and the evidence for an inferred lock, take as long as the machine's other load makes them."""
    def find():
        findings = explain(process)["findings"]
        return next((each for each in findings if (each["type"], label(each["lock"])) == (wait_type, lock)), None)

    return wait_until(find)


@pytest.mark.parametrize("name", quick_only(["spins pthread", "spins test-first", "spins bare-compare", "libraries-libcxx shared-mutex",
                                             "resources semaphore", "resources locked-condition"], LOCKS))
def test_each_lock_gets_a_finding(name):
    threads, wait_type, lock, caller = LOCKS[name]
    with in_rounds(name, threads) as process:
        assert label(await_finding(process, wait_type, lock)["user-caller"]) == caller


def test_a_queue_in_which_each_wait_outlasts_the_trace():
    with in_rounds("resources semaphore", 1000) as process:
        wait_until(lambda: sum(label(task["lock"]) == "lock@at_semaphore" for task in explain(process)["blocked"]) > 1)


@pytest.mark.parametrize("kind, function", quick_only(POLLS[:2], POLLS))
def test_polling_for_work_is_unseen_at_its_place(kind, function):
    with in_rounds(f"spins {kind}", 1) as process:
        report = wait_until(lambda: (report := explain(process))["unseen_sites"] and report)
    assert [(site["kind"], label(site["user-caller"])) for site in report["unseen_sites"]] == [("spinning", function)]
    assert [row for row in report["rows"] if row["type"] == "user-spinlock"] == []


def test_sqlites_lock_has_its_file_and_the_process_that_holds_it(tmp_path):
    """Earlier locks on the file are not in the way: one before SQLite's bytes, one after them, and one that readers share."""
    script = "import fcntl, sys; file = open('database', 'w+'); fcntl.lockf(file, fcntl.LOCK_EX, 1, 0); fcntl.lockf(file, fcntl.LOCK_EX, 1, 1 << 31); " \
             "fcntl.lockf(file, fcntl.LOCK_SH, 1, (1 << 30) + 2); print(flush=True); sys.stdin.read()"
    with contextlib.ExitStack() as stack:
        stack.enter_context(started(sys.executable, "-c", script, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE)).stdout.readline()
        holder = sqlite3.connect(tmp_path / "database")
        holder.execute("begin immediate")
        process = stack.enter_context(started(sys.executable, SOURCES / "writers.py", tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert process.stdout.readline()
        await_sleepers(process.pid, 1, "nanosleep")
        with traced_shell(*"-Y user --by type,lock,user-caller,holder-process -I 300ms -p".split(), process.pid, traces_shell=False) as shell:
            def named(report):
                return [row for row in report.where(**{"user-caller": "write"}) if (row["holder-process"] or {}).get("pid") == os.getpid()]

            row = named(shell.gather_until(named))[0]
    assert (row["type"], row["lock"]["name"], row["lock"]["inode"]) == ("user-spinlock", "SQLite lock", (tmp_path / "database").stat().st_ino)


def test_rubys_global_lock_is_told_from_its_other_sleeps():
    script = "idlers = Array.new(2) { Thread.new { Queue.new.pop } }; Thread.pass until idlers.all?(&:stop?); " \
             "Thread.new { loop { 1.to_s } } if ARGV[0]; puts; $stdout.flush; loop { sleep 0.001 }"
    with started("ruby", "-e", script, "busy", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert "another process" in await_finding(process, "user-resource", "GVL")["advice"]
    with started("ruby", "-e", script, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert [task for task in explain(process, seconds=0.2)["blocked"] if not task["ended"]] == []
