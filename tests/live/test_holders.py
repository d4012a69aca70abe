"""-o and --slowest on this kernel."""
import csv
import datetime
import io
import os
import re

import pytest

from incidents import check_chain, functions
from reports import MS, label
from suites import quick_only
from tracing import WORKLOAD, await_sleepers, open_files, run, started, storm, trace, trace_hang, traced_shell, tracing

# What an older kernel lacks.
SOURCES = ["", "--debug no-release", "--debug no-release,no-mmap-events"]


@pytest.mark.parametrize("options", quick_only(SOURCES[::2], SOURCES))
def test_a_reader_of_mmap_lock_is_blamed_and_a_writer_in_its_chain(options):
    def has_convoy(report):
        return [row for row in report.where(comm="reader", **{"holder-comm": "reader"}) for reason in row["reasons"]
                if [(link["state"], label(link["holder"])) for link in reason["chain"]] == [("queued", "writer")]]

    with traced_shell("-I", "200ms", "--by", "comm,holder-comm", "-L", "mmap_lock", *options.split()) as shell:
        shell.start(WORKLOAD, "convoy", 100)
        report = shell.gather_until(has_convoy)
    evidence = {row["evidence"] for row in report.where(**{"holder-comm": "reader"}) if row["wait_total_ns"]}
    assert (evidence == {"inferred"}) == ("no-mmap" in options)


@pytest.mark.parametrize("options", SOURCES[:2])
def test_a_spinlock_storm_is_blamed_on_its_threads(spinlocks, options):
    rows = trace("-o", "-Y", "spinlock", *options.split(), *storm("dup", overlaps=100000), "-N", "stormy").where(holder="stormy")
    assert len(rows) >= 2 and (not options or {row["evidence"] for row in rows} == {"inferred"})


def test_a_holder_that_is_preempted_is_runnable():
    with traced_shell("-o", "-I", "200ms") as shell:
        shell.start(WORKLOAD, "starve", 100, 32)
        shell.gather_until(lambda report: all(any(row[state] for row in report.where(holder="slow"))
                                              for state in ("runnable_ns", "running_ns")))


def test_a_holder_that_yields_is_runnable_too():
    with traced_shell("-uo", "-I", "200ms", "-Y", "user-mutex", "--debug", "holder-quota=1000000") as shell:
        shell.start(WORKLOAD, "pthread", "-n", 8, "-s", 100, "-N", "yielder")
        rows = shell.gather_until(lambda report: report.count(holder="yielder") > 5000).where(holder="yielder")
    assert sum(row["asleep_ns"] for row in rows) < sum(row["runnable_ns"] for row in rows) / 10


def test_a_chain_leads_to_the_sleeper_even_if_it_never_ends():
    check_chain(trace("-o", WORKLOAD, "chain", 100), 100)
    check_chain(trace_hang(["-o"], ["chain", 60000], 3, 100), 100)


def test_one_hold_with_five_waiters_is_charged_five_times():
    report = trace("-o", "-Y", "mutex", WORKLOAD, "queue", 100)
    row = report.only(holder="holder")
    assert row["contended"] == 5 and 500 * MS <= row["wait_total_ns"] <= 5 * report.json["duration_ns"]


def test_no_filter_hides_a_holder():
    """Only the shell is traced. It waits for a terminal's mutex, which cat holds."""
    keyboard, terminal = os.openpty()
    with open(keyboard), open(terminal), started("cat", stdin=terminal) as holder:
        await_sleepers(holder.pid, 1, "wait_woken")
        with traced_shell("-o", "-Y", "mutex") as shell:
            await_sleepers(shell.start(f"cat <{os.ttyname(terminal)}"), 1, "n_tty_read")
            assert shell.finish().only(holder="cat")["holder"]["tid"] == holder.pid


@pytest.mark.parametrize("keys", ["holder-cgroup,cgroup", "holder-cgroup"])
def test_cgroups_show_who_delays_whom(cgroup, keys):
    report = trace("-G", cgroup.name, "--by", keys, "sh", "-c",
                   f"echo $$ >{cgroup}/cgroup.procs; exec {WORKLOAD} hold 50")
    assert report.time(**{key: f"/{cgroup.name}" for key in keys.split(",")}) >= 50 * MS


@pytest.mark.parametrize("options", [[], ["--debug", "holder-events=1"], ["--min-wait", "1ms"]])
def test_blame_adds_up_to_the_waiting(options):
    # All waits are among the slowest, so those give the sum by another road.
    report = trace("-o", "-Y", "mutex", "--slowest", 1000, *options, WORKLOAD, "queue", 20, 100)
    assert 100 <= len(report.json["slowest"]) < 1000
    assert report.time() == sum(wait["wait_ns"] for wait in report.json["slowest"])
    # What no holder is charged for goes to [unknown], which alone would add up too.
    assert "holder-events=1" in options or report.time(holder="holder") >= 100 * 20 * MS


