"""Sums, open waits and counters, from the hooks' tables to the rows."""
import re
import sqlite3

import pytest

from abi import C
from reports import MS, label

THREE_WAITS = """
    mutex rtnl
    0    holder takes rtnl; waiter runs
    10   waiter waits rtnl at dev_open
    30   holder releases rtnl; waiter gets rtnl; waiter releases rtnl; holder takes rtnl
    900  waiter waits rtnl at dev_open
    1100 holder releases rtnl; waiter gets rtnl; waiter releases rtnl; holder takes rtnl
    2000 waiter waits rtnl at dev_open
    2005 waiter gives-up
    2500 end"""


@pytest.mark.parametrize("options", ["", "--save saved"])
def test_a_row_has_the_waits_of_all_seconds(replay, options):
    report = replay(THREE_WAITS, f"--hist {options}")
    row = report.only(caller="dev_open", type="mutex")
    assert [row[name] for name in ("contended", "failed", "unfinished")] == [3, 1, 0]
    assert [row[f"{name}_ns"] for name in ("wait_total", "wait_min", "wait_max", "avg_wait")] == [225 * MS, 5 * MS, 200 * MS, 75 * MS]
    assert [[length for length in (5, 20, 200) if bucket["from_ns"] <= length * MS < bucket["to_ns"]] * bucket["count"]
            for bucket in row["histogram"] if bucket["count"]] == [[5], [20], [200]]
    assert (report.json["duration_ns"], report.json["notes"], report.failures()) == (2500 * MS, [], {})


def test_spinning_and_nested_time_come_from_the_sums(replay):
    report = replay("""
        mutex rtnl
        0  holder takes rtnl
        10 waiter waits rtnl at dev_open
        20 holder releases rtnl; waiter gets rtnl
        30 log sums row=1 sums.count=2 sums.total=9000 sums.max=8000 sums.spin=3000 sums.overlap=500
        40 end""")
    [row] = report.rows
    assert (row["contended"], row["wait_total_ns"], row["spin_ns"], row["sleep_ns"]) == (3, 10 * MS + 9000, 3000, 10 * MS + 6000)
    assert report.json["totals"]["wait_total_ns"] == 10 * MS + 8500


def test_each_key_has_the_waiters_value(replay):
    report = replay("""
        rwsem mmap_lock
        0  holder takes mmap_lock; db/backend joins /system/db
        10 backend waits mmap_lock reads at do_page_fault handle_fault
        20 holder releases mmap_lock; backend gets mmap_lock
        30 end""", "--by type,caller,lock,thread,process,comm,cgroup,host -v")
    [row] = report.rows
    assert [label(row[key]) for key in ("type", "caller", "lock", "comm", "cgroup", "host")] == \
        ["rwsem:R", "do_page_fault", "mmap_lock", "backend", "/system/db", "host"]
    assert (row["thread"], row["process"]) == ({"tid": 1002, "comm": "backend"}, {"pid": 200, "comm": "db"})
    assert list(map(label, row["stack"])) == ["do_page_fault", "handle_fault", "do_syscall_64"]


def test_the_slowest_waits_have_their_time_of_day_and_their_holder(replay):
    first, second = replay(THREE_WAITS, "-o --slowest 2").json["slowest"]
    assert [(wait["start"], wait["wait_ns"]) for wait in (first, second)] == \
        [("2030-01-01T00:00:00.900000+00:00", 200 * MS), ("2030-01-01T00:00:00.010000+00:00", 20 * MS)]
    assert [label(first[key]) for key in ("thread", "holder", "lock", "caller")] == ["waiter", "holder", "rtnl", "dev_open"]


HUNG = """
    mutex rtnl
    0   holder takes rtnl; holder sleeps in msleep
    100 waiter waits rtnl at dev_open
    300 late waits rtnl at dev_close
    500 end"""


def test_a_wait_that_has_not_ended_counts_up_to_the_end(replay):
    report = replay(HUNG, "--slowest 1 --by caller,holder")
    assert [(label(row["caller"]), row["wait_total_ns"], row["contended"], row["unfinished"]) for row in report.rows] == \
        [("dev_open", 400 * MS, 1, 1), ("dev_close", 200 * MS, 1, 1)]
    [wait] = report.json["slowest"]
    assert (wait["unfinished"], wait["wait_ns"], label(wait["holder"]), wait["reason"]["state"]) == (True, 400 * MS, "holder", "asleep")
    assert "dev_open+0x20   [1 unfinished]\n" in replay.table(HUNG)


