"""Times and shares on other kernels, against the test module's and the programs' own clocks."""
import statistics

import pytest

import incidents
from chains import CHAIN, LANGUAGES, share_with
from other_waits import OPTIONS, measure_other_wait, trace_stall
from reports import MIX, MS, Report, label, share_with_a_name
from staging import ALL_KERNELS, BUILT, IN_TMP, KERNELS, SLEEPING, SLOW_DISK, TYPES, on, row_of, stage, trace
from user_locks import STAGED, measure_idling, measure_waits, trace_each, trace_staged


@on(*ALL_KERNELS, "arm64")
def test_each_types_time_over_the_modules(figure, guest):
    # After 100 ms or so, RCU asks a spinning CPU to reschedule, which sends a mutex's waiter to sleep.
    cases = (f"{kind} {'20 70000' if kind == 'mutex_spin' else '3 250000'}" for kind in TYPES)
    # The first waits are there for the emulator to translate the hooks, which takes it milliseconds.
    report = trace(guest, f"-a --by caller,thread {stage('outlier 100 1000', *cases)}")
    for kind in TYPES:
        figure.ratio(kind, row_of(guest, report, kind)["wait_total_ns"], report.own[kind].total, 0.02)
    figure.ratio("in an interrupt", report.time(caller="wait_in_irq"),
                 report.own["irq_in_spin/inner"].total + report.own["irq_in_mutex/inner"].total, 0.02)


@on("6.1", "6.12", "7.3", *BUILT, "arm64")
def test_a_mutex_is_split_into_spinning_and_sleeping(figure, guest):
    # The waits are short, so that the scheduler rarely ends the spinning. Each is in a new thread.
    report = trace(guest, f"-a --by caller,thread {stage(*['mutex_spin 1 20000'] * 7, 'mutex_sleep 3 100000')}")
    spun, slept = report.where(caller="wait_mutex_spin", type="mutex"), row_of(guest, report, "mutex_sleep")
    figure("spinning, if the holder runs", statistics.median(row["spin_ns"] / row["wait_total_ns"] for row in spun), least=0.98)
    figure("sleeping, if it sleeps", slept["sleep_ns"] / slept["wait_total_ns"], least=0.9)


@on("6.12", *BUILT)
def test_a_semaphores_own_spinlock_and_an_outlier(figure, guest):
    report = trace(guest, f"-a --by type,thread -L spin_in_sem_lock,outlier_lock {stage('spin_in_sem 3 250000', 'outlier 10001 200000')}")
    outlier = max(report.rows, key=lambda row: row["contended"])
    thread = next(row["thread"] for row in report.where(type="spinlock") if row["thread"] != outlier["thread"])
    own = {row["type"]: row["wait_total_ns"] for row in report.rows if row["thread"] == thread}
    figure.ratio("the semaphore, over the module's clock", own["semaphore"], report.own["spin_in_sem"].total, 0.02)
    figure("the spinlock's share of that", own["spinlock"] / own["semaphore"], 0.28, 0.38)
    figure.ratio("the outlier, over the module's clock", outlier["wait_max_ns"], report.own["outlier"].max, 0.02)
    figure("ms of the p99 beside it", outlier["p99_ns"] / MS, most=50)


@on("rt")
@pytest.mark.parametrize("kind", ["rwsem_r", "rwlock_r"])
def test_a_readers_two_waits_count_once(figure, guest, kind):
    report = trace(guest, f"-a -l -L {kind}_lock {stage(f'{kind} 2 300000')}")
    figure.ratio("over the module's clock", report.time(), report.own[kind].total, 0.05)


@on("6.1", "virt", "arm64")
def test_a_spinlock_that_fires_no_tracepoint(figure, guest):
    report = trace(guest, f"-a {stage('pair 4 400000')}")
    figure.ratio("over the module's clock", report.json["untraced_spinning"]["rows"][0]["estimated_ns"], report.own["pair"].total, 0.2)


