"""What tracing costs real programs: their throughput and tail latency, beside an untraced run."""
import contextlib
import json
import math
import random
import re
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

import servers
from long_runs import running
from runs import Tools, heading, row

RECORDER = "lockstat serve -uw --trigger 1s"
TRACERS = ["empty", "lockstat", "lockstat --explain", RECORDER]
MORE_TRACERS = {"RocksDB": ["lockstat -u", "lockstat -uo"]}
SOURCES = Path(__file__).resolve().parents[2]

# Rounds are added until each 95% interval reaches no further than this from its mean.
PRECISION = 0.03
LEAST_ROUNDS = 8


@dataclass(frozen=True)
class Result:
    throughput: float
    tail: float | None  # the 99.9th percentile of latency, or the nearest that the program tells


@dataclass(frozen=True)
class Program:
    command: list[str]
    read: Callable[[str], Result]  # from what the command printed


def found(pattern: str, text: str) -> re.Match[str]:
    match = re.search(pattern, text)
    if not match:
        raise SystemExit(f"no {pattern} in:\n{text}")
    return match


@contextlib.contextmanager
def fio(folder: Path) -> Iterator[Program]:
    def read(printed: str) -> Result:
        writes = json.loads(printed)["jobs"][0]["write"]
        return Result(writes["iops"], writes["clat_ns"]["percentile"]["99.900000"])
    yield Program("fio --name=j --size=32m --bs=4k --rw=randwrite --numjobs=8 --ioengine=psync --invalidate=0 "
                  f"--time_based --runtime=2 --filename={folder}/F --group_reporting --output-format=json".split(),
                  read)


@contextlib.contextmanager
def pgbench(folder: Path) -> Iterator[Program]:
    def read(printed: str) -> Result:
        [log] = folder.glob("pgbench_log.*")
        latencies = [int(line.split()[2]) for line in log.read_text().splitlines()]
        log.unlink()
        return Result(float(found(r"tps = ([\d.]+)", printed)[1]), statistics.quantiles(latencies, n=1000)[-1])

    with servers.postgres(folder) as server:
        client = ["pgbench", *server.options]
        subprocess.run([*client, "-is", "1"], check=True, capture_output=True)
        yield Program([*client, "-c", "16", "-T", "2", "-l", f"--log-prefix={folder}/pgbench_log"], read)


@contextlib.contextmanager
def rocksdb(folder: Path) -> Iterator[Program]:
    yield Program(f"db_bench --benchmarks=fillrandom --threads=16 --duration=2 --histogram --db={folder}/db".split(),
                  lambda printed: Result(float(found(r"(\d+) ops/sec ", printed)[1]), float(found(r"P99\.9: ([\d.]+)", printed)[1])))


@contextlib.contextmanager
def sysbench(folder: Path) -> Iterator[Program]:
    def read(printed: str) -> Result:
        latencies = [float(value) for value, count in re.findall(r"^ *([\d.]+) \|\** *(\d+)$", printed, re.M) for _ in range(int(count))]
        return Result(float(found(r"transactions: .*\(([\d.]+)", printed)[1]), statistics.quantiles(latencies, n=1000)[-1])

    with servers.mariadb(folder) as server:
        subprocess.run(["mariadb", *server.options, "-e", "create database sbtest"], check=True)
        client = ["sysbench", "oltp_read_write", "--mysql-host=127.0.0.1", f"--mysql-port={server.options[-1]}"]
        subprocess.run([*client, "prepare"], check=True, capture_output=True)
        yield Program([*client, "--threads=16", "--time=2", "--histogram", "run"], read)


def wrk(folder: Path, url: str) -> Program:
    script = folder / "tail.lua"
    script.write_text('done = function(summary, latency) print("p99.9 " .. latency:percentile(99.9)) end')
    return Program(["wrk", "-s", str(script), "-t2", "-c64", "-d2", url], lambda printed: Result(
        float(found(r"Requests/sec: +([\d.]+)", printed)[1]), float(found(r"p99\.9 (\d+)", printed)[1])))


@contextlib.contextmanager
def nginx(folder: Path) -> Iterator[Program]:
    with servers.nginx(folder) as server:
        yield wrk(folder, *server.options)


@contextlib.contextmanager
def jetty(folder: Path) -> Iterator[Program]:
    """Each request is logged through log4j. The JIT gets time to settle."""
    (folder / "log").symlink_to("/dev/null")
    with servers.jetty(folder) as server:
        program = wrk(folder, server.options[0] + "order")
        subprocess.run([*program.command, "-d30"], check=True, capture_output=True)
        yield program


@contextlib.contextmanager
def gunicorn(folder: Path) -> Iterator[Program]:
    """Its threads compute, so they wait for the GIL."""
    with servers.gunicorn(folder, 2) as server:
        yield wrk(folder, server.options[0] + "report")


