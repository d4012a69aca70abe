"""The flight recorder."""
import os
import re

import pytest

from reports import MS, label

OPTIONS = "-quw -I 1000ms --trigger 1s --save-dir stalls"


def record(replay, script, options=OPTIONS):
    """Returns the lines that it logged, and the files."""
    done = replay.run(replay.log(script, options))
    assert done.returncode == 0, done.stderr
    return re.findall("^lockstat: stall: (.*)", done.stderr, re.M), sorted((replay.folder / "stalls").iterdir())


def hold(time, length, lock, holder="holder", waiter="waiter"):
    return [(time, f"{holder} takes {lock}; {holder} sleeps in msleep; {waiter} waits {lock}"),
            (time + length, f"{holder} releases {lock}; {waiter} gets {lock}; {waiter} releases {lock}")]


def script_of(end, *lines):
    return "mutex rtnl busy\nuser-mutex cache_lock\nfile-lock run.lock\n" + \
        "".join(f"{time} {actions}\n" for time, actions in sorted(lines, key=lambda line: line[0])) + f"{end} end"


# Three stalls of 2 s, among shorter waits that add up to far more.
NIGHT = script_of(200_000, *hold(40_100, 2000, "rtnl"), *hold(100_100, 2000, "cache_lock"),
                  *hold(150_100, 2000, "run.lock", "cron/cron"),
                  *[line for second in range(200) for line in hold(1000 * second + 200, 500, "busy", "one", "other")])


def test_each_stall_gives_one_private_file_one_line_and_a_count(replay):
    lines, files = record(replay, NIGHT, f"{OPTIONS} --output metrics.prom")
    assert [line.split(". Saved as ") for line in lines] == [[text, f"stalls/{path.name}"] for text, path in zip([
        "waiter (tid 1004) waited 2.00 s for rtnl, held by holder (tid 1003)",
        "waiter (tid 1004) waited 2.00 s for cache_lock, held by holder (tid 1003)",
        "waiter (tid 1004) waited 2.00 s for file_lock of /run.lock, held by cron (tid 200)"], files, strict=True)]
    assert [path.name[:26] for path in files] == [f"stall-20300101T00{time}.100Z" for time in ("0040", "0140", "0230")]
    assert [path.stat().st_mode & 0o777 for path in (replay.folder / "stalls", *files)] == [0o700, 0o600, 0o600, 0o600]
    assert 'lockstat_stalls_total{saved="true"} 3' in (replay.folder / "metrics.prom").read_text()


def test_a_file_has_up_to_a_minute_before_and_five_seconds_after(replay):
    """A stall shows in the interval at whose end it has reached the trigger."""
    assert [replay.read(path).json["duration_ns"] / 1e9 for path in record(replay, NIGHT)[1]] == [42 + 5, 60 + 1 + 5, 60 + 1 + 5]


def test_explain_leads_with_the_stall_though_other_locks_cost_more(replay):
    for path, lock in zip(record(replay, NIGHT)[1], ("rtnl", "cache_lock", "file_lock"), strict=True):
        report = replay.read(path, "--explain").json
        stall, (first, second, *_) = report["stall"], report["findings"]
        assert (stall["wait_ns"], stall["unfinished"], label(stall["reason"]["stack"][0])) == (2000 * MS, False, "msleep")
        assert [(label(each["lock"]), each["is_stall"]) for each in (first, second)] == [(lock, True), ("busy", False)]
        assert replay.output("--explain -i", path).startswith("A stall began on 2030-01-01")
        assert "stall" in replay.read(path, "--from", stall["start"]).json and "stall" not in replay.read(path, "--to 30").json


@pytest.mark.parametrize("length, nr_saved", [(999, 0), (1000, 1)])
def test_a_wait_must_reach_the_trigger(replay, length, nr_saved):
    assert len(record(replay, script_of(3000, *hold(500, length, "rtnl")))[1]) == nr_saved


def test_a_wait_that_is_filtered_out_saves_nothing(replay):
    assert record(replay, script_of(3000, *hold(100, 2000, "rtnl")), f"{OPTIONS} -S no_such_function") == ([], [])


def test_waits_in_a_chain_are_one_stall(replay):
    _, [path] = record(replay, script_of(
        20_000, (100, "third takes busy; third sleeps; second takes rtnl; second waits busy"), (200, "first waits rtnl"),
        (9000, "third releases busy; second gets busy; second releases rtnl; first gets rtnl")))
    finding = replay.read(path, "--explain").json["findings"][0]
    assert (label(finding["lock"]), label(finding["holders"][0]["thread"]), finding["is_stall"]) == ("busy", "third", True)


def test_a_lock_that_never_comes_hides_no_stall_at_its_address_in_another_process(replay):
    _, files = record(replay, "forked-mutex own#1 own#2\n" + script_of(
        60_000, (100, "owner takes own#1; stuck waits own#1"), *hold(30_000, 1500, "own#2", "child/holder", "child/waiter")))
    assert [label(replay.read(path).json["stall"]["thread"]) for path in files] == ["stuck", "waiter"]


