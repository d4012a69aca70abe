"""What is left exact while the throttle is on, by each of the two hooks that take a sleep's stack late."""
import os
import signal

import pytest

from incidents import time_asleep_in
from reports import MS, Report, label
from suites import full
from tracing import PROGRAMS, await_sleepers, finish, open_files, run, storm, trace, traced_shell, tracing, wait_until

BUSY = PROGRAMS / "busy"
THROTTLED = pytest.mark.parametrize("debug", ["throttle=8", "throttle=8,no-resume"])


@THROTTLED
def test_short_waits_are_estimates_and_long_ones_have_their_own_caller(debug):
    report = trace("-u", "-Y", "user", "--debug", debug, "--by", "caller,comm", BUSY, "stalls", 0.6)
    assert report.only(caller="take_often")["estimated_ns"] > 0 and not report.failures()
    assert any("were sampled" in note for note in report.json["notes"])
    visits = report.only(comm="visitor")
    assert label(visits["caller"]) == "take_in_stall" and visits["wait_total_ns"] - visits["estimated_ns"] >= int(report.printed) * 20 * MS


@THROTTLED
def test_a_hang_at_a_busy_lock_has_its_waiters_and_its_holder(debug):
    with traced_shell("--explain", "--debug", debug, "--by", "comm,class,holder-comm") as shell:
        pid = shell.start(BUSY, "hang", 0, 8)
        await_sleepers(pid, 1, "sys_pause")
        await_sleepers(pid, 9)
        report = shell.finish()
    rows = report.where(**{"class": "busy_lock", "holder-comm": "slow"})
    assert sum(row["unfinished"] for row in rows) == 9 and not report.failures()
    assert sum(time_asleep_in("stall", row) for row in rows) > 0


@THROTTLED
def test_a_deadlock_at_a_busy_lock(debug):
    with traced_shell("-u", "--debug", debug, "-I", "200ms") as shell:
        shell.start(BUSY, "deadlock", 0, 8)
        while not (deadlocks := Report(shell.lockstat.stdout.readline()).json["deadlocks"]):
            pass
    assert {(label(step["thread"]), label(step["lock"])) for step in deadlocks[0]} == {("slow", "other_lock"), ("worker", "busy_lock")}


def test_the_throttle_rises_by_itself_and_never_at_100():
    with traced_shell("-Y", "user", "--max-overhead", 0.1, "-I", "200ms") as shell, \
            tracing("-Y", "user", "--max-overhead", 100, "--format", "json", "-p", shell.shell.pid) as exact:
        shell.start(BUSY, "storm", 100)
        shell.gather_until(lambda report: any(row["estimated_ns"] for row in report.rows))
        report = finish(exact)
    assert report.count() and not any(row["estimated_ns"] for row in report.rows)


def test_the_hook_on_every_system_call_runs_only_while_it_is_needed():
    def links():
        return open_files(shell.lockstat.pid).count("anon_inode:bpf_link")

    with traced_shell("-u", "--max-overhead", 0.1, "--debug", "no-resume") as shell:
        before, pid = links(), shell.start(BUSY, "storm", 100)
        wait_until(lambda: links() > before)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: links() == before)


def test_kernel_waits_keep_their_counts_while_their_user_stacks_are_sampled(tmp_path):
    with traced_shell("-Y", "mutex") as shell, tracing(
            "-Y", "mutex", "-U", "--debug", "throttle=8", "-p", shell.shell.pid, "--save", tmp_path / "saved", "--format", "json") as sampled:
        shell.run(*storm("offset"))
        exact, report = shell.finish(), finish(sampled)
    assert abs(report.count() - exact.count()) <= report.skipped() + exact.skipped()
    assert report.rows[0]["estimated_ns"] > 0 and label(report.rows[0]["user-caller"]) == "read"
    by_caller = Report(run("-i", tmp_path / "saved", "--by", "caller", "--format", "json").stdout)
    assert by_caller.count() == report.count() and not any(row["estimated_ns"] for row in by_caller.rows)


@full
@pytest.mark.parametrize("threads", [2, 32, 5000])
def test_no_wait_is_lost_with_the_default_tables(threads):
    report = trace("--explain", BUSY, "stalls", 2, threads)
    assert label(report.json["findings"][0]["lock"]) == "busy_lock" and not report.failures()
