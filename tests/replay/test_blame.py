"""Who is charged for a wait, in which state, and through which chain."""
import re

import pytest

from abi import C
from edits import edited_intervals
from reports import MS, label

KINDS = pytest.mark.parametrize("kind, options", [("mutex", ""), ("user-mutex", "-u"), ("file-lock", "-w")])


def charges(report, key="holder"):
    return {label(row[key]): row["wait_total_ns"] / MS for row in report.rows if row["wait_total_ns"]}


def states(row):
    return [row[f"{state}_ns"] / MS for state in ("running", "runnable", "asleep")]


def links(row):
    return [(label(link["lock"]), label(link["holder"]), link["state"]) for link in row["reasons"][0]["chain"]]


QUEUE = """
    {kind} gate
    0   first takes gate
    10  second waits gate at one
    20  third waits gate at two
    50  first releases gate at three
    52  second gets gate
    82  second releases gate
    85  third gets gate
    100 end"""


@KINDS
def test_each_holder_is_charged_for_each_waiter_and_nobody_for_the_handover(replay, kind, options):
    report = replay(QUEUE.format(kind=kind), f"-o {options}")
    assert charges(report) == {"first": 40 + 30, "second": 30, "[unknown]": 2 + 2 + 3}
    assert [(row["contended"], row["holds"], row["hold_total_ns"], row["hold_max_ns"]) for row in report.rows[:2]] == \
        [(2, 1, 40 * MS, 40 * MS), (1, 1, 30 * MS, 30 * MS)]
    assert re.search(r"7\.00 ms .*\[handover\]", replay.table(QUEUE.format(kind=kind), f"-o {options}"))


@pytest.mark.parametrize("kind, options", [("mutex", ""), ("user-mutex", "-u")])
def test_a_holders_site_is_where_it_waited_or_else_where_it_released(replay, kind, options):
    rows = replay(QUEUE.format(kind=kind), f"--by holder,holder-site {options}").rows
    assert [(label(row["holder-site"]), row["holder-site"]["kind"]) for row in rows[:2]] == [("three", "released"), ("one", "taken")]


def test_only_an_owner_field_is_observed(replay):
    assert [replay(QUEUE.format(kind=kind), "-o").only(holder="first")["evidence"] for kind in ("mutex", "semaphore")] == \
        ["observed", "inferred"]


@KINDS
def test_a_hold_is_split_by_what_its_holder_did(replay, kind, options):
    row = replay(f"""
        {kind} gate
        0   holder takes gate
        10  waiter waits gate
        13  holder is-preempted
        20  holder sleeps in msleep
        60  holder wakes
        65  holder runs
        66  holder sleeps in wait_woken
        76  holder releases gate; waiter gets gate
        100 end""", f"-o {options}").only(holder="holder")
    assert states(row) == [3 + 1, 7 + 5, 40 + 10]
    assert [(label(reason["stack"][0]), reason["wait_ns"]) for reason in row["reasons"] if reason["state"] == "asleep"] == \
        [("msleep", 40 * MS), ("wait_woken", 10 * MS)]


CHAIN = """
    {0} outer
    {1} inner
    0   third takes inner; third sleeps in n_tty_read; second takes outer
    10  second waits inner at lock_inner
    20  first waits outer at lock_outer
    {2}
    100 end"""
UNWOUND = "90 third releases inner; second gets inner; second releases outer; first gets outer"


@pytest.mark.parametrize("ending, waited", [(UNWOUND, 70), ("", 80)], ids=["ended", "open"])
@pytest.mark.parametrize("outer, inner, name", [("mutex", "mutex", "inner"), ("user-mutex", "file-lock", "file_lock")])
def test_a_chain_leads_to_the_sleeper(replay, outer, inner, name, ending, waited):
    row = replay(CHAIN.format(outer, inner, ending), "-ouw").only(holder="second")
    assert (row["reasons"][0]["wait_ns"], links(row)) == (waited * MS, [(name, "third", "asleep")])
    assert label(row["reasons"][0]["chain"][0]["stack"][0]) == "n_tty_read"


def test_a_filter_hides_no_link_of_a_chain(replay):
    [row] = replay(CHAIN.format("mutex", "mutex", UNWOUND), "-o -S lock_outer").rows
    assert (label(row["holder"]), links(row)) == ("second", [("inner", "third", "asleep")])


def test_a_chain_ends_when_the_holder_gets_its_own_lock(replay):
    row = replay(CHAIN.format("mutex", "mutex", "50 third releases inner; second gets inner"), "-o").only(holder="second")
    assert sorted((reason["wait_ns"], reason["state"], len(reason["chain"])) for reason in row["reasons"] if reason["wait_ns"]) == \
        [(30 * MS, "asleep", 1), (50 * MS, "running", 0)]