@on(*KERNELS)
def test_a_mixed_load(figure, guest):
    figure("share of the waiting that has a name", share_with_a_name(trace(guest, f"-a --by class taskset f {' '.join(MIX)} -t 6")), least=0.9)


@on(*KERNELS)
def test_the_holders_of_sleeping_locks(figure, guest):
    report = trace(guest, f"-a --by caller,holder-comm {stage(*(f'{kind} 4 80000' for kind in SLEEPING))}")
    for kind in SLEEPING:
        row, holds = report.only(caller=f"wait_{kind}", **{"holder-comm": "stage-holder"}), report.own[f"{kind}/hold"]
        figure(f"{kind}: blame, over the module's waits", row["wait_total_ns"] / report.own[kind].total, least=0.8)
        if kind in ("mutex_sleep", "rwsem_w", "semaphore", "rtmutex"):
            figure.ratio(f"{kind}: holds, over the module's", row["hold_total_ns"], holds.total, 0.1)
            figure.ratio(f"{kind}: the longest, likewise", row["hold_max_ns"], holds.max, 0.1)


@on(*KERNELS)
def test_a_reader_of_smaps(figure, guest):
    # An emulated wake-up takes a millisecond, for which nobody is to blame. The pause spares the
    # two tasks from taking turns at each of the small mappings.
    incidents.measure_smaps(figure, guest.sh, 2, pause=5)


@on(*KERNELS, "arm64")
@pytest.mark.parametrize("seconds, options", [(2, ""), (6, "--debug holder-quota=1")], ids=["followed", "sampled"])
def test_one_slow_holder_of_a_mutex(figure, guest, seconds, options):
    incidents.measure_slow_holder(figure, guest.sh, seconds, 128, options)


@on(*KERNELS)
def test_one_slow_holder_of_a_spinlock(figure, guest):
    report = trace(guest, f"-a -o -L crowd_lock taskset 2 {stage('crowd 12 200000')}")
    assert report.only(holder="stage")["evidence"] == "inferred"
    figure("its share", report.share(holder="stage"), least=0.8)


@on("6.1", "6.12")
def test_a_long_hold_of_a_spinlock_that_the_sampler_finds(figure, guest):
    report = trace(guest, f"-a --by caller,holder-comm {stage('raw 16 120000')}")
    figure("its share", report.time(caller="wait_raw", **{"holder-comm": "stage-holder"}) / report.own["raw"].total, least=0.7)


@on(*KERNELS)
def test_a_starved_holder(figure, guest):
    incidents.measure_starved_holder(figure, guest.sh, 2, 4)


@on(*KERNELS, "arm64")
def test_a_chain(figure, guest):
    incidents.measure_chain(figure, incidents.trace(guest.sh, "-o workload chain 500"))


@on("6.1", "6.12")
def test_a_convoy(figure, guest):
    incidents.measure_convoy(figure, guest.sh, 3)


@on("6.1", "6.12")
def test_no_delay_follows_a_wait_that_failed_or_was_for_another_lock(figure, guest):
    report = trace(guest, f"-a -J 10ms@signal_lock {stage('signal 10 5000', 'semaphore 10 5000')} 2>/dev/null")
    for kind in "signal", "semaphore":
        figure(f"{kind}: ms after the waits", (report.own[kind].total - report.time(caller=f"wait_{kind}")) / MS, most=50)


@on("6.1", "arm64")
@pytest.mark.parametrize("stall", ["ofd", "semaphore"])
def test_each_other_wait(figure, guest, stall):
    figure.ratio("time, over the victims' own", *measure_other_wait(figure, lambda script: guest.sh(IN_TMP + script), stall), 0.1)


@on("6.12")
def test_a_sockets_holder(figure, guest):
    measure_other_wait(figure, lambda script: guest.sh(IN_TMP + "ip link set lo up; " + script), "socket")


