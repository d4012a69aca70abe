"""Go's mutexes, in programs that are built and started with nothing for it."""
import shutil
from pathlib import Path

import pytest

from misjudged import assert_cannot_tell
from reports import Report
from scenes import GO_STYLES, GO_VERSIONS, assert_go_kinds, go_place, go_stages, go_waiters_in, is_of_goroutines, own_place, scenes_of
from suites import quick_only
from tracing import run, trace, traced_shell, tracing

BY_PLACE = "-Y user -v --lines --by type,lock,stack,holder-stack".split()
BUILDS = [*(f"{version} {style}" for version in ("debian", "1.26") for style in GO_STYLES), *(f"{version} stripped" for version in GO_VERSIONS[1:-1])]
IN_CONTAINER = ["unshare", "-mpf", "--kill-child", "--mount-proc", "sh", "-c", 'exec 3<"$0"; mount -t tmpfs none /tmp; cat <&3 >/tmp/app; chmod +x /tmp/app; exec /tmp/app']


def trace_kinds(command):
    with scenes_of(command) as staged:
        theirs = go_waiters_in(staged.stage("idlers=2000 kinds stacks"))
        return trace("-p", staged.pid, "-d", 0.2, *BY_PLACE), theirs


@pytest.mark.parametrize("build", quick_only(["debian plain", "1.26 stripped"], BUILDS))
def test_each_kind_of_lock_with_its_holder(build):
    report, theirs = trace_kinds(go_stages(build))
    assert_go_kinds(report, theirs)
    names = {row["lock"]["name"] for row in report.rows}
    assert names >= ({"main.ledger.mu", "main.catalog"} if build.endswith(("plain", "unoptimized")) else {"lock@main.post", "lock@main.lookUp"})


def test_a_reader_is_the_holder_for_readers_behind_a_writer():
    with scenes_of(go_stages("debian plain")) as staged:
        staged.stage("convoy")
        report = trace("-p", staged.pid, "-d", 0.2, *BY_PLACE)
    assert {own_place(row["holder-stack"]) for row in report.where(type="user-rwlock:R")} == {(go_place("o:write", "main.lookUp"),)}


def test_a_program_in_a_container():
    assert_go_kinds(*trace_kinds([*IN_CONTAINER, *go_stages("debian plain")]))


def explain(build, scenes, *options, seconds=0.6):
    with scenes_of(go_stages(build)) as staged:
        staged.stage(scenes)
        return trace("--explain", "-p", staged.pid, "-d", seconds, *options).json


@pytest.mark.parametrize("build", quick_only(["1.26 stripped"], ["debian plain", "1.26 stripped"]))
def test_what_each_holder_waits_for(build):
    with scenes_of(go_stages(build)) as staged:
        staged.stage("kinds")
        report = trace("-p", staged.pid, "-d", 0.2, *BY_PLACE)
    sleeps = [(own_place(row["holder-stack"])[0].partition(":")[0], own_place(row["reasons"][0]["stack"])[0].partition(":")[0], row["reasons"][0]["state"])
              for row in report.rows if is_of_goroutines(row)]
    assert sorted(sleep[1] for sleep in sleeps if sleep[0] == "main.(*Cart).Ship") == ["main.onChannel", "main.onNetwork"]
    assert ("main.nest", "main.nest", "asleep") in sleeps


@pytest.mark.parametrize("build", quick_only(["debian plain"], ["debian plain", "1.26 stripped"]))
def test_a_holder_that_computes(build):
    with scenes_of(go_stages(build)) as staged, traced_shell(*BY_PLACE, "-I", "100ms", "-p", staged.pid, traces_shell=False) as shell:
        def computing(report):
            return [row for row in report.rows if row["running_ns"] and row["type"] == "user-mutex"]

        staged.stage("computing")
        [row, *_] = computing(shell.gather_until(computing))
    assert own_place(row["holder-stack"]) == (go_place("o:hot", "main.block"),)


