"""Java's locks and frames, on JVMs that are started with no flags for it."""
import gzip
import re
import shutil
import subprocess
import time

import pytest

from chains import rows_with
from jdks import KINDS, VERSIONS, assert_deadlock, assert_kinds, home_of, java, java_frames, line_of, waits_of
from jvms import CHAIN, stages, trace_scenes
from reports import Report, label
from serving import get, serving
from suites import full, quick_only
from tracing import TIMEOUT, finish, run, started, stopped, thread_names, trace, traced_shell, tracing, wait_until

BY_THREAD = "-Y user -v --by thread,lock,type,caller,user-caller,stack,holder".split()
COLLECTORS = {"11": "-XX:+UnlockExperimentalVMOptions -XX:+UseZGC", "21": "-XX:+UseZGC", "25": "-XX:+UseZGC", "debian": "-XX:+UseZGC"}
JVMS = [*VERSIONS, *(f"{version} {flags}" for version in VERSIONS for flags in ("-XX:+UseParallelGC", COLLECTORS[version]))]
IN_CONTAINER = ["unshare", "-mpf", "--kill-child", "--mount-proc", "sh", "-c",
                'mount -t tmpfs none /tmp; mkdir /tmp/jdk; mount --rbind "$(realpath "${0%/bin/java}")" /tmp/jdk; exec /tmp/jdk/bin/java "$@"']


def assert_native_frames_lie_between(report):
    for wait in waits_of(report, "w:native") or [{"stack": []}]:
        assert re.search(r"^Stages.enter .* Java_Stages_callBack Stages.callBack .* java.lang.Thread.run ",
                         " ".join(frame["function"] or "?" for frame in wait["stack"]))


@pytest.mark.parametrize("jvm, is_early", quick_only([("debian", False), ("25", True)], [(jvm, is_early) for jvm in JVMS for is_early in (False, True)]))
def test_each_kind_of_lock_and_a_deadlock_of_both(jvm, is_early):
    with stages(java(jvm), "hot") as staged:
        report = trace_scenes(staged, "idlers kinds deadlock native", *BY_THREAD, is_early=is_early)
    assert_kinds(report, staged.stacks)
    assert_deadlock(report)
    assert_native_frames_lie_between(report)
    assert [task for task in report.json["blocked"] if not task["thread"]["comm"].startswith("w:")] == []


def test_a_hang_that_begins_while_the_jvms_mmap_lock_is_busy():
    """Neither its methods nor its classes can be read meanwhile."""
    with stages(java("debian")) as staged:
        report = trace_scenes(staged, "protect kinds deadlock calm", *BY_THREAD)
    assert_kinds(report, staged.stacks)
    assert_deadlock(report)


def test_a_hang_that_begins_while_lockstat_gets_no_cpu():
    """The crowd takes all the room for stack copies."""
    with stages(java("debian")) as staged, tracing("--format", "json", "-p", staged.pid, *BY_THREAD) as lockstat:
        with stopped(lockstat):
            staged.stage("crowd400 kinds deadlock")
        time.sleep(0.3)
        report = finish(lockstat)
    assert_kinds(report, staged.stacks)
    assert_deadlock(report)


@full
def test_a_deadlock_beside_a_crowd_that_takes_seconds_to_examine():
    """The monitor's waiter wakes meanwhile."""
    with stages(java("debian")) as staged, tracing("--format", "json", "-p", staged.pid, *BY_THREAD) as lockstat:
        with stopped(lockstat):
            staged.stage("crowd5000 deadlock")
        time.sleep(0.3)
        assert_deadlock(finish(lockstat))


@pytest.mark.parametrize("version", quick_only(["debian", "25"], VERSIONS))
def test_the_hooks_see_each_kind_with_its_line_and_holder(version):
    def places(report):
        return {(row["type"], row["lock"]["name"], *java_frames(row["stack"] or [])[:1])
                for row in report.where(**{"comm": "quick", "holder-comm": "slow"}) if row["lock"]}

    wanted = {(wait_type, lock, f"{method}:{line_of(kind)}") for kind, (wait_type, lock, method) in KINDS.items()}
    with traced_shell("-Y", "user", "--by", "comm,type,lock,stack,holder-comm", "-I", "200ms") as shell:
        shell.start("yes '' |", *java(version), "Locks hot 2", *KINDS)
        seen = places(shell.gather_until(lambda report: places(report) >= wanted))
    assert {place[2] for place in seen if place[1].startswith("Locks$") and place[2:]} <= {place[2] for place in wanted}


