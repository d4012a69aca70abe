"""How a thread's idle time is divided among the places where it sleeps. Unless a test says otherwise, there is a sample each 250 ms."""
import pytest

from edits import in_sleeper, in_task, replay_edited
from reports import MS, label
from script import START

FUTEX = "waits word at libc.so.6|syscall"
PAUSE = "idles at python3|_PyParkingLot_Park python3|_PyThreadState_Attach compute"
NO_SITE = "[no user stack]"
GO = "sleeps at runtime.usleep runtime.sysmon"


def idle(report):
    return {label(site["user-caller"]): round(site["total_ns"] / MS) for site in report["idle_sites"]}


def unseen(report):
    return {(site["kind"], label(site["user-caller"])): round(site["total_ns"] / MS) for site in report["unseen_sites"]}


def test_a_site_that_the_thread_returns_to_has_the_samples_of_both_visits(replay):
    report = replay.explain("0 worker idles at one\n260 worker idles at other\n510 worker idles at one\n1000 end")
    assert idle(report) == {"one": 750, "other": 250}


@pytest.mark.parametrize("birth, first", [(-500, 500), (400, 100)])
def test_the_first_sample_stands_for_the_time_since_the_thread_or_the_trace_began(replay, birth, first):
    assert idle(replay.explain(f"{birth} worker idles at one\n510 worker idles at other\n1000 end")) == {"one": first, "other": 500}


@pytest.mark.parametrize("doing, ending", [("waits rtnl", "gives-up"), ("waits gate", "gives-up"), ("awaits-io", "runs")])
def test_time_in_a_wait_adds_to_neither_the_site_before_it_nor_the_one_after(replay, doing, ending):
    report = replay.explain(f"""
        mutex rtnl
        user-mutex gate
        0    holder takes rtnl; holder takes gate; worker idles at one
        260  worker {doing}
        760  worker {ending}; worker idles at other
        1000 end""")
    assert idle(report) == {"one": 250, "other": 250}


def test_the_period_starts_at_10_ms_and_doubles_up_to_a_second(replay):
    """The thread moves on just after each sample is due."""
    times = [0, 10, 20, 40, 80, 160, 320, 640, 1280, 2280, 3280]
    script = "".join(f"{time and time + 1} worker idles at from_{time}\n" for time in times) + "3500 end"
    report = replay_edited(replay, script, "--explain", drain_period=10)
    assert [idle(report)[f"from_{time}"] for time in (640, 1280, 2280)] == [640, 1000, 1000]
    early = replay_edited(replay, "0 worker idles at one\n11 worker idles at two\n21 worker idles at three\n55 end", "--explain", drain_period=5)
    assert idle(early) == {"one": 10, "two": 10, "three": 35}


def test_many_threads_lengthen_the_period(replay):
    """Each thread costs 0.2 ms to list and 5 ms to read, so the round at 10 ms puts the next off until 62 ms."""
    others = "; ".join(f"busy#{number} runs" for number in range(9))
    script = f"0 {others}; worker idles at one\n11 worker idles at two\n63 worker idles at three\n80 end"
    assert idle(replay_edited(replay, script, "--explain", drain_period=2)) == {"one": 10, "two": 52, "three": 18}


def test_a_stack_that_cannot_be_copied_leaves_its_time_to_the_next_sample(replay):
    script = "0 worker idles at one\n260 worker idles at two\n510 worker idles at three\n1000 end"
    report = replay_edited(replay, script, "--explain", (r"^sleeper .*answer\.switches=2\b.*", r"\g<0> copy_size=0"))
    assert idle(report) == {"one": 250, "three": 750}


def test_a_frozen_sleeper_idles_again_when_it_is_thawed(replay):
    report = replay_edited(replay, "0 worker idles at one\n1000 end", "--explain", in_task("worker", "is_stopped=1", START + 500 * MS))
    assert (idle(report), unseen(report)) == ({"one": 750}, {})


def test_a_kernel_thread_has_no_site(replay):
    report = replay_edited(replay, "0 kworker sleeps at one; worker sleeps at other\n300 end", "--explain", in_task("kworker", "is_kernel_thread=1"))
    assert idle(report) == {"other": 300}


def test_measured_unseen_time_is_divided_only_among_the_samples_of_such_sleeps(replay):
    report = replay.explain(f"""
        futex word
        0    worker sleeps at tick
        490  worker {FUTEX} pop
        510  worker gives-up; worker {FUTEX} take
        1000 end""")
    assert (idle(report), unseen(report)) == ({"tick": 490}, {("futex", "pop"): 170, ("futex", "take"): 340})


