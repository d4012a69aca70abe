"""The JDKs that scripts/test installs, and running tests/programs/java on them."""
import os
import re
from pathlib import Path

import pytest

from reports import BUILD, ROOT, label

CLASSES = BUILD / "tests/programs/java"
CACHE = Path(os.environ.get("LOCKSTAT_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lockstat")
VERSIONS = "11", "debian", "21", "25"

# By their kind in Locks.java: the type of the waits, the lock's name, and the method that takes it.
KINDS = {
    "monitor": ("user-lock", "Locks$Cart", "Locks.enter"),
    "twin": ("user-lock", "Locks$Cart", "Locks.enter"),
    "method": ("user-lock", "Locks$Stock", "Locks$Stock.reserve"),
    "static": ("user-lock", "Locks$Stock.class", "Locks$Stock.count"),
    "reentrant": ("user-lock", "ReentrantLock@Locks.lock", "Locks.lock"),
    "read": ("user-rwlock:R", "ReentrantReadWriteLock@Locks.lock", "Locks.lock"),
    "write": ("user-rwlock:W", "ReentrantReadWriteLock@Locks.lock", "Locks.lock"),
    "stamped-read": ("user-rwlock:R", "StampedLock@Locks.lock", "Locks.lock"),
    "stamped-write": ("user-rwlock:W", "StampedLock@Locks.lock", "Locks.lock"),
}


def home_of(version):
    home = Path("/usr/lib/jvm/default-java") if version == "debian" else CACHE / f"jdk-{version}/lib/jvm"
    if not (home / "bin/java").exists():
        pytest.skip(f"JDK {version} is missing. scripts/test installs it if micromamba is on the PATH")
    return home


def java(jvm):
    """The command for a version, which may be followed by flags."""
    version, *flags = jvm.split()
    return [str(home_of(version) / "bin/java"), *flags, f"-Djava.library.path={CLASSES}", "-cp", str(CLASSES)]


def line_of(kind):
    """The one whose comment in Locks.java names that kind."""
    lines = (ROOT / "tests/programs/java/Locks.java").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if kind in line.partition(" // ")[2].split()]
    return number


def visible(frames):
    """Of "CLASS.METHOD:LINE", those that every JDK shows in its own stack traces."""
    return [frame for frame in frames if not re.search(r"\$\$Lambda|^java\.lang\.invoke\.|Thread\.runWith", frame)]


def stacks_in(lines):
    """What Stages.java has printed, by thread."""
    return {name: visible(frames) for name, *frames in map(str.split, lines)}


def assert_same_stack(ours, theirs):
    """The JVM gives the line after that of a synchronized block, or that of the block's first statement."""
    assert [ours[0].partition(":")[0], *ours[1:]] == [theirs[0].partition(":")[0], *theirs[1:]]


def waits_of(report, comm):
    """The waits that have not ended, in a report by thread. A monitor's waiter wakes now and then, so it can have two."""
    return [row for row in report.rows + report.json["blocked"] if row["thread"]["comm"] == comm and row.get("unfinished", 1)]


def line_in(frame):
    return frame["source"][0]["line"] if frame.get("source") else 0


def java_frames(stack):
    return visible(f"{frame['function']}:{line_in(frame)}" for frame in stack if frame["module"] == "java")


def assert_kinds(report, stacks):
    addresses = set()
    for kind, (wait_type, lock, method) in KINDS.items():
        waits = waits_of(report, f"w:{kind}"[:15])
        assert {(wait["type"], wait["lock"]["name"]) for wait in waits} == {(wait_type, lock)}, \
            (kind, waits, report.json["unclassified_sleeps"])
        assert {label(wait["holder"]) for wait in waits if wait["holder"]} - {"[unknown]"} == \
            (set() if "stamped" in kind else {f"o:{kind}"})
        for wait in waits:
            frames = java_frames(wait["stack"])
            assert frames, wait
            assert frames[0] == f"{method}:{line_of(kind)}" and frames[1:] == stacks[f"w:{kind}"][1 - len(frames):]
        [address] = {wait["lock"]["address"] for wait in waits}
        addresses.add(address)
    assert len(addresses) == len(KINDS)


def assert_deadlock(report):
    [cycle] = report.json["deadlocks"]
    assert {(step["thread"]["comm"], step["lock"]["name"].partition("@")[0], step["holder"]["comm"]) for step in cycle} == {
        ("w:settlement-of-the-day-é", "ReentrantLock", "w:reconciliation-中🔒"),
        ("w:reconciliation-中🔒", "Stages$Ledger", "w:settlement-of-the-day-é")}