def test_an_open_wait_below_the_minimum_is_counted_and_left_out(replay):
    report = replay(HUNG, "--min-wait 300ms")
    assert (report.labels("caller"), report.debug["below_min_wait"]) == ({"dev_open"}, 1)


@pytest.mark.parametrize("ends_were_skipped", [False, True])
def test_the_open_wait_of_a_task_that_is_gone_is_dropped_only_if_ends_were_lost(replay, ends_were_skipped):
    report = replay(f"""
        mutex rtnl
        0   holder takes rtnl
        100 waiter waits rtnl
        200 waiter exits
        200 log usage id={C.HOOK_END} recursion_misses={int(ends_were_skipped)}
        500 end""")
    assert (report.time(), report.failures()) == ((0, {"contended": 1}) if ends_were_skipped else (400 * MS, {}))


def test_a_task_that_sleeps_on_its_lock_keeps_its_open_wait_though_ends_were_lost(replay):
    report = replay(HUNG.replace("500 end", f"400 log usage id={C.HOOK_END} recursion_misses=1\n500 end"))
    assert (report.time(), report.failures()) == (600 * MS, {})


def test_tasks_that_were_blocked_before_count_until_they_get_their_lock(replay):
    script = """
        mutex rtnl
        -50 holder takes rtnl; holder sleeps; first waits rtnl at dev_open; second waits rtnl at dev_close
        200 holder releases rtnl; first gets rtnl
        500 end"""
    report, table = replay(script), replay.table(script)
    assert not report.rows and "start unknown" in table and "dev_close+0x" in table
    assert [(label(task["thread"]), label(task["stack"][0]), task["at_least_ns"], task["ended"]) for task in report.json["blocked"]] == \
        [("second", "dev_close", 500 * MS, False), ("first", "dev_open", 200 * MS, True)]


COUNTERS = {
    "task": C.COUNT_NO_TASK, "time": C.COUNT_BAD_TIME, "contended": C.COUNT_LOST_END, "acquired": C.COUNT_LOST_BEGIN,
    "began_before_tracing": C.COUNT_EARLY, "below_min_wait": C.COUNT_SHORT, "not_in_histogram": C.COUNT_NO_CELL,
    "stack_cache_mismatches": C.COUNT_CACHE_MISMATCHES, "lost_spin_samples": C.COUNT_LOST_SAMPLE,
    "user_stack_no_room": C.COUNT_NO_USER_STACK, "not_in_budget": C.COUNT_NO_BUDGET_SLOT, "lost_sleeps": C.COUNT_LOST_SLEEP,
}


def test_each_interval_has_what_each_counter_rose_by(replay):
    def counts(time, factor):
        return "".join(f"{time} log counter id={counter} value={factor * (1 + counter)}\n" for counter in COUNTERS.values()) + \
            f"{time} log usage id={C.HOOK_BEGIN} recursion_misses={factor * 50}\n" \
            f"{time} log usage id={C.HOOK_END} recursion_misses={factor * 60}\n{time} log holder_misses value={factor * 70}\n"

    reports = replay.intervals(counts(0, 1) + counts(50, 3) + counts(150, 8) + "190 end", "-I 100ms")
    for report, factor in zip(reports, (2, 5), strict=True):
        assert {name: report.debug[name] for name in COUNTERS} == {name: factor * (1 + id) for name, id in COUNTERS.items()}
        assert [report.debug[f"recursion_misses_{hook}"] for hook in ("begin", "end", "holders")] == [factor * n for n in (50, 60, 70)]


SPINNERS = """
    rwsem mmap_lock table
    0  holder takes mmap_lock; web/one joins /web; db/two joins /db
    5  one waits mmap_lock at vm_mmap_pgoff
    6  holder releases mmap_lock; one gets mmap_lock
    90 one is-sampled 4 mmap_lock at vm_mmap_pgoff; two is-sampled 3 mmap_lock at vm_mmap_pgoff; two is-sampled 2 table at look_up
    99 end"""


def samples(report):
    return {label(row["caller"]): (row["type"], row["samples"], row["estimated_ns"] / MS)
            for row in report.json["untraced_spinning"]["rows"]}


