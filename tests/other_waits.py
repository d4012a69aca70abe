"""The kernel's other waits that tests/programs/stalls_other.c stages, here and in the guests."""
import re
from pathlib import Path

import pytest

from reports import Report, label

# The type, the lock's name, and its instance.
OTHER_WAITS = {
    "flock": ("file-lock", "file_lock", r"run\.lock on \d+:\d+"),
    "fcntl": ("file-lock", "file_lock", r"run\.lock on \d+:\d+, offset 100"),
    "ofd": ("file-lock", "file_lock", r"run\.lock on \d+:\d+, offset 100"),
    "semaphore": ("sysv-sem", "sysv_sem", r"semid \d+"),
    "folio": ("folio", "folio.lock", r"hot on \d+:\d+, offset 0"),
    "socket": ("socket", "sock.sk_lock", r"127\.0\.0\.1:\d+ to 127\.0\.0\.1:\d+"),
    "vma": ("vma", "vma.lock", r"stalls, pid \d+"),
    "rcu": ("rcu", "rcu", "None"),
}


def in_own_folder(script):
    return f"(cd $(mktemp -dp ${{FOLDER:-/var/tmp}}); trap 'rm -r $PWD' EXIT; {script})"


def trace_stall(shell, options, stall, before=""):
    """Returns the report, and the victims' time off the CPU by their own clock. The report's `lived` has their lifetimes."""
    printed = shell(before + in_own_folder(f"lockstat {options} --output .json stalls {stall}; cat .json"))
    blocked, lived, _, text = printed.split(maxsplit=3)
    report = Report(text)
    report.lived = int(lived)
    return report, int(blocked)


OPTIONS = "-w --by comm,type,lock,holder-comm"


def check_other_wait(report, stall):
    wait_type, name, instance = OTHER_WAITS[stall]
    rows = report.where(comm="victim", type=wait_type)
    assert any(label(row["lock"]) == name and re.fullmatch(instance, str(row["lock"]["instance"])) for row in rows), report
    holders = {row["holder-comm"] for row in rows}
    assert holders == {"[unknown]"} if stall == "rcu" else "culprit" in holders


def measure_other_wait(figure, shell, stall, seconds=1):
    """Returns its time, and the victims' own."""
    report, own_clock = trace_stall(shell, OPTIONS, f"{stall} {seconds}")
    victims = {"comm": "victim", "type": OTHER_WAITS[stall][0]}
    if stall != "rcu":
        figure("the culprit's share", report.time(**victims, **{"holder-comm": "culprit"}) / report.time(**victims), least=0.8)
    return report.time(**victims), own_clock


def file_lock_cycle(options):
    """Two processes that each hold the file that the other wants."""
    return in_own_folder(f"""
        hang files 2 >/dev/null & until [ $(grep -c -- '-> FLOCK' /proc/locks) -ge 2 ]; do sleep 0.05; done
        lockstat -w -p $! --children -d 0.2 {options} || :; kill $!""")


def skip_if_it_is_an_rwsem(stall):
    if stall == "vma" and "__vma_start_write" not in Path("/proc/kallsyms").read_text():
        pytest.skip("this kernel's VMA locks are rwsems")