@pytest.mark.parametrize("version, is_early", quick_only([("25", True)], [("25", True), *((version, False) for version in VERSIONS)]))
def test_a_jvm_in_a_container(version, is_early):
    with stages([*IN_CONTAINER, *java(version)]) as staged:
        report = trace_scenes(staged, "kinds deadlock", *BY_THREAD, is_early=is_early)
    assert_kinds(report, staged.stacks)
    assert_deadlock(report)


def copy_with_changed_library(version, folder, change):
    subprocess.run(["cp", "-asT", home_of(version).resolve(), folder], check=True)
    for name in "bin/java", "lib/libjli.so", "lib/jli/libjli.so", "lib/server/libjvm.so":
        if (folder / name).exists():
            (folder / name).unlink()
            shutil.copy(home_of(version) / name, folder / name)
    change(folder / "lib/server/libjvm.so")
    return [str(folder / "bin/java"), *java(version)[1:]]


@pytest.mark.parametrize("version, is_early", quick_only([("debian", True)], [("debian", True), *((version, False) for version in VERSIONS)]))
def test_a_jvm_without_symbols(tmp_path, version, is_early):
    command = copy_with_changed_library(version, tmp_path, lambda path: subprocess.run(["strip", "-R", ".gnu_debuglink", path], check=True))
    with stages(command) as staged:
        report = trace_scenes(staged, "idlers kinds deadlock", *BY_THREAD, is_early=is_early)
    assert_kinds(report, staged.stacks)
    assert_deadlock(report)
    # An idle thread that wakes just as it is examined has no stack.
    assert [row for row in report.json["unclassified_sleeps"]["rows"] if row["stack"] and "[incomplete" not in str(row["stack"][-1])] == []


def test_a_jvm_that_does_not_fit_is_not_cleared(tmp_path):
    def rename_a_field(path):
        path.write_bytes(path.read_bytes().replace(b"_current_pending_monitor\0", b"_current_pending_monitoR\0"))

    with stages(copy_with_changed_library("debian", tmp_path, rename_a_field)) as staged:
        report = trace_scenes(staged, "idlers", "--explain", is_early=True).json
    assert report["verdict"]["level"] is None and report["unseen_sites"][0]["kind"] == "java"
    assert all(site["user-caller"]["address"] for site in report["unseen_sites"] if site["user-caller"])


@pytest.mark.parametrize("version", quick_only(["debian"], VERSIONS))
def test_a_thread_that_was_notified_or_signalled_waits_for_the_lock(version):
    with stages(java(version)) as staged, traced_shell(*BY_THREAD, "-I", "200ms", "-p", staged.pid, traces_shell=False) as shell:
        def taken_back(report, scene):
            return [row for row in report.where(thread=f"w:{scene}", holder=f"o:{scene}") if java_frames(row["stack"])]

        staged.stage("notified signalled")
        report = shell.gather_until(lambda report: taken_back(report, "notified") and taken_back(report, "signalled"))
    notified, signalled = taken_back(report, "notified")[-1], taken_back(report, "signalled")[-1]
    assert (notified["lock"]["name"], notified["estimated_ns"]) == ("java.lang.Object", notified["wait_total_ns"])
    assert java_frames(notified["stack"])[0] == f"Locks.awaitBell:{line_of('notified')}"
    assert signalled["lock"]["name"] == "ReentrantLock@Locks.lock"


@pytest.mark.parametrize("jvm", quick_only(["debian"], [jvm for jvm in JVMS if "ZGC" not in jvm]))
def test_a_lock_that_the_collector_moves_stays_one_lock(jvm):
    with stages(java(jvm)) as staged:
        with tracing("--format", "json", "-p", staged.pid, *BY_THREAD) as lockstat:
            staged.stage("moving")
            staged.stage("moving")
            report = finish(lockstat)
    addresses = [[wait["lock"]["address"] for wait in waits_of(report, f"w:moving-{number}")] for number in range(4)]
    assert all(len(each) >= 2 for each in addresses)
    assert [len(set(each)) for each in addresses] == [1] * 4 and len({each[0] for each in addresses}) == 4


