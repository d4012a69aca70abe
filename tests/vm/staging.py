"""Tracing what the test module stages."""
import shlex
from collections import namedtuple

import pytest

from reports import Report

on, always_on = pytest.mark.on, pytest.mark.always_on
KERNELS = ("6.1", "6.12", "rt")
BUILT = ("frame-pointers", "lockdep")
ALL_KERNELS = (*KERNELS, "7.3", *BUILT)
# On the CPU that the module leaves alone.
LOCKSTAT = "taskset 1 lockstat --format json"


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
    assert (row["contended"], row["failed"], row["unfinished"]) == (own.count, own.failed, 0)
    assert row["wait_total_ns"] == pytest.approx(own.total, rel=0.02)
    assert row["caller"]["module"] == "lockstage"
