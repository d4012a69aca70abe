"""Running one tracer on one workload, and reading what its BPF programs cost."""
import json
import re
import statistics
import subprocess
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Sequence

# The kernel keeps 15 characters of a program's name.
OUR_PROGRAMS = ("lockstat_", "contention_", "empty_")
IN_TRACEFS = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "-"]
MIX = "stress-ng -q --mmap 2 --open 2 --dentry 2 --fork 2 --pipe 2 --rename 2 --dup 2 -t 2".split()


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str, texts: list[str], numbers: list[str]) -> None:
    print(f"\n{title}\n")
    row(*texts, *numbers)
    print("|" + "---|" * len(texts) + "--:|" * len(numbers))


@dataclass(frozen=True)
class Cost:
    """Nanoseconds of BPF time per wait."""
    begin: float
    end: float
    total: float  # with every other program of the tracer
    user: float  # the tracer's own CPU time meanwhile
    waits: float
    events: float  # runs of all its programs, for each wait
    shortest: float  # the shortest wait that the tracer reported
    elapsed: float  # the time that the whole workload took

    @staticmethod
    def median(costs: Sequence["Cost"]) -> "Cost":
        return Cost(*(statistics.median(column) for column in zip(*map(astuple, costs))))


@dataclass(frozen=True)
class Tools:
    perf: str
    build: Path
    most_pairs: int  # of runs of a real program

    @property
    def lockstat(self) -> str:
        return str(self.build / "lockstat")

    @property
    def workload(self) -> str:
        return str(self.build / "tests/workload")

    def command(self, tracer: str) -> list[str]:
        """`tracer` is "perf" or "lockstat", and any options."""
        name, *options = tracer.split()
        start = [self.perf, "lock", "contention"] if name == "perf" else [self.lockstat]
        return [*start, "-ab", *options]

    def report(self, *arguments: str) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            return json.loads(subprocess.run([*self.command("lockstat --format json"), *arguments],
                                             cwd=folder, capture_output=True, check=True).stdout)


def shortest_wait(report: Path) -> float:
    """Of the row with the most waits."""
    lines = [line.split(",") for line in report.read_text().splitlines() if re.match(r"\d+, \d+,", line)]
    return max(((int(line[0]), float(line[1])) for line in lines), default=(0, 0.0))[1]


def measure(tools: Tools, tracer: str, workload: Sequence[str]) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        output, report = Path(folder, "programs"), Path(folder, "report")
        report.touch()
        command = [str(tools.build / "tests/bench/measure")]
        if tracer == "empty":
            command += ["--empty"]
        else:
            command = [*tools.command(tracer), *["-x,", "-F", "contended,wait_min"] * ("--explain" not in tracer),
                       "--output", str(report), "--", *command]
        done = subprocess.run([*command, str(output), *workload], cwd=folder, text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if done.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
        times, *lines = output.read_text().splitlines()
        user, elapsed = times.split()
        programs = [(name, int(runs), int(time))
                    for name, runs, time in map(str.split, lines)
                    if name.startswith(OUR_PROGRAMS)]
        waits = sum(runs for name, runs, _ in programs if name.endswith("_end"))
        if not waits:
            raise SystemExit(f"{' '.join(workload)} fired no tracepoint on this machine")

        def per_wait(part: str) -> float:
            return sum(time for name, _, time in programs if part in name) / waits
        return Cost(per_wait("_begi"), per_wait("_end"), per_wait(""), int(user) / waits, waits,
                    sum(runs for _, runs, _ in programs) / waits, shortest_wait(report), int(elapsed))


def compare(tools: Tools, tracers: Sequence[str], workload: Sequence[str],
            rounds: int) -> dict[str, Cost]:
    """Medians of interleaved runs, so that a slow spell of the machine hits all alike."""
    costs: dict[str, list[Cost]] = {tracer: [] for tracer in tracers}
    for _ in range(rounds):
        for tracer in tracers:
            costs[tracer].append(measure(tools, tracer, workload))
    return {tracer: Cost.median(runs) for tracer, runs in costs.items()}
