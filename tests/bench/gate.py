"""How often `diff --fail-above` is right about two runs."""
import subprocess
import tempfile
from pathlib import Path
from typing import Sequence

import servers
from runs import Tools, heading, row

PAIRS = 20
GATES = ["--fail-above 20", "--fail-above 20 --noise-floor 5"]


def count_failures(tools: Tools, folder: Path, before: Sequence[str], after: Sequence[str]) -> list[int]:
    failures = [0] * len(GATES)
    for _ in range(PAIRS):
        for name, command in ("before", before), ("after", after):
            subprocess.run([tools.lockstat, "--save", folder / name, *command], check=True, capture_output=True)
        for number, options in enumerate(GATES):
            done = subprocess.run([tools.lockstat, "diff", *options.split(), folder / "before", folder / "after"],
                                  capture_output=True, text=True)
            if done.returncode > 1:
                raise SystemExit(done.stderr)
            failures[number] += done.returncode
    return failures


def gate(tools: Tools, rounds: int) -> None:
    heading(f"Failures of diff in {PAIRS} pairs of runs", ["Runs"], [f"`{options}`" for options in GATES])
    with tempfile.TemporaryDirectory() as path, servers.nginx(Path(path)) as server:
        load = ["-a", "wrk", "-t2", "-c64", "-d2", *server.options]
        row("nginx, unchanged", *count_failures(tools, Path(path), load, load))
        fewer, more = ([tools.workload, "queue", "2000", waiters] for waiters in ("4", "8"))
        row("a mutex, twice the waiters", *count_failures(tools, Path(path), fewer, more))
