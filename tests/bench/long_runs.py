"""What it costs to leave lockstat running."""
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Iterator

from runs import MIX, Tools, heading, row

SCRAPE_INTERVAL = 15
CHURN_MINUTES = 15
SLEEPERS = """
import subprocess, sys, threading, time
for _ in range(2000):
    threading.Thread(target=time.sleep, args=[99], daemon=True).start()
time.sleep(1)
subprocess.run(sys.argv[1:])
"""


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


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
    heading(f"`serve`, scraped every {SCRAPE_INTERVAL} s", ["Load"], ["% of a CPU", "Peak MiB"])
    loads = {"idle": ["sleep", "99"], "mutex storm": [tools.workload, "offset", "-s", "99"],
             "stress-ng mix": [*MIX[:-1], "99"],
             "a hang among 2,000 threads": [sys.executable, "-c", SLEEPERS, tools.workload, "hold", "40000"]}
    for name, load in loads.items():
        with running(tools.lockstat, "serve", "--listen", "0") as server, running(*load):
            assert server.stderr
            url = server.stderr.readline().split()[-1]
            time.sleep(2)
            before, start = cpu_seconds(server.pid), time.monotonic()
            for _ in range(2):
                time.sleep(SCRAPE_INTERVAL)
                urllib.request.urlopen(f"{url}/metrics").read()
            share = (cpu_seconds(server.pid) - before) / (time.monotonic() - start)
            row(name, f"{100 * share:.2f}", f"{mebibytes(server.pid, 'VmHWM'):.0f}")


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
