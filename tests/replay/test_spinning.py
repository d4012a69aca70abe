"""Samples of user space, and the locks that are known by their frames."""
import pytest

from abi import C
from reports import MS, label

SPIN_LOCK = "libc.so.6|pthread_spin_lock log_query"


def summary(report):
    return report["verdict"]["level"], [(each["type"], label(each["lock"]), each["cause"], each["wait_total_ns"]) for each in report["findings"]]


def test_a_preempted_spinner_is_still_waiting(replay):
    report = replay.explain(f"0 worker runs\n300 worker is-preempted\n990 worker spins 200 600 at {SPIN_LOCK}\n1000 end")
    budget = report["verdict"]["budget"]
    assert summary(report) == ("major", [("user-spinlock", "lock@log_query", "holder-preempted", 800 * MS)])
    assert (budget["user_locks_ns"], budget["running_ns"], budget["runnable_ns"]) == (800 * MS, 100 * MS, 100 * MS)
    assert [(row["contended"], row["estimated_ns"]) for row in report["rows"]] == [(None, 800 * MS)]


@pytest.mark.parametrize("spun, cause", [(500, "short-holds"), (900, "holder-sleeps")])
def test_a_holder_that_has_had_no_cpu_time_was_asleep(replay, spun, cause):
    report = replay.explain(f"0 a#1 runs; a#2 runs\n990 a#1 spins {spun} at {SPIN_LOCK}; a#2 spins {spun} at {SPIN_LOCK}\n1000 end")
    assert summary(report) == ("major", [("user-spinlock", "lock@log_query", cause, 2 * spun * MS)])


def test_a_failed_try_within_a_plain_mutex_is_no_spinning(replay):
    report = replay.explain("0 worker runs\n990 worker spins 500 0 tries-and-fails at libc.so.6|pthread_mutex_lock serve\n1000 end")
    assert [(each["type"], each["wait_total_ns"]) for each in report["findings"]] == [("user-mutex", 500 * MS)]


@pytest.mark.parametrize("site, sleeps", [
    ("libc.so.6|pthread_spin_lock", False), ("libc.so.6|pthread_mutex_lock", True), ("runtime.procyield sync.(*Mutex).lockSlow", True),
    ("libjvm.so|SpinPause libjvm.so|ObjectMonitor::TrySpin", True), ("absl::Mutex::Lock", True),
    ("libgomp.so.1|omp_set_lock", True), ("folly::SharedMutexImpl<true>::lock", True)])
def test_only_a_lock_that_never_sleeps_is_to_be_replaced_by_one_that_does(replay, site, sleeps):
    [finding] = replay.explain(f"0 worker runs\n990 worker spins 500 at {site} serve\n1000 end")["findings"]
    assert ("before they sleep" in str(finding), "Use a lock that sleeps" in finding["advice"]) == (sleeps, not sleeps)


@pytest.mark.parametrize("loop, level, unseen", [("locks", "major", []), ("polls", None, [("take", 500 * MS)]), ("works", "none", []),
                                                 ("tries-and-fails", None, [("take", 500 * MS)]), ("tries-and-succeeds", "none", [])])
def test_a_home_made_loop_is_judged_by_its_instructions(replay, loop, level, unseen):
    report = replay.explain(f"0 worker runs\n990 worker spins 500 0 {loop} at take\n1000 end")
    assert report["verdict"]["level"] == level and report["verdict"]["caveats"] == []
    assert [(label(site["user-caller"]), site["total_ns"]) for site in report["unseen_sites"]] == unseen


@pytest.mark.parametrize("preempted, expected", [(0, ("none", [])), (500, ("major", [("user-spinlock", "omp barrier", "oversubscribed", 1000 * MS)]))])
def test_spinning_at_a_barrier_matters_only_if_cpus_are_short(replay, preempted, expected):
    state = "is-preempted" if preempted else "runs"
    report = replay.explain(f"0 worker runs\n500 worker {state}\n990 worker spins 500 {preempted} at libgomp.so.1|gomp_barrier_wait solve\n1000 end")
    assert summary(report) == expected


def test_a_call_that_restarts_for_a_kernel_lock_is_a_finding(replay):
    report = replay.explain("0 worker runs\n990 worker spins 800 0 restarts at libc.so.6|read read_speed\n1000 end")
    [finding] = report["findings"]
    assert (report["verdict"]["level"], label(finding["lock"]), finding["wait_total_ns"]) == ("major", "restarted call", 800 * MS)
    assert finding["advice"].startswith("Use those files less often")


def test_a_saved_profile_has_the_same_findings(replay):
    live = replay(f"0 worker runs\n300 worker is-preempted\n990 worker spins 200 600 at {SPIN_LOCK}\n1000 end", "--explain --save saved").json
    assert summary(replay.read("saved --explain").json) == summary(live) and live["findings"]


