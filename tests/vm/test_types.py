"""Each lock type gives the count, type, caller and time that the module knows."""
import statistics

import pytest

from reports import MS, label
from staging import ALL_KERNELS, BUILT, always_on, assert_matches, on, stage, trace, trace_once

pytestmark = always_on("6.12", "rt")

# The module's name for a case, and its type without and with PREEMPT_RT.
TYPES = {
    "mutex_spin": ("mutex", "rt-mutex"),
    "raw": ("spinlock", "spinlock"),
    "spinlock": ("spinlock", "rt-mutex"),
    "rwlock_r": ("rwlock:R", "rwlock-rt:R"),
    "rwlock_w": ("rwlock:W", "rwlock-rt:W"),
    "mutex_sleep": ("mutex", "rt-mutex"),
    "rwsem_r": ("rwsem:R", "rwlock-rt:R"),
    "rwsem_w": ("rwsem:W", "rwlock-rt:W"),
    "semaphore": ("semaphore", "semaphore"),
    "percpu_r": ("pcpu-sem:R", "pcpu-sem:R"),
    "percpu_w": ("pcpu-sem:W", "pcpu-sem:W"),
    "rtmutex": ("rt-mutex", "rt-mutex"),
    "signal": ("mutex", "rt-mutex"),
    "timeout": ("semaphore", "semaphore"),
    "irq_in_spin": ("spinlock", "spinlock"),
    "irq_in_mutex": ("mutex", "rt-mutex"),
    "spin_in_sem": ("semaphore", "semaphore"),
}
# The host can stop a virtual CPU for some milliseconds between the module's clock and lockstat's.
COUNT, LENGTH = 3, 250 * MS
# After 100 ms or so, RCU asks a spinning CPU to reschedule, which sends a mutex's waiter to sleep.
ROUNDS = {**dict.fromkeys(TYPES, (COUNT, LENGTH)), "mutex_spin": (20, 70 * MS)}


def row_of(guest, report, kind):
    return report.only(caller=f"wait_{kind}", type=TYPES[kind][guest.machine.is_rt])


@pytest.fixture
def staged(guest):
    cases = (f"{kind} {count} {length // 1000}" for kind, (count, length) in ROUNDS.items())
    # The first waits are there for the emulator to translate the hooks, which takes it milliseconds.
    return trace_once(guest, f"-a --by caller,thread,context {stage('outlier 100 1000', *cases)}")


@on(*ALL_KERNELS, "arm64")
@pytest.mark.parametrize("kind", TYPES)
def test_count_type_caller_and_time(guest, staged, kind):
    row = row_of(guest, staged, kind)
    assert staged.own[kind].count == ROUNDS[kind][0]
    assert_matches(row, staged.own[kind])
    assert (row["thread"]["comm"], row["context"]) == ("stage-waiter", "task")
    assert row["failed"] == (COUNT if kind in ("signal", "timeout") else 0)


@on("6.1", "6.12", "7.3", *BUILT, "arm64")
def test_a_mutex_is_split_into_spinning_and_sleeping(guest):
    # The waits are short, so that the scheduler rarely ends the spinning. Each is in a new thread.
    report = trace(guest, f"-a --by caller,thread {stage(*['mutex_spin 1 20000'] * 7, 'mutex_sleep 3 100000')}")
    spun, slept = report.where(caller="wait_mutex_spin", type="mutex"), row_of(guest, report, "mutex_sleep")
    assert statistics.median(row["spin_ns"] / row["wait_total_ns"] for row in spun) > 0.98
    assert slept["sleep_ns"] > 0.9 * slept["wait_total_ns"]


@on(*ALL_KERNELS, "arm64")
def test_a_wait_in_an_interrupt_keeps_its_own_row(staged):
    row = staged.only(caller="wait_in_irq")
    assert row["contended"] == 2 * COUNT
    assert_matches(row, staged.own["irq_in_spin/inner"].plus(staged.own["irq_in_mutex/inner"]))
    assert (row["type"], row["thread"]["comm"], row["context"]) == ("spinlock", "[irq]", "irq")


@on("6.12", *BUILT)
def test_a_semaphores_own_spinlock_is_a_second_wait_but_not_more_time(guest):
    case = stage(f"spin_in_sem {COUNT} {LENGTH // 1000}")
    by_lock = trace(guest, f"-a -l -L spin_in_sem_lock {case}")
    rows = {row["lock"]["type"]: row for row in by_lock.rows}
    assert {name: row["contended"] for name, row in rows.items()} == \
        {"semaphore": COUNT, "spinlock": COUNT}
    assert rows["spinlock"]["share_percent"] == pytest.approx(33, abs=5)

    by_thread = trace(guest, f"-a -t -L spin_in_sem_lock {case}")
    row = by_thread.only(thread="stage-waiter")
    assert row["contended"] == 2 * COUNT
    assert row["wait_total_ns"] == pytest.approx(by_thread.own["spin_in_sem"].total, rel=0.02)


@on(*ALL_KERNELS)
def test_one_long_wait_shows_among_ten_thousand_short_ones(guest):
    report = trace(guest, f"-a --hist -Y semaphore {stage('outlier 10001 200000')}")
    row = report.only(caller="wait_outlier")
    assert row["contended"] == 10001
    assert 200 * MS <= row["wait_max_ns"] == pytest.approx(report.own["outlier"].max, rel=0.02)
    last = row["histogram"][-1]
    assert last["count"] == 1 and last["from_ns"] <= row["wait_max_ns"] < last["to_ns"]
    assert row["p99_ns"] < 50 * MS


SLEEPING = ("mutex_sleep", "rwsem_r", "rwsem_w", "semaphore", "percpu_r", "percpu_w", "rtmutex")
BLOCK_ALL = f"for kind in {' '.join(SLEEPING)}; do stage \"$kind 1 0\" >/dev/null & done; " \
            f"stage \"await {len(SLEEPING)}\"; sleep 0.1"


@on(*ALL_KERNELS, "arm64")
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
def test_a_cpu_that_spins_until_after_the_end_is_unfinished(guest):
    report = trace(guest, "-a sh -c 'stage \"raw 1 4000000\" >/dev/null & sleep 1'")
    guest.sh("while pidof stage-holder; do sleep 0.1; done")
    row = report.only(caller="wait_raw")
    assert (row["contended"], row["unfinished"]) == (1, 1)


@on(*ALL_KERNELS, "arm64")
def test_a_machine_that_hung_before_the_start_is_not_called_well(guest):
    try:
        report = trace(guest, "-a sleep 0.5", before=f"{BLOCK_ALL};")
        table = guest.sh("lockstat -a true")
    finally:
        guest.sh("stage release")
    blocked = report.json["blocked"]
    # The holders and the writers to /proc/lockstage sleep too, but not in a lock.
    assert sorted(label(task["stack"][0]) for task in blocked) == \
        sorted(f"wait_{kind}" for kind in SLEEPING)
    assert all(task["at_least_ns"] >= 500 * MS and not task["ended"] for task in blocked)
    assert "start unknown" in table and "wait_semaphore+0x" in table


@on("6.12", *BUILT)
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
def test_doctor_knows_the_spinlocks(guest):
    flavour = "virt_spin_lock" if guest.machine.hypervisor else "native queued"
    said = guest.sh("lockstat doctor")
    assert f"spinlocks     {flavour}: " in said and "missing" not in said
    assert ("PREEMPT_RT" in said) == guest.machine.is_rt
