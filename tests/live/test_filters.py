"""Targets and filters take what they should, and nothing else."""
import os

import pytest

from reports import MS
from tracing import WORKLOAD, started, threads_of, trace


@pytest.fixture
def bystander():
    with started(WORKLOAD, "offset", "-s", "60", "-N", "bystander") as process:
        threads_of(process.pid, 3)
        yield process


def test_a_command_is_traced_with_its_descendants_and_nobody_else(bystander):
    report = trace("-t", "sh", "-c", f"sh -c '{WORKLOAD} hold 10 10; true'; true")
    assert report.count(thread="waiter") >= 2
    assert "bystander" not in report.labels("thread")


def test_with_all_cpus_the_command_only_sets_the_duration(bystander):
    report = trace("-a", "-t", "sleep", "0.5")
    assert report.count(thread="bystander") > 100
    assert report.json["duration_ns"] >= 500 * MS


def test_with_a_pid_the_command_only_sets_the_duration(bystander):
    report = trace("--by", "process", "-p", bystander.pid, WORKLOAD, "hold", 500)
    assert [row["process"] for row in report.rows] == [{"pid": bystander.pid, "comm": "workload"}]


@pytest.mark.parametrize("in_child", [[], ["-f"]])
def test_a_pid_is_followed_to_what_it_starts_later(in_child):
    script = f"read go; exec {WORKLOAD} offset -s 0.3 -N late {' '.join(in_child)}"
    reader, writer = os.pipe()
    with started("sh", "-c", script, stdin=reader) as target:
        report = trace("-t", "-p", target.pid, "sh", "-c", "echo >&0; sleep 1", stdin=writer)
    os.close(reader)
    os.close(writer)
    assert report.count(thread="late") > 100


def test_tracing_ends_with_its_target():
    with started(WORKLOAD, "offset", "-s", "2") as target:
        assert trace("-p", target.pid).count(type="mutex") > 100


def test_tid_takes_one_thread(bystander):
    tid = threads_of(bystander.pid, 3)[-1]
    report = trace("-t", "--tid", tid, "-d", "0.5")
    assert [row["thread"]["tid"] for row in report.rows] == [tid]


def test_pids_are_those_of_the_namespace():
    script = f'{WORKLOAD} offset -s 2 & exec "$@" -p $! -d 0.5'
    report = trace("--by", "process",
                   before=["unshare", "-fp", "--mount-proc", "sh", "-c", script, "-"])
    assert [row["process"]["pid"] for row in report.rows] == [2]


def test_cpu_filter(bystander):
    cpu = min(os.sched_getaffinity(0))
    report = trace("-C", cpu, "--by", "cpu,node", "-d", "0.5")
    assert report.labels("cpu") == {cpu}
    assert report.debug["bad"] <= report.skipped()


def test_type_filter_leaves_no_bad_sequences(bystander):
    report = trace("-a", "-Y", "rwsem:W,semaphore", WORKLOAD, "mmap", "-n", "8", "-s", "0.5")
    assert report.labels("type") == {"rwsem:W"}
    assert report.debug["bad"] <= report.skipped()


def test_lock_filter_takes_an_address_with_or_without_0x(bystander):
    address = trace("-l", "-d", "0.3").rows[0]["lock"]["address"]
    for spelling in address, address[2:]:
        report = trace("-a", "-l", "-L", spelling, WORKLOAD, "pipe", "-s", "0.3")
        assert {row["lock"]["address"] for row in report.rows} == {address}


def test_lock_filter_takes_mmap_lock(bystander):
    report = trace("-a", "-L", "mmap_lock", WORKLOAD, "mmap", "-n", "8", "-s", "0.5")
    assert report.rows and report.labels("type") <= {"rwsem:R", "rwsem:W"}


def test_stack_filter_looks_beyond_the_caller(bystander):
    report = trace("-a", "-t", "-Y", "mutex", "-S", "no_such_function tty_re", WORKLOAD, "hold", 10)
    assert report.labels("thread") == {"waiter"}


def test_min_wait_counts_what_it_leaves_out():
    report = trace("--min-wait", "150ms", "-Y", "mutex", WORKLOAD, "hold", 1, 200, 1, 1)
    assert report.only(caller="n_tty_read")["contended"] == 1
    assert report.debug["below_min_wait"] >= 3


def test_cgroup_filter_includes_descendants(bystander, cgroup_root):
    parent = cgroup_root / f"lockstat-test-{os.getpid()}"
    child = parent / "child"
    child.mkdir(parents=True)
    try:
        report = trace("--lock-cgroup", "-G", parent.name, "sh", "-c",
                       f"echo $$ >{child}/cgroup.procs; exec {WORKLOAD} hold 10 10 10")
    finally:
        child.rmdir()
        parent.rmdir()
    assert report.only(cgroup=f"/{parent.name}/child")["contended"] >= 3
    assert len(report.rows) == 1
