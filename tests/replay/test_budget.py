"""Where the threads' time goes."""
import sqlite3

import pytest

from abi import C
from edits import in_task, replay_edited
from event_log import TASK_SLOTS
from reports import MS, Report, label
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


def exit_of(time, name, tid, birth, running, runnable=0, more=""):
    counters = [0] * C.BUDGET_THREADS
    counters[C.BUDGET_RUNNING], counters[C.BUDGET_RUNNABLE] = running * MS, runnable * MS
    return f"{time} log exit selected=1 thread.id={tid} thread.pid={tid} thread.comm={name} thread.birth={START + birth * MS} " \
        f"times.time={START + time * MS} times.values={','.join(map(str, counters))} {more}"


def test_a_threads_teardown_adds_its_time_but_no_thread(replay):
    report = replay(f"""
        {exit_of(100, "brief", 7, 0, 60, 40)}
        {exit_of(170, "brief", 7, 0, 80, 50, f"teardown.time={START + 100 * MS} teardown.running={60 * MS} teardown.runnable={40 * MS}")}
        200 end""", "--budget -t")
    assert (by_thread(report), report.json["budget"]["threads"]) == ({"brief": {"running": 80, "runnable": 50, "idle": 40}}, 1)


def test_an_exited_thread_that_snapshots_still_show_counts_once_and_a_new_one_with_its_id_starts_at_zero(replay):
    reports = replay.intervals(f"""
        0 zombie runs; old runs
        50 old exits
        {exit_of(60, "zombie", 1001, 0, 60)}
        {exit_of(90, "new", 1002, 70, 20)}
        190 end""", "--budget -t -I 100ms")
    assert list(map(by_thread, reports)) == [{"zombie": {"running": 60}, "old": {"running": 50}, "new": {"running": 20}}, {}]


def test_time_that_the_scheduler_has_not_counted_is_idle_only_if_the_thread_has_slept(replay):
    reports = replay.intervals("""
        0   busy runs; napping runs; woken sleeps
        40  napping sleeps
        50  napping runs; woken runs
        90  busy is-interrupted 5; napping is-interrupted 5; woken is-interrupted 5
        190 busy is-interrupted 5; napping is-interrupted 5; woken is-interrupted 5
        200 end""", "--budget -t -I 100ms")
    assert list(map(by_thread, reports)) == [
        {"busy": {"running": 100}, "napping": {"running": 85, "idle": 15}, "woken": {"running": 45, "idle": 55}},
        dict.fromkeys(("busy", "napping", "woken"), {"running": 100})]


def test_each_interval_has_its_part_of_a_sleep_from_before_the_trace(replay):
    reports = replay.intervals("""
        mutex rtnl
        user-mutex gate
        futex word
        -50 holder takes rtnl; holder takes gate; kernel waits rtnl; user waits gate; unknown waits word at libc.so.6|syscall pop
        130 holder releases rtnl; kernel gets rtnl; holder releases gate; user gets gate; unknown gives-up
        290 end""", "--budget -t -I 100ms")
    for name, part in ("kernel", "kernel_locks"), ("user", "user_locks"), ("unknown", "unseen"):
        assert [by_thread(report)[name].get(part, 0) for report in reports] == [100, 30, 0]
    assert [[(task["at_least_ns"] / MS, task["ended"]) for task in report.json["blocked"]] for report in reports] == \
        [[(100, False)] * 2, [(130, True)] * 2, []]
    assert [[(row["sleeps"], row["total_ns"] / MS) for row in report.json["unclassified_sleeps"]["rows"]] for report in reports] == \
        [[(1, 100)], [(0, 30)], []]


def test_a_wait_from_before_the_trace_that_ends_with_no_event_counts_until_its_thread_runs(replay):
    report = replay("mutex rtnl\n-50 holder takes rtnl; killed waits rtnl\n200 killed runs\n300 killed exits\n400 end", "--budget -t")
    assert by_thread(report)["killed"] == {"kernel_locks": 200, "running": 100}


def test_a_thread_that_is_not_traced_is_neither_in_the_budget_nor_blocked_nor_an_idle_site(replay):
    report = replay.explain("""
        mutex rtnl
        user-mutex gate
        -50 holder takes rtnl; holder takes gate; kernel waits rtnl; user waits gate; idler idles
        -50 kernel is-untraced; user is-untraced; idler is-untraced
        300 end""")
    assert (parts(report["budget"]), report["budget"]["threads"], report["blocked"], report["idle_sites"]) == ({"running": 300}, 1, [], [])


