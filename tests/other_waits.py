"""The kernel's other waits that tests/programs/stalls_other.c stages, here and in the guests."""
import re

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
    blocked, lived, text = printed.split(maxsplit=2)
    report = Report(text)
    report.lived = int(lived)
    return report, int(blocked)


def check_other_wait(shell, stall, seconds=1):
    report, own_clock = trace_stall(shell, "-w --by comm,type,lock,holder-comm", f"{stall} {seconds}")
    wait_type, name, instance = OTHER_WAITS[stall]
    rows = report.where(comm="victim", type=wait_type)
    total = sum(row["wait_total_ns"] for row in rows)
    assert label(rows[0]["lock"]) == name and re.fullmatch(instance, str(rows[0]["lock"]["instance"])), rows[0]
    if stall == "rcu":
        assert {row["holder-comm"] for row in rows} == {"[unknown]"}
    else:
        assert report.time(**{"comm": "victim", "type": wait_type, "holder-comm": "culprit"}) >= 0.8 * total, report
    return total / own_clock


def file_lock_cycle(options):
    """Two processes that each hold the file that the other wants."""
    return in_own_folder(f"""
        hang files 2 >pids & until [ -s pids ]; do sleep 0.05; done
        lockstat -w -p $! --children -d 0.5 {options} || :; kill $!""")
