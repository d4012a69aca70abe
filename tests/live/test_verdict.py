"""--explain neither clears what it cannot see, nor blames what is idle. tests/replay/test_explain.py has the logic."""
import fcntl
import itertools
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from misjudged import assert_cannot_tell, explain, explain_staged, staged
from reports import ROOT, Report, label
from suites import full, quick_only
from tracing import PROGRAMS, TIMEOUT, await_sleepers, finish, run, started, stopped, trace, traced_shell, tracing, wait_until

SOURCES = ROOT / "tests/programs"


def sites(report, member="idle_sites"):
    return {label(site["user-caller"]): site["threads"] for site in report[member]}


def test_stripped_rust_is_not_cleared(tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "stripped", PROGRAMS / "lines-rs"], check=True)
    with started(tmp_path / "stripped") as process:
        await_sleepers(process.pid, 3)
        assert_cannot_tell(explain(process), "futex")
        assert "no sleep on a lock" not in run("-u", "-p", process.pid, "-d", 0.1).stderr


def test_a_stopped_process_does_not_wait_for_work():
    with staged("idle", asleep=4) as process:
        process.send_signal(signal.SIGSTOP)
        await_sleepers(process.pid, 5, "get_signal")
        verdict = explain(process)["verdict"]
    assert verdict["level"] is None and "were stopped" in verdict["text"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the program is i386's")
def test_a_32_bit_program(tmp_path):
    with open(tmp_path / "lock", "w") as held, open(tmp_path / "lock") as wanted:
        fcntl.flock(held, fcntl.LOCK_EX)
        with started(PROGRAMS / "compat", stdin=wanted) as process:
            await_sleepers(process.pid, 1, "flock")
            first = explain(process)["findings"][0]
        assert (first["lock"]["path"][-5:], first["holders"][0]["process"]["pid"]) == ("/lock", os.getpid())
    with started(PROGRAMS / "compat", "futex") as process:
        await_sleepers(process.pid, 1)
        assert_cannot_tell(explain(process), "32-bit")


@pytest.mark.parametrize("threads", quick_only([32], [2, 32, 5000]))
def test_an_idle_pool_is_cleared_and_its_place_named(threads):
    report = explain_staged("idle", threads, asleep=threads)
    assert (report["verdict"]["level"], report["verdict"]["unseen_ns"]) == ("none", 0)
    assert sites(report) == {"await_news": threads, "main": 1}


@pytest.mark.parametrize("kind, function", quick_only([("epoll-leader", "lead_in_epoll")], [
    ("epoll-leader", "lead_in_epoll"), ("accept-leader", "lead_in_accept")]))
def test_a_pool_behind_its_leader_is_idle(kind, function):
    report = explain_staged(kind, asleep=3, seconds=1)
    assert (report["verdict"]["level"], report["findings"]) == ("none", []) and function in sites(report)
    assert report["verdict"]["budget"]["user_locks_ns"] < 0.01 * report["budget"]["user_locks_ns"]


@full
@pytest.mark.parametrize("kind", ["read-leader", "event-loop"])
def test_any_other_holder_that_awaits_input_gets_a_doubt(kind):
    report = explain_staged(kind, asleep=3, seconds=1)
    assert "may be waiting for work" in report["findings"][0]["text"]["cause"]
    assert "unless" in report["verdict"]["text"]


def test_a_wait_from_before_the_trace_counts_until_it_ends():
    with staged("hung", asleep=4) as process, tracing("--explain", "--format", "json", "-p", process.pid) as tracer:
        time.sleep(0.2)
        process.send_signal(signal.SIGUSR2)
        await_sleepers(process.pid, 5, "pause")
        report = finish(tracer).json
    assert [(task["ended"], task["at_least_ns"] > 0.2e9) for task in report["blocked"]] == [(True, True)] * 4
    assert report["budget"]["user_locks_ns"] >= sum(task["at_least_ns"] for task in report["blocked"])


def trace_while_stopped(command, *options):
    """A stopped lockstat classifies nothing, as one does that is reading a large program's symbols."""
    with started("sh", "-c", f"read go; exec {command}", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process, \
            tracing(*options, "--format", "json", "-p", process.pid) as tracer:
        with stopped(tracer):
            process.communicate("\n", TIMEOUT)
        return Report(tracer.communicate(timeout=TIMEOUT)[0])


def test_waits_that_end_before_their_stack_is_classified_are_in_the_budget():
    report = trace_while_stopped(f"{PROGRAMS}/locks mutex 0.2", "--budget", "--spin-sample", 0, "--by", "type")
    in_rows = sum(row["wait_total_ns"] for row in report.rows if row["type"].startswith("user"))
    assert report.json["budget"]["user_locks_ns"] == in_rows > 0


def trace_outslept(nr_idle):
    return trace_while_stopped(f"taskset -c {min(os.sched_getaffinity(0))} {PROGRAMS}/outslept {nr_idle}",
                               "-Y", "user", "--slowest", 3, "--by", "thread")


def test_and_they_are_the_slowest_although_idle_sleeps_were_longer():
    report = trace_outslept(10)
    assert len(report.rows) == 8 and "may not be listed" not in str(report.json["notes"])
    assert [wait["wait_ns"] for wait in report.json["slowest"]] == [row["wait_total_ns"] for row in report.rows[:3]]


def test_or_a_note_says_that_those_took_all_the_room():
    assert "some of the slowest waits may not be listed" in str(trace_outslept(300).json["notes"])


def test_waits_that_are_open_at_exit_are_in_the_budget():
    with traced_shell("--budget", "--by", "type") as shell:
        pid = shell.start("tail -f /dev/null |", PROGRAMS / "misjudged", "hung")
        await_sleepers(pid, 4)
        time.sleep(0.1)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: len(list(Path(f"/proc/{pid}/task").glob("*"))) <= 1)
        report = shell.finish()
    assert report.json["budget"]["user_locks_ns"] >= report.time(type="user-mutex") >= 4 * 0.1e9


@pytest.mark.parametrize("kind, threads", quick_only([("once", 4)], [
    ("hung", 2), ("hung", 5000), ("timed", 32), ("one-hung", 4), ("once", 4)]))
def test_a_wait_that_lasts_the_trace_is_a_hang(kind, threads):
    waiters = {"one-hung": 1, "once": threads - 1}.get(kind, threads)
    with staged(kind, threads, asleep=waiters) as process:
        report = explain(process, seconds=1.5 if kind in ("timed", "one-hung") else 0.5)
    first = report["findings"][0]
    assert (report["verdict"]["level"], first["cause"], first["waiters"][0]["process"]["pid"]) == ("major", "hung", process.pid)
    assert report["verdict"]["text"].startswith(f"There is a hang: {waiters} thread") and "less often" not in first["advice"]


def test_signals_do_not_hide_a_deadlock():
    """The first signal ends each sleep that is older than the trace."""
    with staged("signalled", asleep=2) as process, \
            tracing("--format", "json", "-u", "-I", "200ms", "-p", process.pid) as lockstat:
        wait_until(lambda: (report := Report(lockstat.stdout.readline())).json["deadlocks"] and not report.json["blocked"])


@full
@pytest.mark.parametrize("kind", ["signalled", "timed"])
def test_the_recorder_saves_a_hang_of_interrupted_waits(tmp_path, kind):
    run("-qu", "-I", "200ms", "-d", 1.5, "--trigger", "500ms", "--save-dir", tmp_path / "stalls", PROGRAMS / "misjudged", kind)
    [saved] = (tmp_path / "stalls").iterdir()
    assert label(trace("-i", saved).json["stall"]["lock"]).endswith("gate")


def hold_once(process):
    print(file=process.stdin, flush=True)
    process.stdout.readline()


def test_a_wait_that_ends_before_its_stack_is_classified_is_a_stall(tmp_path):
    options = "-qu", "-I", "1s", "--trigger", "10ms", "--save-dir", tmp_path / "stalls"
    with staged("on-request") as process, tracing(*options, "-p", process.pid) as tracer:
        with stopped(tracer):
            hold_once(process)
        tracer.terminate()
        tracer.communicate(timeout=TIMEOUT)
    assert [label(trace("-i", saved).json["stall"]["lock"]) for saved in (tmp_path / "stalls").iterdir()] == ["gate"]


def test_a_holder_keeps_the_name_that_it_had(tmp_path):
    options = "--budget", "-L", "gate", "--by", "holder", "--format", "json", "--save", tmp_path / "saved"
    with staged("on-request") as process, tracing(*options, "-p", process.pid) as tracer:
        hold_once(process)
        report = finish(tracer)
    for rows in report.rows, trace("-i", tmp_path / "saved", "-L", "gate", "--by", "holder").rows:
        assert label(rows[0]["holder"]) == "early"


@full
def test_names_that_are_lost_for_lack_of_descriptors_get_a_note():
    def explain_with(limit):
        done = run("--explain", "--format", "json", "-p", process.pid, "-d", 0.1, before=["prlimit", f"--nofile={limit}"])
        return None if done.returncode else Report(done.stdout).json

    with staged("hung", asleep=4) as process:
        reports = filter(None, map(explain_with, range(64, 256, 2)))
        lacking = list(itertools.takewhile(lambda report: "pass_gate" not in str(report["findings"]), reports))
    assert lacking and all("run out of file descriptors" in str(report["notes"]) for report in lacking)


def marked_lines(source):
    return {(source, number) for number, line in enumerate((SOURCES / source).read_text().splitlines(), 1) if "// waits for" in line}


def line_of(finding):
    place = finding["user-caller"]["source"][0]
    assert f"({Path(place['file']).name}:{place['line']})" in finding["text"]["taken in"]
    return Path(place["file"]).name, place["line"]


@pytest.mark.parametrize("language", ["cc", "rs"])
def test_each_lock_has_a_finding_at_the_applications_line(language):
    with started(PROGRAMS / f"lines-{language}") as process:
        await_sleepers(process.pid, 3)
        assert set(map(line_of, explain(process)["findings"])) == marked_lines(f"lines.{language}")


@full
def test_a_line_of_go_is_not_in_an_inlined_library(tmp_path):
    subprocess.run(["go", "build", "-o", tmp_path / "renames", SOURCES / "renames.go"], check=True)
    with started(tmp_path / "renames", cwd=tmp_path) as process:
        assert {line_of(wait_until(lambda: explain(process)["findings"])[0])} == marked_lines("renames.go")
