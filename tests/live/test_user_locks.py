"""-u on staged locks: their names and holders, what is idle, and deadlocks."""
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from chains import text_of
from reports import Report, label
from suites import full, quick_only
from tracing import PROGRAMS, await_sleepers, run, started, trace, traced_shell, tracing, wait_until
from user_locks import GLIBC, OPTIONS, STAGED, assert_no_sleep_is_taken_for_a_lock, has_lock, hung, trace_staged

LOCKS = PROGRAMS / "locks"
SHARD, SHARDS = "cache.shards[203].mutex", "cache.shards[].mutex"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "profile"
    return path, trace("-uo", "--slowest", 1, "--by", "comm,lock,caller,holder-site", "--save", path, LOCKS, "mutex", 0, 3, 30000)


class TestInOneTrace:
    @pytest.fixture(scope="class")
    def tracer(self):
        with traced_shell(*OPTIONS.split(), "-I", "100ms") as shell:
            yield shell

    @pytest.mark.parametrize("command", [command for command in STAGED if command != "locks shared"])
    def test_each_lock_has_its_type_name_caller_and_holder(self, tracer, command):
        report = tracer.gather_from(f"{PROGRAMS}/{command} 100", lambda report: has_lock(report, *STAGED[command]))
        if not command.startswith("locks-rs"):
            assert_no_sleep_is_taken_for_a_lock(report)

    @pytest.mark.parametrize("kind", [kind for kind in GLIBC if kind != "shared"])
    def test_and_with_a_newer_glibc(self, tracer, on_glibc_2_41, kind):
        report = tracer.gather_from(f"{on_glibc_2_41}locks {kind} 100", lambda report: has_lock(report, *GLIBC[kind]))
        assert_no_sleep_is_taken_for_a_lock(report)

    @pytest.mark.parametrize("command, name, caller", [
        ("allocator-shared", "jemalloc", "churn"), ("allocator-linked", "jemalloc", "churn"),
        ("openmp critical", "omp critical", "take"), ("openmp named", ".gomp_critical_user_ledger", "take"),
        ("openmp lock", "table_lock", "take"), ("openmp nested", "table_lock", "take")])
    def test_the_locks_of_jemalloc_and_libgomp(self, tracer, command, name, caller):
        program = command.split()[0][:15]
        tracer.gather_from(f"{PROGRAMS}/{command}", lambda report: report.count(
            type="user-mutex", caller=caller, **{"class": name, "holder-comm": program}))

    def test_locks_that_share_8_bytes_have_their_own_holders(self, tracer):
        report = tracer.gather_from(f"{PROGRAMS}/openmp neighbours", lambda report: all(
            report.count(comm=side, **{"holder-comm": side}) >= 3 for side in ("left", "right")))
        assert not report.count(comm="left", **{"holder-comm": "right"}) + report.count(comm="right", **{"holder-comm": "left"})

    def test_a_wait_that_times_out_has_failed(self, tracer):
        report = tracer.gather_from(f"{LOCKS} timeout 100", lambda report: any(row["failed"] for row in report.where(comm="quick")))
        assert {label(row["class"]) for row in report.where(comm="quick") if row["failed"]} == {SHARDS}


@pytest.mark.parametrize("command", ["unshare -pf locks mutex", "locks shared"])
def test_a_pid_namespace_and_a_lock_that_processes_share(shell, command):
    assert has_lock(trace_staged(shell, f"{command} 0")[0], *GLIBC[command.split()[-1]])


@full
def test_5000_threads(shell):
    report, _ = trace_staged(shell, "locks mutex 3 5000 400000")
    assert has_lock(report, *GLIBC["mutex"]) and not report.failures() and not report.debug["lost_sleeps"]


