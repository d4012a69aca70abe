"""What tracing costs real programs: their throughput and tail latency, beside an untraced run."""
import contextlib
import json
import os
import re
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

import servers
from runs import Tools, heading, measure, row

TRACERS = ["lockstat", "lockstat -o", "lockstat --by holder-site", "lockstat -o -v", "lockstat -U",
           "lockstat -uo", "lockstat --budget", "lockstat --explain", "perf"]
SOURCES = Path(__file__).resolve().parents[2]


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
                  f"--time_based --runtime=1 --filename={folder}/F --group_reporting --output-format=json".split(),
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
        yield Program([*client, "-nc", "16", "-T", "2", "-l", f"--log-prefix={folder}/pgbench_log"], read)


@contextlib.contextmanager
def slap(folder: Path) -> Iterator[Program]:
    with servers.mariadb(folder) as server:
        yield Program(["mariadb-slap", *server.options, "--concurrency=16", "--number-of-queries=30000",
                       "--auto-generate-sql", "--auto-generate-sql-load-type=update",
                       "--auto-generate-sql-add-autoincrement"],
                      lambda printed: Result(1 / float(found(r"Average .*: ([\d.]+) seconds", printed)[1]), None))


@contextlib.contextmanager
def nginx(folder: Path) -> Iterator[Program]:
    def read(printed: str) -> Result:
        number, unit = found(r"99% +([\d.]+)(\w+)", printed).groups()
        return Result(float(found(r"Requests/sec: +([\d.]+)", printed)[1]),
                      float(number) * {"us": 1, "ms": 1e3, "s": 1e6}[unit])

    with servers.nginx(folder) as server:
        yield Program(["wrk", "--latency", "-t2", "-c64", "-d1", *server.options], read)


@contextlib.contextmanager
def compile_sources(folder: Path) -> Iterator[Program]:
    script = (f"TIMEFORMAT=%R; {{ time ls {SOURCES}/user/{{base,profile,blame}}/*.c | xargs -n1 -P$((2 * $(nproc))) "
              f"gcc -O2 -D_GNU_SOURCE -I{SOURCES} -I{SOURCES}/user -c -o /dev/null; }} 2>&1")
    yield Program(["bash", "-c", script], lambda printed: Result(1 / float(printed), None))


def run_once(tools: Tools, tracer: str, program: Program, folder: Path) -> Result:
    start = [*tools.command(tracer), "--output", str(folder / "report"), "--"] if tracer else []
    return program.read(subprocess.run([*start, *program.command], check=True, capture_output=True, text=True).stdout)


def spread(ratios: Sequence[float]) -> str:
    low, middle, high = statistics.quantiles(ratios, n=4)
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def cpu_share(tools: Tools, tracer: str, program: Program, folder: Path) -> float:
    """In a run of its own, since the kernel's statistics slow the hooks down."""
    cost = measure(tools, tracer, program.command)
    for log in folder.glob("pgbench_log.*"):
        log.unlink()
    return 100 * (cost.total + cost.user) * cost.waits / cost.elapsed / (os.cpu_count() or 1)


def real_programs(tools: Tools, rounds: int) -> None:
    heading("Real programs, over untraced: the median of the rounds and their quartiles", ["Program", "Tracer"],
            ["Throughput", "Tail latency", "% of CPU time"])
    for name, start in ("fio", fio), ("pgbench", pgbench), ("mariadb-slap", slap), ("nginx", nginx), \
            ("compile", compile_sources):
        with tempfile.TemporaryDirectory() as path, start(Path(path)) as program:
            folder = Path(path)
            # Each traced run is compared with the untraced ones just before and after it.
            runs: dict[str, list[tuple[Result, Result, Result]]] = {tracer: [] for tracer in TRACERS}
            before = run_once(tools, "", program, folder)
            for tracer in 2 * rounds * TRACERS:
                traced, after = run_once(tools, tracer, program, folder), run_once(tools, "", program, folder)
                runs[tracer].append((before, traced, after))
                before = after
            for tracer, triples in runs.items():
                tails = [2 * b.tail / (a.tail + c.tail) for a, b, c in triples if a.tail and b.tail and c.tail]
                row(name, f"`{tracer}`",
                    spread([2 * b.throughput / (a.throughput + c.throughput) for a, b, c in triples]),
                    spread(tails) if tails else "", f"{cpu_share(tools, tracer, program, folder):.2f}")
                name = ""
