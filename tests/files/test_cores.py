"""The readers of a JVM's memory, on core dumps, against what that JVM says of itself."""
import pytest

from jdks import KINDS, VERSIONS, assert_same_stack, java, stacks_in, visible
from reports import BUILD, ROOT
from suites import quick_only

# These have the code compiled before it goes on, and it is not deoptimized by a path that it has never taken.
INLINING = "-Xbatch -XX:TieredStopAtLevel=1"
JVMS = [f"{version} {flags}".strip() for version in VERSIONS for flags in ("", INLINING, "-Xint", "-XX:-UseCompressedOops")]
SYNCHRONIZERS = {"reentrant": "ReentrantLock$NonfairSync", "read": "ReentrantReadWriteLock$NonfairSync",
                 "write": "ReentrantReadWriteLock$NonfairSync", "stamped-read": "StampedLock", "stamped-write": "StampedLock"}


@pytest.mark.parametrize("jvm", quick_only(["debian", f"25 {INLINING}"], [*JVMS, "25 -XX:+UseCompactObjectHeaders"]))
def test_each_waiters_lock_owner_and_stack(tool, tmp_path, jvm):
    core = tmp_path / "core"
    theirs = stacks_in(tool(ROOT / "tests/cores/dump", core, "kinds deadlock notified signalled", *java(jvm), "-Xmx32m", "Stages", "hot").splitlines())
    printed = tool(BUILD / "tests/cores/read_core", core)
    core.unlink()
    ours = {name: rest for name, *rest in (line.split("\t")[:-1] for line in printed.splitlines())}

    assert len(theirs) == len(KINDS) + 4
    for name, frames in theirs.items():
        assert_same_stack(visible(frame.lstrip("+") for frame in ours[name][2:]), frames)
    assert INLINING not in jvm or "\t+" in printed
    for kind, (_, lock, _) in KINDS.items():
        waited_for = f"java.util.concurrent.locks.{SYNCHRONIZERS[kind]}" if kind in SYNCHRONIZERS else lock
        assert ours[f"w:{kind}"][:2] == [waited_for, "" if "stamped" in kind else f"o:{kind}"]
    assert ours["w:notified"][:2] == ["java.lang.Object", "o:notified"]
    assert ours["w:signalled"][:2] == ["java.util.concurrent.locks.ReentrantLock$NonfairSync", "o:signalled"]
    assert ours["w:reconciliation-中🔒"][:2] == ["Stages$Ledger", "w:settlement-of-the-day-é"]
    assert ours["o:monitor"][:2] == ["", ""]
