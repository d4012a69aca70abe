"""What it costs to leave lockstat running."""
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Iterator

from runs import MIX, Tools, heading, row

SCRAPE_INTERVAL = 15
SERVE_OPTIONS = ["-a", "--trigger 1s", "-uw --trigger 1s"]
CHURN_MINUTES = 15
RECORDER_MINUTES = 60
SLEEPERS = """
import subprocess, sys, threading, time
for _ in range(2000):
    threading.Thread(target=time.sleep, args=[99], daemon=True).start()
time.sleep(1)
subprocess.run(sys.argv[1:])
"""


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def mebibytes(pid: int, name: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name)) / 1024


@contextlib.contextmanager
def running(*command: str) -> Iterator["subprocess.Popen[str]"]:
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


def serving(tools: Tools, rounds: int) -> None:
    heading(f"`serve`, scraped every {SCRAPE_INTERVAL} s: % of a CPU, and peak MiB", ["Load"],
            [f"`{options}`" for options in SERVE_OPTIONS])
    loads = {"idle": ["sleep", "99"], "mutex storm": [tools.workload, "offset", "-s", "99"],
             "stress-ng mix": [*MIX[:-1], "99"], "churn": [tools.workload, "spawn", "-n", "2", "-s", "99"],
             "a hang among 2,000 threads": [sys.executable, "-c", SLEEPERS, tools.workload, "hold", "40000"]}
    for name, load in loads.items():
        row(name, *(serve_beside(tools, options, load) for options in SERVE_OPTIONS))


def serve_beside(tools: Tools, options: str, load: list[str]) -> str:
    folder = ["--save-dir", "stalls"] * ("--trigger" in options)
    with running(tools.lockstat, "serve", "--listen", "0", *options.split(), *folder) as server, running(*load):
        assert server.stderr
        url = server.stderr.readline().split()[-1]
        time.sleep(2)
        before, start = cpu_seconds(server.pid), time.monotonic()
        time.sleep(SCRAPE_INTERVAL)
        urllib.request.urlopen(f"{url}/metrics").read()
        share = (cpu_seconds(server.pid) - before) / (time.monotonic() - start)
        return f"{100 * share:.2f}, {mebibytes(server.pid, 'VmHWM'):.0f}"


def locked_bytes(pid: int) -> int:
    """Of a process's BPF maps and programs. Several descriptors can refer to one of them."""
    sizes = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            info = dict(re.findall(r"(\w+):\s+(\S+)", path.read_text()))
            if "memlock" in info:
                sizes[info.get("map_id"), info.get("prog_id")] = int(info["memlock"])
    return sum(sizes.values())


def kernel_memory(tools: Tools, rounds: int) -> None:
    heading("Kernel memory", ["Options"], ["MiB"])
    for options in "-a", "-l", "-U", "-o", "--slowest 1000", "--save profile", "--explain", "--explain sleep 10":
        with running(tools.lockstat, "--debug", "ready-fd=1", *options.split()) as tracer:
            assert tracer.stdout and tracer.stdout.readline()
            row(f"`{options}`", f"{locked_bytes(tracer.pid) / (1 << 20):.1f}")


def churning(tools: Tools, rounds: int) -> None:
    """Each second a new cgroup takes over a stream of new processes, each with new locks."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    root = Path(next(mount[1] for mount in mounts if mount[2] == "cgroup2"))
    groups = [root / f"lockstat-bench-{os.getpid()}-{second}" for second in range(60 * CHURN_MINUTES)]
    heading("`-I 1s --by thread,cgroup,lock,stack` under churn", [],
            ["Minute", "Rows", "Waits", "% in overflow", "Most MiB", "Of that, heap"])
    sizes: list[tuple[float, float]] = []
    rows = waits = overflow = 0
    with running(tools.workload, "spawn", "-n", "2", "-s", str(2 * len(groups))) as load, \
            running(tools.lockstat, "-I", "1s", "--by", "thread,cgroup,lock,stack", "--format", "json") as tracer:
        assert tracer.stdout
        for second, group in enumerate(groups, 1):
            group.mkdir()
            (group / "cgroup.procs").write_text(str(load.pid))
            report = json.loads(tracer.stdout.readline())
            if second > 1:
                groups[second - 2].rmdir()
            rows += len(report["rows"])
            waits += report["debug"]["total"]
            overflow += report["debug"]["data"] + report["debug"]["stack"]
            sizes.append((mebibytes(tracer.pid, "VmRSS"), mebibytes(tracer.pid, "RssAnon")))
            if not second % 180:
                row(second // 60, f"{rows:,}", f"{waits:,}", f"{100 * overflow / waits:.2f}",
                    *(f"{size:.1f}" for size in max(sizes[-180:])))
                rows = waits = overflow = 0
    time.sleep(1)
    groups[-1].rmdir()


def recording(tools: Tools, rounds: int) -> None:
    """Bursts of new processes with new locks, and a stall every five minutes."""
    heading("The flight recorder under churn", ["Options"], ["Minute", "% of a CPU", "MiB", "Of that, heap", "Files"])
    churn = f"while :; do {tools.workload} spawn -n 2 -s 0.05; sleep 0.45; done"
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pids = {options: stack.enter_context(running(
            tools.lockstat, "serve", "--listen", "0", options, "--trigger", "1s", "--save-dir", str(folder / options))).pid
            for options in ("-a", "-uw")}
        stack.enter_context(running("sh", "-c", f"exec >/dev/null; {churn}"))
        for minute in range(10, RECORDER_MINUTES + 1, 10):
            start, before = time.monotonic(), {pid: cpu_seconds(pid) for pid in pids.values()}
            for _ in range(2):
                subprocess.run([tools.workload, "chain", "2000"], check=True, stdout=subprocess.DEVNULL)
                time.sleep(298)
            for options, pid in pids.items():
                row(f"`{options}`", minute, f"{100 * (cpu_seconds(pid) - before[pid]) / (time.monotonic() - start):.2f}",
                    f"{mebibytes(pid, 'VmRSS'):.0f}", f"{mebibytes(pid, 'RssAnon'):.0f}", len(os.listdir(folder / options)))
