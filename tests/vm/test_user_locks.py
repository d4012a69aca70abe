"""-u on older kernels and on arm64. Emulated code is slow, so the locks are held for longer."""
from reports import Report
from staging import on
from user_locks import OPTIONS, STAGED, assert_idle, assert_waits, hung, trace_staged

ARGUMENTS = "1 2 60000"


def check_in_one_trace(guest, commands):
    """Loading the hooks takes longer than a program does."""
    script = "".join(f"{command} {ARGUMENTS} & wait; echo $!; " for command in commands)
    *lines, text = guest.sh(f"lockstat {OPTIONS} --by process --output .json sh -c '{script}'; cat .json").splitlines()
    assert len(lines) == 2 * len(commands)
    for command, own_clock, pid in zip(commands, lines[::2], lines[1::2]):
        print(command)
        report = Report(text)
        report.rows = [row for row in report.rows if row["process"]["pid"] == int(pid)]
        assert_waits(report, int(own_clock), *STAGED[command])


@on("6.12")
def test_each_lock(guest):
    check_in_one_trace(guest, [command for command in STAGED if command != "locks shared"])


@on("6.1", "rt", "arm64")
def test_each_way_to_sleep(guest):
    check_in_one_trace(guest, ["locks mutex", "locks pi", "locks read", "locks stdio"])


@on("6.1", "arm64")
def test_a_lock_that_processes_share(guest):
    assert_waits(*trace_staged(guest.sh, f"locks shared {ARGUMENTS}"), *STAGED["locks shared"])


@on("6.12", "arm64")
def test_idle_threads_wait_for_no_lock(guest):
    assert_idle(Report(guest.sh("lockstat -u -Y user --format json locks none 2>/dev/null")), 50)


@on("6.1", "arm64")
def test_a_deadlock(guest):
    [cycle] = Report(guest.sh(hung("cycle", 3))).json["deadlocks"]
    assert {link["thread"]["tid"] for link in cycle} == {link["holder"]["tid"] for link in cycle} and len(cycle) == 3
