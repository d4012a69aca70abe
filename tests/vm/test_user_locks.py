"""-u on older kernels and on arm64. Emulated code is slow, so the locks are held for longer."""
from reports import MS, Report
from staging import in_step, on, quick_on
from user_locks import STAGED, has_lock, hung, trace_each, trace_staged

ARGUMENTS = "1 2 60000"


def check_each(guest, commands):
    assert [command for command, (report, _) in trace_each(guest.sh, commands, ARGUMENTS).items()
            if not has_lock(report, *STAGED[command])] == []


@on("6.12")
def test_each_lock(guest):
    check_each(guest, [command for command in STAGED if command != "locks shared"])


@on("6.1", "rt", "arm64")
def test_each_way_to_sleep(guest):
    check_each(guest, ["locks mutex", "locks pi", "locks read", "locks stdio"])


@on("6.1", "arm64")
def test_a_lock_that_processes_share(guest):
    assert has_lock(trace_staged(guest.sh, f"locks shared {ARGUMENTS}")[0], *STAGED["locks shared"])


@on("6.1", "arm64")
@quick_on("6.1")
def test_a_deadlock(guest):
    [cycle] = Report(guest.sh(hung("cycle", 3))).json["deadlocks"]
    assert {link["thread"]["tid"] for link in cycle} == {link["holder"]["tid"] for link in cycle} and len(cycle) == 3


@on("6.1", "6.12", "rt", "7.3")
@quick_on("6.1")
def test_sleeps_whose_stacks_are_taken_as_they_end(guest):
    report = Report(guest.sh(in_step("-Y user --debug throttle=8 --by caller,comm,holder-comm", "busy stalls 0.4")))
    assert report.count(caller="take_often") and report.time(caller="take_in_stall", comm="visitor") >= 40 * MS
