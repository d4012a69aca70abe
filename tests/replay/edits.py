"""Replaying a script whose event log has been changed, for what no verb can say."""
import re

from reports import MS, Report
from script import START, event_log_of


def edited_intervals(replay, script, options, *edits, drain_period=250):
    """Each edit is a regular expression, which must match, and its replacement. ^ and $ match at each line."""
    interval = re.search(r"-I (\d+)ms", options)
    log = event_log_of(script, int(interval[1]) * MS if interval else 0, drain_period * MS)
    for pattern, replacement in edits:
        log, count = re.subn(pattern, replacement, log, flags=re.M)
        assert count, pattern
    (replay.folder / "edited").write_text(log)
    return [Report(line).json for line in replay.output("--debug replay=edited --format json", options).splitlines()]


def replay_edited(*arguments, **options):
    [report] = edited_intervals(*arguments, **options)
    return report


def in_task(comm, members, time=None):
    """Sets members of a thread's record in each snapshot, or only in the one at that reading of the clock."""
    when = rf"(?=.* times\.time={time}\b)" if time else ""
    return rf"^task {when}.*thread\.comm={comm} .*", rf"\g<0> {members}"


def in_sleeper(tid, members):
    """Sets members of each reading of a thread's user stack."""
    return rf"^sleeper id={tid} .*", rf"\g<0> {members}"


LAST_SNAPSHOT_FAILS = r"^snapshot .*\n(?:(?!snapshot ).*\n)*finish$", "snapshot error=-24\nfinish"


def busy_at(time):
    """Makes reads of memory find mmap_lock busy throughout the step that begins at @time, in ms."""
    readings = "".join(f"\nlater value={number}\nbusy_reads value={time * 100 + number}" for number in range(1, 100))
    return rf"^clock value={START + time * MS}$", rf"\g<0>{readings}"
