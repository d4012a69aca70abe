"""Names and numbers, checked against independent measurements by the workload or the kernel."""
import re

import pytest

from reports import MS, label
from suites import quick_only
from tracing import WORKLOAD, await_sleepers, counting_ends, run, storm, storms, trace, trace_hang, traced_shell, tracing


@pytest.mark.parametrize("switches", [[], ["--debug", "no-direct-reads"]])
def test_the_caller_is_the_function_that_took_the_lock(spinlocks, switches):
    report = trace(*switches, *storm("dup", overlaps=100000))
    busiest = sorted(report.rows, key=lambda row: -row["contended"])[:2]
    names = {label(row["caller"]) for row in busiest}
    # Before 6.8, file_close_fd() had other names.
    assert "alloc_fd" in names
    assert names & {"file_close_fd", "close_fd", "close_fd_get_file"}
    assert {row["type"] for row in busiest} == {"spinlock"}
    assert [row["spin_ns"] for row in busiest] == [row["wait_total_ns"] for row in busiest]


def test_a_second_tracer_does_not_change_the_callers(count_ends):
    prefix, begins = count_ends
    report = trace(WORKLOAD, "hold", *[1] * 30, before=[*prefix[:-2], "lock:contention_begin", "--"])
    assert begins() >= 30
    assert report.only(type="mutex", caller="n_tty_read")["contended"] == 30


def test_no_caller_is_a_locking_or_tracing_function():
    report = trace("-a", "perf", "bench", "sched", "messaging", "-g", "4", "-l", "200")
    internal = re.compile(r"^_*(raw_(spin|read|write)|mutex_|down_|rwsem_|bpf_|traceiter)|slowpath")
    assert report.rows
    assert not [name for name in report.labels("caller") if internal.search(name) or not name]


def test_count_and_times_match_what_the_waiter_measured():
    report = trace(WORKLOAD, "hold", 20, 40, 60, 80, 100)
    own = [int(line) for line in report.printed.split()]
    row = report.only(type="mutex", caller="n_tty_read")
    assert row["contended"] == 5
    # The waiter's clock also covers its way into and out of the kernel.
    assert 300 * MS <= row["wait_total_ns"] <= sum(own)
    assert 100 * MS <= row["wait_max_ns"] <= max(own)
    assert 20 * MS <= row["wait_min_ns"] <= min(own)
    assert 60 * MS * 0.9 <= row["p50_ns"] <= sorted(own)[2] * 1.1
    assert (row["failed"], row["unfinished"]) == (0, 0)
    # The holder sleeps, so there is nothing to spin for.
    assert row["sleep_ns"] >= 300 * MS


@pytest.mark.parametrize("options", [["-Y", "spinlock"], ["-C", "0"]])
def test_a_filter_invents_no_bad_waits(options):
    report = trace(*options, *storm("offset", 32))
    assert report.debug["bad"] <= report.skipped()


def test_an_interrupted_wait_counts_as_failed():
    """So many brief ones are added up in a CPU's own sums."""
    row = trace(WORKLOAD, "interrupt", 20, *[0] * 99).only(type="mutex", caller="n_tty_read")
    assert (row["contended"], row["failed"]) == (100, 100)


@pytest.mark.parametrize("options", [[], ["--min-wait", "1ms"]])
def test_the_only_wait_is_reported_although_it_has_not_ended(options):
    report = trace_hang([*options, "-Y", "mutex", "--by", "caller,thread"], ["hold", 60000])
    row = report.only(caller="n_tty_read", thread="waiter")
    assert (row["contended"], row["unfinished"]) == (1, 1)
    assert 20 * MS <= row["wait_total_ns"]


@pytest.mark.parametrize("kind, options", quick_only([("dup", ""), ("offset", "-t"), ("offset", "-l -M 4"), ("dup", "-v -M 1")], [
    (kind, options) for kind in ("dup", "offset") for options in ("", "-v", "-t", "-l -M 4", "-v -M 1")]))
def test_the_rows_lie_between_the_kernels_counts_within_and_around_the_trace(spinlocks, tmp_path, kind, options):
    """A mutex's waiter that spins and then sleeps has two begin events, and is one wait."""
    (around, most), (within, least) = counting_ends(tmp_path / "around"), counting_ends(tmp_path / "within", of_all_tasks=False)
    report = trace("-a", *options.split(), *within, *storm(kind, 16, 200000), before=around)
    ended = report.count() - sum(row["unfinished"] for row in report.rows)
    lost = report.debug["began_before_tracing"] + report.debug["acquired"] + report.skipped()
    assert 1000 < least() - lost <= ended <= most(), (report.json["cost"], report.debug, report.count())
    assert report.debug["bad"] - report.debug["data"] - report.debug["stack"] <= report.skipped()


def trace_eight_locks(*options):
    """Each workload has a terminal, and so a lock, of its own."""
    with traced_shell(*options, "-Y", "mutex", "-S", "n_tty_read") as shell:
        for _ in range(8):
            await_sleepers(shell.start(WORKLOAD, "hold", 60000), 2, "n_tty_read")
        return shell.finish()


