"""-I: nothing is lost or counted twice between the reports."""
import csv
import datetime
import io
import itertools
import os
import subprocess
import sys
import time

import pytest

from reports import MS, Report, label
from tracing import LOCKSTAT, WORKLOAD, contend_in_bpf, in_own_mounts, run, started, tracing, wait_until


def intervals(*args, **options):
    done = run("--format", "json", *args, **options)
    assert done.returncode == 0, done.stderr
    return [Report(line) for line in done.stdout.splitlines()], done.stderr


def test_the_intervals_add_up_to_the_kernels_own_count(count_ends):
    prefix, result = count_ends
    reports, _ = intervals("-a", "-I", "20ms", "--by", "thread,caller", *prefix, WORKLOAD, "offset", "-s", 2.5)
    assert len(reports) > 50
    counted = sum(report.count() for report in reports)
    assert counted == pytest.approx(result(), rel=0.002)
    # perf counts for only a part of the trace, so each of its events must be in a row or be reported as lost.
    assert counted + sum(report.debug["bad"] + report.debug["began_before_tracing"] + report.skipped()
                         for report in reports) >= result()


def test_each_wait_is_in_exactly_one_interval():
    # Many are open at the end of an interval, some for long enough to show as unfinished.
    lengths = [1, 3, 7, 13, 29] * 20
    reports, printed = intervals("-I", "20ms", "-Y", "mutex", WORKLOAD, "hold", *lengths)
    counts = [report.count(caller="n_tty_read") for report in reports]
    assert sum(counts) == len(lengths) and sum(map(bool, counts)) > 10
    waited = sum(report.time(caller="n_tty_read") for report in reports)
    assert sum(lengths) * MS <= waited <= sum(map(int, printed.split()))


@pytest.mark.parametrize("key, name", [("thread", "waiter"), ("holder", "holder")])
def test_a_long_wait_shows_while_it_lasts_and_is_counted_once(key, name):
    reports, printed = intervals("-I", "200ms", "-Y", "mutex", "--by", key, WORKLOAD, "hold", 700, 20, 300)
    rows = [(row, report.json["duration_ns"]) for report in reports for row in report.where(**{key: name})]
    took = list(map(int, printed.split()))
    assert sum(row["contended"] for row, _ in rows) == 3
    assert 1020 * MS <= sum(row["wait_total_ns"] for row, _ in rows) <= sum(took)
    still_open = list(itertools.takewhile(lambda pair: not pair[0]["contended"], rows))
    assert len(still_open) >= 2
    assert all(row["unfinished"] == 1 and 0 < row["open_ns"] < took[0] for row, _ in still_open)
    for (earlier, _), (row, duration) in zip(still_open, still_open[1:]):
        assert row["open_ns"] - earlier["open_ns"] == pytest.approx(duration, abs=90 * MS)
    last = rows[-1][0]
    assert 300 * MS <= last["wait_max_ns"] == last["wait_min_ns"] <= took[2]


def test_each_format_has_the_time_of_each_interval():
    before = time.time()
    reports, printed = intervals("-I", "100ms", "sh", "-c", "date +%s.%N; sleep 0.35; date +%s.%N")
    now = time.time()
    began, ended = map(float, printed.split())
    ends = [datetime.datetime.fromisoformat(report.json["timestamp"]).timestamp() for report in reports]
    # Timestamps and durations come from the same clock, so check them against the command's own clock.
    start = ends[0] - reports[0].json["duration_ns"] / 1e9
    assert len(reports) >= 3 and before - 0.005 <= start <= began + 0.005 and ended - 0.005 <= ends[-1] <= now + 0.005
    assert [later - earlier for earlier, later in zip(ends, ends[1:])] == \
        pytest.approx([report.json["duration_ns"] / 1e9 for report in reports[1:]], abs=0.005)
    command = ("-I", "100ms", WORKLOAD, "offset", "-s", 0.35)
    assert run(*command).stdout.count("=== 20") >= 3
    assert run("-x,", *command).stdout.count("# interval: timestamp=20") >= 3
    rows = list(csv.DictReader(io.StringIO(run("--format", "csv", *command).stdout)))
    assert len({row["timestamp"] for row in rows}) >= 3 and all(row["contended"].isdigit() for row in rows)


