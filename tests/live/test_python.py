"""Python's locks and frames, on interpreters that are started with nothing for it."""
import re
import shutil
import sys
import time
from pathlib import Path

import pytest

from misjudged import assert_cannot_tell
from reports import Report, label
from scenes import (PYTHON_KINDS, PYTHONS, assert_python_deadlock, assert_python_kinds, marked_line, python, python_places, python_stacks_in,
                    python_stages, scenes_of, waits_of)
from suites import quick_only
from tracing import finish, run, stopped, trace, traced_shell, tracing

BY_THREAD = "-Y user -v --by thread,lock,type,caller,user-caller,stack,holder".split()
WITH_GIL = [version for version in PYTHONS if not version.endswith("t")]


def trace_scenes(staged, scenes, *options, is_early=False):
    """Returns the report, and the stacks as the program has them. The waits are old enough to be looked at for their holders."""
    printed = staged.stage(f"{scenes} asleep stacks") if is_early else None
    with tracing("--format", "json", "-p", staged.pid, *options) as lockstat:
        printed = printed if is_early else staged.stage(f"{scenes} asleep stacks")
        time.sleep(0.3)
        return finish(lockstat), python_stacks_in(printed)


@pytest.mark.parametrize("version, is_early", quick_only([("debian", False), ("3.14t", False), ("3.14t", True)],
                                                         [(version, is_early) for version in PYTHONS for is_early in (False, True)]))
def test_each_kind_of_lock_and_a_deadlock(version, is_early):
    with scenes_of(python_stages(version)) as staged:
        report, stacks = trace_scenes(staged, "idlers kinds deadlock libraries", *BY_THREAD, is_early=is_early)
    assert_python_kinds(report, stacks)
    assert_python_deadlock(report)
    modules = " ".join(frame["module"] or "" for frame in waits_of(report, "w:callback")[0]["stack"])
    assert re.search(r"^stages.py stages.py (_ctypes|libffi).* libc\S+ .*(_ctypes|libffi)\S+ stages.py stages.py threading.py", modules), modules
    assert not re.search(r"(^| )python", modules)
    assert [(wait["lock"]["name"], label(wait["holder"])) for wait in waits_of(report, "w:logging")] == [("RLock@Handler.handle", "o:logging")]
    assert {wait["lock"]["name"] for wait in waits_of(report, "w:import")} == {"import lock"}
    assert [wait for wait in waits_of(report, "idle") if "at_least_ns" in wait] == []


def test_a_hang_that_begins_while_lockstat_gets_no_cpu():
    with scenes_of(python_stages("debian")) as staged, tracing("--format", "json", "-p", staged.pid, *BY_THREAD) as lockstat:
        with stopped(lockstat):
            stacks = python_stacks_in(staged.stage("crowd=400 kinds deadlock asleep stacks"))
        time.sleep(0.3)
        report = finish(lockstat)
    assert_python_kinds(report, stacks)
    assert_python_deadlock(report)


def test_an_interpreter_in_a_container():
    with scenes_of(["unshare", "-mpf", "--kill-child", "--mount-proc", *python_stages("debian")]) as staged:
        report, stacks = trace_scenes(staged, "kinds deadlock", *BY_THREAD)
    assert_python_kinds(report, stacks)
    assert_python_deadlock(report)


@pytest.mark.parametrize("version", quick_only(["debian", "3.14t"], PYTHONS))
def test_queues_events_conditions_joins_and_executors_are_idle(version):
    with scenes_of(python_stages(version)) as staged:
        staged.stage("idlers")
        report = trace("--explain", "-p", staged.pid, "-d", 0.5).json
    assert [site for site in report["unseen_sites"] if site["kind"] in ("python", "futex") and ".py" in str(site["user-caller"])] == []
    assert "stage_idlers.<locals>.wait_at" in str(report["idle_sites"]) and [task for task in report["blocked"] if not task["ended"]] == []


@pytest.mark.parametrize("version", quick_only(["debian", "3.14t"], PYTHONS))
def test_the_hooks_see_a_wait_with_its_line_and_holder(version):
    def places(report):
        return {(row["lock"]["name"], *python_places(row["stack"])[:1], *python_places(row["holder-stack"])[:1])
                for row in report.where(**{"comm": "quick", "holder-comm": "slow"}) if row["lock"] and row["lock"]["address"]}

    def has_all(report):
        return {place[:2] for place in places(report) if place[2:] and place[2].startswith("Cart.audit:")} >= wanted

    wanted = {(PYTHON_KINDS[kind], f"{PYTHON_KINDS[kind].partition('@')[2]}:{marked_line('stages.py', kind)}") for kind in ("lock", "acquired")}
    with traced_shell("-Y", "user", "--by", "comm,lock,stack,holder-comm,holder-stack", "-I", "200ms") as shell:
        shell.start("yes 'lock=2 acquired=2' |", *python_stages(version))
        seen = places(shell.gather_until(has_all))
    assert {place[:2] for place in seen if "Cart" in place[0]} == wanted


