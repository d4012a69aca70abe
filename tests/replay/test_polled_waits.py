"""Waits that only rounds of polling see. A round comes at each 250 ms that has no other step, and the first to meet a wait counts 100 ms."""
import re

import pytest

from abi import C
from edits import busy_at, replay_edited
from reports import MS, Report, label
from script import START

NOTIFIED = """
    user-mutex bell
    0 waiter idles; ringer idles
    10 ringer takes bell; waiter is-notified bell at listen; ringer sleeps in msleep
    {}"""
ENDED = NOTIFIED.format("760 ringer releases bell; waiter gets bell; waiter releases bell; waiter idles; ringer idles\n1400 end")


def test_it_is_one_estimated_wait_with_its_holder(replay):
    row = replay(ENDED, "-u --by thread,lock,caller,holder").only(thread="waiter")
    assert (row["contended"], row["wait_total_ns"], row["estimated_ns"], row["asleep_ns"]) == (1, 600 * MS, 600 * MS, 600 * MS)
    assert [label(row[key]) for key in ("lock", "caller", "holder")] == ["bell", "listen", "ringer"]


@pytest.mark.parametrize("options", ["", "--from 0"])
def test_its_saved_profile_does_not_promise_that_a_higher_limit_makes_it_exact(replay, options):
    replay.table(ENDED, "-u -I 500ms --save saved")
    assert replay.run("-i saved --format csv", options).stderr == "lockstat: warning: 100% of the waiting is estimated from a sample\n"


def test_its_node_is_unknown_and_that_is_no_failure(replay):
    report = replay(ENDED, "-u --by node,comm,syscall --save saved")
    assert not report.failures() and report.only(comm="waiter", syscall="futex")["node"] is None
    assert replay.read("saved -u --by node,comm,syscall").rows == report.rows


def test_a_wait_that_ends_soon_after_a_round_stands_for_many_short_ones(replay):
    ending = f"251 log watched_run id=1001 value={START + 251 * MS}\n251 ringer releases bell; waiter gets bell\n600 end"
    row = replay(NOTIFIED.format(ending), "-u").only()
    assert (row["contended"], row["wait_total_ns"], row["wait_max_ns"]) == (50, 100 * MS, 2 * MS)


def test_each_wait_has_its_own_stack(replay):
    again = "260 ringer releases bell; waiter gets bell\n" \
        "270 waiter releases bell; waiter idles; ringer takes bell; waiter is-notified bell at overhear\n600 end"
    assert replay(NOTIFIED.format(again), "-u").labels("caller") == {"listen", "overhear"}


def test_each_round_is_charged_to_the_holder_that_it_finds_and_to_what_that_does(replay):
    script = NOTIFIED.format("260 ringer runs\n510 ringer drops bell; next takes bell; next is-preempted\n900 end")
    report = replay(script, "-u --by holder")
    assert {label(row["holder"]): (row["wait_total_ns"] / MS, {reason["state"]: reason["wait_ns"] / MS for reason in row["reasons"]})
            for row in report.rows} == {"ringer": (350, {"asleep": 100, "running": 250}), "next": (250, {"runnable": 250})}
    assert report.labels("evidence") == {"observed"}


def test_a_thread_that_is_not_traced_has_none(replay):
    assert replay(NOTIFIED.format("20 waiter is-untraced\n900 end"), "-u").rows == []


def test_each_intervals_budget_has_its_own_rounds(replay):
    assert [report.json["budget"]["user_locks_ns"] for report in replay.intervals(ENDED, "--budget -I 600ms")] == [350 * MS, 250 * MS, 0]


def test_its_note_does_not_blame_the_limit_on_overhead(replay):
    notes = str(replay(ENDED, "-u").json["notes"])
    assert "notified" in notes and "--max-overhead" not in notes


def test_the_budget_has_the_same_time(replay):
    report = replay.explain(ENDED)
    assert report["budget"]["user_locks_ns"] == sum(row["wait_total_ns"] for row in report["rows"]) == 600 * MS


def test_intervals_and_a_saved_profile_add_up_to_it(replay):
    assert [report.time() for report in replay.intervals(ENDED, "-u -I 600ms")] == [350 * MS, 250 * MS, 0]
    replay(ENDED, "-u --save saved")
    assert replay.read("saved").time() == replay.read("saved --to +1.4s").time() == 600 * MS


