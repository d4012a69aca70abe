"""Cycles among the threads that stay asleep."""
import re

import pytest

from abi import C
from edits import LAST_SNAPSHOT_FAILS, in_sleeper, in_task, replay_edited
from reports import MS, Report, label
from script import START


def cycle(kind, nr, time=10, last_waits=True, rest="1500 end"):
    threads = [f"t{number}/t{number}" if kind == "file-lock" else f"t{number}" for number in range(nr)]
    waits = [f"{thread} waits lock{(number + 1) % nr} at transfer" for number, thread in enumerate(threads)]
    return f"""
        {kind} {" ".join(f"lock{number}" for number in range(nr))}
        -20 {"; ".join(f"{thread} takes lock{number}" for number, thread in enumerate(threads))}
        {time} {"; ".join(waits if last_waits else waits[:-1])}
        {rest}"""


@pytest.mark.parametrize("time", [-10, 10], ids=["before", "during"])
@pytest.mark.parametrize("kind, nr", [("user-mutex", 1), ("user-mutex", 2), ("user-mutex", 32), ("file-lock", 2), ("file-lock", 3)])
def test_a_cycle_is_one_deadlock_in_its_order(replay, kind, nr, time):
    report = replay.explain(cycle(kind, nr, time))
    [steps] = report["deadlocks"]
    assert sorted((label(step["thread"]), label(step["holder"])) for step in steps) == \
        sorted((f"t{number}", f"t{(number + 1) % nr}") for number in range(nr))
    assert [step["holder"]["tid"] for step in steps] == [step["thread"]["tid"] for step in steps[1:] + steps[:1]]
    assert (report["verdict"]["level"], report["findings"][0]["cause"]) == ("major", "deadlock")
    assert report["verdict"]["text"].startswith("There is a deadlock")


def test_the_explanation_names_each_holder_of_a_cycle(replay):
    assert sorted(re.findall(r"held by +(t\d)", replay.table(cycle("user-mutex", 2), "--explain"))) == ["t0", "t1"]


def test_a_queue_is_no_deadlock_and_names_what_each_holder_does(replay):
    report = replay(cycle("user-mutex", 3, -10, last_waits=False), "-uo").json
    assert report["deadlocks"] == []
    assert [(label(task["thread"]), label(task["lock"]), label(task["holder"])) for task in report["blocked"]] == \
        [("t0", "lock1", "t1"), ("t1", "lock2", "t2")]


@pytest.mark.parametrize("doing, state", [("runs", "running"), ("is-preempted", "runnable"), ("sleeps", "asleep")])
def test_a_saved_profile_keeps_what_the_holder_of_a_blocked_task_does(replay, doing, state):
    live = replay(f"user-mutex gate\n-10 owner takes gate; owner {doing}; stuck waits gate\n500 end", "--explain --save saved")
    for report in live, replay.read("saved --explain"):
        assert state in str(report.json["findings"][0]["text"])


def test_a_thread_behind_a_cycle_is_not_in_it(replay):
    [steps] = replay(cycle("user-mutex", 2, rest="20 behind waits lock0\n500 end"), "-u").json["deadlocks"]
    assert sorted(label(step["thread"]) for step in steps) == ["t0", "t1"]


def test_waits_that_have_only_just_begun_are_no_deadlock_yet(replay):
    assert [len(replay(cycle("user-mutex", 2, rest=f"{end} end"), "-u").json["deadlocks"]) for end in (109, 110)] == [0, 1]


def test_a_cycle_that_was_resolved_is_no_deadlock(replay):
    assert replay(cycle("user-mutex", 2, rest="1200 t0 gives-up\n1500 end"), "-u").json["deadlocks"] == []


def test_a_deadlock_is_reported_after_its_process_has_exited(replay):
    script = cycle("user-mutex", 2, rest="1200 t0 gives-up; t1 gives-up; t0 exits; t1 exits\n3500 end")
    assert [len(steps) for steps in replay(script, "-u").json["deadlocks"]] == [2]


def test_each_cycle_is_reported_once_whether_it_lasts_or_one_of_its_threads_exits(replay):
    report = replay("""
        user-mutex a b c d
        0    one takes a; two takes b; three takes c; four takes d
        10   one waits b; two waits a; three waits d; four waits c
        1200 one gives-up; one exits
        3500 end""", "-u").json
    assert sorted(sorted(label(step["thread"]) for step in steps) for steps in report["deadlocks"]) == [["four", "three"], ["one", "two"]]


