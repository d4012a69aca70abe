"""The static binary, the package and the tarball all work."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from reports import BUILD, ROOT, Report
from suites import full
from tracing import LOCKSTAT, WORKLOAD, await_sleepers, in_own_mounts, run, started

CAPABILITIES = "+bpf,+perfmon,+syslog"
UNPRIVILEGED = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                f"--inh-caps={CAPABILITIES}", f"--ambient-caps={CAPABILITIES}"]


def test_the_static_file_runs_in_an_empty_chroot(tool, tmp_path):
    for program in BUILD / "static/lockstat", WORKLOAD:
        shutil.copy(program, tmp_path)
    inside = [*in_own_mounts(f"cd {tmp_path}; mkdir -p proc sys; mount -t proc none proc; mount -t sysfs none sys"),
              "chroot", ".", "/lockstat"]
    report = Report(tool(*inside, "-o", "--save", "saved", "--format", "json", "/workload", "offset", "-c", "20000"))
    assert report.time(holder="workload") > 0
    assert "file.f_pos_lock" in tool(*inside, "-i", "saved", "-l")
    tool(*inside, "serve", "--listen", "0", "-d", "0.2")


def test_the_package_installs_runs_and_leaves_nothing_behind(tool, tmp_path):
    [package] = BUILD.glob("lockstat_*.deb")
    # Install into an overlay, so that the real system is not touched.
    overlays = f"mount -t tmpfs none {tmp_path}; cd {tmp_path}; for top in usr var etc; do mkdir $top $top.work; " \
               "mount -t overlay -o lowerdir=/$top,upperdir=$PWD/$top,workdir=$PWD/$top.work none /$top; done"
    printed = tool(*in_own_mounts(overlays), "sh", "-ec", f"""
        dpkg -i {package} >&2
        /usr/bin/lockstat -q {WORKLOAD} hold 20
        find usr -name '*lockstat*' -type f
        dpkg -P lockstat >&2
        echo removed; find usr var/lib etc -name '*lockstat*'""")
    installed, _, left = printed.partition("removed\n")
    assert "n_tty_read" in installed and "man1/lockstat.1.gz" in installed and left == ""


def test_the_rpm_installs_and_runs_without_libraries(tool, tmp_path):
    [package] = BUILD.glob("lockstat-*.rpm")
    tool("rpm", "--root", tmp_path, "-i", package)
    assert tool("chroot", tmp_path, "/usr/bin/lockstat", "--version").startswith("lockstat ")
    assert list(tmp_path.glob("usr/share/man/man1/lockstat.1*"))
    tool("rpm", "--root", tmp_path, "-e", "lockstat")
    assert list((tmp_path / "usr").rglob("*lockstat*")) == []


@pytest.mark.parametrize("release, remedy", [
    ('NAME="Ubuntu"\nVERSION_ID="22.04"\nID=ubuntu\nID_LIKE=debian\n', "linux-generic-hwe-22.04, or"),
    ('\ufeffNAME=Rocky\r\nID="rocky"\r\nVERSION_ID="8.10"', "kernel-ml"), ("", "CONFIG_BPF_EVENTS")])
def test_doctor_says_what_to_install_on_a_kernel_without_the_tracepoints(tmp_path, release, remedy):
    (tmp_path / "release").write_text(release)
    done = run("doctor", "--debug", "no-lock-tracepoints", before=in_own_mounts(f"mount --bind {tmp_path}/release /etc/os-release"))
    assert done.returncode == 125 and remedy in done.stdout


@full
def test_the_tarball_builds_and_installs(tool, tmp_path, monkeypatch):
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    tool("make", "-s", "-C", ROOT, "dist", f"O={tmp_path}")
    tool("tar", "-C", tmp_path, "-xf", *tmp_path.glob("*.tar.gz"))
    [source] = tmp_path.glob("lockstat-*/Makefile")
    tool("make", "-s", f"-j{os.cpu_count()}", "-C", source.parent, "install", "CFLAGS=", f"DESTDIR={tmp_path}/to", "PREFIX=/opt/l")
    shutil.rmtree(source.parent)
    prefix = tmp_path / "to/opt/l"
    assert {path.name for path in prefix.rglob("*") if path.is_file()} == \
        {"lockstat", "lockstat.1", "_lockstat", "lockstat.service"}
    lockstat = prefix / "bin/lockstat"
    assert "n_tty_read" in tool(lockstat, WORKLOAD, "hold", "20", env={"PATH": ""})


@pytest.mark.parametrize("options", ["-a -o -v --slowest 1 -I 1s", "-a --format html", "serve -o --listen 0"])
def test_three_capabilities_do_and_the_machine_stays_as_it_was(tool, options):
    def state():
        settings = [*Path("/proc/sys/kernel").glob("*bpf*"), *Path("/proc/sys/kernel").glob("perf_event_*[dk]"),
                    Path("/proc/sys/kernel/kptr_restrict"), Path("/proc/self/mounts")]
        return [path.read_text() for path in settings]
    before = state()
    with open(LOCKSTAT) as program, started(WORKLOAD, "hold", 100000) as hung:
        await_sleepers(hung.pid, 2, "n_tty_read")
        printed = tool(*UNPRIVILEGED, f"/proc/self/fd/{program.fileno()}", *options.split(), "-d", "0.3",
                       pass_fds=[program.fileno()], stderr=subprocess.STDOUT if "serve" in options else None)
    assert ("serving on http://" if "serve" in options else "n_tty_read") in printed
    assert state() == before
