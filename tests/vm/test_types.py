"""Each lock type gives the count, type, caller and time that the module knows."""
import pytest

from reports import MS, Report, label
from staging import ALL_KERNELS, BUILT, KERNELS, LOCKSTAT, SLEEPING, TYPES, assert_matches, on, quick_on, row_of, stage, trace, trace_once

COUNT, LENGTH = 2, 20 * MS


@pytest.fixture
def staged(guest):
    return trace_once(guest, f"-a --by caller,thread,context {stage(*(f'{kind} {COUNT} {LENGTH // 1000}' for kind in TYPES))}")


@on(*ALL_KERNELS, "arm64")
@quick_on(*KERNELS)
@pytest.mark.parametrize("kind", TYPES)
def test_count_type_caller_and_time(guest, staged, kind):
    row = row_of(guest, staged, kind)
    assert staged.own[kind].count == COUNT
    assert_matches(row, staged.own[kind])
    assert (row["thread"]["comm"], row["context"]) == ("stage-waiter", "task")
    assert row["failed"] == (COUNT if kind in ("signal", "timeout") else 0)
    if kind in SLEEPING:
        assert row["sleep_ns"] >= COUNT * LENGTH


@on("6.1", "6.12", "7.3", *BUILT, "arm64")
@quick_on("6.1", "6.12")
def test_a_mutex_whose_holder_runs_is_spun_for(guest, staged):
    assert row_of(guest, staged, "mutex_spin")["spin_ns"] > 0


@on(*ALL_KERNELS, "arm64")
@quick_on(*KERNELS)
def test_a_wait_in_an_interrupt_keeps_its_own_row(staged):
    row = staged.only(caller="wait_in_irq")
    assert row["contended"] == 2 * COUNT
    assert_matches(row, staged.own["irq_in_spin/inner"].plus(staged.own["irq_in_mutex/inner"]))
    assert (row["type"], row["thread"]["comm"], row["context"]) == ("spinlock", "[irq]", "irq")


@on("6.12", *BUILT)
@quick_on("6.12")
def test_a_semaphores_own_spinlock_is_a_second_wait_but_not_more_time(guest):
    case = stage(f"spin_in_sem {COUNT} {LENGTH // 1000}")
    by_lock = trace(guest, f"-a -l -L spin_in_sem_lock {case}")
    rows = {row["lock"]["type"]: row for row in by_lock.rows}
    assert {name: row["contended"] for name, row in rows.items()} == \
        {"semaphore": COUNT, "spinlock": COUNT}

    by_thread = trace(guest, f"-a -t -L spin_in_sem_lock {case}")
    row = by_thread.only(thread="stage-waiter")
    assert row["contended"] == 2 * COUNT
    assert 0 < row["wait_total_ns"] <= by_thread.own["spin_in_sem"].total


@on(*ALL_KERNELS)
@quick_on("6.12")
def test_one_long_wait_shows_among_ten_thousand_short_ones(guest):
    report = trace(guest, f"-a --hist -Y semaphore {stage('outlier 10001 200000')}")
    row = report.only(caller="wait_outlier")
    assert row["contended"] == 10001
    assert 200 * MS <= row["wait_max_ns"] <= report.own["outlier"].max
    last = row["histogram"][-1]
    assert last["from_ns"] <= row["wait_max_ns"] < last["to_ns"]


BLOCK_ALL = f"for kind in {' '.join(SLEEPING)}; do stage \"$kind 1 0\" >/dev/null & done; " \
            f"stage \"await {len(SLEEPING)}\"; sleep 0.1"


@on(*ALL_KERNELS, "arm64")
@quick_on("rt")
@pytest.mark.parametrize("options", ["", "--min-wait 10ms"])
def test_tasks_that_block_until_after_the_end_are_unfinished(guest, options):
    try:
        report = trace(guest, f"-a {options} sh -c '{BLOCK_ALL}'")
    finally:
        guest.sh("stage release")
    for kind in SLEEPING:
        row = row_of(guest, report, kind)
        assert (row["contended"], row["unfinished"]) == (1, 1)
    assert report.json["blocked"] == []


@on(*ALL_KERNELS)
@quick_on("6.12")
def test_a_cpu_that_spins_until_after_the_end_is_unfinished(guest):
    """A staged spinlock has a CPU spin with interrupts off, which would block any task that flushes the kernel's TLB."""
    report = Report(guest.sh(f"""rm -f /tmp/spin; taskset 1 sh -s <<'END'
        {LOCKSTAT} -a --output /tmp/spin sh -c 'stage "rwlock_w 1 0" >/dev/null & stage "await 1"' </dev/null >/dev/null &
        until [ -s /tmp/spin ]; do sleep 0.1; done
        stage release; wait; cat /tmp/spin\nEND"""))
    row = report.only(caller="wait_rwlock_w")
    assert (row["contended"], row["unfinished"]) == (1, 1)


@on(*ALL_KERNELS, "arm64")
@quick_on("6.1", "rt")
def test_a_machine_that_hung_before_the_start_is_not_called_well(guest):
    try:
        report = trace(guest, "-a sleep 0.5", before=f"{BLOCK_ALL};")
    finally:
        guest.sh("stage release")
    blocked = report.json["blocked"]
    # The holders and the writers to /proc/lockstage sleep too, but not in a lock.
    assert sorted(label(task["stack"][0]) for task in blocked) == \
        sorted(f"wait_{kind}" for kind in SLEEPING)
    assert all(task["at_least_ns"] >= 500 * MS and not task["ended"] for task in blocked)


@on("6.12", *BUILT)
@quick_on("6.12")
def test_a_task_that_was_blocked_for_part_of_the_trace_is_listed(guest):
    report = trace(guest, "-a sh -c 'sleep 0.5; stage release'", before=f"{BLOCK_ALL};")
    assert [task["ended"] for task in report.json["blocked"]] == [True] * len(SLEEPING)
    assert report.debug["acquired"] == 0 and report.debug["began_before_tracing"] >= 6


@on("virt")
def test_the_report_says_that_virt_spin_lock_is_not_traced(guest):
    report = trace(guest, f"-a {stage('pair 1 50000', 'mutex_sleep 1 50000')}")
    assert report.count(type="spinlock") == 0
    assert report.count(caller="wait_mutex_sleep") == 1
    assert "spinlock waits are not traced" in guest.sh("lockstat -a true")


@on(*ALL_KERNELS, "virt", "arm64")
@quick_on("6.12")
def test_doctor_knows_the_spinlocks(guest):
    flavour = "virt_spin_lock" if guest.machine.hypervisor else "native queued"
    said = guest.sh("lockstat doctor")
    assert f"spinlocks     {flavour}: " in said and "missing" not in said
    assert ("PREEMPT_RT" in said) == guest.machine.is_rt
