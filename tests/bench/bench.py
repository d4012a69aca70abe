"""lockstat beside perf and empty programs, in one run. docs/overhead.md has the method."""
import argparse
import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable

from gate import gate
from java import java_memory
from long_runs import churning, kernel_memory, recording, serving
from programs import real_programs
from runs import IN_TRACEFS, MIX, Tools, compare, heading, row
from spinning import spinning
from user_locks import budget, user_locks
from user_stacks import user_stacks

STORMS = {"spinlock storm": "dup", "mutex storm": "offset", "siglock storm": "signal"}
TRACERS = ["empty", "perf", "lockstat", "lockstat -v --max-stack 8", "lockstat -v", "lockstat -U"]
HOLDERS = ["perf", "lockstat -o", "lockstat -o -v"]


def cost_table(title: str, tools: Tools, rounds: int, loads: dict[str, list[str]],
               tracers: list[str]) -> None:
    heading(f"{title}: nanoseconds of BPF time per wait", ["Load", "Tracer"],
            ["Waits", "Begin", "End", "In all", "perf / this", "Shortest wait"])
    for name, workload in loads.items():
        costs = compare(tools, tracers, workload, rounds)
        for tracer, cost in costs.items():
            row(name, f"`{tracer}`", f"{cost.waits:,.0f}", f"{cost.begin:.0f}", f"{cost.end:.0f}",
                f"{cost.total:.0f}", f"{costs['perf'].total / cost.total:.1f}x",
                f"{cost.shortest:.0f}" if cost.shortest else "")
            name = ""


def storms(tools: Tools, rounds: int) -> None:
    cost_table("Storms", tools, 3 * rounds,
               {name: [tools.workload, kind, "-s", "0.5"] for name, kind in STORMS.items()},
               [*TRACERS, "lockstat -v --max-stack 8 --stack-cache off", "lockstat --by type"])


def mixed_loads(tools: Tools) -> dict[str, list[str]]:
    messaging = [tools.perf, "bench", "sched", "messaging", "-g", "1", "-l", "4000"]
    return {"sched messaging": messaging, "stress-ng mix": MIX}


def mixed(tools: Tools, rounds: int) -> None:
    cost_table("Mixed loads", tools, rounds, mixed_loads(tools), TRACERS)


def holders(tools: Tools, rounds: int) -> None:
    """Holders are followed in user space, so its CPU time counts too."""
    loads = {name: [tools.workload, kind, "-s", "1"] for name, kind in STORMS.items()}
    loads["slow holder"] = [tools.workload, "crowd", "1", "1"]
    heading("Holders: nanoseconds per wait", ["Load", "Tracer"],
            ["Waits", "Events a wait", "In BPF", "In user space", "In all", "perf / this",
             "% of CPU time"])
    for name, workload in {**loads, **mixed_loads(tools)}.items():
        costs = compare(tools, HOLDERS, workload, rounds)
        for tracer, cost in costs.items():
            both = cost.total + cost.user
            row(name, f"`{tracer}`", f"{cost.waits:,.0f}", f"{cost.events:.1f}", f"{cost.total:.0f}",
                f"{cost.user:.0f}", f"{both:.0f}",
                f"{(costs['perf'].total + costs['perf'].user) / both:.2f}x",
                f"{100 * both * cost.waits / cost.elapsed / (os.cpu_count() or 1):.1f}")
            name = ""


def rejected(tools: Tools, rounds: int) -> None:
    # A storm may need every CPU there is, so a switch empties the set that -C has made.
    filters = [f"-p {os.getpid()}", "-Y semaphore", "-L ffffffffffff0000", "-C 0 --debug no-cpus",
               "--min-wait 1s"]
    heading("Rejected waits: nanoseconds of BPF time per wait", ["Load", "Filter"],
            ["In all", "Above empty"])
    for name, kind in ("spinlock storm", "dup"), ("mutex storm", "offset"):
        costs = compare(tools, ["empty", *(f"lockstat {option}" for option in filters)],
                        [tools.workload, kind, "-s", "0.3"], 3 * rounds)
        for option in filters:
            total = costs[f"lockstat {option}"].total
            row(name, f"`{option.split()[0]}`", f"{total:.0f}",
                f"{total - costs['empty'].total:.0f}")
            name = ""


def start_up(tools: Tools, rounds: int) -> None:
    # Attaching to a tracepoint that has only just been left waits for an RCU grace period.
    runs = compare_runs({tracer: [*tools.command(tracer), "true"] for tracer in ("perf", "lockstat")},
                        8 * rounds, pause=0.2)
    heading("`-ab true`, start to exit", ["Tracer"], ["Milliseconds", "perf / this", "Peak MiB"])
    for tracer, (took, peak) in runs.items():
        row(f"`{tracer}`", f"{1000 * took:.0f}", f"{runs['perf'][0] / took:.1f}x", f"{peak:.1f}")


