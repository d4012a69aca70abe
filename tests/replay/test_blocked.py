"""Tasks that were asleep before tracing began."""
import pytest

from edits import LAST_SNAPSHOT_FAILS, busy_at, edited_intervals, in_sleeper, in_task, replay_edited
from reports import MS, label
from script import START

STUCK = "{} gate\n-50 other/holder takes gate; stuck waits gate at transfer\n{}\n300 end"


def blocked(report):
    return [(label(task["thread"]), task["at_least_ns"] / MS, task["ended"]) for task in report["blocked"]]


def sleeps(report, member="unclassified_sleeps"):
    return [(row["sleeps"], row["total_ns"] / MS, [frame["function"] for frame in row["stack"] or []][:1]) for row in report[member]["rows"]]


@pytest.mark.parametrize("kind, function, lock", [
    ("mutex", "__mutex_lock", (None, None)), ("user-mutex", "pthread_mutex_lock", ("user-mutex", "holder")),
    ("file-lock", "locks_lock_inode_wait", ("file-lock", "other"))])
def test_each_has_its_function_its_site_and_what_is_known_of_its_lock(replay, kind, function, lock):
    [task] = replay(STUCK.format(kind, ""), "-uw").json["blocked"]
    assert (task["function"], (task.get("type"), label(task.get("holder")))) == (function, lock)
    assert "transfer" in [frame["function"] for frame in task["stack"]]


@pytest.mark.parametrize("kind", ["user-mutex", "file-lock"])
def test_the_holder_is_the_one_at_the_end(replay, kind):
    [task] = replay(STUCK.format(kind, "100 holder drops gate; thief/thief takes gate"), "-uw").json["blocked"]
    assert label(task["holder"]) == "thief"


def test_each_lock_has_what_its_own_holder_does_at_the_end(replay):
    findings = replay.explain("""
        user-mutex gate door
        -50 one takes gate; other takes door; a waits gate at left; b waits door at right; c waits gate at left; d waits door at right
        100 one is-preempted; other sleeps in n_tty_read
        500 end""")["findings"]
    assert {label(each["lock"]): [word for word in ("running", "runnable", "asleep", "n_tty_read") if word in str(each["text"])]
            for each in findings} == {"gate": ["runnable"], "door": ["asleep", "n_tty_read"]}


@pytest.mark.parametrize("options, count", [("-Y mutex", 1), ("-Y spinlock", 0)])
def test_a_wait_for_a_kernel_lock_must_pass_the_filter_of_types(replay, options, count):
    assert len(replay(STUCK.format("mutex", ""), options).json["blocked"]) == count


def test_a_wait_for_a_kernel_lock_that_ends_with_no_event_is_no_longer_listed(replay):
    reports = replay.intervals(STUCK.format("mutex", "150 stuck runs"), "-I 100ms")
    assert [blocked(report.json) for report in reports] == [[("stuck", 100, False)], [], []]


def test_a_woken_waiter_that_sleeps_again_is_in_the_same_wait(replay):
    report = replay_edited(replay, STUCK.format("mutex", ""), "", in_task("stuck", "switches=2", START + 300 * MS))
    assert blocked(report) == [("stuck", 300, False)]


@pytest.mark.parametrize("kind", ["mutex", "user-mutex"])
def test_a_wait_goes_on_if_the_tasks_cannot_be_listed_at_the_end(replay, kind):
    assert blocked(replay_edited(replay, STUCK.format(kind, ""), "-u", LAST_SNAPSHOT_FAILS)) == [("stuck", 300, False)]


@pytest.mark.parametrize("kind", ["user-mutex", "file-lock"])
def test_a_sleep_whose_end_no_hook_saw_does_not_count_beyond_the_first_snapshot(replay, kind):
    report = replay_edited(replay, STUCK.format(kind, "100 stuck gives-up; stuck idles"), "--budget", (r"^first_run .*\n", ""))
    assert (blocked(report), report["budget"]["idle_ns"]) == ([], 300 * MS)


