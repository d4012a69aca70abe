"""Waits that are still in the hooks' tables at the end: how long they count as, and which have only lost their end."""
import pytest

from abi import C
from event_log import TASK_SLOTS
from reports import MS, Report, label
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


def test_a_wait_that_seems_to_end_before_its_start_is_one_failure_however_many_intervals_meet_it(replay):
    script = f"user-mutex gate\n0 holder takes gate\n100 waiter waits gate\n100 log waiter id={1002 + TASK_SLOTS // 2} " \
        f"{wait('outer', 1002, C.WAIT_USER_LOCK).replace(f'row={C.NO_ROW_YET}', 'row=1')} sleep.resumed={START + 99 * MS}\n500 end"
    assert [report.failures() for report in replay.intervals(script, "-u -I 200ms")] == [{}, {}, {"time": 1}]


def test_an_interval_shows_an_open_wait_of_10_ms_and_the_last_one_any(replay):
    reports = replay.intervals("""
        mutex rtnl
        0   holder takes rtnl
        90  old waits rtnl
        91  young waits rtnl
        149 last waits rtnl
        150 end""", "-t -I 100ms")
    assert by_thread(reports[0], "open") == {"old": (10,)}
    assert by_thread(reports[1], "wait_total") == {"old": (60,), "young": (59,), "last": (1,)}


def unclassified(report):
    return {label(row["stack"][0]): (row["sleeps"], row["total_ns"] / MS) for row in report.json["unclassified_sleeps"]["rows"]}


def test_an_unclassified_sleep_that_stays_open_is_reported_once_in_the_last_interval(replay):
    reports = replay.intervals("futex queue\n100 waiter waits queue at park\n500 end", "-u -I 200ms")
    assert [unclassified(report) for report in reports] == [{}, {}, {"park": (1, 400)}]
    assert not any(report.rows for report in reports)


def test_an_open_unclassified_sleep_must_reach_the_minimum_and_have_its_thread(replay):
    report = replay(f"""
        futex queue
        100 gone waits queue at lost; resumed waits queue at ended
        200 long waits queue at enough; gone exits
        201 short waits queue at too_short
        450 resumed resumes
        450 log usage id={C.HOOK_END} recursion_misses=1
        500 end""", "-u --min-wait 300ms")
    assert unclassified(report) == {"ended": (1, 350), "enough": (1, 300)}


def test_the_waits_of_idle_tasks_are_nested_only_on_one_cpu(replay):
    """Every CPU's idle task has the id 0."""
    report = replay(f"""
        400 log waiter id={TASK_SLOTS} {wait("outer", 0, C.WAIT_RWLOCK_WRITE, spins=True)} {wait("inner", 0, C.WAIT_SPINLOCK, LOCK + 4, 200, True)}
        400 log waiter id={TASK_SLOTS + C.NR_CONTEXTS} {wait("outer", 0, C.WAIT_SPINLOCK, LOCK + 64, 450, True, cpu=1)}
        500 end""")
    assert (report.time(), report.json["totals"]["wait_total_ns"]) == ((400 + 300 + 50) * MS, (400 + 50) * MS)


@pytest.mark.parametrize("kind, slot, spins", [(C.WAIT_SPINLOCK, TASK_SLOTS, True), (C.WAIT_MUTEX, 77, False)])
@pytest.mark.parametrize("word", [0, 1])
def test_once_ends_were_lost_the_lock_alone_decides_for_a_task_that_cannot_be_seen(replay, kind, slot, spins, word):
    """It is outside lockstat's pid namespace."""
    report = replay(f"""
        0   log machine nr_cpus=2 hardirq_shift=16 nr_task_slots={TASK_SLOTS} pid_level=1
        100 log usage id={C.HOOK_END} recursion_misses=1
        100 log kernel_word id={LOCK} value={word}
        100 log waiter id={slot} {wait("outer", 77, kind, spins=spins)}
        500 end""")
    assert (report.time(), report.debug["contended"]) == ((400 * MS, 0) if word else (0, 1))


def test_an_open_wait_among_the_slowest_has_its_start_and_its_own_thread_and_lock(replay):
    script = "user-mutex gate\nmutex rtnl\n0 holder takes gate; holder takes rtnl\n100 one waits gate\n200 two waits rtnl at dev_open\n500 end"
    assert [(wait["start"][17:23], *(label(wait[key]) for key in ("thread", "lock", "caller")))
            for wait in replay(script, "-u --by class --slowest 2").json["slowest"]] == \
        [("00.100", "one", "gate", "enter"), ("00.200", "two", "rtnl", "dev_open")]


def test_a_mutex_spinners_time_on_the_run_queue_is_no_spinning(replay):
    options = replay.log(f"0 spinner runs\n100 log waiter id=1001 {wait('outer', 1001, C.WAIT_MUTEX, spins=True)}\n500 end", "-t --format json")
    log = replay.folder / "log0"
    log.write_text(log.read_text().replace("\ntask ", f"\ntask run_delay={150 * MS} "))
    assert by_thread(Report(replay.output(options)), "wait_total", "spin") == {"spinner": (400, 250)}


def test_a_wait_is_not_nested_in_one_that_has_lost_its_end(replay):
    report = replay(f"""
        0   spinner runs
        100 log usage id={C.HOOK_END} recursion_misses=1
        100 log kernel_word id={LOCK} value=1
        100 log kernel_word id={LOCK + 128} value=1
        300 log waiter id=1001 {wait("outer", 1001, C.WAIT_MUTEX)} {wait("inner", 1001, C.WAIT_MUTEX, LOCK + 64, 200)}
        300 log waiter id={TASK_SLOTS} {wait("outer", 1001, C.WAIT_SPINLOCK, LOCK + 128, 300, True)}
        500 end""")
    assert (report.time(), report.json["totals"]["wait_total_ns"]) == ((400 + 200) * MS, 400 * MS)
