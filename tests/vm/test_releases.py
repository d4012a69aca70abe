"""-o on a kernel that traces releases."""
from reports import MS
from staging import on, stage, trace


@on("7.3")
def test_each_hold_is_observed_and_counts_once(guest):
    # Only its release shows who holds a spinlock or a semaphore, or an rwsem for reading.
    kinds = ("raw", "semaphore", "rwsem_w", "rwsem_r", "mutex_sleep")
    report = trace(guest, f"-a --spin-sample 0 --by caller,holder-comm {stage(*(f'{kind} 4 80000' for kind in kinds))}")
    for kind in kinds:
        row = report.only(caller=f"wait_{kind}", **{"holder-comm": "stage-holder"})
        assert (row["contended"], row["holds"], row["evidence"]) == (4, 4, "observed"), kind
        assert 4 * 80 * MS <= row["wait_total_ns"] <= report.own[kind].total, kind
