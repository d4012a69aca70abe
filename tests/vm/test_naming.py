"""Locks have the right names, hidden spinning shows, and a caller leads to its line."""
import re
import subprocess

import pytest

from reports import ROOT, Report
from staging import KERNELS, LOCKSTAT, on, quick_on, stage, trace, trace_once
from suites import quick_only

# The module's name for a case, and what the lock must be called.
PLACES = {
    "alpha": "stage_alpha.first",
    "beta": "stage_beta.second",
    "delta": "lock@wait_delta",
    "epsilon": "stage_epsilon.fifth",
    "global": "stage_global.inside",
    "untyped": "stage_untyped+0x10",
    "percpu": "stage_percpu",
    "kmalloced": "lock@wait_kmalloced",
    "vmalloced": "lock@wait_vmalloced",
    "semaphore": "semaphore_lock",
}
CASES = stage(*(f"{kind} 1 20000" for kind in PLACES))


@pytest.fixture
def locks(guest):
    report = trace_once(guest, f"-a -Y semaphore --by lock,caller {CASES}")
    return {kind: report.only(caller=f"wait_{kind}")["lock"] for kind in PLACES}


@on(*KERNELS, "7.3")
@quick_on(*KERNELS)
def test_no_name_is_wrong(locks):
    assert {kind: lock["name"] for kind, lock in locks.items()} == PLACES
    assert locks["percpu"]["instance"] == "cpu 3"
    assert set(locks["epsilon"]["cache"].split()) >= {"stage_gamma", "stage_delta", "stage_epsilon"}


@on(*KERNELS, "7.3")
@quick_on(*KERNELS)
def test_an_address_that_is_reused_by_another_type_has_both_names(locks):
    assert locks["alpha"]["address"] == locks["beta"]["address"]
    assert locks["alpha"]["name"] != locks["beta"]["name"]


@on("6.12")
@pytest.mark.parametrize("kinds, values", [
    (list(PLACES)[::2], None), (list(PLACES)[1::2], None),
    (["beta", "untyped"], "'&stage_beta,stage_untyped'"),
])
def test_the_lock_filter_takes_every_name(guest, kinds, values):
    values = values or ",".join(PLACES[kind] for kind in kinds)
    report = trace(guest, f"-a -Y semaphore -L {values} {CASES}")
    assert report.labels("caller") == {f"wait_{kind}" for kind in kinds}


@on("6.12", "7.3", "arm64")
@pytest.mark.parametrize("storm, name", [("dup", "files_struct.file_lock"), ("offset", "file.f_pos_lock")])
def test_the_kernels_own_objects(guest, storm, name):
    """A native spinlock traces only once three threads meet, so the storm goes on until they have."""
    report = Report(guest.sh(f"""taskset f workload {storm} -n 4 -s 600 >/dev/null &
        {LOCKSTAT} -a -l -I 200ms | grep -m1 '"{name}"'; kill $!"""))
    assert name in report.labels("lock")


@on("6.1", "virt", "arm64")
def test_a_spinlock_that_fires_no_tracepoint_shows_its_caller(guest):
    report = trace(guest, f"-a {stage('pair 4 400000')}")
    sampled = report.json["untraced_spinning"]
    row = sampled["rows"][0]
    assert report.count(caller="wait_pair") == 0
    assert (row["type"], row["caller"]["function"]) == ("spinlock", "wait_pair")
    assert sampled["event"] == ("cycles" if guest.machine.is_arm64 else "cpu-clock")


@on("6.12")
@quick_on("6.12")
def test_spinning_that_is_traced_is_not_sampled_too(guest):
    report = trace(guest, f"-a -Y rwsem,spinlock {stage('raw 2 300000', 'mutex_spin 2 300000')}")
    assert report.count(caller="wait_raw") == 2
    assert not [row for row in report.json["untraced_spinning"]["rows"]
                if row["caller"]["function"].startswith("wait_") and row["samples"] > 2]


FOLDER = "/usr/lib/debug/lib/modules/$(uname -r)/extra"


def lines_with(guest, module):
    guest.sh(f"mkdir -p {FOLDER}; cp {module} {FOLDER}/lockstage.ko")
    try:
        return guest.run(f"lockstat -a -Y rwsem,rwlock-rt --lines {stage('rwsem_r 1 20000')}")
    finally:
        guest.sh("rm -r /usr/lib/debug")


