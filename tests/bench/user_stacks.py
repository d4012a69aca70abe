"""User stacks of real programs, beside perf record --call-graph dwarf."""
import contextlib
import json
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Sequence

from long_runs import mebibytes, running
from programs import compile_sources, fio, nginx, pgbench
from runs import IN_TRACEFS, Tools, heading, measure, row

# Debian's perf has an unwinder.
RECORD = [*IN_TRACEFS, "perf", "record", "-N", "-m", "64M", "-e", "lock:contention_begin"]

Chain = tuple[str, ...]


def chain_of(stack: Sequence[Any]) -> Chain:
    """Each frame's file and its offset in a page, which both tools print alike. A marker has no file."""
    frames = [frame for frame in stack if not (frame["address"] or "").startswith("0xffff")]
    return tuple(f"{frame['module']}:{(int(frame['address'], 16) - bool(depth)) % 4096:x}" if frame["module"] else ""
                 for depth, frame in enumerate(frames))


def perfs_chains(recording: Path) -> set[Chain]:
    printed = subprocess.run(["perf", "script", "-i", recording, "--no-inline", "-F", "ip,dso"], check=True,
                             capture_output=True, text=True).stdout
    return {tuple(f"{name}:{int(address, 16) % 4096:x}" for address, name in re.findall(r"(\w+) \(/.*/(.*)\)", sample))
            for sample in printed.split("\n\n")}


def sampled_chains(parent: int, processes: str) -> set[Chain]:
    """Where eu-stack finds the threads of those descendants now."""
    chains = set()
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
            chains |= sampled_chains(int(child), processes)
        if re.match(processes, Path(f"/proc/{parent}/comm").read_text()):
            printed = subprocess.run(["eu-stack", "-qm", "-p", str(parent)], capture_output=True, text=True).stdout
            chains |= {tuple(f"{name}:{(int(address, 16) - bool(depth)) % 4096:x}"
                             for depth, (address, name) in enumerate(re.findall(r"(0x\w+) - /.*/(.*)", thread)))
                       for thread in printed.split("TID")}
    return chains


def compare_frames(tools: Tools, name: str, command: list[str], folder: Path, processes: str) -> None:
    """perf's unwinder fails on some programs, and eu-stack sees only where they often are."""
    subprocess.run([*RECORD, "-a", "--call-graph", "dwarf,32768", "-o", folder / "perf.data", "--", tools.lockstat, "-aUv",
                    "--by", "comm,caller", "--output", folder / "report.json", *command],
                   check=True, capture_output=True)
    theirs = perfs_chains(folder / "perf.data")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as again:
        while again.poll() is None:
            theirs |= sampled_chains(again.pid, processes)
    waits = [(chain_of(each["stack"]), each["wait_total_ns"])
             for each in json.loads((folder / "report.json").read_text())["rows"] if re.match(processes, each["comm"])]
    whole = [(chain, length) for chain, length in waits if chain and chain[-1]]
    row(name, f"{len({chain for chain, _ in whole}):,}",
        f"{100 * sum(length for _, length in whole) / sum(length for _, length in waits):.1f}",
        f"{100 * sum(length for chain, length in whole if chain in theirs) / sum(length for _, length in whole):.1f}"
        if name != "compile" else "")  # which neither can follow


def cpu_time(*command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_cpu_time(tools: Tools, folder: Path) -> None:
    """perf's time in the kernel is charged to the workload and left out, which favours perf."""
    recording, storm = folder / "perf.data", [tools.workload, "offset", "-s", "0.5"]
    subprocess.run([*RECORD, "-e", "lock:contention_end", "--call-graph", "dwarf", "-o", recording, "--",
                    tools.build / "tests/bench/measure", folder / "cost", *storm], check=True, capture_output=True)
    waits = int(subprocess.run([tools.lockstat, "-i", recording, "-qx,", "--by", "host"], check=True,
                               capture_output=True, text=True).stdout.split(",")[0])
    recorded = int((folder / "cost").read_text().split()[0])
    theirs = (recorded + 1e9 * cpu_time("perf", "report", "--stdio", "--no-inline", "-i", recording)) / waits
    ours = measure(tools, "lockstat -Uv", storm)
    setup = 1e9 * cpu_time(tools.lockstat, "-aUv", "true") / ours.waits
    heading("All CPU time for each wait of a mutex storm", ["Tracer"], ["Nanoseconds", "perf / this"])
    row("`perf record --call-graph dwarf` and `perf report`", f"{theirs:,.0f}", "1.0x")
    row("`lockstat -Uv`", f"{ours.total + ours.user + setup:,.0f}", f"{theirs / (ours.total + ours.user + setup):.0f}x")


def watch_memory(tools: Tools) -> None:
    """Each of 500 shells runs one short-lived process after another."""
    load = f"""for i in $(seq 500); do
        while kill -0 $$; do {tools.workload} offset -s 0.01; ls -l /usr/bin >/dev/null; sleep $((5 + i % 10)); done &
        done 2>/dev/null; exec sleep 999"""
    heading("`lockstat -aUv -I 1s` on 500 processes", [], ["Seconds", "Resident MiB"])
    with running("sh", "-c", load), running(tools.lockstat, "-aUv", "-I", "1s", "--output", "/dev/null") as tracer:
        for seconds in 30, 60, 90:
            time.sleep(30)
            row(seconds, f"{mebibytes(tracer.pid, 'VmRSS'):.1f}")


def user_stacks(tools: Tools, rounds: int) -> None:
    heading("User stacks, in percent of the waiting", ["Program"], ["Stacks", "Reach the entry", "Of those, as perf's or eu-stack's"])
    for name, start, processes in (("fio", fio, "fio"), ("postgres", pgbench, "postgres"), ("nginx", nginx, "nginx"),
                                   ("compile", compile_sources, "cc1|gcc|as$")):
        with tempfile.TemporaryDirectory() as path, start(Path(path)) as program:
            compare_frames(tools, name, program.command, Path(path), processes)
    with tempfile.TemporaryDirectory() as path:
        compare_cpu_time(tools, Path(path))
    watch_memory(tools)