def test_sleeps_in_the_kernel_are_io_or_unclassified_until_they_end(replay):
    report = replay("""
        disk write
        completion done
        -50 writer waits write at vfs_fsync; prober waits done at probe_device
        100 writer gives-up
        130 prober gives-up
        300 end""", "--budget").json
    assert [report["budget"][f"{part}_ns"] / MS for part in ("io", "unclassified", "running", "idle")] == [100, 130, 370, 0]
    assert (sleeps(report, "unclassified_kernel_sleeps"), sleeps(report), blocked(report)) == ([(1, 130, ["probe_device"])], [], [])


@pytest.mark.parametrize("then, time", [("", 300), ("120 stuck gives-up", 120)], ids=["lasts", "ends"])
def test_a_futex_sleep_whose_stack_cannot_be_copied_is_unseen(replay, then, time):
    report = replay_edited(replay, f"futex word\n-50 stuck waits word at libc.so.6|syscall pop\n{then}\n300 end", "--budget", in_sleeper(1001, "copy_size=0"))
    assert (sleeps(report), report["budget"]["unseen_ns"]) == ([(1, time, [])], time * MS)


def test_and_so_is_one_that_has_no_stack_at_all(replay):
    reports = edited_intervals(replay, STUCK.format("user-mutex", ""), "--budget -I 200ms", in_sleeper(1002, "is_asleep=0"))
    assert [(sleeps(report), blocked(report), report["budget"]["unseen_ns"] / MS) for report in reports] == \
        [([(1, 200, [])], [], 200), ([(0, 100, [])], [], 100)]


def test_a_sleeper_that_a_slow_first_snapshot_reaches_late_counts_from_the_start(replay):
    late = [in_task(name, f"times.time={START + 20 * MS}", START) for name in ("stuck", "idler", "napper")]
    report = replay_edited(replay, "mutex gate\n-50 stuck waits gate; idler idles; napper sleeps\n300 end", "--budget -t", *late)
    assert {label(row["thread"]): row["total_ns"] / MS for row in report["budget"]["rows"]} == {"stuck": 300, "idler": 300, "napper": 280}


def test_they_keep_their_names_and_their_time_when_capture_starts_a_new_profile(replay):
    """The names of the threads that exit in the second interval make it do so."""
    exits = "\n".join(f"400 log exit selected=1 thread.id={tid} thread.birth={START} times.time={START}" for tid in range(5000, 26000))
    third = replay.intervals(f"""
        mutex rtnl
        user-mutex gate
        file-lock run.lock
        futex word
        -50 other/other takes rtnl; other takes gate; other takes run.lock; idler idles at await_job
        -50 kernel waits rtnl; user waits gate; file waits run.lock; unknown waits word at libc.so.6|syscall pop
        {exits}
        1000 end""", "--explain -I 300ms")[2].json
    assert {label(task["thread"]): (task["at_least_ns"] / MS, task["function"], label(task.get("holder"))) for task in third["blocked"]} == {
        "kernel": (900, "__mutex_lock", None), "user": (900, "pthread_mutex_lock", "other"), "file": (900, "locks_lock_inode_wait", "other")}
    assert sleeps(third) == [(0, 300, ["syscall"])]
    assert [(label(site["user-caller"]), site["total_ns"] / MS) for site in third["idle_sites"] + third["unseen_sites"]] == [("await_job", 300), ("pop", 300)]


@pytest.mark.parametrize("busy, functions", [([], ["transfer"]), ([busy_at(0)], ["transfer", "main"])], ids=["idle", "busy"])
def test_a_stack_is_read_again_at_the_start_only_if_a_read_before_it_was_busy(replay, busy, functions):
    """The thread runs before the end, so nothing reads its stack later."""
    cut_at_first = r"\A((?:.*\n)*?)(sleeper id=1002 .*)", r"\1\2 stack.nr_frames=3\nlater value=1\n\2"
    script = STUCK.format("user-mutex", "100 holder releases gate; stuck gets gate")
    [task] = replay_edited(replay, script, "-u", cut_at_first, *busy)["blocked"]
    assert [frame["function"] for frame in task["stack"]] == functions
