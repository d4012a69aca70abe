"""-o and --slowest on this kernel."""
import csv
import datetime
import io
import os
import re
import subprocess

import pytest

import incidents
from incidents import functions
from reports import MS, label
from tracing import WORKLOAD, open_files, run, started, trace, tracing, wait_until

# What an older kernel lacks.
SOURCES = ["", "--debug no-release", "--debug no-release,no-mmap-events"]


@pytest.mark.parametrize("options", SOURCES)
def test_the_reader_of_smaps_is_blamed(shell, options):
    whole_system, victim = incidents.check_smaps(shell, 1, options)
    for report in whole_system, victim:
        assert (report.rows[0]["evidence"] == "inferred") == ("no-mmap" in options)


@pytest.mark.parametrize("options", SOURCES[:2])
def test_one_slow_holder_does_not_hide_among_quick_ones(shell, options):
    incidents.check_slow_holder(shell, 1, 32, options, share=0.95)


@pytest.mark.parametrize("options", SOURCES[:2])
def test_a_spinlock_storm_is_blamed_on_its_threads(spinlocks, options):
    report = trace("-o", "-Y", "spinlock", *options.split(), WORKLOAD, "dup", "-N", "stormy")
    assert report.share(holder="stormy") >= 0.8
    assert not options or {row["evidence"] for row in report.where(holder="stormy")} == {"inferred"}


def test_a_starved_holder_is_runnable(shell):
    incidents.check_starved_holder(shell, 2, 32)


@pytest.mark.parametrize("arguments", [("-o", WORKLOAD, "chain", 300),
                                       ("-o", "-d", 0.5, WORKLOAD, "chain", 9000)])
def test_a_chain_leads_to_the_sleeper_even_if_it_never_ends(arguments):
    incidents.check_chain(trace(*arguments))


def test_a_filter_hides_no_link_of_a_chain():
    report = trace("-o", "-S", "pipe_read", WORKLOAD, "chain", 300)
    assert not report.where(holder="third")
    incidents.check_chain_leads_to_third(report)


def test_one_second_with_five_waiters_is_five_seconds():
    report = trace("-o", "-Y", "mutex", WORKLOAD, "queue", 1000)
    row = report.only(holder="holder")
    assert row["contended"] == 5 and 5000 * MS <= row["wait_total_ns"] <= 5 * report.json["duration_ns"]


def test_no_filter_hides_a_holder():
    with started(WORKLOAD, "crowd", 30, 128) as crowd:
        def quick_ones():
            names = subprocess.run(["ps", "-L", "-o", "tid=,comm=", str(crowd.pid)], capture_output=True, text=True)
            return list(map(int, re.findall(r"(\d+) quick", names.stdout)))
        wait_until(lambda: len(quick_ones()) == 7)
        quick = quick_ones()[:5]
        report = trace("--tid", ",".join(map(str, quick)), "--by", "thread,holder", "-d", 1)
    assert {row["thread"]["tid"] for row in report.rows} == set(quick)
    assert report.share(holder="slow") >= 0.9


def test_cgroups_show_who_delays_whom(cgroup_root):
    group = cgroup_root / f"lockstat-test-{os.getpid()}"
    group.mkdir()
    try:
        report = trace("-G", group.name, "--by", "holder-cgroup,cgroup", "sh", "-c",
                       f"echo $$ >{group}/cgroup.procs; exec {WORKLOAD} hold 1000")
    finally:
        group.rmdir()
    assert report.share(**{"holder-cgroup": f"/{group.name}", "cgroup": f"/{group.name}"}) > 0.9


@pytest.mark.parametrize("options", [[], ["--debug", "holder-events=64"], ["--min-wait", "1ms"]])
def test_blame_adds_up_to_the_waiting(options):
    # All waits are among the slowest, so those give the sum by another road.
    report = trace("-o", "-Y", "mutex", "--slowest", 1000, *options, WORKLOAD, "crowd", 0.15, 64)
    assert 0 < len(report.json["slowest"]) < 1000
    assert report.time() == sum(wait["wait_ns"] for wait in report.json["slowest"])
    # What no holder is charged for goes to [unknown], which alone would add up too.
    assert "holder-events=64" in options or report.time(holder="slow") > 0