def test_one_that_never_ends_is_a_hang(replay):
    report = replay.explain(NOTIFIED.format("3900 end"))
    assert (report["findings"][0]["cause"], report["rows"][0]["unfinished"]) == ("hung", 1)


def test_it_can_be_part_of_a_deadlock(replay):
    script = """user-mutex bell cart
        0 waiter takes cart; waiter idles
        10 ringer takes bell; waiter is-notified bell; ringer waits cart
        900 end"""
    [steps] = replay(script, "-u").json["deadlocks"]
    assert sorted(label(step["thread"]) for step in steps) == ["ringer", "waiter"]


def test_one_that_began_before_tracing_counts_once(replay):
    report = replay.explain("user-mutex bell\n-10 waiter idles; ringer takes bell; waiter is-notified bell\n900 end")
    assert (report["rows"], len(report["blocked"]), report["budget"]["user_locks_ns"]) == ([], 1, 900 * MS)


@pytest.mark.parametrize("options, count", [("--min-wait 600ms", 1), ("--min-wait 601ms", 0), ("-Y user-rwlock", 0)])
def test_filters_apply(replay, options, count):
    assert replay(ENDED, f"-u {options}").count() == count


def test_a_crowd_has_its_lock_but_not_all_its_stacks(replay):
    crowd = "; ".join(f"w#{number} idles; w#{number} is-notified bell" for number in range(100))
    report = replay(f"user-mutex bell\n10 ringer takes bell; {crowd}\n300 end", "-u --by lock,caller")
    assert (report.count(lock="bell"), report.count(caller="enter"), report.time()) == (100, 64, 100 * 250 * MS)


def ends_after(microseconds):
    """The round at 250 ms finds it, and its thread runs so much later."""
    return NOTIFIED.format(f"400 log watched_run id=1001 value={START + 250 * MS + microseconds * 1000}\n"
                           "400 ringer releases bell; waiter gets bell\n600 end")


@pytest.mark.parametrize("microseconds, count, shortest, longest", [
    (1, 1000, 100_000, 100_000), (15_000, 3, 33_333_333, 33_333_334), (140_000, 1, 100 * MS, 100 * MS)])
def test_its_length_is_twice_what_was_left_of_it_but_at_least_100_us_and_at_most_its_time(replay, microseconds, count, shortest, longest):
    row = replay(ends_after(microseconds), "-u --hist").only()
    assert (row["contended"], row["wait_min_ns"], row["wait_max_ns"], row["unfinished"]) == (count, shortest, longest, 0)
    assert [bucket["count"] for bucket in row["histogram"] if bucket["from_ns"] <= shortest < bucket["to_ns"]] == [count]


@pytest.mark.parametrize("microseconds, minimum, count", [(1000, "2ms", 50), (1000, "3ms", 0), (140_000, "101ms", 0)])
def test_the_minimum_applies_to_its_length_and_not_to_its_time(replay, microseconds, minimum, count):
    assert replay(ends_after(microseconds), f"-u --min-wait {minimum}").count() == count


@pytest.mark.parametrize("key", ["thread", "holder"])
@pytest.mark.parametrize("has_run", [False, True])
def test_it_is_unfinished_only_in_the_last_interval_and_if_its_thread_has_not_run(replay, key, has_run):
    ending = f"880 log watched_run id=1001 value={(START + 880 * MS) * has_run}\n900 end"
    reports = replay.intervals(NOTIFIED.format(ending), f"-u --by {key} -I 600ms")
    assert [report.only()["unfinished"] for report in reports] == [0, not has_run]


def test_only_an_interval_with_such_a_wait_has_its_note(replay):
    assert ["notified" in str(report.json["notes"]) for report in replay.intervals(ENDED, "-u -I 600ms")] == [True, True, False]


def test_a_round_that_finds_no_owner_observes_no_holder(replay):
    report = replay(NOTIFIED.format("260 ringer drops bell\n600 end"), "-u --by holder")
    assert sorted((row["wait_total_ns"] / MS, row["observed_ns"] / MS) for row in report.rows) == [(100, 100), (250, 0)]