@pytest.mark.parametrize("version", quick_only(["debian"], WITH_GIL))
def test_the_gil_has_the_frames_of_its_waiters_and_of_its_holder(version):
    def behind_computing(report):
        return [row for row in report.where(**{"comm": "calling", "holder-comm": "computing", "lock": "GIL"}) if python_places(row["holder-stack"])]

    with traced_shell("-Y", "user", "--by", "comm,lock,caller,holder-comm,holder-stack", "-I", "200ms") as shell:
        shell.start("(echo calling computing; sleep 600) |", *python_stages(version))
        shell.gather_until(lambda report: ("call_kernel", "compute") in {
            (row["caller"]["function"], python_places(row["holder-stack"])[0].partition(":")[0]) for row in behind_computing(report)})


@pytest.mark.parametrize("version", quick_only(["debian"], PYTHONS))
def test_a_kernel_wait_has_python_frames(version):
    def mapping(report):
        return [row for row in report.rows if f"map_memory:{marked_line('stages.py', 'mapping')}" in python_places(row["stack"])]

    with traced_shell("-Uv", "-I", "100ms") as shell:
        shell.start("(echo mapping=4; sleep 600) |", *python_stages(version))
        rows = mapping(shell.gather_until(lambda report: any("_ctypes" in str(row["stack"]) or "libffi" in str(row["stack"]) for row in mapping(report))))
    assert not [frame for row in rows for frame in row["stack"] if frame["address"] and str(frame["module"]).startswith("python")]


@pytest.mark.parametrize("version", quick_only(["debian"], PYTHONS))
def test_code_that_is_replaced_never_gets_a_wrong_name(version):
    def named(report):
        return {(row["comm"], name) for row in report.rows if row["comm"].startswith("job") for name in re.findall(r"job\d+", str(row["stack"]))}

    with traced_shell("-Y", "user", "--by", "comm,stack", "-I", "200ms") as shell:
        shell.start("(echo replacing; sleep 600) |", *python_stages(version))
        pairs = named(shell.gather_until(lambda report: len(named(report)) >= 20))
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


@pytest.mark.parametrize("number, is_early", quick_only([(32, False)], [(number, is_early) for number in (2, 32, 5000) for is_early in (False, True)]))
def test_every_thread_of_a_crowd(number, is_early):
    with scenes_of(python_stages("debian")) as staged:
        report, _ = trace_scenes(staged, f"crowd={number}", *BY_THREAD, is_early=is_early)
    waits = waits_of(report, "w:crowd")
    assert len({wait["thread"]["tid"] for wait in waits}) == number
    assert {(wait["lock"]["name"], label(wait["holder"])) for wait in waits} == {("Lock@Cart.add", "o:crowd")}


def test_an_unknown_version_is_not_cleared(tmp_path):
    """The copy says that it is 3.99."""
    [original] = python("debian")
    version = sys.hexversion.to_bytes(8, "little")
    program = Path(shutil.copy(original, tmp_path / "python3"))
    program.write_bytes(program.read_bytes().replace(version, version[:2] + b"\x63" + version[3:]))
    with scenes_of([program, *python_stages("debian")[1:]]) as staged:
        report, _ = trace_scenes(staged, "crowd=4", "--explain", is_early=True)
    assert_cannot_tell(report.json, "python")


def test_a_saved_profile_and_a_replay_keep_the_names(tmp_path):
    with scenes_of(python_stages("debian")) as staged:
        staged.stage("deadlock asleep")
        live = trace_scenes(staged, "kinds", "--explain", "--save", tmp_path / "saved", "--debug", f"log-events={tmp_path}/log")[0].json
    assert "Cart.größe" in str(live["findings"])
    for source in ("-i", tmp_path / "saved"), ("--debug", f"replay={tmp_path}/log"):
        again = Report(run("--explain", "--format", "json", *source).stdout).json
        assert sorted(str(finding["text"]) for finding in again["findings"]) == sorted(str(finding["text"]) for finding in live["findings"])
        assert again["deadlocks"] == live["deadlocks"]
