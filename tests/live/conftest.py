import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from reports import BUILD, ROOT
from servers import postgres
from tracing import PROGRAMS, TIMEOUT, counting_ends, storm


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
    prefix, result = counting_ends(tmp_path_factory.mktemp("perf") / "stat")
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("perf cannot count lock:contention_end")
    return prefix, result


@pytest.fixture(scope="session")
def spinlocks(count_ends):
    """Native spinlocks trace only from the third contender on, and virt_spin_lock never."""
    prefix, result = count_ends
    subprocess.run([*prefix, *storm("dup", overlaps=200000)], check=True)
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


@pytest.fixture(scope="session")
def shell():
    """Runs a script as a guest does, and returns what it printed."""
    def run(script):
        path = f"{BUILD}:{BUILD}/tests:{PROGRAMS}:{os.environ['PATH']}"
        return subprocess.run(["sh", "-ec", script], env={**os.environ, "PATH": path}, check=True,
                              stdout=subprocess.PIPE, text=True, timeout=TIMEOUT).stdout
    return run


@pytest.fixture(scope="session")
def on_glibc_2_41():
    """A prefix that runs a program with Debian 13's C library, which has no symbols but its exported ones."""
    root = subprocess.run([ROOT / "tests/fetch-debian-13", "libc6"], stdout=subprocess.PIPE, text=True)
    if root.returncode:
        pytest.skip("Debian 13's C library cannot be fetched")
    [loader] = (ROOT / root.stdout.strip()).glob("usr/lib/*/ld-linux*")
    return f"{loader} --library-path {loader.parent} {PROGRAMS}/"


@pytest.fixture(scope="module")
def database():
    """Under the name that the RPM packages' units give it."""
    with tempfile.TemporaryDirectory() as folder, postgres(Path(folder), "postmaster") as server:
        yield server


@pytest.fixture
def copied(tmp_path):
    """A folder with copies of the programs that have known chains of calls."""
    for name in "chain", "library.so", "jit":
        shutil.copy(PROGRAMS / name, tmp_path)
    return tmp_path


@pytest.fixture
def cgroup(cgroup_root):
    group = cgroup_root / f"lockstat-test-{os.getpid()}"
    group.mkdir()
    yield group
    group.rmdir()
