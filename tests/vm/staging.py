"""Tracing what the test module stages."""
import shlex
from collections import namedtuple

import pytest

from reports import Report

on, quick_on = pytest.mark.on, pytest.mark.quick_on
KERNELS = ("6.1", "6.12", "rt")
BUILT = ("frame-pointers", "lockdep")
ALL_KERNELS = (*KERNELS, "7.3", *BUILT)
# On the CPU that the module leaves alone.
LOCKSTAT = "taskset 1 lockstat --format json"


def in_step(options, script):
    """The script yields its CPU to lockstat, or it could use up the room for stack copies while that reads unwind rules."""
    return f"""sh -c 'renice -20 $$; exec "$@"' - {LOCKSTAT} {options} sh -c 'renice 19 $$; {script}' 2>/dev/null"""


# The module's name for a case, and its type without and with PREEMPT_RT.
TYPES = {
    "mutex_spin": ("mutex", "rt-mutex"),
    "raw": ("spinlock", "spinlock"),
    "spinlock": ("spinlock", "rt-mutex"),
    "rwlock_r": ("rwlock:R", "rwlock-rt:R"),
    "rwlock_w": ("rwlock:W", "rwlock-rt:W"),
    "mutex_sleep": ("mutex", "rt-mutex"),
    "rwsem_r": ("rwsem:R", "rwlock-rt:R"),
    "rwsem_w": ("rwsem:W", "rwlock-rt:W"),
    "semaphore": ("semaphore", "semaphore"),
    "percpu_r": ("pcpu-sem:R", "pcpu-sem:R"),
    "percpu_w": ("pcpu-sem:W", "pcpu-sem:W"),
    "rtmutex": ("rt-mutex", "rt-mutex"),
    "signal": ("mutex", "rt-mutex"),
    "timeout": ("semaphore", "semaphore"),
    "irq_in_spin": ("spinlock", "spinlock"),
    "irq_in_mutex": ("mutex", "rt-mutex"),
    "spin_in_sem": ("semaphore", "semaphore"),
}
SLEEPING = ("mutex_sleep", "rwsem_r", "rwsem_w", "semaphore", "percpu_r", "percpu_w", "rtmutex")

IN_TMP = "export FOLDER=/tmp; "
SLOW_DISK = """
    for name in configfs crc16 crc32c_generic mbcache jbd2 ext4; do [ ! -e /$name.ko ] || insmod /$name.ko || :; done
    if [ ! -d /disk ]; then
        insmod /null_blk.ko memory_backed=1 irqmode=2 completion_nsec=20000000 gb=1
        /usr/bin/mke2fs -q -t ext4 -b 4096 -J size=4 -E nodiscard /dev/nullb0 16384; mkdir /disk; mount -t ext4 /dev/nullb0 /disk
    fi >&2
    export FOLDER=/disk
"""


class Timing(namedtuple("Timing", "count total max failed")):
    def plus(self, other):
        return Timing(self.count + other.count, self.total + other.total, max(self.max, other.max),
                      self.failed + other.failed)


def stage(*cases):
    return shlex.join(["stage", *cases])


def trace(guest, arguments, before=""):
    """Returns the report. Its `own` attribute has the module's own timings."""
    text, *lines = guest.sh(f"cat /proc/lockstage >/dev/null\n{before} {LOCKSTAT} {arguments}\n"
                            "cat /proc/lockstage").splitlines()
    report = Report(text)
    report.own = {}
    for name, *numbers in map(str.split, lines):
        report.own[name] = Timing(*map(int, numbers)).plus(report.own.get(name, Timing(0, 0, 0, 0)))
    return report


def trace_once(guest, arguments):
    """Like trace(), but cached, for a run that several tests check."""
    if arguments not in guest.memo:
        guest.memo[arguments] = trace(guest, arguments)
    return guest.memo[arguments]


def assert_matches(row, own):
    """The module's clock runs from before each begin event until after its end."""
    assert (row["contended"], row["failed"], row["unfinished"]) == (own.count, own.failed, 0)
    assert 0 < row["wait_total_ns"] <= own.total and row["wait_max_ns"] <= own.max
    assert row["caller"]["module"] == "lockstage"


def row_of(guest, report, kind):
    return report.only(caller=f"wait_{kind}", type=TYPES[kind][guest.machine.is_rt])
