"""The folded, pprof and trace formats, each checked with a program that reads it."""
import csv
import json
import re
from pathlib import Path

import pytest

from samples import PROFILE, RECORDING, SYMBOLS, edited, output, read, refusal, run

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
# The total of the recording's three waits for raw_lock, as measured by the test module.
RAW_LOCK_MS = pytest.approx(17.548366, rel=0.03)


def test_flamegraph_pl_draws_the_folded_stacks(tool):
    folded = output("-i", PROFILE, "--format", "folded")
    [line] = [line for line in folded.splitlines() if "wait_raw" in line]
    assert line.startswith("ret_from_fork_asm;ret_from_fork;kthread;")
    waited = read(PROFILE).time(caller="wait_raw")
    assert line.endswith(f";wait_raw [lockstage];raw_lock (spinlock) {waited}")
    drawn = tool("perl", FLAMEGRAPH, input=folded)
    assert f"raw_lock (spinlock) ({waited:,} samples" in drawn
    assert f"all ({read(PROFILE).json['totals']['wait_total_ns']:,} samples" in drawn


def test_a_name_cannot_add_a_frame(tmp_path):
    path = edited(tmp_path / "odd", "update tasks set comm = 'a;b' || char(10) where comm = 'first'")
    assert "\na\\x3bb\\x0a;entry_" in output("-i", path, "--format", "folded", "-t")


def test_go_tool_pprof_reads_values_labels_and_stacks(tool, tmp_path):
    path = tmp_path / "profile.pb.gz"
    output("-i", PROFILE, "--output", path)
    row = read(PROFILE).only(caller="wait_raw")
    raw = tool("go", "tool", "pprof", "-raw", path)
    assert "contentions/count delay/nanoseconds" in raw
    assert re.search(rf"\b{row['contended']} +{row['wait_total_ns']}: ", raw)
    traces = tool("go", "tool", "pprof", "-traces", "-tagfocus", "lock=raw_lock", path)
    assert dict(re.findall(r"^ +(\w+):  (\S+)$", traces, re.M)) == \
        {"lock": "raw_lock", "type": "spinlock", "process": "stage-waiter", "cgroup": "/"}
    assert re.search(r"wait_raw \[lockstage\]\s+stage_descend", traces) and "stage_waiter [" in traces


def test_with_holders_pprof_has_their_stacks(tool, tmp_path):
    path = tmp_path / "profile.pprof"
    output("-i", PROFILE, "-o", "--output", path)
    traces = tool("go", "tool", "pprof", "-traces", "-tagfocus", "holder=stage-holder", path)
    assert "stage_holder [lockstage]" in traces and "stage_waiter [" not in traces


@pytest.mark.parametrize("source", [(PROFILE,), (RECORDING, *SYMBOLS)])
def test_a_trace_has_a_slice_for_each_single_wait(source):
    events = json.loads(output("-f", "--format", "trace", "-i", *source))["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    waits = read(*source, "--slowest", 1000).json["slowest"]
    assert sorted(round(1000 * each["dur"]) for each in slices) == sorted(each["wait_ns"] for each in waits)
    assert len(slices) == (5 if source == (PROFILE,) else read(*source).count())
    if source != (PROFILE,):
        raw = [each["dur"] / 1000 for each in slices if each["name"] == "raw_lock"]
        assert (len(raw), sum(raw)) == (3, RAW_LOCK_MS)
    named = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    assert {(each["pid"], each["tid"]) for each in slices} == named


def test_chromes_trace_viewer_imports_every_slice(browser, tool, tmp_path):
    viewer = Path(tool("go", "env", "GOROOT").strip(), "src/cmd/trace/static")
    if not viewer.exists():
        pytest.skip("this Go does not ship the viewer")
    (tmp_path / "viewer.html").write_text(f'<script src="{viewer.as_uri()}/webcomponents.min.js"></script>' +
                                          (viewer / "trace_viewer_full.html").read_text())
    browser.get((tmp_path / "viewer.html").as_uri())
    warnings, slices = browser.execute_script("""
        const model = new tr.Model();
        new tr.importer.Import(model).importTraces([arguments[0]]);
        return [model.importWarnings, model.getAllThreads().flatMap(
            (thread) => thread.sliceGroup.slices.map((slice) => [slice.title, slice.duration]))];
        """, output("-fi", RECORDING, *SYMBOLS, "--format", "trace"))
    browser.get_log("browser")
    report = read(RECORDING, *SYMBOLS, "-l")
    assert warnings == [] and len(slices) == report.count()
    waited = sum(ms for name, ms in slices if name == "raw_lock")
    assert waited == pytest.approx(report.time(lock="raw_lock") / 1e6) and waited == RAW_LOCK_MS


def test_formats_that_cannot_tell_of_losses_warn(tmp_path):
    path = edited(tmp_path / "lossy", "update failures set count = 3 where reason = 0")
    assert "3 of" in run("-i", path, "--format", "folded").stderr


def test_metrics_have_a_bounded_number_of_series(tool, tmp_path):
    paths = [edited(tmp_path / str(i), f"update locks set name = name || '\"\\{i}'") for i in range(70)]
    text = output("merge", "--format", "prometheus", "--lock-cgroup", *paths)
    tool("promtool", "check", "metrics", input=text)
    counts = re.findall(r"^lockstat_wait_seconds_count\{class=\"(.*?)\",.* (\d+)$", text, re.M)
    assert 250 <= len(counts) < 265 and "other" in dict(counts)
    assert sum(int(count) for _, count in counts) == 70 * read(PROFILE).count()


@pytest.mark.parametrize("sign", "=+-@")
def test_no_cell_of_csv_starts_a_formula(tmp_path, sign):
    path = edited(tmp_path / "odd", f"update frames set function = '{sign}1'; update tasks set comm = '{sign}1'")
    rows = list(csv.reader(output("-i", path, "--by", "comm,stack", "--format", "csv").splitlines()))
    assert len(rows) > 1 and not [cell for row in rows for cell in row if cell.startswith(sign)]


def test_a_failed_run_keeps_a_link_to_an_output_that_does_not_exist_yet(tmp_path):
    (tmp_path / "latest").symlink_to("report")
    assert "missing" in refusal("-i", tmp_path / "missing", "--output", tmp_path / "latest")
    assert (tmp_path / "latest").is_symlink()
