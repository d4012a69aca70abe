"""The locks that tests/programs stages, and what a report of each must say, here and in the guests."""
import re

from reports import Report, label

SHARD = r"cache\.shards\[\]\.mutex"
# The program and its kind of lock, the type of its waits, and the lock's name.
GLIBC = {
    "mutex": ("user-mutex", SHARD), "heap": ("user-mutex", "lock@take"), "recursive": ("user-mutex", SHARD),
    "timed": ("user-mutex", SHARD), "robust": ("user-mutex", SHARD), "pi": ("user-mutex", SHARD),
    "pi-timed": ("user-mutex", SHARD), "shared": ("user-mutex", "lock@take"), "read": ("user-rwlock:R", "table_lock"),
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

OPTIONS = "-u -Y user --by comm,type,class,caller,holder-comm,process --format json"


def trace_staged(shell, command):
    """Returns the report, and the time that the program itself measured."""
    own_clock, text = shell(f"f=$(mktemp); lockstat {OPTIONS} --output $f {command}; cat $f; rm $f").split("\n", 1)
    return Report(text), int(own_clock)


def trace_each(shell, commands, arguments=""):
    """Runs them in turn in one trace, as loading the hooks takes longer. Returns a report and a time for each."""
    script = "".join(f"{command} {arguments} & wait; echo $!; " for command in commands)
    *lines, text = shell(f"f=$(mktemp); lockstat {OPTIONS} --output $f sh -c '{script}'; cat $f; rm $f").splitlines()
    report = Report(text)
    return {command: (report.of_process(int(pid)), int(own_clock))
            for command, own_clock, pid in zip(commands, lines[::2], lines[1::2], strict=True)}


def rows_of_lock(report, wait_type, name, caller):
    return [row for row in report.where(comm="quick", type=wait_type)
            if re.fullmatch(name, label(row["class"])) and re.search(caller, row["caller"]["function"] or "")]


def has_lock(report, wait_type, name, caller="take"):
    """Whether the quick threads have waited for that lock, and behind the slow one."""
    return any(row["holder-comm"] == "slow" for row in rows_of_lock(report, wait_type, name, caller))


def assert_no_sleep_is_taken_for_a_lock(report):
    """The idle threads of the C and C++ programs contend only for their libraries' own locks, and never give up."""
    rows = [row for row in report.where(comm="idle") if row["contended"] is not None and not row["class"]["name"].startswith("_rtld_global")
            and not (row["type"] == "user-spinlock" and row["class"]["name"].startswith("lock@libabsl_"))]
    assert {row["type"] for row in rows} <= {"user-lock"} and not any(row["failed"] for row in rows), rows


def measure_waits(figure, report, own_clock, wait_type, name, caller="take"):
    total = report.time(comm="quick")
    figure.ratio("time, over the program's own", total, own_clock, 0.05)
    figure("share with the right lock and caller",
           sum(row["wait_total_ns"] for row in rows_of_lock(report, wait_type, name, caller)) / total, least=0.99)
    figure("share with the right holder", report.time(**{"comm": "quick", "holder-comm": "slow"}) / total, least=0.9)


def measure_idling(figure, report, nr_threads, name="idle threads' time on locks", **keys):
    figure(name, report.time(**keys) / nr_threads / report.json["duration_ns"], most=0.001)


def hung(shape, nr_threads, options="--format json"):
    """A script that traces a program which was stuck before."""
    return f"""f=$(mktemp); hang {shape} {nr_threads} >$f & until [ -s $f ]; do sleep 0.05; done
        lockstat -u -p $! -d 0.2 {options} || :; kill $!; rm $f"""
