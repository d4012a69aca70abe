"""The readers of the runtimes' memory, on core dumps, against what each process says of itself."""
import collections

import pytest

from jdks import KINDS, VERSIONS, assert_same_stack, java, stacks_in, visible
from reports import BUILD, ROOT
from scenes import GO_KINDS, GO_VERSIONS, PYTHON_KINDS, PYTHONS, go_stages, go_waiters_in, main_package, marked_line, python_stacks_in, python_stages
from suites import quick_only

# These have the code compiled before it goes on, and it is not deoptimized by a path that it has never taken.
INLINING = "-Xbatch -XX:TieredStopAtLevel=1"
JVMS = [f"{version} {flags}".strip() for version in VERSIONS for flags in ("", INLINING, "-Xint", "-XX:-UseCompressedOops")]
SYNCHRONIZERS = {"reentrant": "ReentrantLock$NonfairSync", "read": "ReentrantReadWriteLock$NonfairSync",
                 "write": "ReentrantReadWriteLock$NonfairSync", "stamped-read": "StampedLock", "stamped-write": "StampedLock"}


def dump_and_read(tool, folder, scenes, command):
    said = tool(ROOT / "tests/cores/dump", folder / "core", scenes, *command)
    printed = tool(BUILD / "tests/cores/read_core", folder / "core")
    (folder / "core").unlink()
    return said.splitlines(), printed


def fields_of(printed):
    return [line.split("\t")[:-1] for line in printed.splitlines()]


@pytest.mark.parametrize("jvm", quick_only(["debian", f"25 {INLINING}"], [*JVMS, "25 -XX:+UseCompactObjectHeaders"]))
def test_each_waiters_lock_owner_and_stack(tool, tmp_path, jvm):
    said, printed = dump_and_read(tool, tmp_path, "kinds deadlock notified signalled", [*java(jvm), "-Xmx32m", "Stages", "hot"])
    theirs, ours = stacks_in(said), {name: rest for name, *rest in fields_of(printed)}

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


@pytest.mark.parametrize("version", quick_only(["debian", "3.14t"], PYTHONS))
def test_each_python_threads_lock_owner_and_stack(tool, tmp_path, version):
    said, printed = dump_and_read(tool, tmp_path, "kinds deadlock asleep stacks ids", python_stages(version))
    theirs = python_stacks_in(said)
    names = {number: name.removeprefix("id of ") for name, (number, *_) in theirs.items()}
    ours = {names[number]: (lock, names.get(owner), frames) for number, lock, owner, *frames in fields_of(printed)}

    for scene, lock in PYTHON_KINDS.items():
        frames = theirs[f"w:{scene}"]
        assert ours[f"w:{scene}"][:2] == ("_thread.RLock" if lock.startswith("R") else "_thread.lock", f"o:{scene}")
        assert ours[f"w:{scene}"][2][:30] == frames[:30]
    assert (ours["w:one"][1], ours["w:other"][1], ours["o:lock"][:2]) == ("w:other", "w:one", ("_thread.lock", None))


@pytest.mark.parametrize("build", quick_only(["debian plain", "1.26 stripped"],
                                             ["debian plain", "debian pie", "1.26 pie", *(f"{version} stripped" for version in GO_VERSIONS)]))
def test_each_goroutines_lock_holder_and_stack(tool, tmp_path, build):
    said, printed = dump_and_read(tool, tmp_path, "idlers=200 kinds stacks", go_stages(build))
    found, stacks = collections.Counter(), set()
    for number, wait_type, site, *frames in fields_of(printed):
        stack = main_package(frame.lstrip("+") for frame in frames)
        found[wait_type, stack[0], site.split()[-1]] += float(number)
        stacks.add(stack)

    assert stacks == go_waiters_in(said)
    assert found == {(wait_type, f"{waiter}:{marked_line('stages.go', scene)}", f"{holder}:{marked_line('stages.go', f'o:{scene}')}"): number
                     for scene, (wait_type, waiter, holder, number) in GO_KINDS.items()}


def test_a_long_queue_is_counted_without_being_walked(tool, tmp_path):
    rows = fields_of(dump_and_read(tool, tmp_path, "crowd=3000", go_stages("debian plain"))[1])
    assert len(rows) == 6 and sum(float(number) for number, *_ in rows) == 3000
