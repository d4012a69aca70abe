"""The waits of goroutines. A round comes at each 250 ms that has no other step, and at the end."""
import json

import pytest

from reports import MS, label


def script(*lines, end=900):
    return "\n".join(["user-mutex ledger cart", "0 app idles", *lines, f"{end} end"])


BRIEF = script("10 app fibers wait ledger 4 at post; app fibers hold ledger asleep at audit", "260 app fibers move ledger",
               "510 app fibers wait ledger 0")
HUNG = "0 app fibers wait ledger 10000 at post; app fibers hold ledger asleep at audit"


def test_a_row_has_only_an_estimate_of_its_time(replay):
    row = replay(BRIEF, "-u --by lock,caller,thread,cpu,comm").only()
    assert (row["wait_total_ns"], row["estimated_ns"]) == (2000 * MS, 2000 * MS)
    assert [row[name] for name in ("contended", "wait_max_ns", "wait_min_ns", "avg_wait_ns", "p50_ns", "p99_ns", "cpu")] == [None] * 7
    assert [label(row[key]) for key in ("lock", "caller", "thread", "comm")] == ["lock@post", "post", "goroutines", "app"]


def test_no_format_shows_a_count(replay):
    assert replay.table(BRIEF, "-u -F contended,wait_total,p99").splitlines()[2].split()[:4] == ["-", "2.00", "s", "-"]
    assert replay.table(BRIEF, "-u -F contended,wait_total,p99 --format csv").splitlines()[1].startswith(",2000000000,,")


def test_they_leave_the_average_of_counted_waits_alone(replay):
    both = script("0 one takes cart; app fibers wait ledger 4", "10 other waits cart", "30 one releases cart; other gets cart")
    replay(both, "-u --by type --save saved")
    for report in replay(both, "-u --by type"), replay.read("saved --by type"):
        assert [report.only()[name] for name in ("contended", "avg_wait_ns", "wait_total_ns")] == [1, 20 * MS, 3620 * MS]


def test_the_holder_is_inferred(replay):
    row = replay(BRIEF, "-u --by holder-site").only()
    assert (label(row["holder-site"]), row["evidence"], row["asleep_ns"]) == ("audit", "inferred", 2000 * MS)