def test_a_ring_buffer_that_overflows_is_counted_and_blames_nobody():
    done = run("-oq", "--debug", "holder-events=64,holder-quota=1000000", *storm("offset", overlaps=200000))
    assert "charged to [unknown]" in done.stderr
    assert "[unknown]" in done.stdout.splitlines()[0]


def test_owners_as_perf_shows_them():
    table = run("-otv", WORKLOAD, "chain", 100).stdout
    assert table.splitlines()[0].split()[-2:] == ["pid", "owner"]
    assert re.search(r"\d+   third +(\d+% )?observed.*\d+% asleep", table)
    assert re.search(r"waits for \S+ \(mutex\), held by third", table)
    assert "released   n_tty_read+0x" in table.partition("=== owner stack trace ===")[2]
    assert re.search(r"\[handover\] +the lock was free", table)
    separated = run("-o", "-x,", WORKLOAD, "hold", 100).stdout.splitlines()
    assert separated[0] == "# output: contended, total wait, max wait, avg wait, pid, owner"
    assert separated[1].endswith(", holder") and separated[2].startswith("# holder: ")
    first = next(csv.DictReader(io.StringIO(run("-o", "--format", "csv", WORKLOAD, "hold", 100).stdout)))
    assert first["holder"] == "holder" and first["evidence"] in ("observed", "mixed")
    assert int(first["asleep_ns"]) >= 100 * MS


def test_holders_are_tracked_only_when_asked_for():
    def links(*options):
        with tracing(*options) as tracer:
            return open_files(tracer.pid).count("anon_inode:bpf_link")
    assert links("-o") - links("--slowest", 1) >= 4


def test_the_slowest_waits_keep_their_evidence_when_the_rows_have_run_out():
    before = datetime.datetime.now(datetime.timezone.utc)
    report = trace("-o", "-M", 1, "-Y", "mutex", "--by", "thread", "--slowest", 2, "sh", "-c",
                   f"{WORKLOAD} hold 1 1; {WORKLOAD} hold 400 250")
    took = list(map(int, report.printed.split()))[2:]
    first, second = sorted(report.json["slowest"], key=lambda wait: wait["start"])
    assert 400 * MS <= first["wait_ns"] <= took[0] and 250 * MS <= second["wait_ns"] <= took[1]
    starts = [datetime.datetime.fromisoformat(wait["start"]) for wait in (first, second)]
    assert before < starts[0] < starts[1] < datetime.datetime.now(datetime.timezone.utc)
    assert (starts[1] - starts[0]).total_seconds() >= 0.4
    assert (label(first["thread"]), label(first["holder"])) == ("waiter", "holder")
    assert functions(first["stack"])[:2] == ["n_tty_read", "tty_read"]
    assert first["lock"]["name"] and first["type"] == "mutex" and not first["unfinished"]


def test_a_freeze_that_has_not_ended_is_among_the_slowest():
    [wait] = trace_hang(["-o", "-Y", "mutex", "--slowest", 1], ["hold", 60000], milliseconds=100).json["slowest"]
    assert wait["unfinished"] and wait["wait_ns"] >= 100 * MS
    assert (label(wait["thread"]), label(wait["holder"])) == ("waiter", "holder")
    assert functions(wait["stack"])[0] == "n_tty_read" and wait["reason"]["state"] == "asleep"


@pytest.mark.parametrize("value, cause", [
    ("11ms@ffff000000000000", "at most 10ms"), ("5@ffff000000000000", "with a unit"),
    ("1ms", "TIME@LOCK"), ("1ms@mmap_lock", "more than one lock"), ("1ms@nothing", "no lock is named")])
def test_a_bad_injection_is_refused(value, cause):
    done = run("-J", value, "true")
    assert done.returncode == 125 and cause in done.stderr


def test_the_slowest_waits_are_the_longest_in_whatever_order_they_come():
    """Each wait is a new thread's, and all end on one CPU."""
    report = trace("--by", "thread", "-L", "lock@n_tty_read", "--slowest", 2, "taskset", "-c", min(os.sched_getaffinity(0)),
                   WORKLOAD, "hold", 20, 5, 60, 40, 1, 30)
    assert [wait["wait_ns"] for wait in report.json["slowest"]] == [row["wait_total_ns"] for row in report.rows[:2]]
