"""Running lockstat and its workloads on this machine."""
import contextlib
import fcntl
import os
import shutil
import subprocess
import time
from pathlib import Path

from reports import BUILD, Report

LOCKSTAT = str(BUILD / "lockstat")
WORKLOAD = str(BUILD / "tests/workload")
PROGRAMS = BUILD / "tests/programs"
TIMEOUT = 60


def run(*args, before=(), **options):
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run([*before, LOCKSTAT, *map(str, args)], stderr=subprocess.PIPE, text=True,
                          timeout=TIMEOUT, **options)


def trace(*args, **options):
    """Returns the report. Its `printed` attribute has the command's output."""
    done = run("--format", "json", *args, **options)
    assert done.returncode == 0, done.stderr
    report = Report(done.stdout)
    report.printed = done.stderr
    return report


@contextlib.contextmanager
def started(*command, **options):
    process = subprocess.Popen(list(map(str, command)), text=True, **options)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def descriptors(pid):
    """The fdinfo of each of a process's open files."""
    found = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            lines = (line.partition(":") for line in path.read_text().splitlines())
            found.append({name: value.strip() for name, _, value in lines})
    return found


def open_files(pid):
    """What each descriptor is open on."""
    found = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append(os.readlink(path))
    return found


@contextlib.contextmanager
def tracing(*args, program=(LOCKSTAT,), **options):
    """A lockstat that has started to trace."""
    reader, writer = os.pipe()
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pass_fds": [writer], **options}
    with started(*program, "--debug", f"ready-fd={writer}", *args, **options) as process, open(reader) as ready:
        os.close(writer)
        assert ready.readline()
        yield process


@contextlib.contextmanager
def full_pipe():
    """Yields both ends of a pipe that is filled with empty lines."""
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096))
    with open(reader) as reading, open(writer, "w") as writing:
        yield reading, writing


def contend_in_bpf(folder):
    """Shell commands that load a BPF program, and that have it contend with itself."""
    bpftool = shutil.which("bpftool", path=os.environ["PATH"] + ":/usr/sbin")
    (folder / "packet").write_bytes(bytes(64))
    return (f"mkdir {folder}/fs; mount -t bpf none {folder}/fs; "
            f"{bpftool} prog load {BUILD}/tests/workloads/contender.bpf.o {folder}/fs/program",
            f"for i in 1 2 3 4; do taskset -c $((i % $(nproc))) {bpftool} prog run pinned "
            f"{folder}/fs/program data_in {folder}/packet repeat 2000000 & done; wait")


def threads_of(pid, at_least):
    def listed():
        tids = sorted(map(int, os.listdir(f"/proc/{pid}/task")))
        return tids if len(tids) >= at_least else None
    return wait_until(listed)


def in_own_mounts(setup):
    """A prefix that runs a command after `setup`, in a mount namespace of its own."""
    return ["unshare", "-m", "sh", "-ec", f'{setup}; exec "$@"', "-"]