@pytest.mark.parametrize("between, expected", [("", {"audit": 900}), ("; app fibers move ledger", {"audit": 400, "[unknown]": 500})])
def test_a_holder_that_is_found_late_is_blamed_only_while_the_lock_has_not_changed_hands(replay, between, expected):
    report = replay(script("0 app fibers wait ledger 1", f"510 app fibers hold ledger running at audit{between}"), "-u --by holder-site")
    assert {label(row["holder-site"]): row["wait_total_ns"] // MS for row in report.rows} == expected


def test_the_verdict_is_about_goroutines(replay):
    report = replay.explain(BRIEF)
    assert (report["budget"]["user_locks_ns"], report["budget"]["threads"], report["verdict"]["level"]) == (2000 * MS, 1, "major")
    assert "goroutines" in report["verdict"]["text"]
    assert (report["findings"][0]["cause"], report["findings"][0]["text"]["waiters"]) == ("holder-sleeps", "on average 2.2 goroutines of app (pid 100)")


def test_one_waiter_among_many_that_wait_for_a_thread_is_no_problem(replay):
    moves = [f"{time} app fibers move ledger" for time in (260, 510, 760)]
    assert replay.explain(script("0 app fibers wait ledger 1; app fibers run 99", *moves))["verdict"]["lock_percent"] == 1


@pytest.mark.parametrize("state, cause", [("running", "long-holder"), ("runnable", "holder-preempted"), ("handover", "short-holds")])
def test_the_cause_follows_from_the_holders_state(replay, state, cause):
    assert replay.explain(BRIEF.replace("asleep", state))["findings"][0]["cause"] == cause


@pytest.mark.parametrize("last_line", ["", "3600 app exits"])
def test_a_first_waiter_that_sleeps_on_is_a_hang_of_all_behind_it(replay, last_line):
    report = replay.explain(script(HUNG, last_line, end=3900))
    assert report["findings"][0]["cause"] == "hung" and "10000 goroutines waited for lock@post" in report["verdict"]["text"]
    assert "never got it" in report["verdict"]["text"]


def test_a_queue_that_is_never_empty_but_moves_is_no_hang(replay):
    moves = [f"{time} app fibers move ledger" for time in range(260, 3900, 500)]
    assert replay.explain(script(HUNG, *moves, end=3900))["findings"][0]["cause"] == "holder-sleeps"


def test_a_hang_triggers_the_recorder_once(replay):
    replay.table(script(HUNG, end=20000), "-u -I 1000ms --trigger 1s --save-dir .")
    [path] = replay.folder.glob("stall-*")
    report = replay.read(path.name, "--explain").json
    assert (label(report["stall"]["lock"]), report["stall"]["unfinished"], label(report["stall"]["holder"])) == ("lock@post", True, "goroutines")


def test_intervals_a_saved_profile_and_its_parts_add_up(replay):
    steady = script("0 app fibers wait ledger 2", end=1400)
    assert [report.time() for report in replay.intervals(steady, "-u -I 600ms")] == [1000 * MS, 500 * MS, 1300 * MS]
    replay(steady, "-u --save saved")
    assert replay.read("saved").time() == replay.read("saved --to +1.4s").time() == 2800 * MS
    assert replay.read("saved").only()["contended"] is None


def test_diff_compares_their_time(replay):
    for name, number in ("before", 4), ("after", 1):
        replay(script(f"0 app fibers wait ledger {number}"), f"-u --save {name}")
    [row] = json.loads(replay.output("diff before after --format json"))["rows"]
    assert (row["status"], row["change_percent"]["wait_ns_per_second"], row["change_percent"]["p99_ns"], row["after"]["contended"]) == ("both", -75, None, None)


@pytest.mark.parametrize("options, time", [("--min-wait 400ms", 400), ("--min-wait 1s", 0), ("-Y user-rwlock", 0)])
def test_filters_apply(replay, options, time):
    assert replay(script("0 app fibers wait ledger 1 at post"), f"-u {options}").time() == time * MS


def times(report, *keys):
    return {" ".join(label(row[key]) for key in keys): row["wait_total_ns"] / MS for row in report.rows}


def test_each_process_lock_and_stack_has_its_own_time(replay):
    report = replay(script("0 shop/shop idles; app fibers wait ledger 1 at post; app fibers join ledger 2 at refund",
                           "0 app fibers wait cart 3 at add; app fibers name cart; shop fibers wait ledger 4 at sell",
                           "0 bank/bank idles; bank fibers wait cart 5 at pay", "510 app fibers wait cart 0"), "-u --by process,lock,caller")
    assert times(report, "process", "caller") == {"app post": 900, "app refund": 1800, "app add": 1500, "shop sell": 3600, "bank pay": 4500}
    assert [label(report.only(caller=caller)["lock"]) for caller in ("add", "sell")] == ["cart", "lock@sell"]
    assert report.only(caller="post")["lock"] == report.only(caller="refund")["lock"]


def test_only_a_waiter_that_was_seen_before_counts_for_over_half_a_second(replay):
    budget = replay.explain(script("1300 app fibers wait ledger 2; app fibers run 3", end=1600))["budget"]
    assert (budget["user_locks_ns"], budget["runnable_ns"]) == (2 * (500 + 100) * MS, 3 * (500 + 100) * MS)
    # The cut at 750 ms leaves no round from 500 to 1250.
    assert [report.time() for report in replay.intervals(script("0 app fibers wait ledger 1", end=1400), "-u -I 750ms")] == [500 * MS, 900 * MS]


@pytest.mark.parametrize("lines, expected", [
    (["510 app fibers hold ledger running at report"], {"audit": 500, "report": 1400}),
    (["510 app fibers hold ledger unknown"], {"audit": 500, "[unknown]": 1400}),
    (["510 app fibers skip ledger; app fibers move ledger"], {"audit": 1900}),
    (["260 app fibers wait ledger 0", "1010 app fibers wait ledger 1; app fibers skip ledger"], {"audit": 250 + 1150}),
    (["260 app fibers wait ledger 0", "1260 app fibers wait ledger 1; app fibers skip ledger"], {"audit": 250, "[unknown]": 650}),
], ids=["another", "none", "no survey", "empty briefly", "empty for a second"])
def test_a_holder_is_blamed_until_the_next_survey(replay, lines, expected):
    report = replay(script("0 app fibers wait ledger 1; app fibers hold ledger asleep at audit", *lines, end=1900), "-u --by holder-site")
    assert times(report, "holder-site") == expected


@pytest.mark.parametrize("state, stack", [("asleep", ["runtime.gopark", "runtime.chanrecv", "audit", "serve", "main"]), ("runnable", [])])
def test_a_holder_is_of_the_waiters_process_and_has_a_stack_if_it_sleeps(replay, state, stack):
    row = replay(script(f"0 app joins /shop; app fibers wait ledger 1; app fibers hold ledger {state} at audit serve"),
                 "-u --by holder,holder-process,holder-cgroup,holder-site,holder-stack").only()
    assert [label(row[key]) for key in ("holder", "holder-process", "holder-cgroup")] == ["goroutines", "app", "/shop"]
    assert (row["holder-site"]["kind"], [label(frame) for frame in row["holder-stack"]]) == ("taken", ["audit", "serve", "main"])
    assert [(reason["state"], [frame["function"] for frame in reason["stack"] or []]) for reason in row["reasons"]] == [(state, stack)]


def test_a_holders_site_is_the_call_that_took_the_lock(replay):
    held = script("0 app fibers wait ledger 1; app fibers hold ledger asleep at audit serve; app fibers locked ledger at begin")
    assert [label(frame) for frame in replay(held, "-u --by holder-stack").only()["holder-stack"]] == ["begin", "serve", "main"]


def test_a_lock_between_holders_is_shown_as_handover(replay):
    assert "[handover]" in replay.table(BRIEF.replace("asleep", "handover"), "-uo")


def slowest(report):
    return [(label(slow["stack"][0]), slow["wait_ns"] / MS, slow["unfinished"]) for slow in report.json["slowest"]]


@pytest.mark.parametrize("end, last", [(799, []), (800, [("refund", 50, True)])])
def test_a_first_waiter_is_among_the_slowest_from_50_ms_between_its_first_round_and_its_last(replay, end, last):
    report = replay(script("0 app fibers wait ledger 3 at post; app fibers join ledger 1 at behind",
                           "510 app fibers move ledger; app fibers wait ledger 3 at refund", end=end), "-u --slowest 5")
    assert slowest(report) == [("post", 250, False), *last]
    assert report.json["slowest"][0]["start"].startswith("2030-01-01T00:00:00.250")


def test_a_slow_first_waiter_has_a_holder_unless_the_lock_is_being_handed_over(replay):
    [held], [free] = (replay(BRIEF.replace("260 app fibers move ledger", "").replace("asleep", state), "-uo --slowest 5").json["slowest"]
                      for state in ("asleep", "handover"))
    assert (label(held["holder"]), held["reason"]["state"], held["reason"]["wait_ns"], held["unfinished"]) == ("goroutines", "asleep", 250 * MS, False)
    assert not free.get("reason") or not free["reason"]["wait_ns"]


def test_a_first_waiter_can_be_the_longest_wait_of_a_row_that_has_counted_ones(replay):
    both = script("0 one takes cart; app fibers wait ledger 4", "10 other waits cart", "30 one releases cart; other gets cart", "760 app fibers wait ledger 0")
    assert replay(both, "-u --by type").only()["wait_max_ns"] == 500 * MS


@pytest.mark.parametrize("lines, end, expected", [
    ([], 900, {"post": 3, "refund": 2}),
    (["510 app fibers wait ledger 8 at post"], 900, {"post": 6, "refund": 2}),
    (["510 app fibers move ledger"], 799, {"post": 0, "refund": 0}),
    (["510 app fibers move ledger"], 800, {"post": 3, "refund": 2}),
], ids=["steady", "growing", "just moved", "moved 50 ms ago"])
def test_the_average_number_behind_a_first_waiter_that_sleeps_on_is_unfinished(replay, lines, end, expected):
    report = replay(script("0 app fibers wait ledger 3 at post; app fibers join ledger 2 at refund", *lines, end=end), "-u --by caller")
    assert {label(row["caller"]): row["unfinished"] for row in report.rows} == expected


def test_only_the_last_interval_has_unfinished_waits(replay):
    reports = replay.intervals(script("0 app fibers wait ledger 3", end=1400), "-u -I 600ms")
    assert [report.only()["unfinished"] for report in reports] == [0, 0, 3]


def test_a_new_name_shows_within_a_second(replay):
    assert times(replay(script("0 app fibers wait ledger 1", "300 app renames shop", end=1400), "-u --by comm"), "comm") == {"app": 750, "shop": 650}


def test_a_note_says_that_their_time_is_an_estimate(replay):
    note = "the waits of goroutines are found by sampling"
    assert [note in "".join(replay(each, "-u").json["notes"]) for each in (BRIEF, script("0 app fibers run 1"))] == [True, False]