def test_samples_of_spinning_stand_for_their_period_and_add_up_by_caller(replay):
    for each in replay(SPINNERS, "--save saved"), replay.read("saved"):
        assert samples(each) == {"vm_mmap_pgoff": ("rwsem:W", 7, 70), "look_up": ("rwsem:W", 2, 20)}
        assert (each.count(), each.time()) == (1, MS)


def test_a_limit_keeps_the_callers_that_spin_most(replay):
    script = "rwsem table\n" + "".join(f"9 one is-sampled {nr} table at f{nr}\n" for nr in (2, 7, 1, 5)) + "99 end"
    assert list(samples(replay(script, "-E 2"))) == ["f7", "f5"]


@pytest.mark.parametrize("options, expected", [
    ("-p web", {"vm_mmap_pgoff": 4}), ("-G /db", {"vm_mmap_pgoff": 3, "look_up": 2}),
    ("-L mmap_lock", {"vm_mmap_pgoff": 7}), ("-L lock@look_up", {"look_up": 2})])
def test_saved_samples_are_filtered_like_waits(replay, options, expected):
    replay(SPINNERS, "--save saved")
    assert {caller: figures[1] for caller, figures in samples(replay.read("saved", options)).items()} == expected


@pytest.mark.parametrize("milliseconds, is_noted", [(40, False), (41, True)])
def test_a_report_says_when_lockstat_itself_took_over_a_fiftieth_of_the_machine(replay, milliseconds, is_noted):
    report = replay(f"0 log own_cpu_time value={5 * MS}\n500 log own_cpu_time value={(5 + milliseconds) * MS}\n1000 end")
    assert report.json["cost"]["own_cpu_ns"] == milliseconds * MS
    assert ["lockstat itself took about 2%" in note for note in report.json["notes"]] == [True] * is_noted


@pytest.mark.parametrize("calls, is_noted", [(249, False), (250, True)])
def test_a_call_that_restarts_a_thousand_times_a_second_gets_a_note(replay, calls, is_noted):
    """It is counted from the drain at 250 ms to the one at 500 ms."""
    notes = replay(f"""
        10  log restart_suspects value=1
        300 log restarts id=0 value={calls}
        300 log restarter id=0 text=ethtool
        600 end""", "-w").json["notes"]
    assert ["() of ethtool was restarted about 1000 times a second" in note for note in notes] == [True] * is_noted


@pytest.mark.parametrize("options, end, rate", [("-w", 3600, 12000), ("-w", 4300, 4000), ("-uw", 3600, 2400)],
                         ids=["one look", "and the tenth after it", "a second longer"])
def test_restarts_are_counted_at_one_look_in_ten_unless_they_are_many_and_sampled(replay, options, end, rate):
    """Each drain is a look. Counting runs from 250 to 500 ms and from 3750 to 4250 ms, or else from 250 to 1500 ms."""
    [note] = replay(f"""
        10  log restart_suspects value=1
        300 log restarts id={C.NR_RESTART_CALLS} value=250
        300 log restarts id=0 value=3000
        {end} end""", options).json["notes"]
    assert f"of a task was restarted about {rate} times a second" in note


def test_restarts_that_are_not_sampled_are_unseen_in_their_interval_only(replay):
    reports = replay.intervals("0 worker runs\n10 log restart_suspects value=1\n300 log restarts id=0 value=3000\n1100 end",
                               "--explain --spin-sample 0 -I 600ms")
    assert [([site["kind"] for site in report.json["unseen_sites"]], len(report.json["notes"])) for report in reports] == \
        [(["restarting"], 1), ([], 0)]


def test_a_failed_snapshot_is_a_note_and_loses_no_wait(replay):
    options = replay.log(HUNG, "--format json")
    log = replay.folder / "log0"
    before, _, last = log.read_text().rpartition("\nsnapshot ")
    log.write_text(before + "\nsnapshot error=-24 " + re.sub(r"(?m)^task .*\n", "", last))
    printed = replay.output(options)
    assert "the tasks could not be listed (Too many open files)" in printed and f'"wait_total_ns":{400 * MS}' in printed


