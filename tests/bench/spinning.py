"""What --explain costs on locks that spin or are built from conditions, to compare with --max-overhead."""
import contextlib
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

import servers
from long_runs import running
from runs import Tools, heading, row

STAGED = {"a spinlock, 16 threads": "spins pthread 16", "a semaphore, 32 threads": "resources semaphore 32",
          "a semaphore, 5,000 threads": "resources semaphore 5000", "a pool, 32 threads": "resources pool 32",
          "a work queue, 32 threads": "resources one-producer 32"}
SECONDS = 4
# lockstat runs these itself, so their time is a part of its CPU time.
ITERATORS = "lockstat_tasks", "lockstat_copy", "lockstat_read"


def loads(tools: Tools, stack: contextlib.ExitStack) -> Iterator[tuple[str, int]]:
    """Yields the name and the pid of each while it runs."""
    for name, command in STAGED.items():
        program, *arguments = command.split()
        with subprocess.Popen([tools.build / "tests/programs" / program, *arguments],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout and process.stdout.readline()
            yield name, process.pid
    server = stack.enter_context(servers.mariadb(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
    subprocess.run(["mariadb", *server.options, "-e", "create database sbtest"], check=True)
    client = ["sysbench", "oltp_write_only", "--table-size=1", "--mysql-host=127.0.0.1", f"--mysql-port={server.options[-1]}"]
    subprocess.run([*client, "prepare"], check=True, capture_output=True)
    with running(*client, "--threads=16", "--time=0", "run"):
        yield "MariaDB, 16 clients on a hot row", server.pid


def percent_of_cpu(tools: Tools, pid: int) -> tuple[float, float]:
    """In the hooks and in user space. The first second is left out, since it reads the symbols."""
    with tempfile.NamedTemporaryFile("r") as costs:
        measure = f'sleep 1; exec "$0" "$1" sleep {SECONDS}'
        subprocess.run([tools.lockstat, "--explain", "-p", str(pid), "--", "sh", "-c", measure,
                        tools.build / "tests/bench/measure", costs.name], check=True, capture_output=True)
        user, elapsed = map(int, costs.readline().split())
        hooks = sum(int(line.split()[2]) for line in costs if line.startswith("lockstat_") and not line.startswith(ITERATORS))
    percent = elapsed * len(os.sched_getaffinity(0)) / 100
    return hooks / percent, user / percent


def spinning(tools: Tools, rounds: int) -> None:
    heading("`--explain`: % of the machine's CPU time", ["Load"], ["In BPF", "In user space", "In all"])
    with contextlib.ExitStack() as stack:
        for name, pid in loads(tools, stack):
            runs = [percent_of_cpu(tools, pid) for _ in range(rounds)]
            hooks, user = (statistics.median(run[part] for run in runs) for part in (0, 1))
            row(name, f"{hooks:.2f}", f"{user:.2f}", f"{hooks + user:.2f}")
