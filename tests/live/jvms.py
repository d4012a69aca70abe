"""Running tests/programs/java under lockstat."""
import contextlib
import subprocess
import time
from pathlib import Path

from jdks import stacks_in
from tracing import finish, started, tracing, wait_until

CHAIN = r"read .* java.io.FileInputStream.read0 java.io.FileInputStream.read Chain.fill Chain.visit .*java.lang.Thread.run [^[]*"


class Stages:
    """A JVM that runs Stages.java."""

    def __init__(self, process):
        self.process, self.stacks = process, {}
        self.read()
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        self.pid = int(children or process.pid)

    def read(self):
        lines = []
        while (line := self.process.stdout.readline()) != "done\n":
            assert line, "the JVM has exited"
            lines.append(line)
        self.stacks |= stacks_in(lines)

    def waiters(self):
        """The kernel function that each sleeps in."""
        found = []
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if (task / "comm").read_bytes().startswith(b"w:"):
                    found.append((task / "wchan").read_text())
        return found

    def have_waiters_slept(self):
        return all("futex" in function for function in self.waiters())

    def stage(self, scenes):
        print(scenes, file=self.process.stdin, flush=True)
        self.read()
        wait_until(self.have_waiters_slept)


@contextlib.contextmanager
def stages(command, heat="cold"):
    with started(*command, "Stages", heat, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        yield Stages(process)


def trace_scenes(jvm, scenes, *options, is_early=False):
    """Their waits begin before the trace or during it, and are old enough to be looked at for deadlocks."""
    if is_early:
        jvm.stage(scenes)
    with tracing("--format", "json", "-p", jvm.pid, *options) as lockstat:
        if not is_early:
            jvm.stage(scenes)
        time.sleep(0.3)
        return finish(lockstat)
