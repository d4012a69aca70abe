"""Sleeps that the hooks have deferred or sampled. tests/unit/test_sampling.c has the estimator."""
import csv
import gzip
import io

import pytest

from reports import MS, Report, label

SCRIPT = """
    user-mutex gate
    1 one stands-for 300 10 gate at often
    2 holder takes gate; two waits gate at {site}
    3 holder releases gate; two gets gate
    100 end"""
SAMPLED = SCRIPT.format(site="often")


def hang(verb, nr=3):
    return f"""
        user-mutex gate
        5 holder takes gate; holder sleeps
        10 {"; ".join(f"waiter#{number} {verb} gate at site{number % 2}" for number in range(nr))}
        2500 end"""


def figures(report):
    return sorted((label(row["caller"]), label(row["class"]), row["comm"], row["type"], row["unfinished"], row["wait_total_ns"],
                   row["estimated_ns"]) for row in report.rows)


def test_a_hang_of_deferred_sleeps_has_the_rows_of_any_other(replay):
    deferred, plain = (replay(hang(verb), "-u --by caller,class,comm,type") for verb in ("defers", "waits"))
    assert figures(deferred) == figures(plain) and deferred.time() == 3 * 2490 * MS and not deferred.failures()


def test_an_interval_reads_the_stacks_of_only_some_young_sleeps_and_guesses_none(replay):
    reports = replay.intervals(hang("defers", 100).replace("2500", "1000"), "-u --by class -I 200ms")
    assert all(report.labels("class") == {"gate"} and sum(row["unfinished"] for row in report.rows) == 100 for report in reports)
    assert [sum(row["unfinished"] for row in report.rows if label(row["user-caller"]) == "[no user stack]") for report in reports[:2]] == [36, 0]


def test_the_stack_decides_what_a_deferred_sleep_is_and_not_the_prediction(replay):
    script = """
        user-mutex gate
        futex queue
        1 holder takes gate; one defers gate ignored; two defers queue at libc.so.6|pthread_cond_wait await_work
        2500 end"""
    assert [[label(row["comm"]) for row in report.rows] for report in replay.intervals(script, "-u --by comm -I 1000ms")] == [["one"]] * 3


def test_a_deferred_hang_has_its_holder_and_what_that_does(replay):
    owner = "2400 log one_task id=1001 is_there=1 task.running=1 task.thread.id=1001 task.thread.pid=1001 task.thread.comm=holder"
    [wait] = replay(hang("defers", 1).replace("2500 end", f"{owner}\n2500 end"), "-uo --slowest 1").json["slowest"]
    assert (label(wait["caller"]), label(wait["holder"]), wait["reason"]["state"], wait["wait_ns"]) == ("site0", "holder", "running", 2490 * MS)


def test_deferred_sleeps_trigger_the_recorder(replay):
    done = replay.run(replay.log(hang("defers").replace("2500", "9000"), "-qu -I 1000ms --trigger 1s --save-dir stalls"))
    [saved] = (replay.folder / "stalls").iterdir()
    stall = replay.read(saved).json["stall"]
    assert done.returncode == 0 and (label(stall["lock"]), label(stall["stack"][0])) == ("gate", "site0")


@pytest.mark.parametrize("predicted", ["lock", "ownerless"])
def test_deferred_sleeps_can_be_in_a_deadlock(replay, predicted):
    [cycle] = replay(f"user-mutex a b\n1 one takes a; two takes b\n2 one defers b {predicted}; two defers a\n500 end", "-u").json["deadlocks"]
    assert {(label(step["thread"]), label(step["lock"])) for step in cycle} == {("one", "b"), ("two", "a")}


def test_an_estimate_is_kept_apart_and_saved(replay):
    report = replay(SCRIPT.format(site="seldom"), "-u --by caller --save saved")
    assert [(label(row["caller"]), row["contended"], row["wait_total_ns"], row["estimated_ns"]) for row in report.rows] == \
        [("often", 300, 3 * MS, 3 * MS), ("seldom", 1, MS, 0)]
    assert replay.read("saved --by caller,user-caller").rows == report.rows
    assert replay.explain(SAMPLED)["findings"][0]["estimated_ns"] == 3 * MS


def test_each_format_marks_an_estimate(replay):
    def output(options):
        return replay.table(SAMPLED, f"-u --by class {options}")

    assert "[75% estimated]" in output("") and "75% estimated" in replay.table(SAMPLED, "--explain")
    assert f"# estimated: {3 * MS}\n" in output("-x,")
    assert [row["estimated_ns"] for row in csv.DictReader(io.StringIO(output("--format csv")))] == [str(3 * MS)]
    assert 'lockstat_estimated_seconds_total{class="gate",type="user-mutex"} 0.003' in output("--format prometheus")
    for options in "--format folded", "--format trace", "-qx,":
        assert "75% of the waiting is estimated" in replay.run(replay.log(SAMPLED, f"-u {options}")).stderr
    output("--output saved.pprof --format pprof")
    assert b"\x09estimated\x32\x03yes" in gzip.decompress((replay.folder / "saved.pprof").read_bytes())