def report_time(tools: Tools, rows: int, output_format: str) -> tuple[int, float]:
    """The rows printed, and all of lockstat's CPU time from when tracing has started."""
    with tempfile.NamedTemporaryFile("r") as report:
        tracer = subprocess.Popen(
            [tools.lockstat, "-a", "--by", "thread,caller", "-M", str(rows), "--format",
             output_format, "--output", report.name, "--debug", "ready-fd=1"],
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert tracer.stdout and tracer.stdout.readline()
        before = int(Path(f"/proc/{tracer.pid}/schedstat").read_text().split()[0]) / 1e9
        subprocess.run([tools.workload, "churn", "-s", str(rows / 8000)], check=True)
        tracer.send_signal(signal.SIGINT)
        usage = os.wait4(tracer.pid, 0)[2]
        tracer.wait()
        return Path(report.name).read_text().count("workload"), usage.ru_utime + usage.ru_stime - before


def many_rows(tools: Tools, rounds: int) -> None:
    heading("Reading, naming and printing", ["Format"], ["Rows", "CPU milliseconds"])
    for output_format in "table", "json":
        for rows in 10_000, 100_000:
            printed, seconds = report_time(tools, rows, output_format)
            row(output_format, f"{printed:,}", f"{1000 * seconds:.0f}")


def timed(*command: object) -> tuple[float, float]:
    """Seconds, and the peak of memory in MiB."""
    start = time.monotonic()
    # A process's peak starts at its parent's size, so the parent must be small.
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], capture_output=True,
                          stdin=subprocess.DEVNULL, text=True, check=True)
    return time.monotonic() - start, int(done.stderr.split()[-1]) / 1024


def compare_runs(commands: dict[str, list[str]], rounds: int, pause: float = 0) -> dict[str, tuple[float, float]]:
    def run_after_pause(command: list[str]) -> tuple[float, float]:
        time.sleep(pause)
        return timed(*command)

    runs = [{name: run_after_pause(command) for name, command in commands.items()} for _ in range(rounds)]
    return {name: (statistics.median(run[name][0] for run in runs),
                   statistics.median(run[name][1] for run in runs)) for name in commands}


def recordings(tools: Tools, rounds: int) -> None:
    heading("Reading perf.data", ["Reader"], ["Waits", "MiB", "Seconds", "perf / this", "Peak MiB"])
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/perf.data"
        for seconds in "1", "7":
            subprocess.run([*IN_TRACEFS, tools.perf, "lock", "record", "-a", "-o", path, tools.workload,
                            "offset", "-s", seconds], check=True, capture_output=True)
            waits = subprocess.run([tools.lockstat, "-i", path, "-qx,", "--by", "host"], check=True,
                                   capture_output=True, text=True).stdout.split(",")[0]
            runs = compare_runs({"perf": [tools.perf, "lock", "contention", "-i", path],
                                 "lockstat": [tools.lockstat, "-i", path]}, 2 * rounds - 1)
            for name, (took, peak) in runs.items():
                row(f"`{name}`", f"{int(waits):,}", os.path.getsize(path) >> 20, f"{took:.2f}",
                    f"{runs['perf'][0] / took:.1f}x", f"{peak:.0f}")


def merging(tools: Tools, rounds: int) -> None:
    heading("Merging profiles of the stress-ng mix", [], ["Files", "KiB each", "Seconds", "Peak MiB"])
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{number}" for number in range(10)]
        for path in paths:
            tools.report("--save", path, *MIX)
        took, peak = timed(tools.lockstat, "merge", "--save", f"{folder}/sum", *100 * paths)
        row("1,000", os.path.getsize(paths[0]) >> 10, f"{took:.1f}", f"{peak:.0f}")


def sampler(tools: Tools, rounds: int) -> None:
    """A sample's cost is too small to see at the default rate, so it is measured at a high one."""
    def stolen(rate: int) -> float:
        done = subprocess.run([tools.lockstat, "-aq", "--output", "/dev/null", "--spin-sample",
                               str(rate), tools.workload, "gaps"], capture_output=True, check=True)
        return float(done.stdout)
    per_sample = statistics.median(stolen(5000) - stolen(0) for _ in range(2 * rounds - 1)) / 5000
    heading("The sampler, where nothing spins", [], ["Microseconds a sample", "% of a CPU at 99 Hz"])
    row(f"{per_sample * 1e6:.1f}", f"{per_sample * 99 * 100:.3f}")


def soak(tools: Tools, rounds: int) -> None:
    """Checks ten million cached stacks against the unwinder."""
    loads = [[tools.workload, kind, "-n", threads, "-s", "3"]
             for kind in ("dup", "offset", "signal", "pipe", "timer", "mmap", "churn")
             for threads in ("2", "8")]
    loads += [MIX, [tools.perf, "bench", "sched", "messaging", "-g", "1", "-l", "3000"]]
    checks = mismatches = 0
    while checks < 10_000_000:
        for number, load in enumerate(loads):
            depth = ["-v", "--max-stack", "32"] if (number + checks) % 3 else []
            report = tools.report("--stack-cache", "check", *depth, *load)
            checks += report["cost"]["cache_checks"]
            mismatches += report["debug"]["stack_cache_mismatches"]
    heading("The stack cache against the unwinder", [], ["Checked", "Mismatches"])
    row(f"{checks:,}", mismatches)


PARTS: dict[str, Callable[[Tools, int], None]] = {
    "storms": storms, "mixed": mixed, "rejected": rejected, "start": start_up, "rows": many_rows,
    "holders": holders, "programs": real_programs, "user-stacks": user_stacks,
    "user-locks": user_locks, "budget": budget, "spinning": spinning,
    "recordings": recordings, "merging": merging, "gate": gate, "sampler": sampler,
    "serving": serving, "churning": churning, "recorder": recording, "soak": soak,
    "memory": kernel_memory, "java": java_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("perf")
    parser.add_argument("build", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pairs", type=int, default=80)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=[part for part in PARTS if part not in ("churning", "recorder")])
    args = parser.parse_args()
    for part in args.only:
        PARTS[part](Tools(args.perf, args.build.resolve(), args.pairs), args.rounds)


if __name__ == "__main__":
    main()