def test_a_read_lock_costs_its_cpu_time(replay):
    report = replay.explain("0 worker runs\n990 worker spins 470 0 works at libc.so.6|pthread_rwlock_rdlock fetch\n1000 end")
    [finding] = report["findings"]
    assert (finding["type"], finding["percent"], label(finding["user-caller"])) == ("user-rwlock:R", 47, "fetch")
    assert "cache line" in finding["text"]["cause"] and report["rows"] == []


@pytest.mark.parametrize("frames, name", [
    ("perform_spin_delay s_lock", "s_lock"), ("folly::MicroSpinLock::lock", "lock@serve"), ("absl::lts::base_internal::SpinLock::SpinLoop", "lock@serve"),
    ("runtime.procyield runtime.lock2", "runtime.mutex"), ("libjvm.so|SpinPause libjvm.so|ObjectMonitor::TrySpin", "lock@serve"),
    ("libgomp.so.1|gomp_mutex_lock_slow libgomp.so.1|GOMP_critical_start", "omp critical"),
    ("runtime.procyield runtime.findRunnable", None), ("libjvm.so|SpinPause libjvm.so|TaskTerminator::offer_termination", None)])
def test_each_runtimes_spinning(replay, frames, name):
    report = replay.explain(f"0 worker runs\n990 worker spins 500 at {frames} serve\n1000 end")
    assert [label(each["lock"]) for each in report["findings"]] == [name] * bool(name) and report["unseen_sites"] == []


def wait_at(frames, log=""):
    return f"futex word\n0 worker runs\n{log}\n100 worker waits word at libc.so.6|{frames} serve\n300 worker gets word\n400 worker waits word at libc.so.6|{frames} serve\n600 worker gets word\n1000 end"


@pytest.mark.parametrize("frames, name, has_query", [
    ("pthread_cond_wait std::__1::__shared_mutex_base::lock", "SharedLock@serve", False),
    ("pthread_cond_wait rocksdb::WriteThread::BlockingAwaitState", "RocksDB write queue", False),
    ("pthread_cond_wait libruby.so|gvl_acquire_common", "GVL", False),
    ("pthread_cond_wait os_event_wait_low lock_wait_suspend_thread", "InnoDB row lock", True),
    ("pthread_cond_timedwait MDL_wait::timed_wait", "metadata lock", True)])
def test_each_lock_that_is_built_from_a_condition(replay, frames, name, has_query):
    [finding] = replay.explain(wait_at(frames))["findings"]
    assert (finding["type"], label(finding["lock"]), finding["wait_total_ns"]) == ("user-resource", name, 400 * MS)
    assert (finding["text"]["sql"] or "").startswith("SELECT") == has_query


def long_queue(*changes, ends=(300, 500, 800)):
    """Five threads sleep at one place as the trace begins. Each change is a time, and what the place is then taken for."""
    inferences = {"none": 0, "lock": 1, "pool": 2, "led": 3}
    lines = [(time, f"log inference id={index} value={inferences[kind] << 32 | C.IS_EARLY_PLACE | 1}") for index, (time, kind) in enumerate(changes)]
    lines += [(time, f"worker#{index} runs") for index, time in enumerate(ends)]
    return "\n".join([*(f"0 worker#{index} idles at enter" for index in range(5)), *(f"{time} {line}" for time, line in sorted(lines)), "1000 end"])


@pytest.mark.parametrize("kind, cause", [("lock", "unknown"), ("pool", "pool-exhausted")])
def test_sleeps_from_before_the_trace_count_once_their_place_is_inferred(replay, kind, cause):
    report = replay.explain(long_queue((250, kind)))
    waited = (50 + 250 + 550 + 2 * 750) * MS
    assert summary(report) == ("major", [("user-resource", f"{kind}@enter", cause, waited)])
    assert report["budget"]["user_locks_ns"] == waited


def test_they_idle_again_once_the_turns_have_stopped(replay):
    assert replay.explain(long_queue((250, "lock"), (750, "none")))["budget"]["user_locks_ns"] == (50 + 250) * MS


@pytest.mark.parametrize("changes", [(), [(250, "led")]])
def test_they_idle_without_turns_or_behind_a_leader(replay, changes):
    assert summary(replay.explain(long_queue(*changes))) == ("none", [])


@pytest.mark.parametrize("ends, is_hung", [((100, 400, 700), False), ((100, 110, 120), True)])
def test_a_queue_that_keeps_moving_is_no_hang(replay, ends, is_hung):
    waits = "; ".join(f"worker#{index} waits word at libc.so.6|pthread_cond_wait std::__1::__shared_mutex_base::lock serve" for index in range(8))
    gets = "\n".join(f"{time} worker#{index} gets word" for index, time in enumerate(ends))
    [finding] = replay.explain(f"futex word\n0 {waits}\n{gets}\n1000 end")["findings"]
    assert (finding["cause"] == "hung") == is_hung