def test_a_shared_mutex_of_two_processes_with_the_same_id_is_no_deadlock(tmp_path):
    """Each is process 1 of a pid namespace. glibc's field `kind` is at byte 16, and 128 means shared."""
    script = "import ctypes, mmap, os, time\nmutex = mmap.mmap(os.open('mutex', os.O_RDWR), 0)\n" \
             "ctypes.CDLL(None).pthread_mutex_lock(ctypes.byref(ctypes.c_char.from_buffer(mutex))); time.sleep(60)"
    mutex = tmp_path / "mutex"
    mutex.write_bytes(bytes(16) + b"\x80" + bytes(47))
    command = "unshare", "-pf", "--kill-child", sys.executable, "-c", script
    with started(*command, cwd=tmp_path) as first, started(*command, cwd=tmp_path) as second:
        wait_until(lambda: mutex.read_bytes()[0] == 2)
        wait_until(lambda: any("futex" in Path(f"/proc/{pid}/stack").read_text() for each in (first, second)
                               for pid in Path(f"/proc/{each.pid}/task/{each.pid}/children").read_text().split()))
        report = trace("-uo", "--children", "-p", f"{first.pid},{second.pid}", "-d", 0.1)
    assert [each["type"] for each in report.json["blocked"]] == ["user-mutex"] and not report.json["deadlocks"]


def test_without_the_option_nothing_changes():
    report = trace(LOCKS, "mutex", 0)
    assert not [row for row in report.rows if row["type"].startswith("user")]


@pytest.mark.parametrize("types, expected", [("user", True), ("user-mutex", True), ("user-rwlock", False)])
def test_a_type_turns_its_source_on(types, expected):
    assert bool(trace("-Y", types, LOCKS, "mutex", 0).rows) == expected


def test_short_waits_can_be_left_out():
    report = trace("-Y", "user", "--min-wait", "5ms", LOCKS, "mutex", 0, 3, 20000)
    assert report.rows and min(row["wait_min_ns"] for row in report.rows) >= 5_000_000


@pytest.mark.parametrize("kind", ["read", "write"])
def test_an_rwlock_has_its_own_address_and_not_that_of_its_futexes(kind):
    program = PROGRAMS / "locks-static"
    [address] = re.findall(r"^(\w+) . table_lock$", subprocess.check_output(["nm", program], text=True), re.M)
    rows = trace("-Y", "user-rwlock", "--by", "lock,process", program, kind, 0).rows
    assert {(int(row["lock"]["address"], 16), row["lock"]["instance"]) for row in rows} == \
        {(int(address, 16), f"locks-static, pid {rows[0]['process']['pid']}")}


def test_a_shared_lock_is_one_lock_in_all_processes():
    rows = trace("-Y", "user-mutex", "--by", "lock,process,caller", LOCKS, "shared", 0.3).where(caller="take")
    assert len({json.dumps(row["lock"]) for row in rows}) == 1
    assert len({row["process"]["pid"] for row in rows}) >= 2
    assert int(rows[0]["lock"]["address"], 16) == 0 and re.fullmatch(r"shared dev/zero, inode [1-9]\d* on 0:\d+", rows[0]["lock"]["instance"])


@pytest.mark.parametrize("kind, name", quick_only([("mutex", SHARD)], [
    ("mutex", SHARD), ("mutex", SHARDS), ("heap", "lock@take"), ("malloc", "malloc arena"), ("read", "table_lock")]))
def test_a_printed_name_selects_its_lock_and_no_other(kind, name):
    other = "write" if kind != "read" else "mutex"
    script = f"{LOCKS} {kind} 0; {LOCKS} {other} 0"
    assert trace("-u", "--by", "class", "sh", "-c", script).where(**{"class": STAGED[f"locks {other}"][1].replace("\\", "")})
    # lock@FUNCTION stands for every lock that is waited for there.
    wanted = {name.replace("[203]", "[]"), *["table_lock"] * (kind == "heap")}
    assert trace("-u", "-L", name, "--by", "class", "sh", "-c", script).labels("class") == wanted


def test_the_holder_has_its_site_and_its_reason(saved):
    rows = saved[1].where(comm="quick", lock=SHARD, caller="take", holder="slow")
    assert {label(row["holder-site"]) for row in rows} & {"give_back", "take"}
    assert any("usleep dawdle be_slow" in text_of(reason["stack"]) for row in rows for reason in row["reasons"]
               if reason["state"] == "asleep")