@pytest.mark.parametrize("start, time", [(-10, 120), (100, 20)], ids=["before", "during"])
def test_an_unknown_sleep_that_no_sample_has_found_is_unseen_without_a_site(replay, start, time):
    report = replay.explain(f"futex word\n{min(start, 0)} worker idles at one\n{start} worker {FUTEX} pop\n120 worker gives-up; worker idles at one\n500 end")
    assert (idle(report), unseen(report), report["budget"]["unseen_ns"]) == ({"one": 500 - time}, {("futex", NO_SITE): time}, time * MS)


@pytest.mark.parametrize("turns, expected", [
    (0, ({"queue": 250, "tick": 750}, {})), (200, ({"tick": 800}, {("turns", "queue"): 200}))])
def test_the_samples_on_a_condition_get_the_time_of_taking_turns_if_there_is_any(replay, turns, expected):
    report = replay.explain(f"0 worker idles at queue\n260 worker takes-turns {turns}; worker sleeps at tick\n1000 end")
    assert (idle(report), unseen(report)) == expected


def test_unknown_sleeps_turns_and_pauses_together_are_at_most_the_idle_time(replay):
    def divided(turns):
        report = replay.explain(f"""
            futex word
            0   worker runs
            100 worker {FUTEX} pop
            200 worker gives-up; worker sleeps at tick; worker takes-turns {turns}; worker is-paused 900
            500 end""")
        return idle(report), unseen(report), report["verdict"]["paused_ns"] / MS

    assert divided(50) == ({}, {("futex", NO_SITE): 100, ("turns", NO_SITE): 50}, 250)
    assert divided(900) == ({}, {("futex", NO_SITE): 100, ("turns", NO_SITE): 300}, 0)


def test_a_sample_of_a_pause_takes_none_of_the_other_idle_time(replay):
    script = f"0 worker sleeps at tick\n490 worker {PAUSE}\n510 worker is-paused 20; worker sleeps at tick\n1000 end"
    report = replay_edited(replay, script, "--explain", ("pthread_cond_wait", "sem_wait"))
    assert (idle(report), report["verdict"]["paused_ns"]) == ({"tick": 980}, 20 * MS)


def test_each_interval_has_its_own_pauses_even_those_that_ended_before_their_stack_was_classified(replay):
    reports = replay.intervals(f"""
        futex word
        0   worker sleeps at tick; other runs
        1   other {FUTEX} python3|_PyParkingLot_Park python3|_PyThreadState_Attach; other gives-up
        50  worker is-paused 20
        50  log pending_sleeps key={1001 << 32 | 1} time={7 * MS}
        150 worker is-paused 5
        290 end""", "--explain -I 100ms")
    assert [report.json["verdict"]["paused_ns"] / MS for report in reports] == [27, 5, 0]


def test_an_interval_without_a_sample_goes_by_those_of_the_one_before(replay):
    reports = replay.intervals("0 worker idles at one\n260 worker idles at other\n790 end", "--explain -I 100ms")
    assert [idle(report.json) for report in reports[2:4]] == [{"one": 100}] * 2


def test_a_thread_that_exits_unsampled_has_the_unseen_share_of_its_namesakes_but_none_of_their_idle_sites(replay):
    report = replay.explain(f"""
        0   worker#1 {GO}; worker#2 sleeps at tick; worker#3 sleeps at tick
        300 worker#4 sleeps at tick
        390 worker#4 exits
        600 end""")
    assert (idle(report), round(report["budget"]["unseen_ns"] / MS)) == ({"tick": 1200}, 600 + 90 / 3)


def test_and_a_sampled_one_goes_by_its_own_samples(replay):
    report = replay.explain(f"0 worker#1 {GO}; worker#2 sleeps at tick\n400 worker#2 exits\n600 end")
    assert (idle(report), report["budget"]["unseen_ns"]) == ({"tick": 400}, 600 * MS)


def test_a_thread_that_waits_for_a_goroutine_to_run_has_no_site_if_the_goroutines_are_read(replay):
    script = "0 worker idles at runtime.futex runtime.futexsleep runtime.notesleep runtime.stopm\n300 end"
    report = replay_edited(replay, script, "--explain", in_sleeper(1001, "is_polled=1"))
    assert (idle(report), unseen(report), report["budget"]["idle_ns"]) == ({}, {}, 300 * MS)