def test_a_deferred_sleep_that_may_have_been_mispredicted_is_searched_before_its_process_exits(replay):
    """Each thread waits for its own lock. Only the search at 1000 ms can find them, and the last two are young then."""
    doubts = {"queue": "resembles python-queue", "native": "resembles python-native", "owned": "names-owner"}
    waits = "; ".join(f"{name} takes {name}_lock; {name} defers {name}_lock; {name} {doubt}" for name, doubt in doubts.items())
    report = replay(f"""
        user-mutex queue_lock native_lock owned_lock timed_lock young_lock
        10   {waits}
        990  timed takes timed_lock; timed defers timed_lock; timed resembles monitor; timed has-timeout
        990  young takes young_lock; young defers young_lock; young resembles monitor
        1100 {"; ".join(f"{name} exits" for name in (*doubts, "timed", "young"))}
        1200 end""", "-u").json
    assert sorted(label(step["thread"]) for [step] in report["deadlocks"]) == sorted([*doubts, "timed"])


def test_an_interval_has_a_deadlock_only_while_it_lasts(replay):
    script = cycle("user-mutex", 2, rest="1700 t0 gives-up; t1 gives-up; t0 exits; t1 exits\n2000 end")
    assert [len(report.json["deadlocks"]) for report in replay.intervals(script, "-u -I 750ms")] == [1, 1, 0]


def test_a_process_that_waits_for_its_own_file_lock_may_have_left_that_to_a_child(replay):
    assert replay(cycle("file-lock", 1), "-w").json["deadlocks"] == []


@pytest.mark.parametrize("unknown, nr_notes", [("is_owner_alone", 0), ("is_owner_alone|owner.birth", 2)], ids=["threads", "exited"])
def test_file_locks_are_in_no_cycle_if_their_owners_have_other_threads_or_have_exited(replay, unknown, nr_notes):
    options = replay.log(cycle("file-lock", 2), "-w --format json")
    log = replay.folder / "log0"
    log.write_text(re.sub(rf" other\.({unknown})=\d+", "", log.read_text()))
    report = Report(replay.output(options)).json
    assert (report["deadlocks"], ["Find that with fuser" in note for note in report["notes"]]) == ([], [True] * nr_notes)


def test_an_owner_that_has_exited_gets_a_note(replay):
    table = replay.table("user-mutex gate\n-20 owner takes gate; owner exits; waiter waits gate\n300 end", "-u")
    assert "gate of app (pid 100) will never be released: its owner, thread 1001, has exited" in table


def test_each_abandoned_lock_gets_a_note_and_a_held_one_gets_none(replay):
    notes = replay("""
        user-mutex gate door held
        -20 owner takes gate; owner takes door; owner exits; keeper takes held
        10  one waits held; two waits gate; three waits gate; four waits door
        300 end""", "-u").json["notes"]
    assert sorted(note.split()[0] for note in notes) == ["door", "gate"]


def test_the_table_and_a_saved_profile_have_it(replay):
    table = replay.table(cycle("user-mutex", 2), "-u --save saved")
    assert re.search(r"=== deadlock ===\n\nt0 \(tid 1001\) waits for lock1.*transfer\+.*held by t0 \(tid 1001\)", table, re.S)
    assert replay.output("-U -i saved") == table


def test_a_timeout_just_before_the_end_does_not_hide_an_old_deadlock(replay):
    report = replay(cycle("user-mutex", 2, -10, rest="280 t0 gives-up; t0 waits lock1 at transfer\n300 end"), "-u").json
    assert [len(steps) for steps in report["deadlocks"]] == [2]


def test_a_timeout_just_after_the_end_ends_no_wait_and_hides_no_deadlock(replay):
    report = replay(cycle("user-mutex", 2, -10, rest="300 t0 times-out-late\n300 end"), "-u").json
    assert [len(steps) for steps in report["deadlocks"]] == [2]
    assert [task["ended"] for task in report["blocked"]] == [False, False]


def exit_at(time):
    return f"{time} t0 gives-up; t1 gives-up; t0 exits; t1 exits\n{time + 100} end"


def members(report):
    return [sorted(label(step["thread"]) for step in steps) for steps in report["deadlocks"]]


