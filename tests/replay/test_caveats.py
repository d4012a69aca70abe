"""Each note on the kernel, the machine and lockstat's estimates is there exactly when it applies."""
import pytest

from abi import C
from edits import replay_edited
from event_log import TASK_SLOTS
from reports import MS

WAIT = "1 holder takes gate; waiter waits gate\n3 holder releases gate; waiter gets gate"
FEW_FEATURES = f"0 log feature id={C.FEATURE_RUN_DELAY}\n0 log feature id={C.FEATURE_LOCKDEP_MUTEXES} value=1\n0 log page_origin"


def assert_notes(notes, *phrases):
    """There is one note with each phrase, and no other."""
    found = [[phrase for phrase in phrases if phrase in note] or [note] for note in notes]
    assert sorted(found) == sorted([phrase] for phrase in phrases)


CASES = {
    "few features": (FEW_FEATURES, "-l", "has lockdep", "no run-queue delay", "slab objects"),
    "few that matter": (f"{FEW_FEATURES}\n0 log feature id={C.FEATURE_PREEMPT_RT} value=1", "-Y rwsem"),
    "preempt count": (f"0 log machine nr_cpus=2 nr_task_slots={TASK_SLOTS}", "", "preempt count"),
    "native spinlocks": (f"0 log spinlocks value={C.SPINLOCKS_NATIVE}", ""),
    "virt_spin_lock": (f"0 log spinlocks value={C.SPINLOCKS_VIRT}", "", "this guest uses virt_spin_lock"),
    "either": (f"0 log spinlocks value={C.SPINLOCKS_NATIVE_OR_VIRT}", "", "may use virt_spin_lock"),
    "unknown spinlocks": ("0 log spinlocks value=99", "", "cannot tell whether"),
    "--min-wait": ("", "--min-wait 1us", "untraced spinning is not sampled"),
    "no sampling": ("", "--min-wait 1us --spin-sample 0"),
    "overflow without -L": (f"5 log sums row={C.OVERFLOW_ROW} sums.count=1 sums.total=9", ""),
    "sole writer": (f"5 log counter id={C.COUNT_SOLE_WRITER} value=1", "", "met no other writer"),
    "no room for stacks": (f"5 log counter id={C.COUNT_NO_USER_STACK} value=1", "", "the table of stacks was full"),
    "sampled user waits": ("user-mutex gate\n1 one stands-for 3 10 gate", "-u", "waits under 1 ms for busy user locks were sampled"),
    "sampled user stacks": ("mutex gate\n1 one stands-for 3 10 gate", "-U", "the user stacks of waits under 1 ms"),
    "exact holders": (f"user-mutex gate\n{WAIT}", "-uo"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_note_has_its_condition(replay, case):
    script, options, *phrases = CASES[case]
    assert_notes(replay(f"{script}\n10 end", options).json["notes"], *phrases)


@pytest.mark.parametrize("kind", ["mutex", "user-mutex", "file-lock"])
def test_sampled_holders_do_not_make_the_waits_estimates(replay, kind):
    edit = f"^holder_event kind={C.HOLDER_WAIT_END} .*", rf"\g<0> flags={C.END_ESTIMATED}"
    assert_notes(replay_edited(replay, f"{kind} gate\n{WAIT}\n10 end", "-uwo", edit)["notes"], "the holders of busy locks were sampled")


def test_a_kernel_without_symbols_gets_a_note(replay):
    assert_notes(replay_edited(replay, "10 end", "", ("^symbol .*", ""))["notes"], "without kernel symbols, untraced spinning")


@pytest.mark.parametrize("kind, longest, steal, is_noted", [
    ("SPINLOCK", MS, (0, 0), False), ("SPINLOCK", MS - 1, (5, 6), False), ("MUTEX", MS, (5, 6), False),
    ("SPINLOCK", MS, (5, 5), True), ("SPINLOCK", 10 * MS, (5, 5), False), ("RWLOCK_READ", 10 * MS, (0, 1), True)])
def test_a_long_spin_may_be_steal_time_if_that_rose_or_could_have_within_a_tick(replay, kind, longest, steal, is_noted):
    """/proc/stat counts in ticks of 10 ms. A second row has a shorter wait."""
    rows = "".join(f"""
        10 log row id={row} row.lock={row} row.type={getattr(C, f"WAIT_{kind}")}
        10 log sums row={row} sums.count=1 sums.total={length} sums.max={length}""" for row, length in ((1, longest), (2, 100)))
    report = replay(f"0 log steal_time id=1 value={steal[0]}{rows}\n20 log steal_time id=1 value={steal[1]}\n30 end")
    assert_notes(report.json["notes"], *["has steal time"] * is_noted)


def test_steal_time_of_an_earlier_interval_does_not_explain_a_long_spin(replay):
    reports = replay.intervals(f"""
        0   log steal_time id=1 value=5
        50  log steal_time id=1 value=6
        150 log row id=1 row.lock=1 row.type={C.WAIT_SPINLOCK}
        150 log sums row=1 sums.count=1 sums.total={20 * MS} sums.max={20 * MS}
        190 end""", "-I 100ms")
    assert [report.json["notes"] for report in reports] == [[], []]


def test_only_an_interval_of_half_a_second_in_which_lockstat_was_costly_says_so(replay):
    """The hooks' time counts too. The last interval is just too short."""
    costly, cheap, short = replay.intervals(f"""
        100  log own_cpu_time value={30 * MS}
        100  log counter id={C.COUNT_HOOKS_NS} value={40 * MS}
        1100 log own_cpu_time value={500 * MS}
        1499 end""", "-o -I 500ms")
    assert_notes(costly.json["notes"], "about 7% of this machine's CPU time")
    assert costly.json["notes"][0].endswith("leaving out the holders") and cheap.json["notes"] == short.json["notes"] == []


@pytest.mark.parametrize("milliseconds, is_shown", [(200, False), (201, True)])
def test_an_explanation_mentions_a_cost_of_over_a_tenth_of_the_machine(replay, milliseconds, is_shown):
    table = replay.table(f"500 log own_cpu_time value={milliseconds * MS}\n1000 end", "--explain")
    assert ("lockstat itself took" in table) == is_shown


def test_a_format_without_notes_warns_of_the_kernels_limits_but_not_of_what_the_options_chose(replay):
    script = f"{FEW_FEATURES}\n0 log spinlocks value={C.SPINLOCKS_VIRT}\n0 log machine nr_cpus=2 nr_task_slots={TASK_SLOTS}\n10 end"
    said = replay.run(replay.log(script, "-l --min-wait 1us --format csv")).stderr
    assert all(words in said for words in ("lockdep", "run-queue delay", "slab objects", "virt_spin_lock", "preempt count"))
    assert "untraced spinning is not sampled" not in said
