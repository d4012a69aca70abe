"""--save, and recordings that this machine's perf makes."""
import collections
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from chains import CHAIN, share_with
from reports import MIX, ROOT, label
from suites import full, quick_only
from tracing import PROGRAMS, TIMEOUT, WORKLOAD, contend_in_bpf, in_own_mounts, run, trace, tracing

EVENTS = ("-e", "lock:contention_begin", "-e", "lock:contention_end")
STORM = ("--", WORKLOAD, "offset", "-c", "10000", "-N", "stormy")
TRACEFS = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing"


@pytest.fixture
def perf(tmp_path, monkeypatch, count_ends):
    """Runs perf in a temporary folder, which is also its HOME."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))

    def run_perf(*args, setup=":", **options):
        # Given a pipe, perf would write its recording there, or read one from it.
        with open("printed", "w+") as printed:
            subprocess.run([*in_own_mounts(f"{TRACEFS}; {setup}"), "perf", *args], check=True,
                           timeout=TIMEOUT, stdin=subprocess.DEVNULL,
                           **{"stdout": printed, "stderr": printed, **options})
        return Path("printed").read_text()
    return run_perf


@pytest.mark.parametrize("view", quick_only(["-ov --slowest 9", "-l -E 9"], [
    "", "-v --hist", "-l -E 9", "-ov --slowest 9", "-t -x,", "--by cgroup,process --format json", "--format folded"]))
def test_a_saved_profile_prints_what_the_live_run_did(tmp_path, view):
    live = run("-a", "--save", tmp_path / "saved", *view.split(), *MIX, "-t", 1)
    again = run("-i", tmp_path / "saved", *view.split())
    assert again.stdout == live.stdout and len(live.stdout) > 500


def test_a_profile_is_read_without_privileges(tmp_path):
    live = trace("--save", tmp_path / "saved", WORKLOAD, "hold", 50)
    with open(tmp_path / "saved") as saved:
        report = trace("-i", "-", "-t", stdin=saved,
                       before=["setpriv", "--bounding-set=-all", "--inh-caps=-all"])
    assert report.count() == live.count() and report.time(thread="waiter") >= 50e6


def test_an_unwritable_path_costs_no_trace(tmp_path):
    done = run("--save", tmp_path / "no/file", "touch", tmp_path / "ran")
    assert done.returncode == 125 and "--save" in done.stderr and not os.listdir(tmp_path)


def test_a_killed_run_leaves_the_old_profile(tmp_path):
    (tmp_path / "saved").write_text("old")
    with tracing("--save", tmp_path / "saved"):
        pass
    assert os.listdir(tmp_path) == ["saved"] and (tmp_path / "saved").read_text() == "old"


@pytest.mark.parametrize("recording", quick_only(["lock record"], [
    "lock record", "record -g", "record -g -a -z", "record -g -a -k mono --all-cgroups -d -W -I --phys-data",
    "record --call-graph dwarf,64 --all-cgroups --sample-identifier -e cpu-clock",
    "record -g -s --running-time --buildid-mmap", "record -g -a --threads", "record -g -a --threads=package -z",
    "record -g --overwrite", "record -g --tail-synthesize --switch-events",
]))
def test_the_count_is_what_perf_script_shows(perf, recording):
    perf(*recording.split(), "-m", "16M", *(EVENTS if "lock " not in recording else ()), *STORM)
    events = collections.Counter(perf("script", "-F", "event", "-G").split())
    report = trace("-i", "perf.data", "--by", "caller,thread" + ",cgroup" * ("cgroups" in recording))
    ends = report.count() - sum(row["unfinished"] for row in report.rows)
    # Now and then perf exits without flushing its compressor. A wait that spans the cut is then counted as bad.
    left_out = report.debug["contended"] if "-z" in recording and "is cut short" in str(report.json["notes"]) else 0
    counted = ends + report.debug["began_before_tracing"] + report.debug["acquired"]
    assert 100 < counted <= events["lock:contention_end:"] <= counted + left_out
    assert report.debug["bad"] < ends / 100
    assert report.count(thread="stormy", caller="fdget_pos") + \
        report.count(thread="stormy", caller="__fdget_pos") > ends / 2
    assert all(row.get("cgroup", "/")[0] == "/" or label(row["thread"])[0] == "[" for row in report.rows)


def test_times_agree_with_perf_lock_contention(perf):
    # perf skips a fixed number of frames, so a tracer that came or went meanwhile would split its row.
    with tracing("-a", "--by", "type"):
        perf("lock", "record", "--", WORKLOAD, "hold", "20", "70", "130")
    shown = re.search(r"(\d+) +([\d.]+) ms +([\d.]+) ms +[\d.]+ ms +mutex", perf("lock", "contention"))
    row = trace("-i", "perf.data").only(caller="n_tty_read")
    assert (row["contended"], row["wait_total_ns"] / 1e6, row["wait_max_ns"] / 1e6) == \
        pytest.approx(tuple(map(float, shown.groups())), abs=0.01)


@full
@pytest.mark.parametrize("options", ["-g", "-gz"])
def test_a_pipe_has_names_and_counts(perf, tmp_path, options):
    with open(tmp_path / "piped", "wb") as piped:
        perf("record", options, *EVENTS, "-o", "-", "--", "sh", "-c", f"{WORKLOAD} hold 9 9 >&2",
             stdout=piped)
    with subprocess.Popen(["cat", tmp_path / "piped"], stdout=subprocess.PIPE) as cat:
        assert trace("-i", "-", stdin=cat.stdout).count(caller="n_tty_read") == 2


@full
@pytest.mark.parametrize("to_pipe", [False, True])
@pytest.mark.parametrize("symbols", [(), ("--kallsyms", "/proc/kallsyms")])
def test_an_overwritten_recording_has_names(perf, to_pipe, symbols):
    command = "--", "sh", "-c", f"{WORKLOAD} hold 9 9 >&2"
    with open("piped", "wb") as piped:
        perf("record", "-g", "--overwrite", *EVENTS, "-o", "-" if to_pipe else "perf.data", *command, stdout=piped)
    with subprocess.Popen(["cat", "piped" if to_pipe else "perf.data"], stdout=subprocess.PIPE) as cat:
        report = trace("-i", "-", "--by", "caller,thread", *symbols, stdin=cat.stdout)
    assert report.count(caller="n_tty_read", thread="waiter") == 2


def test_the_running_kernels_symbols_do_not_fit_another_kernels_recording():
    done = run("-fi", ROOT / "tests/data/staged.data", "--kallsyms", "/proc/kallsyms")
    assert done.returncode == 125 and "does not fit" in done.stderr


def test_a_recording_without_stacks_says_so_and_has_its_threads(perf):
    perf("record", *EVENTS, "--", WORKLOAD, "hold", "30")
    assert "Record with -g" in run("-i", "perf.data").stdout
    assert trace("-i", "perf.data", "-t").time(thread="waiter") >= 30e6


def test_holders_are_inferred_from_a_recording(perf):
    perf("lock", "record", "-a", "--", WORKLOAD, "crowd", "0.5", "32")
    report = trace("-i", "perf.data", "-o", "-Y", "mutex")
    assert report.rows[0]["evidence"] != "observed" and report.time() == \
        trace("-i", "perf.data", "-Y", "mutex").time()


def test_lost_records_are_reported(perf):
    perf("record", "-g", "-m", "1", *EVENTS, "--", WORKLOAD, "offset", "-c", "30000")
    lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", perf("script", "--show-lost-events", "-G"))))
    report = trace("-i", "perf.data")
    assert report.debug["lost_records"] >= lost > 0 and "perf lost" in report.json["notes"][0]


def test_another_users_recording_needs_force(perf):
    perf("record", "-g", *EVENTS, "true")
    os.chown("perf.data", 12345, -1)
    assert "give -f" in run("-i", "perf.data").stderr and run("-f", "-i", "perf.data").returncode == 0


@full
def test_bpf_functions_are_named_from_records_or_from_the_header(perf, tmp_path, spinlocks):
    load, runs = contend_in_bpf(tmp_path)
    perf("record", "-g", "-a", *EVENTS, "--", "sh", "-c", runs, setup=load)

    def functions():
        report = trace("-i", "perf.data", "-v")
        return {label(frame) for row in report.rows for frame in row["stack"] if frame["module"] == "bpf"}
    found = functions()
    assert any(re.fullmatch("bpf_prog_[0-9a-f]{16}_contend_for_a_counter", name) for name in found)

    data = bytearray((tmp_path / "perf.data").read_bytes())
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        struct.pack_into("<I", data, at, 200 if kind == 17 else kind)  # PERF_RECORD_KSYMBOL
        at += size
    (tmp_path / "perf.data").write_bytes(data)
    assert functions() == found


def test_a_recording_with_copies_of_stacks_has_whole_user_stacks(perf):
    perf("record", "--call-graph", "dwarf", *EVENTS, "-o", "perf.data", "--", "sh", "-c",
         f"{PROGRAMS}/chain {PROGRAMS}/library.so read 0.02; :")
    report = trace("-i", "perf.data", "-Uv", "--lines")
    assert share_with(report, CHAIN) == 1
    assert report.where(type="mutex")[0]["user-caller"]["source"][0]["function"] == "inlined"


@full
@pytest.mark.parametrize("flag, chain", [
    ("-fno-omit-frame-pointer", r"read \[skipped: no frame pointer\] inner library\.so \[incomplete: no unwind rule\]"),
    ("-fomit-frame-pointer", r"read( \[skipped: no frame pointer\] \S+)? \[incomplete: no unwind rule\]")])
def test_a_call_chain_is_believed_only_as_far_as_there_are_frame_pointers(perf, flag, chain):
    subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", flag, "-fno-optimize-sibling-calls", "-o", "chain",
                    ROOT / "tests/programs/chain.c"], check=True)
    perf("record", "-g", *EVENTS, "-o", "perf.data", "--", "./chain", PROGRAMS / "library.so", "read", "0.02")
    assert share_with(trace("-i", "perf.data", "-Uv"), chain) == 1