def test_a_wait_that_never_ends_is_saved_once_and_hides_no_later_stall(replay):
    _, files = record(replay, script_of(60_000, (100, "owner takes cache_lock; stuck waits cache_lock"), *hold(30_000, 1500, "rtnl")))
    assert [(label(stall["lock"]), stall["unfinished"], stall["wait_ns"]) for stall in (replay.read(path).json["stall"] for path in files)] == \
        [("cache_lock", True, 6900 * MS), ("rtnl", False, 1500 * MS)]


@pytest.mark.parametrize("names", [("first", "second"), ("second", "first")])
def test_the_oldest_of_the_open_waits_for_a_lock_is_the_stall(replay, names):
    script = script_of(20_000, (50, f"owner takes rtnl; {names[0]} runs; {names[1]} runs"),
                       (100, "first waits rtnl"), (1500, "second waits rtnl"))
    [line], _ = record(replay, script)
    assert re.match(r"first \(tid \d+\) had waited at least 6\.90 s for rtnl", line)


def test_a_task_that_was_blocked_before_is_a_stall(replay):
    [line], [path] = record(replay, script_of(20_000, (-10, "owner takes cache_lock; stuck waits cache_lock")))
    assert line.startswith("stuck (tid 1002) had waited at least ") and "for cache_lock, held by owner" in line
    assert replay.read(path, "--explain").json["findings"][0]["is_stall"]


@pytest.mark.parametrize("ending", [[], [(2500, "a gives-up; b gives-up; a exits; b exits")]], ids=["stays", "killed"])
def test_a_deadlock_is_saved_once_with_its_cycle_whatever_the_trigger(replay, ending):
    script = "user-mutex other\n" + script_of(20_000, (100, "a takes cache_lock; b takes other; a waits other; b waits cache_lock"), *ending)
    [line], [path] = record(replay, script, OPTIONS.replace("--trigger 1s", "--trigger 1h"))
    report = replay.read(path, "--explain").json
    assert "A deadlock was found" in line and (len(report["deadlocks"]), report["findings"][0]["cause"]) == (1, "deadlock")


@pytest.mark.parametrize("number, size, nr_kept", [(60, 1, 49), (5, 200 << 20, 2)])
def test_only_its_own_oldest_files_are_deleted(replay, number, size, nr_kept):
    folder = replay.folder / "stalls"
    folder.mkdir()
    own = [folder / f"stall-20200101T0000{second:02}.000Z-1.lockstat" for second in range(number)]
    others = [folder / name for name in ("notes", "stall-20190101T000000.000Z-1.lockstat.keep", "stall-old.lockstat")]
    for path in own + others:
        path.touch()
        os.truncate(path, size)
    others.append(folder / "stall-20190101T000000.000Z-3.lockstat")
    others[-1].symlink_to(others[0])
    [line], files = record(replay, script_of(3000, *hold(100, 2000, "rtnl")))
    assert set(files) == {*others, *own[-nr_kept:], folder / line.rpartition("/")[2]}


@pytest.mark.parametrize("options, remedy", [
    ("-I 1 --trigger 1", "Give --save-dir"), ("-I 1 --save-dir .", "--trigger 1s"), ("--trigger 1 --save-dir .", "Give -I"),
    ("--trigger 0", "at least 1ms"), ("-I 1 --trigger 1 --save-dir log0", "Not a directory"),
    ("-I 1 --trigger 1 --save-dir a/b", "No such file")])
def test_bad_options_say_what_to_give(replay, options, remedy):
    done = replay.run(replay.log("10 end"), options)
    assert done.returncode == 125 and remedy in done.stderr


def test_a_file_lists_waits_of_a_tenth_of_the_trigger_and_of_a_locks_unfinished_ones_the_oldest(replay):
    _, [path] = record(replay, script_of(
        20_000, *hold(100, 99, "busy", waiter="short"), *hold(300, 101, "busy", waiter="long"),
        (400, "owner takes rtnl; third runs; first runs"), (500, "first waits rtnl"), (600, "second waits rtnl"), (700, "third waits rtnl")))
    assert [label(wait["thread"]) for wait in replay.read(path, "--slowest 64").json["slowest"]] == ["first", "long"]


def test_the_waits_of_stalls_that_are_saved_take_only_half_of_a_later_files_list(replay):
    """The oldest are those of the threads that come last in the hooks' table."""
    locks = [f"hung{number}" for number in range(70)]
    _, files = record(replay, f"mutex {' '.join(locks)}\n" + script_of(
        20_000, (50, "; ".join(f"owner takes {lock}; w#{lock} runs" for lock in reversed(locks))),
        *[(100 + number, f"w#{lock} waits {lock}") for number, lock in enumerate(locks)], (12_500, "holder takes rtnl; waiter waits rtnl")))
    assert [label(wait["lock"]) for wait in replay.read(files[-1], "--slowest 64").json["slowest"]] == [*locks[:32], "rtnl"]
