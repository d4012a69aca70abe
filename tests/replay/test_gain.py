"""What removing a lock's waiting could gain."""
import pytest

from abi import C
from reports import MS, label


def on_machine(script, cpus, free, seconds=1):
    """The script lasts so many seconds, in which so many CPUs are free."""
    end = seconds * 1000
    return f"{script}\n{end} log cpu_time value={cpus * end * MS}\n{end} log idle_time value={int(free * end * MS)}\n{end} end"


def taking_turns(nr, holder="runs", setup="", inner=False):
    """So many threads queue for a lock all the time, and each holds it for 10 ms."""
    names = [f"worker#{number}" for number in range(nr)]
    lines = ["user-mutex gate", "0 " + "; ".join(f"{name} {setup.format(number) or 'runs'}" for number, name in enumerate(names)),
             f"0 {names[0]} takes gate", "0.001 " + "; ".join(f"{name} waits gate" for name in names[1:]), f"0.002 {names[0]} {holder}"]
    for turn in range(1, 100):
        last, next_one = names[(turn - 1) % nr], names[turn % nr]
        lines.append(f"{turn * 10} {last} releases gate; {next_one} gets gate; {last} waits gate; {next_one} {holder}")
    return "\n".join(lines)


def bursts(waiter_then, wait=10, holder="culprit"):
    """In each of ten rounds, the victim waits so long, and then does something else."""
    return "\n".join(["user-mutex gate", "0 victim runs", *(line for start in range(0, 1000, 100) for line in (
        f"{start} {holder} takes gate", f"{start + 0.001} victim waits gate",
        f"{start + wait} {holder} releases gate; victim gets gate; victim releases gate; {holder} idles",
        f"{start + wait + 1} victim {waiter_then}"))])


# The script, the CPUs and the free ones; the factor, the limit, and the end of the sentence.
CASES = {
    "free CPUs": (taking_turns(8), 16, 15, 8, "other-work", "up to 8.0 times the throughput; then the threads' other work is the limit."),
    "few CPUs": (taking_turns(8), 2, 1, 2, "cpu", "up to 2.0 times the throughput; then the CPUs are full, unless the fix also saves work."),
    "one CPU": (taking_turns(8), 1, 0, 1, "cpu", "would hardly raise the throughput: the CPUs are full, unless the fix also saves work."),
    "a fair share beside others": (taking_turns(8), 4, 0, 4 * 8 / (8 + 3), "cpu", "the CPUs are full, unless the fix also saves work."),
    "a quota": (taking_turns(8, setup="has-quota 1.5"), 16, 15, 1.5, "cpu", "then the CPU quota or affinity is the limit."),
    "a quota for each": (taking_turns(8, setup="joins /pod{}").replace("\n0 worker#0 takes", "".join(f"\n0 worker#{n} has-quota 0.5" for n in range(8))
                                                                       + "\n0 worker#0 takes"), 16, 15, 4, "cpu", "the CPU quota or affinity is the limit."),
    "all on one CPU": (taking_turns(4, setup="is-pinned 3"), 16, 15, 1, "cpu", "the CPU quota or affinity is the limit."),
    "each on its own CPU": (taking_turns(4, setup="is-pinned {}"), 16, 15, 4, "other-work", "other work is the limit."),
    "a sleep that only moves": (taking_turns(3, "sleeps"), 2, 2, 3, "holder-sleep", "up to 3.0 times the throughput, if what its holders sleep for can keep up."),
    "a light load": (bursts("idles"), 2, 2, None, "demand", "only latency would improve: by 10.00 ms a wait, and by up to 10.00 ms."),
    "spare workers": (bursts("idles", 60), 2, 1.4, 2.5, "demand", "if faster answers bring more work. Otherwise only latency would improve."),
    "brief pauses": (bursts("idles", 89), 2, 2, 100 / 11, "other-work", "other work is the limit."),
    "other work": (bursts("runs", 20), 4, 3, 1.25, "other-work", "up to 1.3 times the throughput; then the threads' other work is the limit."),
}


@pytest.mark.parametrize("name", CASES)
def test_each_limit(replay, name):
    script, cpus, free, factor, limit, text = CASES[name]
    [finding] = replay.explain(on_machine(script, cpus, free))["findings"]
    assert finding["gain"] == {"at_most": factor and pytest.approx(factor, rel=0.005), "limit": limit}
    assert finding["text"]["gain"].endswith(text)


