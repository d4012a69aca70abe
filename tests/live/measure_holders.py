"""How much of the waiting is charged to the known culprit, and in which state."""
import re
import subprocess

import pytest

import incidents
from reports import MS, Report
from serving import serving
from tracing import WORKLOAD, run, started, threads_of, trace, tracing

# What an older kernel lacks.
SOURCES = ["", "--debug no-release", "--debug no-release,no-mmap-events"]


def time_in_unknown_state(rows):
    return sum(reason["wait_ns"] for row in rows for reason in row["reasons"] if reason["state"] == "unknown")


@pytest.mark.parametrize("options", SOURCES)
def test_a_reader_of_smaps(figure, shell, options):
    incidents.measure_smaps(figure, shell, 1, options)


@pytest.mark.parametrize("options", SOURCES[:2])
def test_one_slow_holder_among_quick_ones(figure, shell, options):
    incidents.measure_slow_holder(figure, shell, 1, 32, options, share=0.95)


def test_a_slow_holder_that_is_filtered_out(figure):
    with started(WORKLOAD, "crowd", 30, 128) as crowd:
        threads_of(crowd.pid, 9)
        names = subprocess.check_output(["ps", "-L", "-o", "tid=,comm=", str(crowd.pid)], text=True).splitlines()
        report = trace("--tid", ",".join([line.split()[0] for line in names if "quick" in line][:5]), "-o", "-d", 1)
    figure("its share", report.share(holder="slow"), least=0.9)


@pytest.mark.parametrize("options", SOURCES[:2])
def test_a_spinlock_storm(figure, spinlocks, options):
    report = trace("-o", "-Y", "spinlock", *options.split(), WORKLOAD, "dup", "-N", "stormy")
    figure("its threads' share", report.share(holder="stormy"), least=0.8)


def test_a_starved_holder(figure, shell):
    incidents.measure_starved_holder(figure, shell, 2, 32)


def test_a_convoy(figure, shell):
    incidents.measure_convoy(figure, shell, 1)


@pytest.mark.parametrize("arguments", [(WORKLOAD, "chain", 300), ("-d", 0.5, WORKLOAD, "chain", 9000)], ids=["ended", "open"])
def test_a_chain(figure, arguments):
    incidents.measure_chain(figure, trace("-o", *arguments))


@pytest.mark.parametrize("switch", ["no-mmap-events", "no-release"])
@pytest.mark.parametrize("threads", [2, 8, 32, 256])
def test_a_mutex_storm(figure, threads, switch):
    report = trace("--by", "holder-comm", "-Y", "mutex", "--debug", switch, WORKLOAD, "offset", "-n", threads, "-s", 0.5)
    row = report.only(**{"holder-comm": "workload"})
    figure("lost events", report.debug["lost_holder_events"], most=0)
    figure("share with no holder", time_in_unknown_state(report.where(**{"holder-comm": "[unknown]"})) / report.time(), most=0.1)
    figure("share of the holders' with no state", time_in_unknown_state([row]) / row["wait_total_ns"], most=0.2)


def test_intervals_charge_each_wait_once(figure, tmp_path):
    """Two traces of one load: blame in short intervals, and the plain total."""
    with tracing("-a", "-Y", "mutex", "--by", "comm,holder-comm", "-I", "20ms", "--format", "json",
                 "--output", tmp_path / "intervals") as tracer:
        whole = trace("-Y", "mutex", "--by", "comm", WORKLOAD, "crowd", 1, 4).time(comm="quick")
        tracer.terminate()
        assert tracer.wait() == 0
    parts = [Report(line).time(comm="quick") for line in (tmp_path / "intervals").read_text().splitlines()]
    figure.ratio("their sum, over the total", sum(parts), whole, 0.02)


def test_sampling_agrees_with_following_each_event(figure):
    """Two traces of one load, whose holds are a little shorter than the sampling period."""
    with started(WORKLOAD, "crowd", 30, 1) as crowd:
        options = "-p", crowd.pid, "--by", "holder-comm", "-Y", "mutex", "-d", 2, "--format", "json", "--debug"
        with tracing(*options, "holder-quota=1") as sampler:
            exact = Report(run(*options, "holder-quota=1000000").stdout)
            sampled = Report(sampler.communicate()[0])
    slow = {"holder-comm": "slow"}
    assert sampled.only(**slow)["estimated_ns"] > 0
    figure("the slow holder's share, less the exact one", sampled.share(**slow) - exact.share(**slow), -0.1, 0.1)


@pytest.mark.parametrize("arguments", [(WORKLOAD, "stall", 600), ("-d", 0.8, WORKLOAD, "stall", 9000)], ids=["ended", "open"])
@pytest.mark.parametrize("switch", ["holder-quota=1", "holder-quota=1,no-release"])
def test_a_stall_amid_a_storm(figure, arguments, switch):
    row = trace("--by", "holder-comm", "-Y", "mutex", "--debug", switch, *arguments).only(**{"holder-comm": "holder"})
    figure("ms of the longest hold", row["hold_max_ns"] / MS, least=300)
    figure("all holds, over that", row["hold_total_ns"] / row["hold_max_ns"], most=1.1)
    figure.ratio("the waiting, over eight times that", row["wait_total_ns"], 8 * row["hold_max_ns"], 0.1)
    figure("its share asleep", row["asleep_ns"] / row["wait_total_ns"], least=0.9)
    figure("its share that is estimated", row["estimated_ns"] / row["wait_total_ns"], most=0.09)


def test_hold_times(figure):
    report = trace("--by", "holder-comm", "-Y", "mutex", WORKLOAD, "hold", 40, 200, 80)
    took, row = list(map(int, report.printed.split())), report.only(**{"holder-comm": "holder"})
    figure.ratio("their sum, over the waiter's own clock", row["hold_total_ns"], sum(took), 0.1)
    figure.ratio("the longest, likewise", row["hold_max_ns"], max(took), 0.1)


def test_the_profiles_that_serve_gives(figure, tool, tmp_path, monkeypatch):
    monkeypatch.setenv("PPROF_TMPDIR", str(tmp_path))
    with serving("-o") as server, started(WORKLOAD, "crowd", 30, 32):
        for name, function in ("block", r"\w*sys_lseek"), ("mutex", "ksys_read"):
            top = tool("go", "tool", "pprof", "-top", "-cum", f"{server.url}/debug/pprof/{name}?seconds=1")
            figure(f"percent of {name} at the known place", float(re.search(rf"([\d.]+)%  {function}", top)[1]), least=80)