def test_a_kernel_wait_is_an_estimate_only_where_its_stack_counts(replay):
    replay("mutex gate\n1 one stands-for 300 10 gate at often\n100 end", "-U --by caller,stack --save saved")
    for options, estimated in ("--by caller", 0), ("--by stack", 3 * MS), ("--by caller -S often", 3 * MS):
        assert [(row["wait_total_ns"], row["estimated_ns"]) for row in replay.read(f"saved {options}").rows] == [(3 * MS, estimated)]


def without_stacks(report):
    return sum(row["unfinished"] for row in report.rows if label(row["user-caller"]) == "[no user stack]")


@pytest.mark.parametrize("options, unread", [("-I 509ms", [36, 0]), ("-I 510ms", [0, 0])])
def test_an_interval_reads_the_stacks_of_all_sleeps_of_half_a_second(replay, options, unread):
    reports = replay.intervals(hang("defers", 100).replace("2500", "600"), f"-u --by class {options}")
    assert list(map(without_stacks, reports)) == unread


def test_the_last_report_reads_the_stacks_of_all_young_sleeps(replay):
    report = replay(hang("defers", 100).replace("2500", "20"), "-u --by caller")
    assert (report.count(caller="site0"), report.count(caller="site1")) == (50, 50)


def test_the_oldest_sleeps_are_read_first_and_stand_only_for_those_on_their_own_futex(replay):
    crowd = "; ".join(f"w#{number} defers gate at early" for number in range(64))
    report, _ = replay.intervals(f"""
        user-mutex gate other
        5  holder takes gate; holder takes other; alike runs; apart runs
        10 {crowd}
        20 alike defers gate at late; apart defers other at late
        150 end""", "-u --by class,comm -I 100ms")
    assert {(row["comm"], label(row["class"]), label(row["user-caller"]), row["unfinished"]) for row in report.rows} == \
        {("w", "gate", "early", 64), ("alike", "gate", "[no user stack]", 1)}


@pytest.mark.parametrize("end, shown", [(700, [0, 0, 1, 1]), (300, [0, 1])])
def test_a_sleep_that_is_predicted_to_be_idle_is_examined_after_half_a_second_or_at_the_end(replay, end, shown):
    reports = replay.intervals(f"user-mutex gate\n10 holder takes gate; one defers gate ignored\n{end} end", "-u -I 200ms")
    assert [len(report.rows) for report in reports] == shown


def test_a_deferred_sleep_has_its_waiters_keys(replay):
    script = "user-mutex gate\n5 holder takes gate; db/backend joins /system/db\n10 backend defers gate\n100 end"
    [row] = replay(script, "-u --by thread,process,cgroup,host").rows
    assert [label(row[key]) for key in ("thread", "process", "cgroup", "host")] == ["backend", "db", "/system/db", "host"]


def test_a_deferred_sleep_has_the_cpu_and_the_call_that_the_hooks_noted(replay):
    options = replay.log(hang("defers", 1), "-u --by cpu,syscall --format json")
    log = replay.folder / "log0"
    log.write_text(log.read_text().replace(" sleep.is_deferred=1", " sleep.is_deferred=1 waiter.outer.cpu=1 sleep.syscall=449"))
    [row] = Report(replay.output(options)).rows
    assert (row["cpu"], row["syscall"]) == (1, "futex_waitv")


def test_a_deferred_sleep_whose_thread_is_gone_is_unclassified(replay):
    report = replay("user-mutex gate\n5 holder takes gate\n10 waiter defers gate\n20 waiter exits\n100 end", "-u")
    sleeps = report.json["unclassified_sleeps"]
    assert (report.rows, sleeps["sleeps"], sleeps["total_ns"]) == ([], 1, 90 * MS)


@pytest.mark.parametrize("ending, expected", [("", "own"), ("20 waiter exits", "[no user stack]")])
def test_an_open_kernel_wait_does_not_keep_the_user_stack_that_it_was_lent(replay, ending, expected):
    """The waiter sleeps in own(), but the hooks have put its wait into the row of a sample from lent()."""
    report = replay(f"mutex gate\n5 holder takes gate\n10 waiter borrows gate lent own\n{ending}\n100 end", "-U --by user-caller")
    assert [(label(row["user-caller"]), row["wait_total_ns"]) for row in report.rows] == [(expected, 90 * MS)]
