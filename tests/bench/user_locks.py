"""-u beside bcc's futexctn, which hooks the futex system call, and --budget beside its offcputime."""
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Sequence

from long_runs import running
from programs import found
from runs import IN_TRACEFS, Tools, heading, row

PEERS = "futexctn", "offcputime"
PROGRAMS = ("lockstat_", "futex_")


def run_traced(tools: Tools, tracer: str, command: Sequence[str]) -> tuple[str, int, int]:
    """Returns what the command printed, the tracer's BPF time in nanoseconds, and the command's sleeps."""
    root = Path(os.environ["DEBIAN_13"])
    [loader] = root.glob("usr/lib/*/ld-linux*")
    start = [*IN_TRACEFS, str(loader), "--library-path", str(loader.parent), f"{root}/usr/sbin/{tracer}-libbpf"] \
        if tracer in PEERS else tools.command(tracer) if tracer else ["sleep", "60"]
    with tempfile.NamedTemporaryFile("r") as costs, running(*start):
        time.sleep(1)
        done = subprocess.run([tools.build / "tests/bench/measure", costs.name, "/usr/bin/time", "-f", "%w", *command],
                              check=True, capture_output=True, text=True)
        total = sum(int(line.split()[2]) for line in costs if line.startswith(PROGRAMS))
        return done.stdout, total, int(done.stderr)


def user_locks(tools: Tools, rounds: int) -> None:
    tracers = "futexctn", "lockstat -u", "lockstat -uo"
    storm = [tools.workload, "pthread", "-n", "4", "-s", "1"]
    runs = [{tracer: run_traced(tools, tracer, storm) for tracer in tracers} for _ in range(2 * rounds - 1)]
    costs = {tracer: statistics.median(run[tracer][1] / run[tracer][2] for run in runs) for tracer in tracers}
    heading("A pthread mutex: nanoseconds of BPF time per sleep", ["Tracer"], ["Sleeps a second", "In all", "futexctn / this"])
    for tracer in tracers:
        row(f"`{tracer}`", f"{statistics.median(run[tracer][2] for run in runs):,.0f}", f"{costs[tracer]:.0f}",
            f"{costs['futexctn'] / costs[tracer]:.1f}x")

    calls = [tools.perf, "bench", "syscall", "basic", "-l", "3000000"]
    runs = [{tracer: run_traced(tools, tracer, calls) for tracer in ("", *tracers)} for _ in range(2 * rounds - 1)]
    heading("A system call that does not sleep", ["Tracer"], ["Nanoseconds for `getppid()`"])
    for tracer in "", *tracers:
        row(f"`{tracer}`" if tracer else "none",
            f"{1000 * statistics.median(float(found(r'([0-9.]+) usecs/op', run[tracer][0])[1]) for run in runs):.0f}")


def budget(tools: Tools, rounds: int) -> None:
    tracers = "", "offcputime", "lockstat --budget"
    pipe = ["taskset", "-c", "0", tools.perf, "bench", "sched", "pipe", "-l", "200000"]
    runs = [{tracer: float(found(r"([0-9.]+) usecs/op", run_traced(tools, tracer, pipe)[0])[1]) for tracer in tracers}
            for _ in range(2 * rounds - 1)]
    heading("`perf bench sched pipe` on one CPU", ["Tracer"], ["Microseconds a round trip"])
    for tracer in tracers:
        row(f"`{tracer}`" if tracer else "none", f"{statistics.median(run[tracer] for run in runs):.2f}")
