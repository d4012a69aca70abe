"""The gain that --explain states for a load, against what its real fix gives."""
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from servers import postgres
from tracing import PROGRAMS, run


def output(command, folder):
    return subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True, text=True).stdout


def stated_gain(folder, *arguments):
    """1 if only latency would improve, and None if nothing is said."""
    run("--explain", "--output", folder / "report.json", *arguments, cwd=folder)
    gains = [finding["gain"] for finding in json.loads((folder / "report.json").read_text())["findings"]]
    return (gains[0]["at_most"] or 1) if gains and gains[0] else None


def pair(folder, slow, fixed, rate):
    return stated_gain(folder, *slow), rate(output(fixed, folder)) / rate(output(slow, folder))


def stall(name):
    def rate(printed):
        _, lived, steps = map(int, printed.split())
        return steps / lived
    return lambda folder: pair(folder, [PROGRAMS / "stalls", name, 1], [PROGRAMS / "stalls", name, 1, "fixed"], rate)


def fio(folder):
    command = "fio --name=load --rw=randwrite --bs=16k --size=16m --numjobs=8 --thread --time_based --runtime=2 " \
              "--group_reporting --output-format=json".split()
    return pair(folder, [*command, "--filename=shared"], command, lambda printed: json.loads(printed)["jobs"][0]["write"]["iops"])


def rocksdb(folder):
    common = ["db_bench", f"--db={folder}/db", "--num=100000", "--cache_size=268435456", "--compression_type=none"]
    output([*common, "--benchmarks=fillseq,compact"], folder)
    command = [*common, "--benchmarks=readrandom", "--use_existing_db", "--threads=32", "--duration=3"]
    return pair(folder, [*command, "--cache_numshardbits=0"], [*command, "--cache_numshardbits=6"],
                lambda printed: int(re.search(r"micros/op (\d+) ops/sec", printed)[1]))


def pgbench(*options):
    def measure(folder):
        with postgres(folder) as server:
            def rate_at(scale):
                output(["pgbench", *server.options, "-is", scale], folder)
                return float(re.search(r"tps = ([\d.]+)", output(load, folder))[1])
            load = ["pgbench", *server.options, "-nc", 16, "-T", 3, *options]
            fixed, slow = rate_at(16), rate_at(1)
            return stated_gain(folder, "-p", server.pid, *load), fixed / slow
    return measure


PAIRS = {
    "fio": fio, "pgbench at a fixed rate": pgbench("-R", 500), "pgbench": pgbench(), "rocksdb": rocksdb,
    **{name: stall(name) for name in """
        writes offset long-read direct-io directory mmap monitor convoy pipe flock folio socket long-hold sleeping-holder
        fsync short-holds preempted rwlock malloc stdio connection thinking fixed-rate computing one-cpu two-locks
        time-zone""".split()},
}

# The model must not be changed to suit these.
HELD_OUT = list(PAIRS)[2::3]
GROUPS = {"fitted": [name for name in PAIRS if name not in HELD_OUT], "held-out": HELD_OUT}


@pytest.mark.parametrize("group", GROUPS)
def test_the_stated_gain(figure, group):
    results = []
    for name in GROUPS[group]:
        os.sync()  # Or the last pair's writeback would slow one half of this one.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            stated, real = PAIRS[name](Path(folder))
        figure(f"{name}: stated", stated or 0)
        figure(f"{name}: real", real)
        results.append((stated, real))
    close = [stated and (real / 2 <= stated <= real * 2 or min(stated, real) > 4) for stated, real in results]
    figure("share within a factor of 2, or both over 4", sum(map(bool, close)) / len(close), least=0.8)
    figure("gains under 1.2 promised as over 2", sum(real < 1.2 and (stated or 0) > 2 for stated, real in results), most=0)