def test_a_reader_behind_a_writer_has_it_in_its_chain(replay):
    report = replay("""
        rwsem mmap_lock
        0   scanner takes mmap_lock reads
        10  writer waits mmap_lock
        20  reader waits mmap_lock reads
        80  scanner releases mmap_lock; writer gets mmap_lock
        85  writer releases mmap_lock; reader gets mmap_lock
        100 end""", "--by thread,holder")
    behind = report.only(thread="reader", holder="scanner")
    assert (behind["wait_total_ns"], [link[1:] for link in links(behind)]) == (60 * MS, [("writer", "queued")])
    assert links(report.only(thread="writer", holder="scanner")) == []
    assert report.time(thread="reader", holder="writer") == 5 * MS


def test_a_reader_that_waits_for_a_writers_hold_is_queued_behind_nobody(replay):
    report = replay("""
        rwsem mmap_lock
        0   holder takes mmap_lock
        10  writer waits mmap_lock
        20  reader waits mmap_lock reads
        80  holder releases mmap_lock; writer gets mmap_lock
        85  writer releases mmap_lock; reader gets mmap_lock
        100 end""", "--by thread,holder")
    behind = report.only(thread="reader", holder="holder")
    assert (behind["wait_total_ns"], links(behind)) == (60 * MS, [])


def test_the_slowest_wait_has_its_main_holders_time_in_all_states(replay):
    [slow] = replay("""
        mutex gate
        0   holder takes gate
        10  waiter waits gate
        40  holder sleeps
        60  holder runs
        70  holder releases gate; waiter gets gate
        100 end""", "-o --slowest 1").json["slowest"]
    assert (label(slow["holder"]), slow["reason"]["wait_ns"]) == ("holder", 60 * MS)


def test_a_busy_queue_is_split_at_a_few_points_but_its_slowest_waits_are_exact(replay):
    """Twenty threads take turns of 1 ms, so each whole wait has 19 holders."""
    names = [f"worker#{number}" for number in range(20)]
    lines = ["mutex gate", f"0 {names[0]} takes gate", "0.001 " + "; ".join(f"{name} waits gate" for name in names[1:])]
    for turn in range(1, 2001):
        last, next_one = names[(turn - 1) % 20], names[turn % 20]
        lines.append(f"{turn + (turn > 1050)} {last} releases gate; {next_one} gets gate; {last} waits gate")
    script = "\n".join([*lines, "2002 end"])
    exact, coarse = (replay(script, f"--by holder --slowest 19 {limit}") for limit in ("--max-overhead 100", ""))
    assert not any(row["estimated_ns"] for row in exact.rows) and all(row["estimated_ns"] for row in coarse.rows)
    assert coarse.time() == exact.time()
    assert sorted(row["wait_total_ns"] for row in coarse.rows) == pytest.approx([exact.time() / 20] * 20, rel=0.15)
    assert {slow["reason"]["wait_ns"] for slow in coarse.json["slowest"]} == {2 * MS}


def test_a_stall_is_exact_though_its_queue_takes_far_longer_to_drain(replay):
    names = ["stalled", *(f"worker#{number}" for number in range(200))]
    report = replay("\n".join([
        "mutex gate", "0 stalled takes gate", "1 " + "; ".join(f"{name} waits gate" for name in names[1:]),
        *(f"{4 + turn} {last} releases gate; {next_one} gets gate" for turn, (last, next_one) in enumerate(zip(names, names[1:]))),
        "300 end"]), "--by holder")
    row = report.only(holder="stalled")
    assert (row["contended"], row["wait_total_ns"], row["estimated_ns"]) == (200, 200 * 3 * MS, 0)


def test_readers_that_are_woken_together_do_not_blame_each_other(replay):
    report = replay("""
        rwsem mmap_lock
        0   writer takes mmap_lock
        10  quick waits mmap_lock reads; slow waits mmap_lock reads
        50  writer releases mmap_lock
        51  quick gets mmap_lock
        70  slow gets mmap_lock
        100 end""", "-o")
    assert charges(report) == {"writer": 80, "[unknown]": 1 + 20}


def test_a_waiter_that_gives_up_never_holds(replay):
    report = replay("""
        mutex gate
        0   holder takes gate
        10  hasty waits gate; patient waits gate
        30  hasty gives-up
        90  holder releases gate; patient gets gate
        100 end""", "-o")
    assert charges(report) == {"holder": 20 + 80} and report.only(holder="holder")["failed"] == 1


