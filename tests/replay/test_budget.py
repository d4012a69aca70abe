"""Where the threads' time goes."""
import pytest

from abi import C
from event_log import TASK_SLOTS
from reports import MS, label
from script import START


def parts(budget):
    return {name.removesuffix("_ns"): value / MS for name, value in budget.items()
            if name.endswith("_ns") and name != "total_ns" and value}


def by_thread(report):
    return {label(row["thread"]): parts(row) for row in report.json["budget"]["rows"]}


def sites(report, member):
    return {label(site["user-caller"]): (site["threads"], site["total_ns"] / MS) for site in report[member]}


def test_each_part_has_its_time(replay):
    report = replay("""
        mutex rtnl
        user-mutex cache_lock
        file-lock run.lock
        0    other/other takes rtnl; other takes cache_lock; other takes run.lock; worker runs
        10   worker is-preempted
        30   worker waits rtnl
        60   other releases rtnl
        70   worker gets rtnl; worker waits cache_lock
        150  other releases cache_lock
        155  worker gets cache_lock; worker waits run.lock
        355  other releases run.lock; worker gets run.lock; worker awaits-io
        655  worker idles
        1200 end""", "--budget -t")
    assert by_thread(report) == {
        "worker": {"running": 10, "runnable": 20, "kernel_locks": 40, "user_locks": 85, "other_waits": 200, "io": 300, "idle": 545},
        "other": {"running": 1200}}
    assert (report.json["budget"]["threads"], report.json["budget"]["total_ns"]) == (2, 2400 * MS)


def test_a_thread_counts_from_its_start_to_its_exit(replay):
    report = replay("""
        -500 old runs
        100  brief runs
        130  brief sleeps
        200  brief exits; young runs
        400  old exits
        600  end""", "--budget -t")
    assert by_thread(report) == {"old": {"running": 400}, "brief": {"running": 30, "idle": 70}, "young": {"running": 400}}


def test_a_sleeper_that_wakes_and_never_sleeps_again_was_idle_until_then(replay):
    assert by_thread(replay("0 worker sleeps\n150 worker runs\n200 end", "--budget -t")) == {"worker": {"idle": 150, "running": 50}}


@pytest.mark.parametrize("kind, part", [("mutex", "kernel_locks"), ("user-mutex", "user_locks"), ("file-lock", "other_waits")])
def test_a_wait_from_before_the_trace_counts_until_it_ends(replay, kind, part):
    report = replay(f"""
        {kind} gate
        -50 other/other takes gate; early waits gate; stuck waits gate
        200 other releases gate; early gets gate; early sleeps
        600 end""", "--budget -t")
    assert [by_thread(report)[name] for name in ("early", "stuck")] == [{part: 200, "idle": 400}, {part: 600}]
    assert [(task["at_least_ns"], task["ended"]) for task in report.json["blocked"]] == [(600 * MS, False), (200 * MS, True)]


@pytest.mark.parametrize("first_seen, time", [(3, 2), (1, 0)], ids=["the next sleep", "that sleep"])
def test_and_also_if_the_hooks_see_its_thread_before_the_first_snapshot_is_examined(replay, first_seen, time):
    """The thread runs at 2 ms. A sleep that the hooks have seen begin is theirs to count."""
    key = (1 << 30) + 1002 + TASK_SLOTS // 2
    report = replay(f"""
        user-mutex gate
        -50 holder takes gate; early waits gate
        0 log first_run id=1002 value={START + 2 * MS}
        0 log waiter id={key % TASK_SLOTS} owner={key << 1} first_seen={START + first_seen * MS}
        600 end""", "--budget -t")
    assert by_thread(report)["early"].get("user_locks", 0) == time


def test_sleeps_that_ended_before_their_stack_was_classified_count_as_what_they_were(replay):
    """The first stack is the lock's, and the second the unknown one."""
    report = replay(f"""
        user-mutex gate
        futex queue
        0   holder takes gate; worker runs
        1   worker waits gate; worker gives-up; worker waits queue at libc.so.6|syscall pop; worker gives-up
        10  worker sleeps
        90  worker wakes
        100 worker runs
        100 log pending_sleeps key={1002 << 32 | 1} time={50 * MS} runnable={10 * MS}
        100 log pending_sleeps key={1002 << 32 | 2} time={30 * MS}
        200 end""", "--budget -t")
    assert by_thread(report)["worker"] == {"running": 110, "user_locks": 50, "idle": 40, "unseen": 30}


def test_samples_of_spinning_move_from_running_to_kernel_locks(replay):
    counters = [0] * C.BUDGET_THREADS
    counters[C.BUDGET_RUNNING], counters[C.BUDGET_SAMPLED] = 100 * MS, 3
    report = replay(f"""
        100 log exit selected=1 thread.id=7 thread.pid=7 thread.comm=spinner thread.birth=1000000000000 times.time=1000100000000 \
            times.values={",".join(map(str, counters))}
        200 end""", "--budget -t")
    assert by_thread(report) == {"spinner": {"running": 70, "kernel_locks": 30, "sampled": 30}}


