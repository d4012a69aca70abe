"""-u on older kernels and on arm64. Emulated code is slow, so the locks are held for longer."""
import pytest

from reports import Report
from staging import KERNELS, on
from user_locks import STAGED, assert_idle, assert_waits, hung, trace_staged


def check(guest, command):
    assert_waits(*trace_staged(guest.sh, f"{command} 1.5 2 60000"), *STAGED[command])


@on("6.12")
@pytest.mark.parametrize("command", STAGED)
def test_each_lock(guest, command):
    check(guest, command)


@on("6.1", "rt", "arm64")
@pytest.mark.parametrize("command", ["locks mutex", "locks pi", "locks shared", "locks read", "locks stdio"])
def test_each_way_to_sleep(guest, command):
    check(guest, command)


@on(*KERNELS, "arm64")
def test_idle_threads_wait_for_no_lock(guest):
    assert_idle(Report(guest.sh("lockstat -u -Y user --format json locks none 2>/dev/null")), 50)


@on(*KERNELS, "arm64")
def test_a_deadlock(guest):
    [cycle] = Report(guest.sh(hung("cycle", 3))).json["deadlocks"]
    assert {link["thread"]["tid"] for link in cycle} == {link["holder"]["tid"] for link in cycle} and len(cycle) == 3


@on(*KERNELS, "arm64")
def test_the_verifier_takes_them_with_all_else(guest):
    options = "-uov --by syscall,lock,thread,holder-site --slowest 1 --min-wait 1us -I 10s --format json"
    report = Report(guest.sh(f"lockstat {options} locks mutex 0.5 2 60000 2>/dev/null"))
    assert report.where(syscall="futex")
