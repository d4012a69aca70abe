"""Locks that spin, are polled or are built from conditions against their own clocks, and healthy loads."""
import contextlib
import os
import subprocess
import sys
import time

import pytest

from reports import label
from rounds import LOCKS, in_rounds, read_clock
from runtimes import ask, idle_server, sql_server
from scenes import go_stages, python_stages, scenes_of
from servers import free_port, gunicorn, jetty, serving
from tracing import PROGRAMS, started, trace

CAUSES = {"spins pthread": "holder-preempted", "spins sleeper": "holder-sleeps", "resources pool": "pool-exhausted",
          "resources counted-semaphore": "pool-exhausted", "resources semaphore": "holder-sleeps"}


def explain(pid, seconds=3):
    return trace("--explain", "--children", "-p", pid, "-d", seconds).json


def measure_lock(figure, name, threads, seconds=3):
    _, wait_type, lock, caller = LOCKS[name]
    with in_rounds(name, threads) as process:
        start, before = read_clock(process)
        report = explain(process.pid, seconds)
        end, after = read_clock(process)
    first = report["findings"][0]
    figure.holds("the first finding", (first["type"], label(first["lock"]), label(first["user-caller"])) == (wait_type, lock, caller))
    figure.ratio("time, over the program's own", first["wait_total_ns"] / report["duration_ns"], (after - before) / (end - start), 0.2)
    return first


@pytest.mark.parametrize("name", LOCKS)
def test_each_lock(figure, name):
    first = measure_lock(figure, name, LOCKS[name][0])
    if name in CAUSES:
        figure.holds("its cause", first["cause"] == CAUSES[name])


@pytest.mark.parametrize("name, threads", [("spins pthread", 2), ("spins pthread", 32), ("resources semaphore", 2), ("resources semaphore", 32),
                                           ("resources semaphore", 5000), ("resources broadcast", 500)])
def test_few_and_many_threads(figure, name, threads):
    measure_lock(figure, name, threads, seconds=5)


@pytest.mark.parametrize("kind, function", [("reader", "pthread_rwlock_"), ("adaptive", "pthread_mutex_")])
def test_cpu_time_in_locking_functions(figure, kind, function, tmp_path):
    with in_rounds(f"spins {kind}", 2) as process:
        report = explain(process.pid)
        subprocess.run(["perf", "record", "-qo", tmp_path / "data", "-p", str(process.pid), "sleep", "2"], check=True)
    frames = subprocess.run(["perf", "script", "-i", tmp_path / "data", "-F", "ip,sym"], stdout=subprocess.PIPE, text=True).stdout.splitlines()
    sampled = sum(row["estimated_ns"] for row in report["rows"] + report["untraced_spinning"]["rows"]
                  if row["type"] == "user-spinlock" or (row["type"].startswith("user") and row not in report["rows"]))
    figure.ratio("share of the CPU time, over perf's", sampled / (sampled + report["budget"]["running_ns"]),
                 sum(function in frame for frame in frames) / len(frames), 0.2)


@pytest.mark.parametrize("kind, threads", [("list", 1), ("marks", 1), ("alone", 1), ("visits", 2), ("lock-free", 2)])
def test_a_loop_that_waits_for_nobody(figure, kind, threads):
    with in_rounds(f"spins {kind}", threads) as process:
        report = explain(process.pid, 2)
    spinning = sum(row["wait_total_ns"] for row in report["rows"] if row["type"] == "user-spinlock")
    figure("share of its time that is taken for spinning", (spinning + report["verdict"]["unseen_ns"]) / report["duration_ns"], most=0.1)


def test_workers_that_idle_after_a_burst_do_not_hang(figure):
    with in_rounds("resources bursts", 8) as process:
        report = explain(process.pid, 5)
    waiting = sum(row["wait_total_ns"] for row in report["rows"] if row["type"] == "user-resource")
    figure("share of their time that is taken for waiting", waiting / report["duration_ns"] / 7, most=0.2)
    figure.holds("no hang", "hung" not in [finding["cause"] for finding in report["findings"]])


def test_openmp_with_too_few_cpus(figure):
    with started(PROGRAMS / "openmp", "barriers", env=dict(os.environ, OMP_NUM_THREADS=str(os.cpu_count()))) as one, \
            started(PROGRAMS / "openmp", "barriers") as other:
        first = explain(f"{one.pid},{other.pid}")["findings"][0]
    figure.holds("the cause, and its remedy", first["cause"] == "oversubscribed" and "OMP_WAIT_POLICY" in first["advice"])


def sysbench(server, test, *options):
    return ["sysbench", test, "--mysql-host=127.0.0.1", f"--mysql-port={server.options[-1]}", "--mysql-user=root", *options]


