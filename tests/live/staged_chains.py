"""Programs with a known chain of calls, in the places where that is hard to follow."""
import platform
import re

from chains import CHAIN, LANGUAGES, text_of
from tracing import PROGRAMS, trace

IN_CONTAINER = "unshare -mpf --kill-child sh -c 'mount -t tmpfs none /mnt; cp chain library.so /mnt; exec /mnt/chain /mnt/library.so read {}'"
WITH_OWN_TMP = "unshare -m sh -c 'mount -t tmpfs none /tmp; exec ./jit %s'"

# The command, the chain, and the least share of the waiting that must have all of it.
CHAINS = {
    "stripped-library": ("./chain ./library.so read {}", CHAIN, 0.99),
    "container": (IN_CONTAINER, CHAIN, 0.9),
    **{program: (f"{PROGRAMS}/{program}", chain, 0.99) for program, chain in LANGUAGES.items()},
}
if platform.machine() == "x86_64":
    CHAINS |= {
        "signal-handler": ("./chain ./library.so signal {}", r"read contend on_signal (\S+ )+raise inner library\.so pass_through \S+ \S+ \S+", 0.9),
        "realigned-stack": ("./chain ./library.so aligned {}", CHAIN.replace("contend", "contend realign"), 0.9),
        # Generated code is named only by a perf map that can be trusted.
        **{f"jit-{kind}": (WITH_OWN_TMP % kind, rf"read contend {name} enter \S+ \S+", 0.9)
           for kind, name in [("map", r"Shop\.visit \(compiled\)"), ("fifo", "anonymous"), ("foreign", "anonymous")]},
    }


def trace_compiles():
    """Returns the report, and its rows whose stacks reach their program's start."""
    script = "seq 400 | xargs -P $((2 * $(nproc))) -I. gcc -c -x c /dev/null -o /dev/null"
    report = trace("-Uv", "--by", "syscall,caller", "--max-stack", 1, "sh", "-c", script)
    return report, [row for row in report.rows if re.search(r"(_start\w*|_dl_\w+) [^[]*$", text_of(row["stack"]) + " ")]
