"""The default --max-overhead beside 100, on the same load at the same time."""
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from reports import label
from tracing import PROGRAMS, finish, traced_shell, tracing

OPTIONS = "--explain", "--by", "class,user-caller"
PARTS = "kernel_locks", "user_locks", "other_waits", "io", "running", "runnable"


def trace_both(command, *targets):
    """Hooks run in the order in which they were attached. In the other order, each sampled wait would include the slow ones."""
    with traced_shell(*OPTIONS, *targets, "--max-overhead", 100) as shell, \
            tracing(*OPTIONS, *targets, "--format", "json", "-p", shell.shell.pid) as sampled, ThreadPoolExecutor() as pool:
        shell.run(*command)
        return pool.map(finish, [sampled, shell.lockstat])


def first_finding(report):
    finding = report.json["findings"][0]
    return label(finding["lock"]), label(finding["user-caller"]), label(finding["holders"][0]["process"]), finding["cause"]


def compare(figure, sampled, exact):
    figure.holds("some of it is estimated", any(row["estimated_ns"] for row in sampled.rows))
    figure.holds("the same verdict", sampled.json["verdict"]["level"] == exact.json["verdict"]["level"])
    figure.holds("the same first finding, holder and cause", first_finding(sampled) == first_finding(exact))
    large = {(label(row["class"]), label(row["user-caller"])) for row in exact.rows if row["wait_total_ns"] >= exact.time() / 10}
    ratios = [sampled.time(**{"class": lock, "user-caller": caller}) / exact.time(**{"class": lock, "user-caller": caller})
              for lock, caller in large]
    figure("the largest error of a total that is a tenth of the waiting", max(abs(ratio - 1) for ratio in ratios), most=0.05)
    one, other = (report.json["verdict"]["budget"] for report in (sampled, exact))
    figure("the largest error of a part of the budget", max(abs(one[f"{part}_ns"] - other[f"{part}_ns"]) for part in PARTS) /
           sum(other[f"{part}_ns"] for part in PARTS), most=0.02)


@pytest.mark.parametrize("mode, threads", [("storm", 2), ("storm", 32), ("stalls", 4)])
def test_a_busy_mutex(figure, mode, threads):
    compare(figure, *trace_both([PROGRAMS / "busy", mode, 3, threads]))


def test_postgres(figure, database):
    subprocess.run(["pgbench", *database.options, "-is", "1"], check=True, capture_output=True)
    compare(figure, *trace_both(["pgbench", *database.options, "-nc", 16, "-T", 4], "-p", database.pid))


def test_rocksdb(figure, tmp_path):
    compare(figure, *trace_both(["db_bench", "--benchmarks=fillrandom", "--threads=16", "--duration=4", f"--db={tmp_path}", "2>/dev/null"]))