def test_quiet_rows_and_stacks_make_room_for_new_ones():
    # Each storm alone fills most of the table, and they differ in their threads and their stacks.
    storms = ["pipe", "offset", "pipe", "offset"]
    reports = []
    with tracing("-I", "0.5s", "-M", 40, "-Y", "mutex", "--by", "thread,stack", "--format", "json", "sh",
                 stdin=subprocess.PIPE) as lockstat:
        for i, kind in enumerate(storms):
            print(f"{WORKLOAD} {kind} -n 12 -s 0.3 -N storm{i}; echo >&2", file=lockstat.stdin, flush=True)
            lockstat.stderr.readline()
            # An id is freed by the second pass after its last wait, and there is a pass at every other interval.
            while len(reports) < 6 or any(report.rows for report in reports[-6:]) or \
                    not any(report.where(thread=f"storm{i}") for report in reports):
                reports.append(Report(lockstat.stdout.readline()))
    rows = [row for report in reports for row in report.rows if label(row["thread"]).startswith("storm")]
    assert len({(row["thread"]["tid"], row["caller"]["address"]) for row in rows}) > 40
    assert not any(report.debug["data"] + report.debug["stack"] for report in reports)
    for row in rows:
        other = "fdget_pos" if storms[int(label(row["thread"])[-1])] == "pipe" else "pipe"
        assert other not in label(row["caller"])


def test_a_bpf_program_that_is_loaded_later_gets_its_name(tmp_path, spinlocks):
    load, runs = contend_in_bpf(tmp_path)
    reports, _ = intervals("-av", "-I", "200ms", "sh", "-c", f"sleep 0.5; {load}; {runs}; sleep 0.5",
                           before=in_own_mounts(":"))
    assert any(label(frame).endswith("_contend_for_a_counter")
               for report in reports for row in report.rows for frame in row["stack"])


def test_a_file_system_that_is_mounted_later_names_its_locks(tmp_path, spinlocks):
    """A terminal's mutex is in no file system, so naming it has listed those that were there before."""
    files = "import os, time\nos.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[not os.fork()]])\n" \
            "end = time.monotonic() + 1\nwhile time.monotonic() < end: os.close(os.open('.', os.O_TMPFILE | os.O_RDWR))"
    script = f'{WORKLOAD} hold 10; sleep 0.5; mount -t tmpfs none {tmp_path}; cd {tmp_path}; {sys.executable} -c "$0"'
    reports, _ = intervals("-l", "-I", "200ms", "sh", "-c", script, files, before=in_own_mounts(":"))
    locks = [row["lock"] for report in reports for row in report.where(lock="shmem_sb_info.stat_lock")]
    assert locks and all(lock["instance"].startswith("tmpfs on ") for lock in locks)


def test_what_is_missing_is_said_once():
    done = run("-I", "100ms", "--lines", "--min-wait", "1ms", WORKLOAD, "hold", *[50] * 8, env={})
    assert done.stdout.count("n_tty_read+") >= 3
    assert done.stdout.count("note: untraced spinning is not sampled") == 1
    assert done.stderr.count("no debug file for the kernel") == ("n_tty_read at " not in done.stdout)


def test_a_reader_that_goes_away_ends_the_trace():
    with started(LOCKSTAT, "-I", "50ms", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tracer:
        tracer.stdout.readline()
        os.dup2(os.open(os.devnull, os.O_RDONLY), tracer.stdout.fileno())
        assert tracer.wait(10) == 125


def test_a_textfile_is_replaced_whole_and_its_counters_add_up(tmp_path, tool):
    path, seen = tmp_path / "lockstat.prom", {}
    with started(LOCKSTAT, "-I", "50ms", "-Y", "mutex", "--output", path, WORKLOAD, "hold", *[40] * 20,
                 stdout=subprocess.DEVNULL) as tracer:
        wait_until(path.exists)
        while tracer.poll() is None:
            text = path.read_text()
            assert text.splitlines()[-1].startswith("lockstat_build_info")
            seen[text] = None
    assert len(seen) > 5 and os.listdir(tmp_path) == [path.name] and path.stat().st_mode & 0o044
    assert 'lockstat_wait_seconds_count{class="lock@n_tty_read",type="mutex"} 20\n' in path.read_text()
    tool("promtool", "check", "metrics", input=path.read_text())