def test_holders_have_their_own_process_and_cgroup(replay):
    report = replay("""
        mutex gate
        0   backup/tar joins /batch; tar takes gate; web/worker joins /web
        10  worker waits gate
        30  tar releases gate; worker gets gate
        100 end""", "--by process,cgroup,holder-process,holder-cgroup,holder-comm")
    assert [label(report.rows[0][key]) for key in ("process", "cgroup", "holder-process", "holder-cgroup", "holder-comm")] == \
        ["web", "/web", "backup", "/batch", "tar"]


def test_a_holder_keeps_the_name_that_it_had(replay):
    report = replay("""
        mutex gate
        0   early takes gate
        10  waiter waits gate
        30  early releases gate; waiter gets gate; waiter releases gate
        40  early renames late; early takes gate
        50  waiter waits gate
        55  early releases gate; waiter gets gate
        100 end""", "--by holder-comm")
    assert charges(report, "holder-comm") == {"early": 20, "late": 5}


def test_and_its_holds_too_after_the_locks_log_has_been_trimmed(replay):
    turns = "".join(f"{2 + 2 * i} early releases gate; other takes gate\n{3 + 2 * i} other releases gate; early takes gate\n" for i in range(1000))
    report = replay(f"""
        mutex gate
        0    early takes gate
        1    waiter waits gate
        {turns}
        2010 early renames late
        2011 early releases gate; waiter gets gate
        2020 end""", "--by holder-comm --max-overhead 100")
    assert [report.only(**{"holder-comm": name})["holds"] for name in ("early", "late")] == [1000, 1]


def test_waits_that_are_open_when_events_are_lost_blame_nobody(replay):
    script = """
        mutex gate
        0   holder takes gate
        10  waiter waits gate
        20  log holder_loss since=0xffffffffffffffff
        20  log dropped_events value=9
        300 holder releases gate; waiter gets gate; waiter releases gate; holder takes gate
        400 waiter waits gate
        450 holder releases gate; waiter gets gate
        600 end"""
    report = replay(script, "-o")
    assert (charges(report), report.debug["lost_holder_events"]) == ({"[unknown]": 290, "holder": 50}, 9)
    assert "charged to [unknown]" in replay.run(replay.log(script, "-oq")).stderr


@pytest.mark.parametrize("waiters", [2, 32, 5000])
def test_one_hold_is_charged_once_for_each_waiter(replay, waiters):
    waiting = "; ".join(f"waiter#{number} waits gate" for number in range(waiters))
    row = replay(f"mutex gate\n0 holder takes gate\n10 {waiting}\n110 end", "-o").only(holder="holder")
    assert (row["contended"], row["wait_total_ns"], row["holds"]) == (waiters, waiters * 100 * MS, 1)


def test_an_interval_has_only_so_many_pairs_of_waiter_and_holder(replay):
    """Each waiter is charged to all those before it."""
    names = [f"waiter#{number}" for number in range(30)]
    script = f"mutex gate\n0 {names[0]} takes gate\n1 " + "; ".join(f"{name} waits gate" for name in names[1:]) + "\n" + \
        "".join(f"{10 * number + 11} {before} releases gate; {after} gets gate\n"
                for number, (before, after) in enumerate(zip(names, names[1:]))) + "400 end"
    options = "-M 40 --by process,thread,holder"
    whole, interval = replay(script, options), replay(script, f"{options} -I 1000ms")
    pooled = interval.where(thread="[overflow]")
    assert not whole.where(thread="[overflow]") and len(interval.rows) - len(pooled) <= 40
    assert {label(row["process"]) for row in pooled} == {"app"}
    assert whole.time() == interval.time() == interval.time(holder="waiter") == sum(range(10, 300, 10)) * MS


@pytest.mark.parametrize("discovery", ["holder sleeps", "thief takes gate; late waits gate; late gives-up"])
def test_a_release_without_an_event_leaves_in_doubt_only_the_time_since_the_holder_last_got_a_cpu(replay, discovery):
    report = replay(f"""
        mutex gate
        0   holder takes gate; holder sleeps
        10  waiter waits gate
        30  holder runs
        35  holder sleeps
        90  holder wakes; waiter wakes
        92  holder drops gate
        99  {discovery}; waiter gives-up
        100 end""", "-o")
    assert charges(report) == {"holder": 82, "[unknown]": 7}


OPEN = """
    mutex gate door
    0   one takes gate; other takes door
    10  first waits gate
    30  second waits door
    350 one releases gate; first gets gate
    500 end"""