@contextlib.contextmanager
def net_http(folder: Path, scenes: str = "") -> Iterator[Program]:
    with subprocess.Popen([SOURCES / "build/tests/programs/stages-go"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdin and server.stdout
            print(scenes, "serve", file=server.stdin, flush=True)
            yield wrk(folder, server.stdout.readline().strip() + "/prices")
        finally:
            server.kill()


def net_http_beside_a_crowd(folder: Path) -> contextlib.AbstractContextManager[Program]:
    return net_http(folder, "idlers=90000 crowd=10000")


@contextlib.contextmanager
def beside_a_stall(folder: Path) -> Iterator[Program]:
    """The other service's 32 threads wait for a mutex whose holder sleeps for 10 ms at a time."""
    with running(str(SOURCES / "build/tests/programs/locks"), "mutex", "100000", "32", "10000"), nginx(folder) as program:
        yield program


@contextlib.contextmanager
def compile_sources(folder: Path) -> Iterator[Program]:
    script = (f"TIMEFORMAT=%R; {{ time ls {SOURCES}/user/{{base,profile,blame}}/*.c | xargs -n1 -P$((2 * $(nproc))) "
              f"gcc -O2 -D_GNU_SOURCE -I{SOURCES} -I{SOURCES}/user -c -o /dev/null; }} 2>&1")
    yield Program(["bash", "-c", script], lambda printed: Result(1 / float(printed), None))


PROGRAMS: dict[str, Callable[[Path], contextlib.AbstractContextManager[Program]]] = {
            "RocksDB": rocksdb, "pgbench": pgbench, "fio": fio, "MariaDB": sysbench, "nginx": nginx, "Jetty": jetty,
            "gunicorn": gunicorn, "net/http": net_http, "net/http with 100,000 goroutines": net_http_beside_a_crowd,
            "nginx beside a stall": beside_a_stall, "compile": compile_sources}


def run_once(tools: Tools, tracer: str, program: Program, folder: Path) -> Result:
    """The program starts as soon as tracing has, so each run has the cost of reading symbols too."""
    def run(*before: str) -> Result:
        return program.read(subprocess.run([*before, *program.command], check=True, capture_output=True, text=True).stdout)

    if tracer == "empty":
        return run(str(tools.build / "tests/bench/measure"), "--floor", "/dev/null")
    if tracer == RECORDER:
        with running(tools.lockstat, *RECORDER.split()[1:], "--listen", "0", "--save-dir", ".", "--debug", "ready-fd=1") as server:
            assert server.stdout and server.stdout.readline()
            return run()
    return run(*tools.command(tracer), "--output", str(folder / "report"), "--") if tracer else run()


@dataclass(frozen=True)
class Interval:
    """The geometric mean of some ratios, with its 95% confidence interval."""
    mean: float
    low: float
    high: float

    @staticmethod
    def of(ratios: Sequence[float]) -> "Interval":
        logs = [math.log(ratio) for ratio in ratios]
        # Student's t, to within 1% from eight ratios on.
        margin = (1.96 + 2.8 / (len(logs) - 1)) * statistics.stdev(logs) / math.sqrt(len(logs))
        return Interval(*(math.exp(statistics.mean(logs) + each) for each in (0, -margin, margin)))

    def __str__(self) -> str:
        return f"{self.mean:.2f} ({self.low:.2f} to {self.high:.2f})"


def throughput_of(pairs: Sequence[tuple[Result, Result]]) -> Interval:
    return Interval.of([traced.throughput / plain.throughput for traced, plain in pairs])


def is_precise(pairs: Sequence[tuple[Result, Result]]) -> bool:
    if len(pairs) < LEAST_ROUNDS:
        return False
    interval = throughput_of(pairs)
    return interval.high - interval.mean <= PRECISION


def compare(tools: Tools, tracers: Sequence[str], program: Program, folder: Path) -> dict[str, list[tuple[Result, Result]]]:
    """Each round runs the program untraced and under each tracer that needs more runs, in a random order."""
    pairs: dict[str, list[tuple[Result, Result]]] = {tracer: [] for tracer in tracers}
    run_once(tools, "", program, folder)
    while due := [tracer for tracer in tracers if len(pairs[tracer]) < tools.most_pairs and not is_precise(pairs[tracer])]:
        results = {tracer: run_once(tools, tracer, program, folder) for tracer in random.sample(["", *due], len(due) + 1)}
        for tracer in due:
            pairs[tracer].append((results[tracer], results[""]))
    return pairs


def real_programs(tools: Tools, rounds: int) -> None:
    heading("Real programs, over untraced, with 95% intervals", ["Program", "Tracer"], ["Runs", "Throughput", "p99.9"])
    for name, start in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as path, start(Path(path)) as program:
            for tracer, pairs in compare(tools, TRACERS + MORE_TRACERS.get(name, []), program, Path(path)).items():
                tails = [traced.tail / plain.tail for traced, plain in pairs if traced.tail and plain.tail]
                row(name, f"`{tracer}`", len(pairs), throughput_of(pairs), Interval.of(tails) if tails else "")
                name = ""