def test_a_ring_buffer_that_overflows_is_counted_and_blames_nobody():
    done = run("-oq", "--debug", "holder-events=64,holder-budget=1000000", WORKLOAD, "offset")
    assert "charged to [unknown]" in done.stderr
    assert "[unknown]" in done.stdout.splitlines()[0]


def test_owners_as_perf_shows_them():
    table = run("-otv", WORKLOAD, "chain", 100).stdout
    assert table.splitlines()[0].split()[-2:] == ["pid", "owner"]
    assert re.search(r"\d+   third +(\d+% )?observed.*100% asleep", table)
    assert re.search(r"waits for \S+ \(mutex\), held by third", table)
    assert "released   n_tty_read+0x" in table.partition("=== owner stack trace ===")[2]
    assert re.search(r"\[handover\] +the lock was free", table)
    separated = run("-o", "-x,", WORKLOAD, "hold", 100).stdout.splitlines()
    assert separated[0] == "# output: contended, total wait, max wait, avg wait, pid, owner"
    assert separated[1].endswith(", holder") and separated[2].startswith("# holder: ")
    first = next(csv.DictReader(io.StringIO(run("-o", "--format", "csv", WORKLOAD, "hold", 100).stdout)))
    assert first["holder"] == "holder" and first["evidence"] in ("observed", "mixed")
    assert int(first["asleep_ns"]) > 90 * MS


def test_holders_are_tracked_only_when_asked_for():
    def links(*options):
        with tracing(*options) as tracer:
            return open_files(tracer.pid).count("anon_inode:bpf_link")
    assert links("-o") - links("--slowest", 1) >= 4


def test_the_slowest_waits_keep_their_evidence_when_the_rows_have_run_out():
    before = datetime.datetime.now(datetime.timezone.utc)
    report = trace("-o", "-M", 1, "--by", "thread", "--slowest", 2, "sh", "-c",
                   f"{WORKLOAD} offset -s 0.2; {WORKLOAD} hold 150 400 50 250")
    took = sorted(map(int, report.printed.split()), reverse=True)
    first, second = report.json["slowest"]
    assert 400 * MS <= first["wait_ns"] <= took[0] and 250 * MS <= second["wait_ns"] <= took[1]
    starts = [datetime.datetime.fromisoformat(wait["start"]) for wait in (first, second)]
    assert before < starts[0] < starts[1] < datetime.datetime.now(datetime.timezone.utc)
    assert (starts[1] - starts[0]).total_seconds() >= 0.45
    assert (label(first["thread"]), label(first["holder"])) == ("waiter", "holder")
    assert functions(first["stack"])[:2] == ["n_tty_read", "tty_read"]
    assert first["lock"]["name"] and first["type"] == "mutex" and not first["unfinished"]


def test_a_freeze_that_has_not_ended_is_among_the_slowest():
    [wait] = trace("-o", "--slowest", 1, "-d", 0.5, WORKLOAD, "hold", 9000).json["slowest"]
    assert wait["unfinished"] and wait["wait_ns"] > 300 * MS
    assert (label(wait["thread"]), label(wait["holder"])) == ("waiter", "holder")
    assert functions(wait["stack"])[0] == "n_tty_read" and wait["reason"]["state"] == "asleep"


@pytest.mark.parametrize("value, cause", [
    ("11ms@ffff000000000000", "at most 10ms"), ("5@ffff000000000000", "with a unit"),
    ("1ms", "TIME@LOCK"), ("1ms@mmap_lock", "more than one lock"), ("1ms@nothing", "no lock is named")])
def test_a_bad_injection_is_refused(value, cause):
    done = run("-J", value, "true")
    assert done.returncode == 125 and cause in done.stderr
