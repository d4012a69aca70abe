"""Waits that are still in the hooks' tables at the end: how long they count as, and which have only lost their end."""
import pytest

from abi import C
from event_log import TASK_SLOTS
from reports import MS, label
from script import START

LOCK = 0xffff888000100000


def wait(slot, tid, kind, lock=LOCK, start=100, spins=False, **more):
    """The members of an outer or an inner wait that has no row yet."""
    start = START + start * MS
    fields = dict(lock=lock, start=start, row=C.NO_ROW_YET, tid=tid, kind=kind, spinning=int(spins), spin=-start % 2**64 * spins, **more)
    return " ".join(f"waiter.{slot}.{name}={value}" for name, value in fields.items())


def by_thread(report, *members):
    return {label(row["thread"]): tuple(row[f"{member}_ns"] / MS for member in members) for row in report.rows}


# What the thread does, its wait, and the lock's first word.
REAL = {
    "spinner": ("runs", C.WAIT_SPINLOCK, 1), "queued_reader": ("runs", C.WAIT_RWLOCK_READ, 1 << 32),
    "mutex_spinner": ("runs", C.WAIT_MUTEX, 1 << 32), "woken": ("runs", C.WAIT_SEMAPHORE, 0)}
STALE = {
    "free_spinlock": ("runs", C.WAIT_SPINLOCK, 1 << 32), "not_spinning": ("sleeps", C.WAIT_SPINLOCK, 1),
    "free_mutex": ("runs", C.WAIT_MUTEX, 0), "free_rwsem": ("runs", C.WAIT_RWSEM_READ, 0), "elsewhere": ("sleeps", C.WAIT_MUTEX, 1)}


@pytest.mark.parametrize("ends_were_lost", [False, True])
def test_once_ends_were_lost_a_wait_is_dropped_if_its_lock_is_free_or_its_task_cannot_be_waiting(replay, ends_were_lost):
    lines = [f"100 log usage id={C.HOOK_END} recursion_misses={int(ends_were_lost)}"]
    for index, (name, (verb, kind, word)) in enumerate((REAL | STALE).items()):
        tid, lock, spins = 1001 + index, LOCK + 64 * index, kind in (C.WAIT_SPINLOCK, C.WAIT_RWLOCK_READ)
        lines += [f"100 {name} {verb}", f"100 log kernel_word id={lock} value={word}",
                  f"100 log waiter id={TASK_SLOTS + index if spins else tid} {wait('outer', tid, kind, lock, spins=spins)}"]
    reports = replay.intervals("\n".join([*lines, "500 end"]), "-t -I 300ms")
    assert [report.labels("thread") for report in reports] == [set(REAL if ends_were_lost else REAL | STALE)] * 2
    assert [report.debug["contended"] for report in reports] == [0, len(STALE) * ends_were_lost]


def test_time_in_nested_waits_counts_once_unless_the_inner_one_is_an_interrupts_or_the_outer_is_filtered(replay):
    def nested(tid, **outer):
        return f"{wait('outer', tid, C.WAIT_RWLOCK_WRITE, spins=True, **outer)} {wait('inner', tid, C.WAIT_SPINLOCK, LOCK + 4, 200, True)}"

    earlier, report = replay.intervals(f"""
        0   nested runs; interrupted runs; filtered runs
        400 log waiter id={TASK_SLOTS} {nested(1001)}
        400 log waiter id=1002 {wait("outer", 1002, C.WAIT_SEMAPHORE, start=430)}
        400 log waiter id={TASK_SLOTS + C.CONTEXT_IRQ} {wait("outer", 1002, C.WAIT_SPINLOCK, start=480, spins=True, context=C.CONTEXT_IRQ)}
        400 log waiter id={TASK_SLOTS + C.NR_CONTEXTS} {nested(1003, ignored=1, tracking=C.WAIT_COUNTED)}
        500 end""", "--by type -I 450ms")
    assert (earlier.count(), earlier.time(), earlier.only(type="spinlock")["open_ns"]) == (0, 0, 2 * 250 * MS)
    assert {row["type"]: row["wait_total_ns"] / MS for row in report.rows} == {"rwlock:W": 400, "spinlock": 300 + 20 + 300, "semaphore": 70}
    assert report.json["totals"]["wait_total_ns"] == (400 + 70 + 20 + 300) * MS


def test_a_mutex_spinner_has_spin_time_only_while_it_is_on_its_cpu(replay):
    report = replay(f"""
        0   running runs; preempted is-preempted
        100 log waiter id=1001 {wait("outer", 1001, C.WAIT_MUTEX, spins=True)}
        100 log waiter id=1002 {wait("outer", 1002, C.WAIT_MUTEX, spins=True)}
        500 end""", "-t")
    assert by_thread(report, "wait_total", "spin") == {"running": (400, 400), "preempted": (400, 0)}


def test_a_wait_that_starts_after_the_end_is_a_failure_and_no_row(replay):
    report = replay(f"0 waiter runs\n100 log waiter id=1001 {wait('outer', 1001, C.WAIT_MUTEX, start=501)}\n500 end")
    assert (report.rows, report.failures()) == ([], {"time": 1})


def test_a_short_open_wait_is_counted_as_such_only_at_the_end(replay):
    reports = replay.intervals("mutex rtnl\n0 holder takes rtnl\n10 waiter waits rtnl\n500 end", "-I 300ms --min-wait 1s")
    assert [(report.rows, report.debug["below_min_wait"]) for report in reports] == [([], 0), ([], 1)]


def test_a_sleep_whose_thread_is_running_again_counts_only_until_it_was_woken_or_resumed(replay):
    report = replay("""
        user-mutex gate
        0   holder takes gate
        100 resumed waits gate; running waits gate; queued waits gate
        200 resumed is-woken; running is-woken; queued is-woken
        300 resumed resumes; running runs
        500 end""", "-ut")
    assert by_thread(report, "wait_total") == {"resumed": (200,), "running": (100,), "queued": (400,)}