def test_a_librarys_lock_has_the_librarys_method_as_its_caller():
    with stages(java("debian")) as staged:
        staged.stage("libraries")
        wait_until(lambda: len(staged.waiters()) == 7 and staged.have_waiters_slept())
        report = trace("-p", staged.pid, "-d", 0.3, *BY_THREAD)
    callers = {"hashtable": "java.util.Hashtable.get", "set": "java.util.Collections$SynchronizedCollection.add",
               "bin": "java.util.concurrent.ConcurrentHashMap.compute", "random": "java.security.SecureRandom.nextBytes",
               "loader": "java.lang.ClassLoader.loadClass", "logger": "java.util.logging.StreamHandler.publish"}
    assert {scene: waits_of(report, f"w:{scene}")[0]["stack"][0]["function"] for scene in callers} == callers
    assert waits_of(report, "w:initializer")[0]["lock"]["name"] == "class initialization"


@pytest.mark.parametrize("version, nr", quick_only([("25", 32)], [(version, nr) for version in ("11", "25") for nr in (2, 32, 5000)]))
@pytest.mark.parametrize("is_early", quick_only([True], [True, False]))
def test_every_thread_of_a_crowd(version, nr, is_early):
    with stages(java(version)) as staged:
        report = trace_scenes(staged, f"crowd{nr}", *BY_THREAD, is_early=is_early)
    # One of a monitor's waiters wakes now and then, which can end its wait just as tracing does.
    locks = {(wait["thread"]["tid"], (wait["lock"]["name"] or "").partition("@")[0])
             for wait in report.rows + report.json["blocked"] if wait["thread"]["comm"] == "w:crowd"}
    assert [sum(name == lock for _, name in locks) for lock in ("Stages$Ledger", "ReentrantLock")] == [nr // 2] * 2


@pytest.mark.parametrize("version", quick_only(["debian"], VERSIONS))
def test_an_idle_jvm_is_cleared(version):
    with stages(java(version)) as staged:
        report = trace_scenes(staged, "idlers", "--explain", is_early=True).json
    assert "java" not in [site["kind"] for site in report["unseen_sites"]]
    assert "ThreadPoolExecutor" in str(report["idle_sites"]) and [task for task in report["blocked"] if not task["ended"]] == []


@pytest.mark.parametrize("version", quick_only(["25"], ["21", "25"]))
def test_virtual_threads_are_declared_unseen(version):
    with stages(java(version)) as staged:
        verdict = trace_scenes(staged, "virtual", "--explain").json["verdict"]
    assert verdict["level"] is None and "virtual threads" in verdict["text"]


@pytest.mark.parametrize("version", quick_only(["debian"], VERSIONS))
def test_the_collectors_pauses_are_named_and_are_no_lock(version):
    with stages(java(version)) as staged, tracing("--explain", "--format", "json", "-p", staged.pid) as lockstat:
        staged.stage("collections")
        report = finish(lockstat).json
    assert report["verdict"]["paused_ns"] > 0
    assert "System.gc" not in str([finding for finding in report["findings"] if finding["type"].startswith("user") and finding["lock"]["name"] != "malloc arena"])


@pytest.mark.parametrize("version", quick_only(["debian"], VERSIONS))
def test_a_kernel_wait_has_java_frames(version):
    with traced_shell("-Uv", "-I", "100ms") as shell:
        shell.start(*java(version), "Chain")
        report = shell.gather_until(lambda report: rows_with(report, CHAIN))
    assert {row["user-caller"]["function"] for row in rows_with(report, CHAIN)} == {"Chain.fill"}


@pytest.mark.parametrize("version", quick_only(["25"], [*VERSIONS, "25 -XX:-UsePerfData"]))
def test_code_that_is_replaced_never_gets_a_wrong_name(version):
    """lockstat reads stack copies, and then the frames that the hooks have unwound, only after their classes are gone."""
    def run_jobs(number):
        def present_job():
            return max((int(name[3:]) for name in thread_names(pid) if name.startswith("Job")), default=0)

        last = wait_until(present_job) + number
        wait_until(lambda: present_job() > last)
        return f"Job{last:05}"

    def named(report):
        return {(row["comm"], name) for row in report.rows if row["comm"].startswith("Job")
                for name in re.findall(r"Job\d+", str([row["lock"], row["stack"]]))}

    with traced_shell("-Y", "user", "--by", "comm,lock,stack", "-I", "200ms") as shell:
        with stopped(shell.lockstat):
            pid = shell.start(*java(version), "Churn")
            run_jobs(10)
        pairs = named(shell.gather_until(lambda report: len(named(report)) >= 30))
        with stopped(shell.lockstat):
            last = run_jobs(30)
        pairs |= named(shell.gather_until(lambda report: any(comm > last for comm, _ in named(report))))
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


@pytest.mark.parametrize("jvm, scenes", [("debian", "gate collections open"), ("debian -XX:-UsePerfData", "gate open")])
def test_a_copy_that_is_read_late_keeps_its_frames_if_no_class_was_unloaded_since(jvm, scenes):
    """Without performance counters, any collection may have unloaded one."""
    with stages(java(jvm)) as staged:
        staged.stage("collections")
        with tracing("--format", "json", "-p", staged.pid, *BY_THREAD) as lockstat:
            with stopped(lockstat):
                for scene in scenes.split():
                    staged.stage(scene)
            report = finish(lockstat)
    assert "Stages.enter" in {row["user-caller"]["function"] for row in report.rows if row["thread"]["comm"] == "w:gate"}


def test_a_saved_profile_and_a_replay_keep_the_names(tmp_path):
    def blocked_in(report):
        """A monitor's waiter wakes now and then, so it may not count as blocked from before the trace. This one does."""
        return [frame["function"] for task in report["blocked"] if task["thread"]["comm"] == "w:reentrant" for frame in task["stack"]]

    options = "--explain", "--format", "json"
    with stages(java("debian")) as staged:
        staged.stage("kinds deadlock")
        live = trace_scenes(staged, "notified", "--explain", "--save", tmp_path / "saved", "--debug", f"log-events={tmp_path}/log").json
    assert "Locks.lock" in blocked_in(live)
    for source in ("-i", tmp_path / "saved"), ("--debug", f"replay={tmp_path}/log"):
        again = Report(run(*options, *source).stdout).json
        assert [(finding["lock"], finding["caller"]) for finding in again["findings"]] == \
            [(finding["lock"], finding["caller"]) for finding in live["findings"]]
        assert again["deadlocks"] == live["deadlocks"] and blocked_in(again) == blocked_in(live)


def test_the_waits_of_a_jvm_that_exits_in_a_hang_are_in_the_budget():
    """It has started before the trace, since a JVM's start can take all the room for stack copies."""
    with started(*java("debian"), "Locks", "abandon", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as jvm:
        assert jvm.stdout.readline()
        with tracing("--explain", "--format", "json", "-p", jvm.pid) as lockstat:
            print(file=jvm.stdin, flush=True)
            jvm.wait(TIMEOUT)
            report = Report(lockstat.communicate(timeout=TIMEOUT)[0]).json
    assert report["verdict"]["level"] == "major" and report["budget"]["user_locks_ns"] > 3e9


def test_it_takes_no_privilege_beyond_those_for_tracing():
    limited = "setpriv", "--bounding-set=-all,+bpf,+perfmon,+syslog", "--inh-caps=-all"
    with stages(java("debian")) as staged:
        staged.stage("kinds")
        assert_kinds(trace("-p", staged.pid, "-d", 0.3, *BY_THREAD, before=limited), staged.stacks)
    assert re.search(r"limited +runtimes .*CAP_SYS_PTRACE", run("doctor", before=limited).stdout)


def test_serve_reads_a_jvm_that_starts_after_it_has_dropped_its_privileges():
    with serving("-u") as server, started(*java("debian"), "Churn"):
        wait_until(lambda: b".step" in gzip.decompress(get(f"{server.url}/debug/pprof/block?seconds=1")[1]))
