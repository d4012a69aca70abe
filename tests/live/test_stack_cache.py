"""The stack cache gives the unwinder's stacks, and says so when it does not."""
import pytest

from reports import label
from suites import quick_only
from tracing import WORKLOAD, run, storm, trace

STORM = storm("offset", overlaps=300000)


@pytest.mark.parametrize("options", quick_only([["-v"]], [[], ["-v"], ["-v", "--debug", "no-direct-reads"], ["-v", "--min-wait", "1ns"]]))
def test_every_hit_agrees_with_the_unwinder(options):
    script = f"for s in dup offset signal timer churn; do {WORKLOAD} $s -s 0.2; done; " \
             "stress-ng -q --temp-path /tmp --open 2 --fork 2 --pipe 2 --sock 2 -t 1"
    report = trace("-a", "--stack-cache", "check", *options, "sh", "-c", script)
    cost = report.json["cost"]
    assert cost["cache_checks"] == cost["cache_hits"] > cost["cache_misses"]
    assert report.debug["stack_cache_mismatches"] == 0


def test_the_stacks_are_the_same_with_the_cache_off():
    cached, unwound = trace("-v", *STORM), trace("-v", "--stack-cache", "off", *STORM)
    stacks = [max(report.rows, key=lambda row: row["contended"])["stack"] for report in (cached, unwound)]
    assert stacks[0] == stacks[1] and "ksys_read" in map(label, stacks[0])
    assert cached.json["cost"]["cache_hits"] > cached.json["cost"]["cache_misses"] > unwound.json["cost"]["cache_hits"] == 0


def test_a_small_share_of_hits_is_checked():
    cost = trace(*STORM).json["cost"]
    assert 0 < cost["cache_checks"] <= cost["cache_hits"] / 1000


def test_a_path_with_a_mismatch_is_no_longer_trusted():
    """Every hit is checked and fails, so only a path's first hits count, whichever path comes first."""
    report = trace("-Y", "mutex", "--stack-cache", "check", "--debug", "bad-cache=1000000", *STORM)
    assert 0 < report.debug["stack_cache_mismatches"] == report.json["cost"]["cache_hits"] < 1000
    assert report.rows[0]["contended"] > 20000


def test_the_cost_is_reported(count_ends):
    prefix, ends = count_ends
    assert "waits handled: " in run("-v", *STORM).stdout
    # perf counts on all CPUs, and from before the trace until after it.
    report = trace(*STORM, before=prefix)
    assert 0 < report.count() <= report.json["cost"]["waits_handled"] <= ends()
