"""Event logs that are damaged, edited, or replayed with the wrong options."""
import lzma

import pytest

from abi import C
from reports import MS, ROOT, Report
from script import event_log_of

LOG = event_log_of("mutex rtnl\n0 holder takes rtnl\n10 waiter waits rtnl\n30 holder releases rtnl; waiter gets rtnl\n50 end")


def replay_bytes(replay, log, options=""):
    (replay.folder / "log").write_bytes(log)
    return replay.run(f"--debug replay=log --format json {options}")


def refusal(replay, log, options=""):
    done = replay_bytes(replay, log, options)
    assert (done.returncode, done.stdout) == (125, "")
    return done.stderr


@pytest.mark.parametrize("text", [
    "\ufeff" + LOG, LOG.replace("\n", "\r\n"), LOG.rstrip(), LOG.replace("\n", " \n\n  # a comment\n\t")],
    ids=["bom", "crlf", "no-newline", "comments"])
def test_what_an_editor_does_changes_nothing(replay, text):
    assert Report(replay_bytes(replay, text.encode()).stdout).time() == 20 * MS


@pytest.mark.parametrize("line, word", [
    ("clocks value=1", "clocks"), ("clock worth=1", "worth"), ("clock value", "value"), ("clock value=-1", "value"),
    ("clock value=1,2", "value"), ("cell row=4294967296", "row"), ("cgroup text=a\\q", "text"),
    ("cgroup text=" + "a" * 512, "text"), ("\x1b[2J", "\\x1b[2J")])
def test_a_bad_line_is_named_before_any_output(replay, line, word):
    said = refusal(replay, f"{LOG}{line}\n".encode())
    assert f"log:{LOG.count(chr(10)) + 1}: '{word}' is unknown, or has a bad value" in said


@pytest.mark.parametrize("log, words", [
    (LOG.removesuffix("finish\n").encode(), "'finish'"), (b"", "'finish'"), (LOG.replace("\nstart\n", "\n").encode(), "'start'"),
    (LOG.replace("\nfinish\n", "\ncut\nfinish\n").encode(), "out of place"),
    (LOG.replace("\nstart\n", "\nmachine nr_cpus=100000\nstart\n").encode(), "no machine"), (b"row id=99999999\n" + LOG.encode(), "log:1:"),
    (LOG.encode("utf-16"), "not text in UTF-8"), (lzma.compress(LOG.encode()), "Unpack")],
    ids=["cut-off", "empty", "no-start", "interval", "cpus", "row", "utf-16", "packed"])
def test_a_damaged_log_is_refused(replay, log, words):
    assert words in refusal(replay, log)


FAR = 99999999


@pytest.mark.parametrize("record", [
    f"row id=1 row.stack={FAR}", f"row id=1 row.type={C.NR_WAIT_KINDS}", f"row id=1 row.type={C.WAIT_USER_LOCK}",
    f"row id=1 row.context={C.NR_CONTEXTS}", f"stack id={FAR}", f"stack id=1 stack.kernel_part={FAR}", f"waiter id={FAR}",
    f"waiter waiter.outer.lock=1 waiter.outer.row={FAR}", f"waiter waiter.inner.lock=1 waiter.inner.row={FAR}", f"sums row={FAR}",
    f"cell row={FAR}", f"cell bucket={FAR}", f"slow_wait row.stack={FAR}", f"freed id={FAR}", f"freed pool={C.POOL_STACKS} id={FAR}",
    f"task nr_frames={C.SNAPSHOT_FRAMES + 1}"])
def test_a_record_that_points_outside_the_tables_is_refused(replay, record):
    log = LOG.replace("\nfinish\n", f"\n{record}\nfinish\n")
    assert f"log:{LOG.count(chr(10))}: this does not fit the tables" in refusal(replay, log.encode())


@pytest.mark.parametrize("logged", ["user_locks", "other_waits", "budget", "has_intervals"])
def test_a_replay_that_lacks_one_of_the_logged_sources_is_refused(replay, logged):
    assert "logged with other keys, sources or intervals" in refusal(replay, f"options keys={2**32 - 1} {logged}=1\n{LOG}".encode())


def test_other_options_than_the_logged_ones_are_refused(replay):
    log = lzma.decompress((ROOT / "tests/data/chain.events.xz").read_bytes())
    assert "Replay it with the options of: lockstat --debug log-events=log -o workload" in refusal(replay, log, "-uo")


@pytest.mark.parametrize("option", ["-d 1", "-p 1", "-C 0", "-L rtnl", "true"])
def test_what_only_the_hooks_can_do_is_refused(replay, option):
    assert "replay" in refusal(replay, LOG.encode(), option)


DEADLOCK = event_log_of("user-mutex gate\n0 stuck takes gate\n10 stuck waits gate\n500 end")


@pytest.mark.parametrize("records, nr_deadlocks", [
    ("sleeper id=1001", 0), ("later value=1\nsleeper id=1001", 0), ("later value=100\nsleeper id=1001", 1), ("snapshot", 1)],
    ids=["awake-at-once", "awake-at-the-second-look", "awake-after-all-looks", "gone-from-a-later-snapshot"])
def test_a_step_gets_what_changed_within_it_in_order(replay, records, nr_deadlocks):
    log = DEADLOCK.replace("\nfinish\n", f"\n{records}\nfinish\n")
    assert len(Report(replay_bytes(replay, log.encode(), "-u").stdout).json["deadlocks"]) == nr_deadlocks


@pytest.mark.parametrize("nr_looks, nr_deadlocks", [(2, 1), (3, 0)])
def test_a_cycle_whose_thread_is_awake_just_then_is_searched_for_three_times(replay, nr_looks, nr_deadlocks):
    asleep = [line for line in DEADLOCK.splitlines() if line.startswith("sleeper id=1001 ")][-1]
    log = DEADLOCK.replace("\nfinish\n", f"\nsleeper id=1001\nlater value={nr_looks}\n{asleep}\nfinish\n")
    assert len(Report(replay_bytes(replay, log.encode(), "-u").stdout).json["deadlocks"]) == nr_deadlocks
