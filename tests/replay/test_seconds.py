"""The intervals of a second that a profile has if it is saved without -I."""
import sqlite3

import pytest

from abi import C
from event_log import TASK_SLOTS, WALL_CLOCK
from reports import MS, label
from script import START

WAITS = """
    mutex rtnl
    0    holder takes rtnl
    100  waiter waits rtnl at dev_open
    130  holder releases rtnl; waiter gets rtnl; waiter releases rtnl; holder takes rtnl
    900  waiter waits rtnl at dev_open
    1100 holder releases rtnl; waiter gets rtnl; waiter releases rtnl; holder takes rtnl
    2100 waiter waits rtnl at dev_close
    2500 end"""


def query(replay, statement):
    return sqlite3.connect(replay.folder / "saved").execute(statement).fetchall()


def second(replay, number):
    """By caller: the milliseconds of waiting, and the unfinished waits."""
    report = replay.read(f"saved --by caller --from {number} --to {number + 1}")
    return {label(row["caller"]): (row["wait_total_ns"] / MS, row["unfinished"]) for row in report.rows}


def test_they_are_dated_like_the_run_and_its_slowest_waits(replay):
    replay.table(WAITS, "--slowest 3 --save saved")
    assert query(replay, "select start_ns, duration_ns from intervals order by id") == \
        [(WALL_CLOCK + start * MS, length * MS) for start, length in ((0, 1000), (1000, 1000), (2000, 500))]
    assert query(replay, "select start_ns, duration_ns from runs") == [(WALL_CLOCK, 2500 * MS)]
    part = replay.read("saved --slowest 3 --from 2030-01-01T00:00:01Z --to 2030-01-01T00:00:02Z")
    assert part.time() == 200 * MS
    assert [wait["start"] for wait in part.json["slowest"]] == ["2030-01-01T00:00:00.900000+00:00"]


def test_each_has_the_waits_that_ended_in_it_and_those_open_at_its_end(replay):
    replay.table(WAITS, "--save saved")
    assert [second(replay, number) for number in range(3)] == \
        [{"dev_open": (30 + 100, 1)}, {"dev_open": (200, 0)}, {"dev_close": (400, 1)}]


@pytest.mark.parametrize("options, expected", [("", {"old": (500, 1), "young": (10, 1)}), ("--min-wait 20ms", {"old": (500, 1)})])
def test_an_open_wait_must_have_lasted_10_ms_and_the_minimum(replay, options, expected):
    replay.table("""
        mutex rtnl
        0   holder takes rtnl
        500 one waits rtnl at old
        990 two waits rtnl at young
        991 three waits rtnl at too_young
        1500 end""", f"--save saved {options}")
    assert second(replay, 0) == expected


def test_an_open_sleep_is_in_them_if_it_is_for_a_lock_and_until_its_thread_resumes(replay):
    replay.table("""
        user-mutex gate
        futex queue
        0   holder takes gate
        100 one waits gate at resumed; two defers gate at deferred; three waits queue at unknown
        300 one resumes
        1500 end""", "-u --save saved")
    assert second(replay, 0) == {"resumed": (200, 1), "deferred": (900, 1)}


def test_a_wait_that_has_lost_its_end_or_is_filtered_out_is_in_none(replay):
    outer = f"waiter.outer.lock=64 waiter.outer.start={START + 100 * MS} waiter.outer.row={C.NO_ROW_YET} waiter.outer.kind={C.WAIT_SPINLOCK}"
    replay.table(f"""
        mutex rtnl
        0   holder takes rtnl; filtered runs
        100 gone waits rtnl at lost; waiter waits rtnl at dev_open
        100 log kernel_word id=64 value=1
        100 log waiter id={TASK_SLOTS} {outer} waiter.outer.tid=1002 waiter.outer.ignored=1 waiter.outer.tracking={C.WAIT_COUNTED}
        200 gone exits
        200 log usage id={C.HOOK_END} recursion_misses=1
        1500 end""", "--save saved")
    assert second(replay, 0) == {"dev_open": (900, 1)}


def test_samples_of_spinning_in_user_space_are_an_estimate_in_them_too(replay):
    replay.table("0 worker runs\n500 worker spins 300 0 locks at spin_lock\n1500 end", "-u --save saved")
    assert query(replay, "select count, total_ns, spin_ns, estimated_ns, uncounted_ns, samples from interval_waits") == \
        query(replay, "select count, total_ns, spin_ns, estimated_ns, uncounted_ns, samples from waits") == [(0, *[300 * MS] * 4, 30)]
