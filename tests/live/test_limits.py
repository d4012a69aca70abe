"""Running out of descriptors, disk or memory does not lose the report."""
import contextlib
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from reports import Report
from suites import full
from tracing import LOCKSTAT, WORKLOAD, await_sleepers, in_own_mounts, run, started, trace, tracing, wait_until


def test_the_soft_limit_is_raised_for_lockstat_alone():
    report = trace("sh", "-c", "ulimit -Sn", before=["prlimit", "--nofile=12:4096"])
    assert report.printed == "12\n" and report.json["untraced_spinning"]["sample_hz"]


@full
def test_every_limit_gives_a_whole_report_or_a_remedy(tmp_path):
    outcomes = set()
    for limit in range(16, 96):
        done = run("--format", "json", "--save", tmp_path / f"{limit}", WORKLOAD, "hold", 1,
                   before=["prlimit", f"--nofile={limit}"])
        if done.returncode:
            # The error comes first, so the workload, which would have printed a time, has not run.
            assert done.stderr.startswith("lockstat: ") and "ulimit" in done.stderr, limit
        else:
            assert Report(done.stdout).count(caller="n_tty_read", type="mutex") == 1
            assert (tmp_path / f"{limit}").stat().st_size
        outcomes.add(done.returncode)
    assert outcomes == {0, 125}


def test_report_and_profile_survive_a_last_step_that_fails(tmp_path):
    # The tasks are listed at the end only if some wait is open.
    with tracing("-a", "--format", "json", "--save", tmp_path / "saved") as lockstat, \
            started(WORKLOAD, "queue", 60000, 2) as workload:
        await_sleepers(workload.pid, 3, "n_tty_read")
        resource.prlimit(lockstat.pid, resource.RLIMIT_NOFILE, (3, 3))
        lockstat.send_signal(signal.SIGTERM)
        printed, said = lockstat.communicate(timeout=60)
    assert lockstat.returncode == 0, said
    for report in Report(printed), trace("-i", tmp_path / "saved"):
        assert report.count(caller="n_tty_read", type="mutex") >= 1
        assert any("tasks could not be listed" in note for note in report.json["notes"])


@contextlib.contextmanager
def small_disk(folder):
    """Yields a command prefix under which `folder` is a small disk, and that disk's path from outside."""
    with started(*in_own_mounts(f"mount -t tmpfs -o size=256k none {folder}; echo"), "cat",
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        keeper.stdout.readline()
        yield ["nsenter", "-m", "-t", str(keeper.pid)], Path(f"/proc/{keeper.pid}/root{folder}")


def fill(disk):
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(1 << 20))


def test_a_full_disk_leaves_the_old_report(tmp_path):
    with small_disk(tmp_path) as (prefix, disk):
        (disk / "report").write_text("an earlier report")
        fill(disk)
        done = run("-av", "--output", tmp_path / "report", WORKLOAD, "create", "-c", "2000", before=prefix)
        assert done.returncode == 125 and "No space left" in done.stderr
        assert (disk / "report").read_text() == "an earlier report"
        assert sorted(os.listdir(disk)) == ["filler", "report"]


def test_the_textfile_loop_outlasts_a_full_disk(tmp_path):
    with small_disk(tmp_path) as (prefix, disk):
        fill(disk)
        with started(*prefix, LOCKSTAT, "-a", "-I", "100ms", "--format", "prometheus", "--output",
                     tmp_path / "locks.prom", stderr=subprocess.PIPE) as lockstat:
            assert "No space left" in lockstat.stderr.readline()
            (disk / "filler").unlink()
            wait_until((disk / "locks.prom").exists)
            assert "# TYPE lockstat_" in (disk / "locks.prom").read_text() and lockstat.poll() is None


def test_large_tables_are_announced():
    done = run("-M", "1M", "true")
    assert done.returncode == 0 and "MiB" in done.stderr and "-M" in done.stderr


def test_tables_that_a_cgroup_has_no_room_for_are_refused():
    v1, v2 = Path("/sys/fs/cgroup/memory"), Path("/sys/fs/cgroup")
    root, limit = (v1, "memory.limit_in_bytes") if v1.exists() else (v2, "memory.max")
    group = root / f"lockstat-test-{os.getpid()}"
    group.mkdir()
    try:
        if not (group / limit).exists():
            pytest.skip("new cgroups get no memory controller")
        (group / limit).write_text("200M")
        enter = ["sh", "-c", f'echo $$ >{group}/cgroup.procs; exec "$@"', "-"]
        done = run("-M", "4194304", "true", before=enter)
        assert done.returncode == 125 and "MiB" in done.stderr and "-M" in done.stderr
        assert run("true", before=enter).returncode == 0
    finally:
        group.rmdir()
