"""Every cached stack is the unwinder's, whatever happens meanwhile."""
from reports import label
from staging import ALL_KERNELS, BUILT, on, stage, trace

CASES = stage(*(f"{kind} 30 500 {depth}" for kind, depth in [
    ("raw", 0), ("raw", 2), ("rwlock_r", 1), ("mutex_sleep", 2), ("mutex_sleep", 60),
    ("rwsem_w", 1), ("irq_in_spin", 1)]))
SCRIPT = f"""
    {CASES}
    taskset f workload dup -n 4 -s 0.5
    echo 1 >/sys/kernel/tracing/events/lock/enable
    {CASES}
    echo 0 >/sys/kernel/tracing/events/lock/enable
    rmmod lockstage; insmod /replacement.ko
    {CASES}
    taskset f stress-ng -q --open 2 --fork 2 --pipe 2 --timer 1 --timer-freq 500 -t 2
    rmmod lockstage; insmod /lockstage.ko
"""


@on(*ALL_KERNELS)
def test_no_mismatch_with_interrupts_depth_another_tracer_and_another_module(guest):
    report = trace(guest, f'-a -v --max-stack 40 --stack-cache check sh -ec "{SCRIPT}"')
    assert report.debug["stack_cache_mismatches"] == 0
    assert report.json["cost"]["cache_checks"] > 200
    assert {len(row["stack"]) for row in report.where(caller="wait_mutex_sleep")} >= {40}
    assert any("hrtimer_interrupt" in names or "on_interrupt" in names
               for names in (set(map(label, row["stack"])) for row in report.rows))


@on("6.12", *BUILT)
def test_no_mismatch_when_only_callers_are_wanted(guest):
    report = trace(guest, f'-a --stack-cache check sh -ec "{SCRIPT}"')
    assert report.debug["stack_cache_mismatches"] == 0
    assert report.json["cost"]["cache_checks"] > 200


@on("arm64")
def test_the_cache_turns_itself_off(guest):
    report = trace(guest, f"-a {stage('semaphore 30 500')}")
    assert report.count(caller="wait_semaphore") == 30
    assert report.json["cost"]["cache_hits"] == 0