@pytest.mark.parametrize("name", ["mariadb", "mysql"])
def test_a_hot_row(figure, name, tmp_path):
    def read_clock():
        """MariaDB rounds each wait down to whole milliseconds before it adds it up, and so loses half of one on average."""
        status = dict(line.split() for line in ask(server, "show status like 'innodb_row_lock%'").splitlines())
        lost = int(status["Innodb_row_lock_waits"]) / 2 if name == "mariadb" else 0
        return time.monotonic(), (int(status["Innodb_row_lock_time"]) + lost) / 1000

    with sql_server(name, tmp_path) as server:
        ask(server, "create database sbtest")
        subprocess.run(sysbench(server, "oltp_write_only", "--table-size=1", "prepare"), check=True, stdout=subprocess.DEVNULL)
        with started(*sysbench(server, "oltp_write_only", "--table-size=1", "--threads=16", "--time=60", "run"), stdout=subprocess.DEVNULL):
            time.sleep(1)
            start, before = read_clock()
            report = explain(server.pid, 5)
            end, after = read_clock()
    ours = sum(each["wait_total_ns"] for each in report["findings"] if label(each["lock"]) == "InnoDB row lock") / report["duration_ns"]
    figure.holds("the first finding", label(report["findings"][0]["lock"]) == "InnoDB row lock")
    figure("points of the clients' time, less the server's own", 100 * (ours - (after - before) / (end - start)) / 16, -3, 3)


@contextlib.contextmanager
def under(pid, *client):
    with started(*client, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        time.sleep(1)
        yield pid


def healthy_loads(folder, database):
    """Yields the name and the pid of each while it runs."""
    wrk = "wrk", "-t1", "-c2", "-d60"
    for kind in "one-producer", "many-producers", "broadcasts", "cascades", "barrier", "condition-barrier", "leader":
        with in_rounds(f"resources {kind}", 8) as process:
            yield kind, process.pid
    with in_rounds("spins poll", 1) as process:
        yield "a busy poll", process.pid
    with started(PROGRAMS / "openmp", "idle") as process:
        yield "idle OpenMP", process.pid
    with jetty(folder) as server:
        yield "an idle JVM", server.pid
        with under(server.pid, *wrk, server.options[0] + "prices") as pid:
            yield "a busy JVM", pid
    with scenes_of(go_stages("debian plain")) as staged:
        [url] = staged.stage("idlers=2000 serve")
        yield "idle Go", staged.pid
        with under(staged.pid, *wrk, f"{url}/prices") as pid:
            yield "busy Go", pid
    with idle_server("node", folder) as pid:
        yield "idle node", pid
    port = free_port()
    with serving(["node", "-e", f"require('http').createServer((_, reply) => reply.end()).listen({port}, '127.0.0.1')"], port) as pid, \
            under(pid, *wrk, f"http://127.0.0.1:{port}/"):
        yield "busy node", pid
    with scenes_of(python_stages("debian")) as staged:
        staged.stage("idlers")
        yield "idle Python", staged.pid
    with gunicorn(folder, 2) as server, under(server.pid, "wrk", "-t1", "-c1", "-d60", server.options[0] + "report") as pid:
        yield "busy Python", pid
    yield "idle PostgreSQL", database.pid
    with under(database.pid, "pgbench", *database.options, "-nSc", 2, "-T", 60) as pid:
        yield "busy PostgreSQL", pid
    (folder / "mariadb").mkdir()
    with sql_server("mariadb", folder / "mariadb") as server:
        ask(server, "create database sbtest")
        subprocess.run(sysbench(server, "oltp_read_write", "prepare"), check=True, stdout=subprocess.DEVNULL)
        yield "idle MariaDB", server.pid
        with under(server.pid, *sysbench(server, "oltp_read_write", "--threads=2", "--time=60", "run")) as pid:
            yield "busy MariaDB", pid
    port = free_port()
    (folder / "redis-server").symlink_to(subprocess.check_output(["which", "redis-check-rdb"], text=True).strip())
    with serving([f"{folder}/redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder)], port) as pid:
        yield "idle Redis", pid
        with under(pid, "redis-benchmark", "-lqp", port):
            yield "busy Redis", pid
    port = free_port()
    with serving(["memcached", "-u", "root", "-l", "127.0.0.1", "-p", str(port)], port) as pid:
        yield "idle memcached", pid
        client = f"peer = __import__('socket').create_connection(('127.0.0.1', {port}))\nwhile peer.send(b'set k 0 0 1\\r\\nx\\r\\n'): peer.recv(99)"
        with under(pid, sys.executable, "-c", client):
            yield "busy memcached", pid


def test_healthy_loads(figure, tmp_path, database):
    levels = {name: explain(pid, 2)["verdict"]["level"] for name, pid in healthy_loads(tmp_path, database)}
    for name, level in levels.items():
        figure.of(name).holds("it is not major", level != "major")
        figure.of(name)("it cannot be told", int(level is None))
    figure("loads that cannot be told", list(levels.values()).count(None), most=2)
