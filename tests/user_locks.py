"""The locks that tests/programs stages, and what a report of each must say, here and in the guests."""
import re

from reports import Report, label

SHARD = r"cache\.shards\[\]\.mutex"
# The program and its kind of lock, the type of its waits, and the lock's name.
GLIBC = {
    "mutex": ("user-mutex", SHARD), "heap": ("user-mutex", "lock@take"), "recursive": ("user-mutex", SHARD),
    "timed": ("user-mutex", SHARD), "robust": ("user-mutex", SHARD), "pi": ("user-mutex", SHARD),
    "shared": ("user-mutex", "lock@take"), "read": ("user-rwlock:R", "table_lock"),
    "write": ("user-rwlock:W", "table_lock"), "stdio": ("user-lock", "stdio"), "malloc": ("user-lock", "malloc arena"),
}
MUSL = ["mutex", "recursive", "robust", "pi", "read", "write", "stdio"]
OTHERS = {
    "locks-cc std": ("user-mutex", "shop::till"), "locks-cc shared": ("user-rwlock:R", "shop::prices"),
    "locks-cc abseil": ("user-lock", "lock@take"), "locks-rs mutex": ("user-mutex", "locks::TILL.*"),
    "locks-rs read": ("user-rwlock:R", "locks::PRICES.*"), "locks-rs write": ("user-rwlock:W", "locks::PRICES.*"),
    "locks-rs parking-mutex": ("user-mutex", "lock@locks::take"),
    "locks-rs parking-read": ("user-rwlock:R", "lock@locks::take"),
}
STAGED = {**{f"locks {kind}": known for kind, known in GLIBC.items()},
          **{f"locks-static {kind}": GLIBC[kind] for kind in ("mutex", "read", "malloc")},
          **{f"locks-musl {kind}": GLIBC[kind] for kind in MUSL}, "locks-mold read": GLIBC["read"], **OTHERS}

OPTIONS = "-u -Y user --by comm,type,class,caller,holder-comm --format json"


def trace_staged(shell, command):
    """Returns the report, and the time that the program itself measured."""
    own_clock, text = shell(f"f=$(mktemp); lockstat {OPTIONS} --output $f {command}; cat $f; rm $f").split("\n", 1)
    return Report(text), int(own_clock)


def assert_waits(report, own_clock, wait_type, name, caller="take"):
    quick = report.where(comm="quick")
    right = [row for row in quick if row["type"] == wait_type and re.fullmatch(name, label(row["class"])) and
             re.search(caller, row["caller"]["function"] or "")]
    total = report.time(comm="quick")
    assert abs(total / own_clock - 1) <= 0.05, (total, own_clock)
    assert sum(row["wait_total_ns"] for row in right) >= 0.99 * total, \
        str([(row["type"], label(row["class"]), label(row["caller"]), row["wait_total_ns"]) for row in quick])
    assert report.time(**{"comm": "quick", "holder-comm": "slow"}) >= 0.9 * total, report


def assert_idle(report, nr_threads, **keys):
    assert report.time(**keys) < 0.001 * nr_threads * report.json["duration_ns"], report


def hung(shape, nr_threads, options="--format json"):
    """A script that traces a program which was stuck before."""
    return f"""f=$(mktemp); hang {shape} {nr_threads} >$f & until [ -s $f ]; do sleep 0.05; done
        lockstat -u -p $! -d 1 {options} || :; kill $!; rm $f"""