def test_only_an_interval_in_which_a_table_had_no_room_has_that_as_unseen(replay):
    counts = [f"{200 * index + 50} log counter id={counter} value=1"
              for index, counter in enumerate((C.COUNT_NO_TASK, C.COUNT_LOST_SLEEP, C.COUNT_NO_BUDGET_SLOT))]
    reports = replay.intervals("\n".join(["0 worker runs", *counts, "590 end"]), "--explain -I 100ms")
    assert [[site["kind"] for site in report.json["unseen_sites"]] for report in reports] == [["overflow"], []] * 3


def test_the_time_of_an_interval_whose_threads_could_not_be_listed_is_unseen_and_goes_to_the_next(replay):
    options = replay.log("0 worker runs\n190 end", "--explain -I 100ms --format json")
    log = replay.folder / "log0"
    first, rest = log.read_text().split("\ncut\n")
    log.write_text(first.rpartition("\nsnapshot ")[0] + "\nsnapshot error=-24\ncut\n" + rest)
    reports = [Report(line).json for line in replay.output(options).splitlines()]
    assert [([site["kind"] for site in report["unseen_sites"]], parts(report["budget"])) for report in reports] == \
        [(["unlisted"], {}), ([], {"running": 190})]


def test_each_interval_has_its_own_steal_time_and_none_if_a_cpu_has_gone_offline(replay):
    readings = [f"{time} log steal_time value={value * MS}" for time, value in ((0, 500), (50, 520), (150, 300), (250, 307))]
    reports = replay.intervals("\n".join(["0 worker runs", *readings, "290 end"]), "--budget -I 100ms")
    assert [report.json["budget"]["steal_ns"] / MS for report in reports] == [20, 0, 7]


def test_the_machines_cpu_time_and_its_free_part_are_what_was_added_during_the_trace(replay):
    replay("""
        0   log cpu_time value=9000
        0   log idle_time value=5000
        100 log cpu_time value=9200
        100 log idle_time value=5030
        100 end""", "--budget --save saved")
    counters = dict(sqlite3.connect(replay.folder / "saved").execute("select name, value from counters"))
    assert (counters["cpu_time_ns"], counters["free_cpu_time_ns"]) == (200, 30)


def test_taking_turns_is_unseen_only_in_an_interval_where_it_is_most_of_the_time_on_conditions(replay):
    reports = replay.intervals("""
        0   worker idles
        90  worker takes-turns 41; worker awaits-work 40
        190 worker takes-turns 40; worker awaits-work 40
        290 worker takes-turns 30
        300 end""", "--budget -I 100ms")
    assert [report.json["budget"]["unseen_ns"] / MS for report in reports] == [41, 0, 30]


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
    reports = replay.intervals("0 worker idles at one; steady idles at same\n1010 worker idles at other\n2000 end", "--explain -I 1000ms")
    assert [sites(report.json, "idle_sites") for report in reports] == [{site: (1, 1000), "same": (1, 1000)} for site in ("one", "other")]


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


def saved_part(replay, part):
    rows = sqlite3.connect(replay.folder / "saved").execute(
        "select comm, time_ns from budget join tasks on tasks.id = budget.thread where part = ?", [part])
    return {comm: time / MS for comm, time in rows}


def test_a_threads_cpu_limit_is_that_of_the_traced_threads_of_its_program_and_cgroup(replay):
    replay("""
        0   one is-pinned 0; two is-pinned 1; hidden is-pinned 2; hidden is-untraced; db/alone is-pinned 3
        0   moved is-pinned 4; moved joins /pod; capped joins /small; capped has-quota 1.5
        0   roomy joins /large; roomy is-pinned 5; roomy has-quota 8
        50  late is-pinned 6
        100 end""", "--budget --save saved")
    assert saved_part(replay, "cpu_limit") == {"one": 300, "two": 300, "late": 150, "alone": 100, "moved": 100, "capped": 150, "roomy": 100}


def test_and_it_is_known_for_a_thread_that_exits_in_the_first_interval(replay):
    replay("0 brief is-pinned 0; other is-pinned 1\n40 brief exits\n100 end", "--budget --save saved")
    assert saved_part(replay, "cpu_limit")["brief"] == 80


def test_a_thread_that_is_not_traced_has_its_throttling_kept_only_if_that_is_most_of_its_runnable_time(replay):
    replay("""
        0   most is-untraced; most is-preempted; half is-untraced; half is-preempted; worker runs
        90  most is-throttled 51; half is-throttled 50
        100 end""", "--budget --save saved")
    assert saved_part(replay, "throttled") == {"most": 51}