@on("6.1", "6.12")
@quick_on("6.12")
def test_lines_are_those_of_addr2line(guest):
    table = lines_with(guest, "/lockstage.ko").stdout
    offset, function, file, line = re.search(
        r"wait_rwsem_r\+(0x\w+) \[lockstage\]\n\s+(\w+) at (\S+):(\d+)\n", table).groups()
    module = ROOT / "build/vm" / guest.sh("uname -r").strip() / "lockstage/lockstage.ko"
    said = subprocess.run(["addr2line", "-fi", "-e", module, f"wait_rwsem_r+{int(offset, 16) - 1}"],
                          capture_output=True, text=True, check=True).stdout.split()
    assert said[0] == function and said[1].endswith(f"{file}:{line}")
    source = (ROOT / "tests/vm/module/kinds.c").read_text().splitlines()
    assert source[int(line) - 1].startswith("DEFINE_PLAIN(rwsem_r,")


@on("6.12")
@quick_on("6.12")
def test_a_debug_file_of_another_build_is_refused(guest):
    done = lines_with(guest, "/replacement.ko")
    assert "refused: its build ID" in done.stderr and "-dbg" in done.stderr
    assert done.returncode == 0 and "wait_rwsem_r+" in done.stdout and " at " not in done.stdout


@on(*KERNELS)
def test_the_kernfs_rwsem_and_the_futex_buckets(guest):
    guest.sh("mkdir -p /tmp/cgroup; mount -t cgroup2 none /tmp/cgroup")
    try:
        report = trace(guest, "-l taskset f sh -c 'cd /tmp/cgroup; workload mkdir -n 4; workload futex -n 4'")
    finally:
        guest.sh("umount /tmp/cgroup")
    assert report.only(lock="kernfs_root.kernfs_rwsem")["lock"]["instance"] == "cgroup2"
    assert "futex_hash_bucket.lock" in report.labels("lock")


@on("6.1", "6.12", "arm64")
def test_processes_that_follow_each_other_have_their_own_mmap_locks(guest):
    rows = trace(guest, "--by lock,process -L mmap_lock taskset f sh -c "
                        "'for i in $(seq 12); do workload mmap -n 4 -s 0.1; done'").where(process="workload")
    assert len(rows) >= 10
    assert all(row["lock"]["instance"] == f"workload, pid {row['process']['pid']}" for row in rows)


@on("rt")
def test_an_rwsem_and_its_inner_rt_mutex_are_one_lock(guest):
    guest.sh("lockstat --save /tmp/rt -q taskset f workload mmap -n 4 >/dev/null")
    everything = trace(guest, "-i /tmp/rt --by caller,type")
    in_mmap = sum(everything.time(caller=caller, type="rt-mutex") for caller in ("vm_mmap_pgoff", "__vm_munmap"))
    row = trace(guest, "-i /tmp/rt -l -L mmap_lock").only(lock="mmap_lock")
    assert row["wait_total_ns"] >= in_mmap > 0
    live = trace(guest, "-L mmap_lock --by class,type taskset f workload mmap -n 4")
    assert live.labels("class") == {"mmap_lock"} and live.count(type="rt-mutex") > 10


@on("rt")
@quick_on("rt")
@pytest.mark.parametrize("kind", quick_only(["rwsem"], ["rwsem", "rwlock"]))
def test_a_reader_waits_for_one_lock_and_its_time_counts_once(guest, kind):
    case = stage(f"{kind}_r 2 30000")
    rows = trace(guest, f"-a --by lock,type -S wait_{kind}_r -Y rt-mutex,rwlock-rt {case}").rows
    assert {row["type"] for row in rows} == {"rt-mutex", "rwlock-rt:R"}
    [address] = {row["lock"]["address"] for row in rows}
    report = trace(guest, f"-a -l -L {address} {case}")
    [row] = report.rows
    assert (row["lock"]["type"], row["lock"]["name"]) == ("rwlock-rt", f"{kind}_r_lock")
    assert 0 < row["wait_total_ns"] <= report.own[f"{kind}_r"].total


@on("6.1", "6.12", "rt", "arm64")
def test_system_calls_faults_and_kernel_threads(guest):
    report = trace(guest, f"-a --by syscall,comm taskset f sh -c \"workload mmap -n 4 -c 2000; workload fault -n 4 -c 4000; "
                          f"{stage('mutex_sleep 1 20000')}\"")
    assert {row["syscall"] for row in report.where(comm="workload")} >= \
        {"mmap", "munmap", "madvise", "[exception]" if guest.machine.is_arm64 else "[fault]"}
    assert "[kthread]" in report.labels("syscall")