@pytest.mark.parametrize("build", quick_only(["1.26 stripped"], ["debian plain", "1.26 stripped"]))
def test_the_standard_librarys_locks_are_taken_by_its_functions(build):
    with scenes_of(go_stages(build)) as staged:
        staged.stage("libraries")
        report = trace("-p", staged.pid, "-d", 0.2, "-Y", "user", "--by", "type,caller,user-caller")
    callers = {row["caller"]["function"].lower() for row in report.rows if is_of_goroutines(row)}
    assert callers - {"os.(*file).writestring"} >= {"log.(*logger).output", "sync.(*once).doslow"} and len(callers) == 3
    assert all(row["user-caller"]["function"].startswith("main.stageLibraries.") for row in report.rows if is_of_goroutines(row))


@pytest.mark.parametrize("build", quick_only(["debian plain"], ["debian plain", "1.26 stripped", "1.26 cgo"]))
def test_idle_goroutines_are_no_lock_and_no_doubt(build):
    report = explain(build, "idlers=2000", seconds=0.3)
    assert [row for row in report["rows"] if is_of_goroutines(row)] == []
    assert [site for site in report["unseen_sites"] if site["kind"] in ("go", "futex") and "runtime." in str(site)] == []


@pytest.mark.parametrize("number", quick_only([32], [2, 32, 5000]))
def test_a_crowd_that_never_gets_its_lock_is_a_hang(number):
    with scenes_of(go_stages("debian plain")) as staged:
        staged.stage(f"crowd={number}")
        report = trace("--explain", "-p", staged.pid, "-d", 4 if number != 32 else 2).json
    [finding] = [finding for finding in report["findings"] if finding["type"] == "user-mutex"]
    assert (report["verdict"]["level"], finding["cause"], finding["holder-site"]["function"]) == ("major", "hung", "main.audit")
    assert f"{number} goroutines waited for main.ledger.mu" in report["verdict"]["text"] and "a channel" in finding["text"]["held by"]


def test_a_hang_triggers_the_recorder(tmp_path):
    with scenes_of(go_stages("debian plain")) as staged, \
            tracing("-qu", "-p", staged.pid, "-I", "100ms", "--trigger", "100ms", "--save-dir", tmp_path, "--format", "json") as lockstat:
        staged.stage("crowd=2")
        while not any(wait["type"] == "user-mutex" for wait in Report(lockstat.stdout.readline()).rows):
            pass
        for _ in range(5):
            lockstat.stdout.readline()
        lockstat.terminate()
        lockstat.communicate()
    stalls = [trace("-i", path, "--explain").json["stall"] for path in tmp_path.iterdir()]
    assert ("main.ledger.mu", True) in [(stall["lock"]["name"], stall["unfinished"]) for stall in stalls]


@pytest.mark.parametrize("old, new", [(b"go1.19", b"go1.99"), (b"\x08waitlink", b"\x08waitlinK")])
def test_a_program_that_does_not_fit_is_not_cleared(tmp_path, old, new):
    program = Path(shutil.copy(*go_stages("debian plain"), tmp_path))
    program.write_bytes(program.read_bytes().replace(old, new))
    with scenes_of([program]) as staged:
        staged.stage("kinds")
        report = trace("--explain", "-p", staged.pid, "-d", 0.3).json
        notes = trace("-u", "-p", staged.pid, "-d", 0.1).json["notes"]
    assert_cannot_tell(report, "go")
    assert [row for row in report["rows"] if is_of_goroutines(row)] == [] and "sync.Mutex" in str(notes)


def test_a_program_that_starts_during_the_trace():
    with traced_shell("-Y", "user", "--by", "lock", "-I", "100ms") as shell:
        shell.start("(echo crowd=2; sleep 600) |", *go_stages("debian plain"))
        assert shell.gather_until(lambda report: report.where(lock="main.ledger.mu")).time(lock="main.ledger.mu") > 0


def test_a_saved_profile_and_a_replay_have_the_same_rows(tmp_path):
    options = "--explain", "--format", "json"
    live = explain("1.26 stripped", "kinds", "--save", tmp_path / "saved", "--debug", f"log-events={tmp_path}/log", seconds=0.3)
    assert len(live["findings"]) >= 5
    for source in ("-i", tmp_path / "saved"), ("--debug", f"replay={tmp_path}/log"):
        again = Report(run(*options, *source).stdout).json
        assert sorted(str(finding["text"]) for finding in again["findings"]) == sorted(str(finding["text"]) for finding in live["findings"])