def test_interrupts_of_each_kind_have_their_own_row_in_sql_too(replay):
    waits = [f"""
        10 log row id={row} row.lock=1 row.type={C.WAIT_SPINLOCK} row.context={context}
        10 log sums row={row} sums.count=1 sums.total={row} sums.max={row} sums.not_min={~row % 2**64}"""
             for row, context in enumerate((C.CONTEXT_SOFTIRQ, C.CONTEXT_IRQ), 1)]
    report = replay("".join(waits) + "\n20 end", "--by thread,context --save saved")
    found = sqlite3.connect(replay.folder / "saved").execute("select context, wait_total_ns from by_thread").fetchall()
    assert found == [(row["context"], row["wait_total_ns"]) for row in report.rows] == [("irq", 2), ("softirq", 1)]


def test_a_line_that_is_both_the_callers_and_the_user_callers_is_printed_once(replay):
    script = "user-mutex gate\n1 owner takes gate; guest waits gate at enter@shop.c:7\n9 end"
    assert replay.table(script, "-u --lines").count("enter at shop.c:7") == 1


def test_each_interval_has_what_the_costs_rose_by(replay):
    counters = {"waits_handled": C.COUNT_ENDS, "cache_hits": C.COUNT_CACHE_HITS, "cache_misses": C.COUNT_CACHE_MISSES,
                "cache_checks": C.COUNT_CACHE_CHECKS}

    def counts(time, factor):
        return "".join(f"{time} log counter id={counter} value={factor * (1 + counter)}\n" for counter in counters.values()) + \
            f"{time} log usage id={C.HOOK_BEGIN} runs={factor * 7} run_time={factor * 100}\n" \
            f"{time} log usage id={C.HOOK_END} runs={factor * 4} run_time={factor * 300}\n"

    script = counts(0, 1) + counts(50, 3) + counts(150, 8) + "190 end"
    for report, factor in zip(replay.intervals(script, "-I 100ms"), (2, 5), strict=True):
        assert {name: report.json["cost"][name] for name in counters} == {name: factor * (1 + id) for name, id in counters.items()}
        assert report.json["cost"]["bpf_time_ns"] == factor * 400
    assert ", 100 ns a wait" in replay.table(script, "-v")


def test_a_sleep_is_lost_for_want_of_room_or_of_its_end(replay):
    report = replay(f"5 log counter id={C.COUNT_LOST_SLEEP} value=3\n5 log counter id={C.COUNT_LOST_SLEEP_END} value=4\n10 end")
    assert report.debug["lost_sleeps"] == 7


@pytest.mark.parametrize("has_run_delay", [False, True])
def test_spin_time_is_an_upper_bound_on_a_kernel_without_run_delays(replay, has_run_delay):
    report = replay(f"0 log feature id={C.FEATURE_RUN_DELAY} value={int(has_run_delay)}\n10 end")
    assert report.json["spin_is_upper_bound"] == (not has_run_delay)


def test_each_intervals_run_names_the_machine_and_the_options(replay):
    script = f"0 log machine host=db7 release=6.1.9 build_id={'cd' * 20} nr_cpus=2\n150 end"
    runs = [run for report in replay.intervals(script, "-I 100ms --min-wait 3us") for run in report.json["runs"]]
    assert [(run["host"], run["kernel"], run["build_id"], run["start"][17:23], run["duration_ns"] / MS) for run in runs] == \
        [("db7", "6.1.9", "cd" * 20, "00.000", 100), ("db7", "6.1.9", "cd" * 20, "00.100", 50)]
    assert all("-I 100ms --min-wait 3us" in run["options"] for run in runs)


@pytest.mark.parametrize("options, said", [
    ("", "No wait for a lock was seen."), ("--min-wait 1ms", "No wait that passes the filters was seen."), ("-Y semaphore", "semaphore")])
def test_a_saved_profile_without_waits_tells_what_was_left_out(replay, options, said):
    replay.table("10 end", f"--save saved {options}")
    text = replay.read("saved --explain").json["verdict"]["text"]
    assert said in text and "mutex" not in text


@pytest.mark.parametrize("options, expected", [("", ["one", "two", "three", "do_syscall_64"]), ("--max-stack 2", ["one", "two"])])
def test_a_blocked_tasks_stack_has_at_most_the_frames_asked_for(replay, options, expected):
    [task] = replay("mutex rtnl\n-5 holder takes rtnl; waiter waits rtnl at one two three\n10 end", options).json["blocked"]
    assert list(map(label, task["stack"])) == expected
