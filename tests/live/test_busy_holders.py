"""Holders of busy locks and of many waiters, and what the rows say of them."""
import json
import re
import subprocess
import time

import pytest

from incidents import time_asleep_in
from reports import MS, Report
from suites import full, quick_only
from tracing import WORKLOAD, await_sleepers, descriptors, open_files, run, started, storm, trace, traced_shell, tracing, wait_until

ALWAYS_SAMPLED = "holder-quota=1"


@pytest.mark.parametrize("threads, switch", quick_only([(2, "no-release"), (32, "no-mmap-events")], [
    (threads, switch) for threads in (2, 8, 32, 256) for switch in ("no-mmap-events", "no-release")]))
def test_a_storm_has_holders_with_states(threads, switch):
    report = trace("--by", "holder-comm", "-Y", "mutex", "--debug", switch, *storm("offset", threads, 100000))
    assert report.labels("holder-comm") <= {"workload", "[unknown]"} and report.only(**{"holder-comm": "workload"})["running_ns"] > 0


def test_sampled_blame_is_marked_and_adds_up_to_the_waiting(tmp_path):
    report = trace("-o", "-Y", "mutex", "--save", tmp_path / "saved", *storm("offset", 8, 100000))
    assert any("were sampled" in note for note in report.json["notes"])
    assert sum(row["estimated_ns"] for row in report.rows) > 0
    assert report.time() == Report(run("-i", tmp_path / "saved", "--format", "json").stdout).time()
    assert Report(run("-i", tmp_path / "saved", "-o", "--format", "json").stdout).rows == report.rows


@pytest.mark.parametrize("switch", quick_only([ALWAYS_SAMPLED], [ALWAYS_SAMPLED, f"{ALWAYS_SAMPLED},no-release"]))
def test_a_stall_amid_a_storm_has_its_holder_and_reason_even_if_it_never_ends(switch):
    with traced_shell("--by", "holder-comm", "-Y", "mutex", "--debug", switch) as shell:
        pid = shell.start(WORKLOAD, "stall", 60000)
        await_sleepers(pid, 1, "handle_userfault")
        await_sleepers(pid, 8, "fdget_pos")
        time.sleep(0.1)
        row = shell.finish().only(**{"holder-comm": "holder"})
    assert row["hold_max_ns"] >= 100 * MS and time_asleep_in("handle_userfault", row) >= 8 * 100 * MS


@full
def test_thousands_of_waiters_are_charged_to_their_holder():
    report = trace("-o", "-Y", "mutex", WORKLOAD, "queue", 100, 5000)
    row = report.only(holder="holder")
    assert row["contended"] == 5000 and row["holds"] == 1
    assert row["wait_total_ns"] >= 5000 * 100 * MS
    assert report.count() < 100 * 5000


def test_hold_times_are_those_of_the_workload():
    report = trace("--by", "holder-comm", "-Y", "mutex", "-S", "n_tty_read", WORKLOAD, "hold", 40, 200, 80)
    took, row = list(map(int, report.printed.split())), report.only(**{"holder-comm": "holder"})
    assert row["holds"] == 3
    assert 320 * MS <= row["hold_total_ns"] <= sum(took) and 200 * MS <= row["hold_max_ns"] <= max(took)


def test_states_add_up_and_only_tables_show_handover_apart(tmp_path):
    saved = tmp_path / "saved"
    table = run("-o", "--save", saved, *storm("offset", 32, 100000)).stdout
    states = [re.findall(r"(\d+)% (?:running|runnable|asleep|state unknown)(?=[,;]|$| +\[)", line)
              for line in table.splitlines()
              if re.search(r"\d+   (workload|\[unknown\])", line) and line.split()[1:3] != ["0", "ns"]]
    assert len(states) >= 2 and {sum(map(int, shares)) for shares in states} == {100}
    assert "[handover]" in table and "[handover]" in run("-i", saved, "-o").stdout
    assert "[handover]" in run("-i", saved, "--format", "html").stdout
    for form in ["--format", "json"], ["--format", "csv"], ["-x,"]:
        printed = run("-i", saved, "-o", *form).stdout
        assert "[unknown]" in printed and "[handover]" not in printed


def test_o_beside_holder_keys_gets_a_hint():
    assert "leave out -o" in run("-o", "--by", "holder-cgroup,cgroup", "true").stderr
    assert "leave out -o" not in run("-o", "--by", "cgroup", "true").stderr


def watched_locks(pid):
    """How many of the hooks' counts of waiters are not 0."""
    ids = [each.get("map_id") for each in descriptors(pid)]
    maps = json.loads(subprocess.run(["bpftool", "-j", "map"], capture_output=True, check=True).stdout)
    [watches] = [each["id"] for each in maps if each.get("name") == "lock_watches" and str(each["id"]) in ids]
    dump = json.loads(subprocess.run(["bpftool", "-j", "map", "dump", "id", str(watches)], capture_output=True,
                                     check=True).stdout)
    return sum(entry["value"][:4] != ["0x00"] * 4 for entry in dump)


def test_lost_ends_do_not_leave_locks_watched():
    with tracing("-ao", "-I", "100ms", "--output", "/dev/null", "--debug", "drop-end=200") as tracer:
        with started(WORKLOAD, "hold", 9000):
            wait_until(lambda: watched_locks(tracer.pid))
        subprocess.run([WORKLOAD, "queue", "20", "300"], check=True)
        wait_until(lambda: not watched_locks(tracer.pid))


def test_the_mmap_hooks_run_only_while_they_are_cheap_or_needed():
    def links():
        return open_files(tracer.pid).count("anon_inode:bpf_link")
    with tracing("-ao", "--output", "/dev/null") as tracer:
        attached = links()
        with started(WORKLOAD, "mmap", "-n", 1, "-s", 30):
            wait_until(lambda: links() == attached - 2)
            with started(WORKLOAD, "convoy", 30):
                wait_until(lambda: links() == attached)