def test_what_finds_no_row_stands_in_overflow_with_its_time():
    report = trace_eight_locks("-l", "-M", 4)
    overflow = report.only(lock="[overflow]")
    assert len(report.rows) == 5 and overflow["wait_total_ns"] > 0
    assert report.debug["data"] == overflow["contended"] >= 4


def test_the_lock_is_given_up_before_the_caller():
    report = trace_eight_locks("--by", "lock,caller", "-M", 6)
    assert report.count(caller="n_tty_read", type="mutex") == 8
    assert report.count(caller="n_tty_read", lock="[overflow]") >= 2


@pytest.mark.parametrize("switches", [[], ["--debug", "no-preempt-count"]])
def test_a_wait_in_an_interrupt_is_not_charged_to_the_task(spinlocks, switches):
    def in_timer(report):
        return report.where(caller="timerfd_tmrproc") + report.where(caller="timerfd_triggered")

    with traced_shell("-I", "200ms", *switches, "--by", "thread,context,caller", traces_shell=False) as shell:
        shell.start(WORKLOAD, "timer", "-s", 100)
        report = shell.gather_until(lambda report: "[irq]" in {row["thread"]["comm"] for row in in_timer(report)})
    assert report.count(thread="[irq]", caller="timerfd_read_iter") == 0
    assert any("preempt count" in note for note in report.json["notes"]) == bool(switches)
    if not switches:
        assert {(row["thread"]["comm"], row["thread"]["tid"], row["context"])
                for row in in_timer(report)} == {("[irq]", None, "irq")}


def test_a_traced_command_is_not_charged_with_interrupts(spinlocks):
    assert trace("--by", "context", "sh", "-c", f"{WORKLOAD} timer -s 0.3; {' '.join(storm('dup'))}").labels("context") == {"task"}


def test_an_idle_spell_does_not_become_a_spinlock_wait(spinlocks):
    report = trace("-a", "sh", "-c", f"{storms('dup')}; sleep 2; {storms('dup')}")
    assert 0 < max(row["wait_max_ns"] for row in report.where(type="spinlock")) < 1000 * MS


def test_an_empty_report_has_no_nan():
    output = run("-bv", "-Y", "semaphore", "true").stdout
    assert "bad: 0, total: 0\nbad rate: 0.00 %\n" in output
    assert "recursion_misses_end: " in output and "nan" not in output.lower()


def test_lost_spinlock_ends_heal(spinlocks):
    report = trace("--debug", "after=100,drop-end=50", *storm("dup", overlaps=100000))
    assert 50 <= report.debug["contended"] <= 50 + report.skipped()
    assert report.count() > 1000 and not any(row["unfinished"] for row in report.rows)


def test_percentiles_agree_with_the_histogram_of_a_storm():
    row = trace("--hist", *storm("offset", overlaps=200000)).rows[0]
    assert sum(bucket["count"] for bucket in row["histogram"]) == row["contended"]
    low = sum(bucket["from_ns"] * bucket["count"] for bucket in row["histogram"])
    high = sum(bucket["to_ns"] * bucket["count"] for bucket in row["histogram"])
    assert low <= row["wait_total_ns"] < high
    assert row["wait_min_ns"] <= row["p50_ns"] <= row["p90_ns"] <= row["p99_ns"] <= row["wait_max_ns"]


def test_stacks_start_at_the_caller_and_keep_to_max_stack():
    whole = trace("-v", WORKLOAD, "hold", 5).only(type="mutex", caller="n_tty_read")["stack"]
    names = [label(frame) for frame in whole]
    assert names[0] == "n_tty_read" and "vfs_read" in names
    short = trace("-v", "--max-stack", 2, WORKLOAD, "hold", 5).only(type="mutex", caller="n_tty_read")
    assert short["stack"] == whole[:2]


def test_stack_skip_drops_by_count():
    def stack(skip):
        report = trace("-v", "--stack-skip", skip, WORKLOAD, "hold", 5)
        return [label(frame) for frame in report.only(type="mutex", caller="n_tty_read")["stack"]]
    # A tracepoint with a second probe has one more frame, and anyone may attach that meanwhile.
    with tracing("-a", "--by", "type"):
        everything, rest = stack(0), stack(2)
    assert everything[0].startswith("bpf_") and "bpf_trace_run2" in everything
    assert rest == everything[2:]


def test_symbols_from_a_file_are_moved_to_where_the_kernel_lies(tmp_path):
    with open("/proc/kallsyms") as real, open(tmp_path / "map", "w") as moved:
        for address, rest in (line.split(" ", 1) for line in real):
            if "[" not in rest and int(address, 16) >> 63:
                moved.write(f"{int(address, 16) - 0x600000:x} {rest.replace(' n_tty_read', ' ours')}")
    report = trace("--kallsyms", tmp_path / "map", WORKLOAD, "hold", 5)
    assert report.count(type="mutex", caller="ours") == 1