def test_a_holder_that_waits_leads_to_the_next_one():
    row = trace("-u", "--by", "comm,holder-comm", LOCKS, "chain", 0).only(**{"comm": "quick", "holder-comm": "slow"})
    assert ("inner", "slower") in {(label(link["lock"]), label(link["holder"])) for reason in row["reasons"] for link in reason["chain"]}


def test_a_saved_profile_has_it_all(saved, tmp_path):
    path, live = saved
    assert trace("-i", path, "-o", "--by", "comm,lock,caller,holder-site").rows == live.rows
    assert run("merge", "--save", tmp_path / "twice", path, path).returncode == 0
    assert trace("-i", tmp_path / "twice", "-L", SHARD).count() == 2 * trace("-i", path, "-L", SHARD).count() > 0
    assert "take" in run("diff", path, tmp_path / "twice").stdout


@pytest.mark.parametrize("options, expected", [
    ("-l", re.escape(SHARD)), ("-x,", r"user-mutex, ?take\+0x"), ("--format folded", r"be_quick \S+;take"),
    ("--format html", "be_quick"), ("--format trace", "user-mutex"), ("--format prometheus", 'type="user-mutex"')])
def test_each_format(saved, options, expected):
    assert re.search(expected, run("-i", saved[0], *options.split()).stdout)


@pytest.mark.parametrize("nr_threads", quick_only([1, 32], [1, 2, 32, 5000]))
def test_a_deadlock_from_before_the_trace(shell, nr_threads):
    [cycle] = Report(shell(hung("cycle", nr_threads))).json["deadlocks"]
    assert [link["holder"]["tid"] for link in cycle] == [link["thread"]["tid"] for link in cycle[1:] + cycle[:1]]
    assert {label(link["lock"]) for link in cycle} == {f"accounts[{i}]" for i in range(nr_threads)}
    assert {link["stack"][0]["function"] for link in cycle} == {"transfer"}


def test_the_writer_that_holds_an_rwlock_is_named_although_it_never_releases():
    script = "import ctypes, threading, time; libc = ctypes.CDLL(None); lock = (ctypes.c_long * 8)(); libc.pthread_rwlock_wrlock(lock); " \
             "threading.Thread(target=libc.pthread_rwlock_rdlock, args=(lock,)).start(); time.sleep(60)"
    with started(sys.executable, "-c", script) as process:
        await_sleepers(process.pid, 1, "nanosleep")
        [task] = wait_until(lambda: [task for task in trace("-u", "-p", process.pid, "-d", 0.05).json["blocked"] if task["type"] == "user-rwlock:R"])
    assert task["holder"]["tid"] == process.pid


def test_an_owner_that_has_exited(shell):
    assert re.search(r"accounts\[1\] .* will never be released: its owner, thread \d+, has exited", shell(hung("exit", 2, "")))


@full
def test_a_hang_keeps_its_chain_in_a_long_trace():
    """The names are made anew when the file of the program that has ended is forgotten, after 180 intervals."""
    script = f'{PROGRAMS}/hang queue 3 & trap "kill $!" EXIT; {LOCKS} mutex 0.2; read end'
    with tracing("-u", "-Y", "user", "-I", "10ms", "--by", "comm,caller,holder", "--format", "json", "sh", "-c", script,
                 stdin=subprocess.PIPE) as lockstat:
        while not Report(lockstat.stdout.readline()).where(comm="quick"):
            pass
        rows = [Report(lockstat.stdout.readline()) for _ in range(350)][-1].where(comm="hang")
        lockstat.communicate()
    assert [row["caller"]["function"] for row in rows] == ["transfer"] * 2
    assert {label(link["lock"]) for row in rows for reason in row["reasons"] for link in reason["chain"]} == {"accounts[2]"}
    assert all(reason["stack"] for row in rows for reason in row["reasons"] if reason["wait_ns"] > row["reasons"][0]["wait_ns"] / 10)