def test_a_thread_that_moves_to_another_cgroup_goes_by_that_ones_counter(replay):
    reports = replay.intervals("""
        0   mover is-throttled 100; mover is-preempted; resident joins /pod; resident is-throttled 500
        50  mover joins /pod; mover is-throttled 420
        150 mover is-throttled 7
        200 end""", "--budget -t -I 100ms")
    assert [by_thread(report)["mover"]["throttled"] for report in reports] == [20, 7]


def test_a_counter_that_falls_for_a_moment_counts_nothing_twice(replay):
    reports = replay.intervals("""
        0   worker is-preempted
        50  worker is-throttled 30
        150 worker is-throttled -10
        250 worker is-throttled 15
        300 end""", "--budget -I 100ms")
    assert [report.json["budget"]["throttled_ns"] / MS for report in reports] == [30, 0, 5]


def counters_of(**values):
    counters = [0] * C.BUDGET_THREADS
    for name, value in values.items():
        counters[getattr(C, f"BUDGET_{name.upper()}")] = value
    return f"times.values={','.join(map(str, counters))}"


@pytest.mark.parametrize("counters, expected", [
    (dict(io=40 * MS, running=70 * MS, runnable=10 * MS), {"io": 40, "running": 60}),
    (dict(running=25 * MS, sampled=3), {"kernel_locks": 25, "sampled": 25, "idle": 75}),
    (dict(kernel_locks=40 * MS, running=60 * MS, sampled=1), {"kernel_locks": 50, "sampled": 10, "running": 50})],
    ids=["waits go first", "samples are at most the running time", "samples add to traced waits"])
def test_the_parts_add_up_to_a_threads_life(replay, counters, expected):
    assert by_thread(replay(f"{exit_of(100, 'brief', 7, 0, 0, more=counters_of(**counters))}\n200 end", "--budget -t")) == {"brief": expected}


def test_a_teardown_is_not_charged_with_its_cgroups_throttling(replay):
    teardown = f"teardown.time={START + 100 * MS} {counters_of(runnable=30 * MS, throttled=500 * MS)}"
    assert by_thread(replay(f"{exit_of(130, 'brief', 7, 0, 0, more=teardown)}\n200 end", "--budget -t")) == {"brief": {"runnable": 30}}


def test_an_exit_adds_no_time_if_its_thread_is_not_traced_or_is_old_and_was_never_listed(replay):
    report = replay(f"""
        0 worker runs
        {exit_of(100, "hidden", 7, 0, 60, more="selected=0")}
        {exit_of(100, "missed", 8, -500, 550)}
        200 end""", "--budget")
    assert parts(report.json["budget"]) == {"running": 200}


def test_a_zombie_has_no_time(replay):
    budget = replay_edited(replay, "0 worker runs; zombie sleeps\n200 end", "--budget", in_task("zombie", "has_exited=1"))["budget"]
    assert (budget["threads"], parts(budget)) == (1, {"running": 200})


def test_the_time_that_the_last_snapshot_takes_is_not_in_the_budget(replay):
    report = replay_edited(replay, "0 worker sleeps\n200 end", "--budget", in_task("worker", f"times.time={START + 230 * MS}", START + 200 * MS))
    assert parts(report["budget"]) == {"idle": 200}


@pytest.mark.parametrize("hz, cycles, event, sampled", [(100, 0, "cpu-clock", 30), (500, 1, "cycles", 6), (0, 0, None, 0)])
def test_a_sample_of_spinning_is_worth_one_period_of_the_sampler(replay, hz, cycles, event, sampled):
    report = replay_edited(replay, "mutex gate\n0 worker runs\n100 worker is-sampled 3 gate at spin\n200 end", "--budget",
                           (r"^sample_hz .*", f"sample_hz value={hz}\nsamples_cycles value={cycles}"))
    spinning = report["untraced_spinning"]
    assert (spinning["sample_hz"], spinning["event"], report["budget"]["sampled_ns"]) == (hz, event, sampled * MS)


def test_sleeps_that_were_classified_late_add_up_and_count_in_one_interval(replay):
    """The first two stacks are the lock's, and the third is idle."""
    late = "\n".join(f"50 log pending_sleeps key={1002 << 32 | stack} time={time * MS} runnable={MS}" for stack, time in ((1, 10), (2, 20), (3, 5)))
    reports = replay.intervals(f"""
        user-mutex gate
        futex word
        0   holder takes gate; worker runs
        1   worker waits gate at one; worker gives-up; worker waits gate at other; worker gives-up
        1   worker waits word at libc.so.6|pthread_cond_wait await_job; worker gives-up; worker is-preempted
        10  worker sleeps
        {late}
        200 end""", "--budget -t -I 100ms")
    assert [by_thread(report)["worker"] for report in reports] == [{"running": 1, "runnable": 7, "user_locks": 30, "idle": 62}, {"idle": 100}]