@pytest.mark.parametrize("percent", [25, 50, 80])
def test_the_next_lock_is_a_limit(replay, percent):
    """Its queue lasts for so much of the time."""
    lines = ["user-mutex gate next", "0 a runs; b runs; " + "; ".join(f"w#{number} runs" for number in range(8))]
    for start in range(0, 1000, 100):
        others = [f"w#{number}" for number in range(8)]
        lines += [f"{start} a takes gate; b takes next", f"{start + 0.001} " + "; ".join(f"{name} waits gate" for name in others[1:]) + "; w#0 waits next",
                  f"{start + percent} b releases next; w#0 gets next; w#0 releases next; w#0 waits gate; b waits gate"]
        holder = "a"
        for name in *others[1:], "w#0", "b":
            lines.append(f"{start + 95} {holder} releases gate; {name} gets gate")
            holder = name
        lines.append(f"{start + 95} b releases gate")
    first = replay.explain(on_machine("\n".join(lines), 64, 60))["findings"][0]
    assert (label(first["lock"]), first["gain"]) == ("gate", {"at_most": pytest.approx(100 / percent, rel=0.005), "limit": "lock"})
    assert first["text"]["gain"].endswith("then next is the limit.")


def test_the_time_before_a_lock_is_inferred_is_not_taken_for_work(replay):
    """Eight threads count as waiting from 0.25 s on. Four get the lock, and run for 3.2 s in all."""
    script = "\n".join([*(f"0 worker#{index} idles at enter" for index in range(8)), f"250 log inference id=0 value={1 << 32 | C.IS_EARLY_PLACE | 1}",
                        *(f"{600 + 400 * index} worker#{index} runs" for index in range(4))])
    [finding] = replay.explain(on_machine(script, 16, 14.4, seconds=2))["findings"]
    assert finding["gain"] == {"at_most": pytest.approx(8 * 1.75 / 3.2, rel=0.005), "limit": "other-work"}


def test_a_saved_profile_keeps_it_and_without_evidence_nothing_is_said(replay):
    def gain(*arguments):
        return replay.read(*arguments, "--explain").json["findings"][0]["gain"]
    live = replay.explain(on_machine(taking_turns(8), 2, 1), "--save saved")["findings"][0]["gain"]
    assert gain("saved") == live is not None
    replay.output("merge --save twice saved saved")
    assert gain("twice") is None
    assert "gain" not in replay.table(f"{taking_turns(8)}\n1000 end", "--explain")


def test_a_hang_has_none(replay):
    [finding] = replay.explain(on_machine("user-mutex gate\n0 holder takes gate\n1 victim waits gate", 2, 1))["findings"]
    assert (finding["cause"], finding["gain"]) == ("hung", None)


def test_sampled_spinning_counts_as_waiting(replay):
    script = "mutex gate\n0 victim runs; holder takes gate\n1 victim waits gate at update\n" \
             "101 holder releases gate; victim gets gate; victim releases gate\n900 victim is-sampled 40 gate at update"
    [finding] = replay.explain(on_machine(script, 4, 2))["findings"]
    assert finding["gain"]["at_most"] == pytest.approx(1 / (1 - finding["wait_total_ns"] / (1000 * MS)), rel=0.005)
    assert finding["wait_total_ns"] > 400 * MS


def test_spare_threads_beside_full_cpus_are_no_light_load(replay):
    lines = ["user-mutex gate", "0 culprit runs"]
    for number in range(4):
        start, name = number * 250, f"worker#{number}"
        lines += [f"{start} {name} runs; culprit takes gate", f"{start + 1} {name} waits gate",
                  f"{start + 11} culprit releases gate; {name} gets gate; {name} releases gate; culprit idles", f"{start + 249} {name} idles"]
    lines[1] += "; " + "; ".join(f"worker#{number} idles" for number in range(4))
    assert [replay.explain(on_machine("\n".join(lines), cpus, cpus - 1))["findings"][0]["gain"]["at_most"] for cpus in (1, 8)] == \
        [pytest.approx(1, abs=0.05), None]
