import os
import subprocess
from pathlib import Path

import pytest

from reports import BUILD
from retries import run_until_valid
from tracing import PROGRAMS, TIMEOUT, WORKLOAD, in_own_mounts


def pytest_runtest_protocol(item, nextitem):
    return run_until_valid(item, nextitem)


@pytest.fixture(scope="session", autouse=True)
def may_trace():
    if os.geteuid():
        pytest.skip("the live tests need root")
    if not Path("/sys/kernel/btf/vmlinux").exists():
        pytest.skip("the kernel has no BTF")
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("contention takes two CPUs")


@pytest.fixture(scope="session")
def count_ends(tmp_path_factory):
    """A prefix that runs a command under perf stat, and a function that returns its count of end events."""
    output = tmp_path_factory.mktemp("perf") / "stat"
    prefix = in_own_mounts("mountpoint -q /sys/kernel/tracing || "
                           "mount -t tracefs none /sys/kernel/tracing")
    prefix += ["perf", "stat", "-a", "-x,", "-o", str(output), "-e", "lock:contention_end", "--"]
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("perf cannot count lock:contention_end")

    def result():
        return int(output.read_text().splitlines()[-1].split(",")[0])
    return prefix, result


@pytest.fixture(scope="session")
def spinlocks(count_ends):
    """Native spinlocks trace only from the third contender on, and virt_spin_lock never."""
    prefix, result = count_ends
    subprocess.run([*prefix, WORKLOAD, "dup", "-s", "0.5"], check=True)
    if result() < 2000:
        pytest.skip("this machine's spinlocks fire no tracepoint with so few CPUs")


@pytest.fixture
def cgroup_root():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    found = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3].split(",")]
    found += [m[1] for m in mounts if m[2] == "cgroup2"]
    if not found:
        pytest.skip("no cgroup hierarchy is mounted")
    return Path(found[0])


@pytest.fixture
def shell():
    """Runs a script as a guest does, and returns what it printed."""
    def run(script):
        path = f"{BUILD}:{BUILD}/tests:{PROGRAMS}:{os.environ['PATH']}"
        return subprocess.run(["sh", "-ec", script], env={**os.environ, "PATH": path}, check=True,
                              stdout=subprocess.PIPE, text=True, timeout=TIMEOUT).stdout
    return run