@pytest.mark.parametrize("sleep_class, time", [(C.SLEEP_LOCK, 0), (C.SLEEP_IGNORED, 600 * MS)])
def test_it_is_left_to_the_hooks_if_they_have_it_as_a_wait_for_a_lock(replay, sleep_class, time):
    assert replay(ENDED.replace("760", f"20 log open_sleep id=1001 is_open=1 class={sleep_class}\n760"), "-u").time() == time


@pytest.mark.parametrize("last_round, expected", [(750, "listen"), (1250, "[incomplete: stack not readable]")])
def test_a_threads_last_stack_stands_for_a_second_for_waits_whose_own_cannot_be_read(replay, last_round, expected):
    options = replay.log(NOTIFIED.format(f"""260 ringer releases bell; waiter gets bell; waiter releases bell; waiter idles
        {last_round - 10} ringer takes bell; waiter is-notified bell at unread
        {last_round + 10} end"""), "-u --by user-caller --format json")
    log = replay.folder / "log0"
    first, found, later = log.read_text().partition("\nsighting ")
    log.write_text(first + found + re.sub(r"(?m)^sleeper id=1001 .*", "sleeper id=1001", later))
    assert Report(replay.output(options)).labels("user-caller") == {"listen", expected}


@pytest.mark.parametrize("key", ["thread", "holder"])
@pytest.mark.parametrize("next_round, expected", [
    (500, {"overhear": 300}), (750, {"overhear": 100, "[incomplete: stack not readable]": 200}), (0, {"[incomplete: stack not readable]": 200})])
def test_a_threads_first_stack_stands_for_a_wait_just_before_whose_own_cannot_be_read(replay, key, next_round, expected):
    ending = f"{next_round - 10} ringer takes bell; late is-notified bell at overhear\n{next_round + 10} end" if next_round else "300 end"
    options = replay.log(f"""user-mutex bell
        0 early idles; late idles; ringer idles
        10 ringer takes bell; early is-notified bell at listen; late is-notified bell at unread
        260 ringer releases bell; early gets bell; early releases bell; early idles; late gets bell; late releases bell; late idles
        {ending}""", f"-u --by {key},user-caller --format json")
    log = replay.folder / "log0"
    first, found, later = log.read_text().partition("\nstart\n")
    log.write_text(first + found + re.sub(r"(?m)^sleeper id=1002 .*", "sleeper id=1002", later, count=1))
    rows = Report(replay.output(options)).rows
    assert {label(row["user-caller"]): row["wait_total_ns"] / MS for row in rows} == {"listen": 200, **expected}


CUT_CALLER = "__lll_lock_wait"


def cut_at(time):
    """The waiter's stack has only its first two frames in the round at @time."""
    return rf"^(clock value={START + time * MS}\n(?:.*\n)*?sleeper id=1001 .*)", r"\1 stack.nr_frames=2"


def time_by_caller(report):
    return {label(row["user-caller"]): row["wait_total_ns"] / MS for row in report["rows"]}


@pytest.mark.parametrize("key", ["thread", "holder"])
@pytest.mark.parametrize("busy, caller", [([], CUT_CALLER), ([busy_at(250)], "listen")], ids=["idle", "busy"])
def test_a_wait_that_goes_on_is_read_again_only_if_a_read_was_busy(replay, key, busy, caller):
    assert time_by_caller(replay_edited(replay, ENDED, f"-u --by {key},user-caller", cut_at(250), *busy)) == {caller: 600}


@pytest.mark.parametrize("busy, expected", [([], {"listen": 100, CUT_CALLER: 100}), ([busy_at(500)], {"listen": 200})], ids=["idle", "busy"])
def test_a_stack_that_a_busy_read_has_cut_does_not_replace_a_whole_one(replay, busy, expected):
    again = "260 ringer releases bell; waiter gets bell\n" \
        "270 waiter releases bell; waiter idles; ringer takes bell; waiter is-notified bell at listen\n600 end"
    assert time_by_caller(replay_edited(replay, NOTIFIED.format(again), "-u --by user-caller", cut_at(500), *busy)) == expected
