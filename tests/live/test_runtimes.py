"""-u on real runtimes and servers, as Debian ships them."""
import collections
import contextlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from reports import ROOT, Report, label
from servers import mariadb, postgres
from tracing import TIMEOUT, started, trace, tracing
from user_locks import OPTIONS, assert_idle, assert_waits, trace_staged

SOURCES = ROOT / "tests/programs"
COMPILED = "-XX:+PreserveFramePointer", "-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:-Inline"


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-d", folder, SOURCES / "Locks.java"], check=True)
    return folder


@pytest.fixture(scope="module")
def database():
    with tempfile.TemporaryDirectory() as folder, postgres(Path(folder)) as server:
        yield server


def trace_java(classes, kind, has_map):
    """Returns the report of one round, and the time that the program itself measured."""
    def run_round():
        print(file=java.stdin, flush=True)
        return int(java.stdout.readline())

    with started("java", *COMPILED * has_map, "-cp", classes, "Locks", kind, stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE) as java, contextlib.ExitStack() as cleanup:
        run_round()
        if has_map:
            subprocess.run(["jcmd", str(java.pid), "Compiler.perfmap"], check=True, stdout=subprocess.DEVNULL)
            cleanup.callback(os.remove, f"/tmp/perf-{java.pid}.map")
        with tracing(*OPTIONS.split(), "-p", java.pid) as tracer:
            own_clock = run_round()
            tracer.send_signal(2)
            return Report(tracer.communicate(timeout=TIMEOUT)[0]), own_clock


def trace_idle(pid):
    report = trace("-Y", "user", "--children", "-p", pid, "-d", 1.5)
    assert_idle(report, len(os.listdir(f"/proc/{pid}/task")))
    assert report.json["blocked"] == []
    return report


def test_the_gil(shell):
    assert_waits(*trace_staged(shell, f"{sys.executable} {SOURCES}/locks.py"), "user-lock", "GIL", caller="")


@pytest.mark.parametrize("kind, has_map", [("monitor", False), ("monitor", True), ("reentrant", True)])
def test_javas_locks(classes, kind, has_map):
    report, own_clock = trace_java(classes, kind, has_map)
    assert_waits(report, own_clock, "user-lock", ".*", caller=r"Locks\.take" * has_map)
    assert_idle(report, 50, comm="idle")


def test_a_park_without_a_perf_map_is_neither_hidden_nor_called_a_lock(classes):
    report, own_clock = trace_java(classes, "reentrant", False)
    assert report.time(comm="quick") < 0.01 * own_clock < report.json["unclassified_sleeps"]["total_ns"] / 90
    assert "Compiler.perfmap" in str(report.json["notes"])


def test_an_idle_jvm(classes):
    assert_idle(trace_java(classes, "none", False)[0], 50)


def test_an_idle_node():
    with started("node", "-e", "setInterval(() => require('crypto').randomBytes(9, () => {}), 20); console.log()",
                 stdout=subprocess.PIPE) as node:
        node.stdout.readline()
        trace_idle(node.pid)


def test_an_idle_go_server_says_what_cannot_be_seen(tmp_path):
    subprocess.run(["go", "build", "-o", tmp_path / "server", SOURCES / "server.go"], check=True)
    with started(tmp_path / "server", stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        assert "sync.Mutex" in str(trace_idle(server.pid).json["notes"])


def test_an_idle_postgres(database):
    trace_idle(database.pid)


def sample_waits(database, seconds):
    """The share of the clients' time in each wait event."""
    query = "select wait_event_type || ':' || wait_event from pg_stat_activity where application_name = 'pgbench';"
    printed = subprocess.run(["timeout", str(seconds), "psql", *database.options, "-AtP", "null=running"],
                             input=f"{query[:-1]} \\watch 0.005\n", stdout=subprocess.PIPE, text=True).stdout.split()
    return {event: count / len(printed) for event, count in collections.Counter(printed).items()}


@pytest.mark.parametrize("kind, script", [("Lock", None), ("LWLock", "select pg_logical_emit_message(false, 'a', repeat('b', 4000000))")])
def test_postgres_agrees_with_its_own_wait_events(database, tmp_path, kind, script):
    (tmp_path / "script").write_text(script or "")
    with started("pgbench", *database.options, "-nc", 16, "-T", 60, *["-f", tmp_path / "script"] * bool(script),
                 stdout=subprocess.DEVNULL), \
            tracing("-Y", "user", "--by", "class", "--format", "json", "--children", "-p", database.pid) as tracer:
        sampled = {event: share for event, share in sample_waits(database, 4).items() if event.startswith(f"{kind}:")}
        tracer.send_signal(2)
        report = Report(tracer.communicate(timeout=TIMEOUT)[0])
    rows = [row for row in report.rows if re.match(rf"{kind}\b", label(row["class"]))]
    share = sum(row["wait_total_ns"] for row in rows) / (16 * report.json["duration_ns"])
    print(kind, share, sampled)
    assert share == pytest.approx(sum(sampled.values()), abs=0.1) and share > 0.15
    assert label(rows[0]["class"]) == max(sampled, key=sampled.get)


def test_mariadb(tmp_path):
    with mariadb(tmp_path) as server:
        trace_idle(server.pid)
        with tracing("-Y", "user", "--by", "type", "--format", "json", "-p", server.pid) as tracer:
            subprocess.run(["mariadb-slap", *server.options, "--concurrency=32", "--number-of-queries=30000",
                            "--auto-generate-sql", "--auto-generate-sql-load-type=write"], check=True)
            tracer.send_signal(2)
            report = Report(tracer.communicate(timeout=TIMEOUT)[0])
        assert report.count(type="user-lock") > 0
        trace_idle(server.pid)
