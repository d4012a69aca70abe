"""Running a test again if its failure says nothing about lockstat."""
import os
import time
from pathlib import Path

from _pytest.runner import runtestprotocol

MAX_TRIES = 5
# Of all CPUs' time. A CPU that the hypervisor stops stages other waits than the test asked for.
MAX_STEAL = 0.02


def stolen_seconds():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def assertion_of(report):
    return "\n".join([line[:200] for line in report.longreprtext.splitlines() if line.startswith("E ")][:3])


def run_until_valid(item, nextitem, excuse_of=lambda reports: None):
    """`excuse_of` gives any other reason why the reports of a failed test do not count."""
    for _ in range(MAX_TRIES):
        start, stolen = time.monotonic(), stolen_seconds()
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        steal = (stolen_seconds() - stolen) / (time.monotonic() - start) / os.cpu_count()
        failures = [report for report in reports if report.failed]
        if not failures:
            break
        excuse = excuse_of(reports) or (steal > MAX_STEAL and f"the hypervisor took {steal:.0%} of the CPU time")
        if not excuse:
            break
        print(f"\n{item.name} failed, but {excuse}:\n{assertion_of(failures[0])}")
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    return True