@pytest.mark.parametrize("kind, start, end", [("file-lock", -10, 1100), ("file-lock", 2100, 3100), ("user-mutex", 3100, 5100)])
def test_a_deadlock_is_found_before_its_process_exits_whenever_it_began(replay, kind, start, end):
    assert members(replay(cycle(kind, 2, start, rest=exit_at(end)), "-uw").json) == [["t0", "t1"]]


@pytest.mark.parametrize("kind, start", [("file-lock", -10), ("user-mutex", 10)])
def test_a_cycle_that_a_later_search_finds_resolved_is_no_deadlock_when_its_threads_exit(replay, kind, start):
    script = cycle(kind, 2, start, rest="1200 t0 gives-up\n2200 t1 gives-up; t0 exits; t1 exits\n2300 end")
    assert members(replay(script, "-uw").json) == []


def test_a_thread_of_a_cycle_that_has_become_a_zombie_has_exited(replay):
    script = cycle("user-mutex", 2, rest="1200 t0 gives-up; t0 sleeps\n1300 end")
    assert members(replay_edited(replay, script, "-u", in_task("t0", "has_exited=1", START + 1300 * MS))) == [["t0", "t1"]]


def test_but_not_one_that_could_not_be_listed(replay):
    assert members(replay_edited(replay, cycle("user-mutex", 2, rest="1200 t0 gives-up\n1300 end"), "-u", LAST_SNAPSHOT_FAILS)) == []


@pytest.mark.parametrize("tid, change, expected", [
    (1001, "", [["t0", "t1"]]), (1001, "answer.switches=9", []), (1002, "answer.owner.id=77 answer.owner.pid=77", [])], ids=["none", "has run", "another owner"])
def test_a_cycle_must_be_unchanged_at_a_second_look(replay, tid, change, expected):
    second_look = rf"^(sleeper id={tid} .*)\n((?:(?!snapshot ).*\n)*)poll$", rf"\1\n\2later value=1\n\1 {change}\npoll"
    assert members(replay_edited(replay, cycle("user-mutex", 2, rest=exit_at(1100)), "-u", second_look)) == expected


def test_a_cycle_that_is_reached_through_a_thread_behind_it_is_without_that_thread(replay):
    report = replay("""
        user-mutex a b
        0   behind runs; one takes a; two takes b
        10  behind waits a; one waits b at left; two waits a at right
        300 end""", "-u").json
    [steps] = report["deadlocks"]
    assert sorted((label(step["thread"]), label(step["lock"]), label(step["stack"][0]), label(step["holder"])) for step in steps) == \
        [("one", "b", "left", "two"), ("two", "a", "right", "one")]


def test_a_thread_of_a_cycle_has_the_full_name_that_its_runtime_gives_it(replay):
    report = replay_edited(replay, cycle("user-mutex", 2, rest="300 end"), "-u", in_sleeper(1002, "thread_name=t1-of-the-payment-pool"))
    assert members(report) == [["t0", "t1-of-the-payment-pool"]]


@pytest.mark.parametrize("nr, expected", [(1, []), (2, [["t0", "t1"]])])
def test_a_process_shared_mutex_can_be_in_a_cycle_but_not_in_one_of_a_single_thread(replay, nr, expected):
    shared = rf"answer\.facts\.kind={C.OBJECT_PRIVATE_MEMORY}\b", f"answer.facts.kind={C.OBJECT_SHARED_MEMORY}"
    assert members(replay_edited(replay, cycle("user-mutex", nr, rest="300 end"), "-u", shared)) == expected


def test_the_unknown_owner_of_a_process_shared_mutex_may_be_in_another_pid_namespace(replay):
    report = replay_edited(replay, "user-mutex gate\n-20 owner takes gate; owner exits; waiter waits gate\n300 end", "-u",
                           in_sleeper(1002, f"answer.facts.kind={C.OBJECT_SHARED_MEMORY}"))
    assert ([label(task["holder"]) for task in report["blocked"]], report["notes"]) == (["[unknown]"], [])


def test_the_note_on_an_abandoned_file_lock_names_the_process_and_the_file(replay):
    report = replay_edited(replay, "file-lock run.lock\n-20 cron/cron takes run.lock; waiter waits run.lock\n300 end", "-w",
                           in_task("waiter", "other.owner.birth=0 other.is_owner_alone=0"))
    [note] = report["notes"]
    assert note.startswith("process 100 took the lock on /run.lock and has exited")