def test_each_open_wait_has_its_own_holder(replay):
    report = replay(OPEN.replace("350 one releases gate; first gets gate", ""), "--by thread,holder")
    assert {(label(row["thread"]), label(row["holder"]), row["wait_total_ns"] / MS, row["unfinished"]) for row in report.rows} == \
        {("first", "one", 490, 1), ("second", "other", 470, 1)}


def test_a_wait_is_charged_in_the_interval_in_which_it_ends(replay):
    assert [charges(report) for report in replay.intervals(OPEN, "-o -I 200ms")] == [{}, {"one": 340}, {"other": 470}]


def test_an_open_sleep_that_had_no_event_is_charged_to_the_present_owner(replay):
    row = replay("""
        user-mutex gate
        0   holder takes gate; holder sleeps
        0   holder fibers run 0     # so that the log can answer a question about this one task
        10  waiter defers gate
        100 end""", "-uo").only()
    assert (label(row["holder"]), row["evidence"], [reason["wait_ns"] for reason in row["reasons"]]) == ("holder", "inferred", [90 * MS])


def test_waits_are_split_exactly_again_after_a_busy_time(replay):
    def queue(name, nr, start):
        names = [f"{name}#{number}" for number in range(nr)]
        return [f"{start} {names[0]} takes {name}; " + "; ".join(f"{each} waits {name}" for each in names[1:]),
                *(f"{start + turn + 1} {last} releases {name}; {next_one} gets {name}" for turn, (last, next_one) in enumerate(zip(names, names[1:])))]

    report = replay("\n".join(["mutex busy calm", *queue("busy", 32, 1), *queue("calm", 12, 200), "300 end"]), "--by lock,holder-comm")
    assert [report.only(lock=name, **{"holder-comm": name})["estimated_ns"] > 0 for name in ("busy", "calm")] == [True, False]


def test_events_that_were_discarded_are_counted_and_make_the_verdict_unsure(replay):
    report = replay("mutex gate\n0 holder takes gate\n10 waiter waits gate\n20 log discarded_events value=9\n100 end", "--explain")
    assert report.debug["lost_holder_events"] == 9
    assert "unsure: holders changed faster than they could be followed" in report.json["verdict"]["caveats"]


def test_a_sleep_that_turns_out_to_be_for_no_lock_has_no_holder_and_is_no_link_of_a_chain(replay):
    report = replay("""
        user-mutex gate
        watched-futex queue
        0   holder takes gate; producer takes queue
        10  waiter waits gate
        20  holder waits queue at libc.so.6|syscall pop
        60  producer releases queue; holder gives-up
        70  holder releases gate; waiter gets gate
        100 end""", "-uo")
    row = report.only()
    assert (label(row["holder"]), states(row), [reason["chain"] for reason in row["reasons"] if reason["chain"]]) == ("holder", [20, 0, 40], [])


def test_a_wait_whose_event_is_read_an_interval_before_its_sums_counts_once_and_keeps_its_holder(replay):
    script = "mutex gate\n0 holder takes gate\n10 waiter waits gate\n100 holder releases gate; waiter gets gate\n190 end"
    late_sums = r"^(sums .*\ncell .*\nslow_wait .*\n)((?:.*\n)*?cut\n)", r"\2\1"
    reports = edited_intervals(replay, script, "-o --slowest 1 -I 100ms", late_sums)
    assert [(label(row["holder"]), row["wait_total_ns"]) for report in reports for row in report["rows"]] == [("holder", 90 * MS)]
    assert [label(wait["holder"]) for wait in reports[1]["slowest"]] == ["holder"]


def test_the_present_owner_is_charged_only_for_the_open_sleep_on_its_own_lock(replay):
    report = replay("""
        user-mutex gate
        semaphore pool
        0   holder takes gate; holder fibers run 0     # so that the log can answer a question about this one task
        10  other waits pool; waiter defers gate
        30  other gives-up
        100 end""", "-u --by thread,holder")
    assert {(label(row["thread"]), label(row["holder"])) for row in report.rows} == {("other", "[unknown]"), ("waiter", "holder")}


def test_a_wait_that_has_lost_its_end_is_no_link_of_a_chain_once_it_is_found_stale(replay):
    reports = replay.intervals(f"""
        mutex gate door
        0   holder takes gate; keeper takes door
        10  holder waits door
        20  holder runs
        20  log usage id={C.HOOK_END} recursion_misses=1
        20  log kernel_word id=0xffff888000000200 value=0
        310 waiter waits gate
        350 end""", "-I 100ms --by thread,holder")
    assert [reason["chain"] for reason in reports[-1].only(thread="waiter")["reasons"]] == [[]]
