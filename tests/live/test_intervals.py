"""-I: nothing is lost or counted twice between the reports."""
import datetime
import itertools
import os
import signal
import subprocess
import sys
import time

import pytest

from reports import MS, Report, label
from tracing import LOCKSTAT, WORKLOAD, contend_in_bpf, counting_ends, in_own_mounts, run, started, storm, traced_shell, wait_until


def intervals(*args, **options):
    done = run("--format", "json", *args, **options)
    assert done.returncode == 0, done.stderr
    return [Report(line) for line in done.stdout.splitlines()], done.stderr


def test_the_intervals_lie_between_the_kernels_counts_within_and_around_the_trace(count_ends, tmp_path):
    (around, most), (within, least) = counting_ends(tmp_path / "around"), counting_ends(tmp_path / "within", of_all_tasks=False)
    reports, _ = intervals("-a", "-I", "20ms", "--by", "thread,caller", *within, *storm("offset", overlaps=500000), before=around)
    ended = sum(report.count() for report in reports) - sum(row["unfinished"] for row in reports[-1].rows)
    lost = sum(report.debug["bad"] + report.debug["began_before_tracing"] + report.skipped() for report in reports)
    assert len(reports) > 2 and 1000 < least() - lost <= ended <= most(), (sum(report.json["cost"]["waits_handled"] for report in reports), lost)


def test_each_wait_is_in_exactly_one_interval():
    # Many are open at the end of an interval, some for long enough to show as unfinished.
    lengths = [1, 3, 7, 13, 29] * 10
    reports, printed = intervals("-I", "20ms", "-Y", "mutex", WORKLOAD, "hold", *lengths)
    counts = [report.count(caller="n_tty_read") for report in reports]
    assert sum(counts) == len(lengths) and sum(map(bool, counts)) > 1
    waited = sum(report.time(caller="n_tty_read") for report in reports)
    assert sum(lengths) * MS <= waited <= sum(map(int, printed.split()))


@pytest.mark.parametrize("key, name", [("thread", "waiter"), ("holder", "holder")])
def test_a_long_wait_shows_while_it_lasts_and_is_counted_once(key, name):
    def rows(report):
        return report.where(**{key: name})

    with traced_shell("-I", "50ms", "-L", "lock@n_tty_read", "--by", key) as shell:
        pid = shell.start(WORKLOAD, "hold", 60000)
        still_open = rows(shell.gather_until(lambda report: len(rows(report)) >= 3))
        os.kill(pid, signal.SIGKILL)
        ended = rows(shell.gather_until(lambda report: report.count(**{key: name})))[-1]
    ages = [row["open_ns"] for row in still_open]
    assert {(row["contended"], row["unfinished"]) for row in still_open} == {(0, 1)} and ages == sorted(set(ages))
    assert (ended["contended"], ended["unfinished"]) == (1, 0) and ended["wait_total_ns"] >= ages[-1]


def test_a_timestamp_is_the_time_of_day_at_the_intervals_end():
    before = time.time()
    [report], printed = intervals("-I", "1h", "date", "+%s.%N")
    assert before <= float(printed) <= datetime.datetime.fromisoformat(report.json["timestamp"]).timestamp() + 0.005 <= time.time() + 0.005


def test_quiet_rows_and_stacks_make_room_for_new_ones():
    def storm_rows():
        return [row for report in reports for row in report.rows if label(row["thread"]).startswith("storm")]

    # Each storm has new threads. How many of them wait is chance, so storms follow until their rows exceed the table.
    # -S leaves out the mutexes that a kernel may take when threads start and exit.
    reports = []
    with traced_shell("-I", "0.5s", "-M", 26, "-Y", "mutex", "-S", "ksys_read,ksys_write", "--by", "thread,stack") as shell:
        for number in itertools.count():
            # An id is freed by the second pass after its last wait, and there is a pass at every other interval.
            while number and (len(reports) < 6 or any(report.rows for report in reports[-6:])):
                reports.append(Report(shell.lockstat.stdout.readline()))
            shell.run(*(storm("offset", 20) if number else storm("pipe", 10)), "-N", f"storm{number}")
            while not any(report.where(thread=f"storm{number}") for report in reports):
                reports.append(Report(shell.lockstat.stdout.readline()))
            if len({(row["thread"]["tid"], row["caller"]["address"]) for row in storm_rows()}) > 26:
                break
    assert not any(report.debug["data"] + report.debug["stack"] for report in reports)
    for row in storm_rows():
        assert ("pipe" in label(row["caller"])) == (label(row["thread"]) == "storm0")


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
    assert done.stdout.count("n_tty_read+") >= 2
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
    assert len(seen) > 1 and os.listdir(tmp_path) == [path.name] and path.stat().st_mode & 0o044
    assert 'lockstat_wait_seconds_count{class="lock@n_tty_read",type="mutex"} 20\n' in path.read_text()
    tool("promtool", "check", "metrics", input=path.read_text())
