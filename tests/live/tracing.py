"""Running lockstat and its workloads on this machine."""
import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from reports import BUILD, LOCKSTAT, Report

WORKLOAD = str(BUILD / "tests/workload")
PROGRAMS = BUILD / "tests/programs"
TIMEOUT = 60


def storm(kind, threads=4, overlaps=20000):
    """A command that ends once its threads have run at the same time, however long the machine takes to let them."""
    return [WORKLOAD, kind, "-n", str(threads), "-c", str(overlaps)]


def storms(*kinds, **options):
    return "; ".join(" ".join(storm(kind, **options)) for kind in kinds)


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


def thread_names(pid):
    found = []
    for path in Path(f"/proc/{pid}/task").glob("*/comm"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found.append(path.read_text().strip())
    return found


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def tracing(*args, program=(LOCKSTAT,), **options):
    """A lockstat that has started to trace."""
    reader, writer = os.pipe()
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pass_fds": [writer], **options}
    with started(*program, "--debug", f"ready-fd={writer}", *args, **options) as process, open(reader) as ready:
        os.close(writer)
        assert ready.readline()
        yield process


def finish(lockstat):
    """Ends a trace that writes JSON, and returns its report."""
    lockstat.terminate()
    printed, said = lockstat.communicate(timeout=TIMEOUT)
    assert lockstat.returncode == 0, said
    return Report(printed)


class TracedShell:
    def __init__(self, shell, lockstat):
        self.shell, self.lockstat = shell, lockstat

    def ask(self, line):
        print(line, file=self.shell.stdin, flush=True)
        return int(self.shell.stdout.readline())

    def start(self, *command):
        """Returns its pid."""
        return self.ask(" ".join(map(str, command)) + " >/dev/null & echo $!")

    def run(self, *command):
        assert self.ask(" ".join(map(str, command)) + " >/dev/null; echo $?") == 0

    def gather_from(self, command, condition):
        """With -I and --by process: runs the command until its rows have what is waited for, and returns those."""
        pid = self.start(command)
        try:
            return self.gather_until(lambda report: condition(report.of_process(pid))).of_process(pid)
        finally:
            os.kill(pid, signal.SIGKILL)

    def finish(self):
        return finish(self.lockstat)

    def gather_until(self, condition):
        """With -I: adds the intervals' rows to one report, until that has what is waited for."""
        whole, deadline = Report(self.lockstat.stdout.readline()), time.monotonic() + TIMEOUT
        while not condition(whole):
            assert time.monotonic() < deadline, f"it never happened: {whole.rows}"
            whole.rows += Report(self.lockstat.stdout.readline()).rows
        return whole


@contextlib.contextmanager
def traced_shell(*options, traces_shell=True, **shell_options):
    """A shell in which a test starts programs, so that it can wait for their state before it ends the trace."""
    with started("sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True, **shell_options) as shell:
        try:
            with tracing("--format", "json", *["-p", shell.pid] * traces_shell, *options) as lockstat:
                yield TracedShell(shell, lockstat)
        finally:
            os.killpg(shell.pid, signal.SIGKILL)


def await_sleepers(pid, number, function="futex"):
    """Returns once so many threads of the process sleep in that function of the kernel's."""
    def count():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return sum(function in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stack"))
        return 0

    wait_until(lambda: count() >= number)


def trace_hang(options, workload, nr_readers=2, milliseconds=20):
    """Of a workload whose readers of a terminal or a pipe never wake. They have all slept for at least that long."""
    with traced_shell(*options) as shell:
        await_sleepers(shell.start(WORKLOAD, *workload), nr_readers, "_read+")
        time.sleep(milliseconds / 1000)
        return shell.finish()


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


def counting_ends(output, of_all_tasks=True):
    """A prefix that runs a command under perf stat, and a function that returns its count of end events.

    A lower bound must count only the command's. For other tasks, perf now and then gets an event that no BPF program does.
    """
    prefix = in_own_mounts("mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing")
    return [*prefix, "perf", "stat", *["-a"] * of_all_tasks, "-x,", "-o", str(output), "-e", "lock:contention_end", "--"], \
        lambda: int(output.read_text().splitlines()[-1].split(",")[0])
