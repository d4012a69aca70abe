"""-o and -J on kernels that trace no releases."""
import pytest

import incidents
from reports import MS, label
from staging import KERNELS, always_on, on, stage, trace


@on(*KERNELS)
def test_the_reader_of_smaps_is_blamed(guest):
    # An emulated wake-up takes a millisecond, for which nobody is to blame. The pause spares the
    # two tasks from taking turns at each of the small mappings.
    assert len(incidents.check_smaps(guest.sh, 2, pause=5)) == 2


@on(*KERNELS)
def test_one_slow_holder_of_a_mutex_does_not_hide(guest):
    incidents.check_slow_holder(guest.sh, 2, 128)


@on(*KERNELS)
def test_one_slow_holder_of_a_spinlock_does_not_hide(guest):
    report = trace(guest, f"-a -o -L crowd_lock taskset 2 {stage('crowd 12 200000')}")
    assert report.share(holder="stage") >= 0.8
    assert report.only(holder="stage")["evidence"] == "inferred"


@on(*KERNELS)
def test_a_starved_holder_is_runnable(guest):
    incidents.check_starved_holder(guest.sh, 2, 4)


@on(*KERNELS, "arm64")
def test_a_chain_leads_to_the_sleeper(guest):
    incidents.check_chain(incidents.trace(guest.sh, "-o --slowest 1 workload chain 500"))


@on(*KERNELS)
@always_on("rt")
def test_each_sleeping_lock_is_blamed_on_its_holder(guest):
    kinds = ("mutex_sleep", "rwsem_r", "rwsem_w", "semaphore", "percpu_r", "percpu_w", "rtmutex")
    cases = stage(*(f"{kind} 1 150000" for kind in kinds))
    report = trace(guest, f"-a --by caller,holder,holder-site --slowest 50 {cases}")
    for kind in kinds:
        blamed = report.where(caller=f"wait_{kind}", holder="stage-holder")
        assert sum(row["wait_total_ns"] for row in blamed) >= 0.8 * report.own[kind].total, kind
        whole = max(wait["wait_ns"] for wait in report.json["slowest"] if label(wait["caller"]) == f"wait_{kind}")
        assert report.time(caller=f"wait_{kind}") == pytest.approx(whole, rel=0.05), kind
        # The module's own function may have left the stack by a tail call.
        assert label(blamed[0]["holder-site"]) in (f"release_{kind}", "stage_holder"), kind
        assert blamed[0]["holder-site"]["kind"] == "released"


@on("6.1", "6.12")
def test_the_sampler_finds_who_holds_a_spinlock_for_long(guest):
    cases = stage("raw 16 120000")
    found = trace(guest, f"-a --by caller,holder-comm {cases}")
    assert found.time(caller="wait_raw", **{"holder-comm": "stage-holder"}) >= 0.7 * found.own["raw"].total
    assert not trace(guest, f"-a --spin-sample 0 --by caller,holder-comm {cases}").where(
        caller="wait_raw", **{"holder-comm": "stage-holder"})


@on(*KERNELS)
def test_hold_times_agree_with_the_module(guest):
    kinds = ("mutex_sleep", "rwsem_w", "semaphore", "rtmutex")
    report = trace(guest, f"-a --by caller,holder-comm {stage(*(f'{kind} 4 80000' for kind in kinds))}")
    for kind in kinds:
        row, own = report.only(caller=f"wait_{kind}", **{"holder-comm": "stage-holder"}), report.own[f"{kind}/hold"]
        assert row["holds"] == own.count, kind
        assert (row["hold_total_ns"], row["hold_max_ns"]) == pytest.approx((own.total, own.max), rel=0.1), kind


@on("6.1", "6.12")
def test_readers_queue_behind_a_writer(guest):
    incidents.check_convoy(guest.sh, 3)


@on(*KERNELS, "arm64")
def test_a_sampled_lock_has_its_slow_holder(guest):
    incidents.check_slow_holder(guest.sh, 6, 128, "--debug holder-budget=1")


@on("6.1", "6.12")
def test_a_delay_follows_only_a_wait_that_got_that_lock(guest):
    # The module's clock runs until the lock function returns, and lockstat's stops before the delay.
    delays = "-J 10ms@mutex_sleep_lock -J 10ms@signal_lock"
    cases = stage(*(f"{kind} 10 5000" for kind in ("mutex_sleep", "signal", "semaphore")))
    report = trace(guest, f"-a {delays} {cases} 2>/tmp/warned")

    def added(kind):
        assert report.time(caller=f"wait_{kind}") > 0, kind
        return report.own[kind].total - report.time(caller=f"wait_{kind}")
    assert added("mutex_sleep") >= 100 * MS
    assert added("signal") < 50 * MS and added("semaphore") < 50 * MS
    assert "slows this machine down" in guest.sh("cat /tmp/warned")