def test_spinning_within_a_wait_is_not_running_too(replay):
    counters = [0] * C.BUDGET_THREADS
    counters[C.BUDGET_RUNNING], counters[C.BUDGET_KERNEL_LOCKS] = 50 * MS, 40 * MS
    report = replay(f"""
        100 log exit selected=1 thread.id=7 thread.pid=7 thread.comm=spinner thread.birth=1000000000000 times.time=1000100000000 \
            times.values={",".join(map(str, counters))} times.running_in_waits={30 * MS}
        200 end""", "--budget -t")
    assert by_thread(report) == {"spinner": {"running": 20, "kernel_locks": 40, "idle": 40}}


def test_throttling_is_at_most_the_runnable_time_and_steal_time_is_what_was_added(replay):
    report = replay(f"""
        0   log steal_time value={500 * MS}
        0   some is-preempted; much is-preempted
        100 some is-throttled 30; much is-throttled 700; some runs; much runs
        100 log steal_time value={520 * MS}
        200 end""", "--budget -t")
    assert [by_thread(report)[name]["throttled"] for name in ("some", "much")] == [30, 100]
    assert report.json["budget"]["steal_ns"] == 20 * MS


def test_a_new_thread_is_not_charged_with_its_cgroups_earlier_throttling(replay):
    report = replay("""
        0   old is-throttled 500
        100 new is-throttled 520; new is-preempted
        200 end""", "--budget -t")
    assert by_thread(report)["new"] == {"runnable": 100, "throttled": 20}


@pytest.mark.parametrize("threads", [2, 32, 5000])
def test_idle_threads_are_listed_by_where_they_wait(replay, threads):
    pool = "; ".join(f"worker#{number} idles at await_job" for number in range(threads))
    report = replay.explain(f"0 {pool}; timer sleeps at tick\n200 end")
    assert sites(report, "idle_sites") == {"await_job": (threads, threads * 200), "tick": (1, 200)}
    assert (report["verdict"]["level"], report["verdict"]["unseen_ns"]) == ("none", 0)


def test_a_threads_idle_time_is_divided_as_its_samples_are(replay):
    """There is a sample each 250 ms."""
    found = sites(replay.explain("0 worker idles at one\n260 worker idles at other\n1000 end"), "idle_sites")
    assert {name: round(time) for name, (_, time) in found.items()} == {"one": 250, "other": 750}


def test_an_interval_forgets_where_a_thread_idled_in_the_one_before(replay):
    reports = replay.intervals("0 worker idles at one\n1010 worker idles at other\n2000 end", "--explain -I 1000ms")
    assert [sites(report.json, "idle_sites") for report in reports] == [{"one": (1, 1000)}, {"other": (1, 1000)}]


def test_a_thread_that_exits_unsampled_is_like_the_others_of_its_name(replay):
    report = replay.explain("""
        0   go#1 sleeps at runtime.usleep runtime.sysmon
        300 go#2 sleeps at runtime.usleep runtime.sysmon; other sleeps at runtime.usleep runtime.sysmon
        400 go#2 exits; other exits
        600 end""")
    assert ({site["kind"] for site in report["unseen_sites"]}, report["verdict"]["unseen_ns"]) == ({"go"}, 700 * MS)


def test_sleeps_of_no_known_kind_are_unseen_and_no_rows(replay):
    report = replay("""
        futex word
        0   early waits word at libc.so.6|syscall pop
        100 late waits word at libc.so.6|syscall pop
        300 late gives-up
        400 late waits word at libc.so.6|syscall pop
        600 end""", "--budget -t")
    assert not report.rows and not report.json["blocked"]
    assert by_thread(report) == {"early": {"idle": 600, "unseen": 600}, "late": {"running": 100, "idle": 400, "unseen": 400}}
    [row] = report.json["unclassified_sleeps"]["rows"]
    assert (row["total_ns"], report.json["unclassified_sleeps"]["total_ns"]) == (1000 * MS, 1000 * MS)


def test_a_saved_profile_has_it_for_filters_diff_and_metrics(replay):
    replay.table("file-lock gate\n0 cron/cron takes gate; waiter runs\n100 waiter waits gate\n500 end", "--budget --save saved")
    assert parts(replay.read("saved -p cron").json["budget"]) == {"running": 500}
    assert "=== budget ===\n\n2 threads, 500.00 ms: running 60%, other waits 40%" in replay.output("-i saved")
    assert replay.output("diff saved saved").count("other waits") == 2
    metrics = replay.output("-i saved --format prometheus")
    assert float(metrics.split('thread_seconds_total{part="other_waits"} ')[1].split()[0]) == 0.4