@on("6.1", "rt")
def test_the_journal(figure, guest):
    report, own_clock = trace_stall(guest.sh, OPTIONS, "journal 3", SLOW_DISK)
    row = report.where(comm="victim", type="journal")[0]
    figure.ratio("time, over the victim's own", report.time(comm="victim"), own_clock, 0.1)
    figure("its holder's share asleep", row["asleep_ns"] / row["wait_total_ns"], least=0.5)


@on(*KERNELS, "7.3", "arm64")
def test_the_budget(figure, guest):
    report, own_clock = trace_stall(guest.sh, "--budget", "flock", IN_TMP)
    figure.ratio("other waits, over the victims' own clock", report.json["budget"]["other_waits_ns"], own_clock, 0.1)


@on("6.12")
def test_a_sleep_of_no_known_kind(figure, guest):
    report = Report(guest.sh("lockstat --budget --format json stage 'mutex_sleep 1 500000'")).json
    figure.ratio("the budget's, over the stacks'", report["budget"]["unclassified_ns"], report["unclassified_kernel_sleeps"]["total_ns"], 0.1)


@on("6.12")
@pytest.mark.parametrize("limit, stall, cause", [("20000 100000 >cpu.max", "long-hold", "holder-throttled"),
                                                 ("5M >memory.high", "growth", "holder-reclaim")], ids=["cpu", "memory"])
def test_a_cgroups_limit(figure, guest, limit, stall, cause):
    report = Report(guest.sh(f"""
        mkdir -p /cg; mount -t cgroup2 none /cg; echo +cpu +memory >/cg/cgroup.subtree_control
        mkdir /cg/limited; (cd /cg/limited; echo {limit})
        lockstat --explain --format json sh -c 'echo $$ >/cg/limited/cgroup.procs; exec stalls {stall} 2'
        rmdir /cg/limited; umount /cg"""))
    first, budget = report.json["findings"][0], report.json["budget"]
    figure.holds("it is the cause", (label(first["lock"]), first["cause"]) == ("cache_lock", cause))
    figure("throttled, over runnable", budget["throttled_ns"] / budget["runnable_ns"], *((0.5, 1) if "cpu" in limit else (0, 0.5)))


@on("6.1", "6.12", "rt", "arm64")
def test_user_locks(figure, guest, machine):
    commands = [each for each in STAGED if each != "locks shared"] if machine == "6.12" else \
        ["locks mutex", "locks pi", "locks read", "locks stdio"]
    for command, (report, own_clock) in trace_each(guest.sh, commands, "1 2 60000").items():
        measure_waits(figure.of(command), report, own_clock, *STAGED[command])


@on("6.1", "arm64")
def test_a_lock_that_processes_share(figure, guest):
    measure_waits(figure, *trace_staged(guest.sh, "locks shared 1 2 60000"), *STAGED["locks shared"])


@on("6.12", "arm64")
def test_idle_threads(figure, guest):
    measure_idling(figure, Report(guest.sh("lockstat -u -Y user --format json locks none 2>/dev/null")), 50)


@on(*KERNELS)
@pytest.mark.parametrize("command, chain", [("chain /usr/bin/library.so read", CHAIN), *LANGUAGES.items()], ids=["chain", *LANGUAGES])
def test_each_languages_chain(figure, guest, command, chain):
    report = Report(guest.sh(f"lockstat -Uv --max-stack 32 --format json /usr/bin/{command}"))
    figure("share that is whole", share_with(report, chain), least=0.99)


@on(*KERNELS, "arm64")
def test_the_hooks_unwind_by_their_rules(figure, guest):
    report = Report(guest.sh("lockstat -Uv --format json -S ksys_read taskset f workload offset -n 4 -c 3000"))
    whole = [row for row in report.rows if "step_offset hammer start_thread" in " ".join(incidents.functions(row["stack"]))]
    figure("share of the waits that is whole", sum(row["contended"] for row in whole) / report.count(), least=0.5)
