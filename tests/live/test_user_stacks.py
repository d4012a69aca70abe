"""-U on programs with a known chain of calls, built as distributions build them."""
import gzip
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from reports import Report
from tracing import WORKLOAD, run, started, threads_of, trace

SOURCES = Path(__file__).parent / "programs"
OPTIMIZED = "-O2 -g -D_GNU_SOURCE -fomit-frame-pointer -fno-optimize-sibling-calls -pthread".split()
CHAIN = r"read contend inner library\.so pass_through (left|right) \S+ \S+"
ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only for x86-64")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for command in (["gcc", *OPTIMIZED, "-pie", "-fPIE", "-o", "chain", SOURCES / "chain.c"],
                    ["gcc", *OPTIMIZED, "-shared", "-fPIC", "-s", "-o", "library.so", SOURCES / "library.c"],
                    ["gcc", *OPTIMIZED, "-o", "jit", SOURCES / "jit.c"]):
        subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture
def copied(built, tmp_path):
    (tmp_path / "original").symlink_to(built)
    return Path(shutil.copytree(built, tmp_path / "copy"))


def user_frames(stack):
    return [frame for frame in stack if not (frame["address"] or "").startswith("0xffff")]


def text_of(stack):
    return " ".join(frame["function"] or frame["module"] for frame in user_frames(stack))


def share_with(report, chain):
    """Of the waiting in read(). Any other stack there must be a start of the chain that says so."""
    rows = [row for row in report.rows if row["type"] == "mutex" and "ksys_read" in str(row["stack"])]
    whole = [row for row in rows if re.fullmatch(chain, text_of(row["stack"]))]
    starts = {text_of(row["stack"]).removesuffix(" [incomplete: no room]") for row in rows}
    assert whole and all(any(text_of(row["stack"]).startswith(start) for row in whole) for start in starts), starts
    return sum(row["wait_total_ns"] for row in whole) / sum(row["wait_total_ns"] for row in rows)


def test_c_through_a_stripped_library_that_is_loaded_late(built):
    report = trace("-Uv", "--by", "thread,caller", built / "chain", built / "library.so", "read")
    assert share_with(report, CHAIN) >= 0.99
    sides = {(row["thread"]["tid"], side) for row in report.rows for side in re.findall("left|right", text_of(row["stack"]))}
    assert len(sides) == 2
    assert report.rows[0]["user-caller"]["function"] == "contend"
    incomplete = sum(row["contended"] for row in report.rows if "no room" in text_of(row["stack"]))
    assert report.json["debug"]["user_stack_no_room"] == incomplete


@ON_X86
def test_a_signal_handler_leads_back_to_what_it_interrupted(built):
    report = trace("-Uv", built / "chain", built / "library.so", "signal", 1)
    assert share_with(report, r"read contend on_signal (\S+ )+raise inner library\.so pass_through \S+ \S+ \S+") > 0.9


def test_a_page_fault_has_the_function_that_faulted(built):
    report = trace("-Uv", "--by", "syscall,caller", built / "chain", built / "library.so", "fault", 1)
    faults = [text_of(row["stack"]) for row in report.where(syscall="[fault]")]
    assert any(text.startswith("touch_pages inner library.so pass_through") for text in faults)


@pytest.mark.parametrize("command, chain", [
    (["g++", *OPTIMIZED, "-o", "program", SOURCES / "chain.cc"], r"read shop::Basket<char>::fill shop::visit .* \S+"),
    (["rustc", "-O", "-o", "program", SOURCES / "chain.rs"], r"read .*chain::Basket<.*>::fill chain::visit .* \S+"),
    (["go", "build", "-ldflags=-s -w", "-o", "program", SOURCES / "chain.go"],
     r"\S+Syscall6 (syscall\.\S+ )+main\.fill main\.visit main\.main\.\S+ runtime\.goexit"),
], ids=["c++", "rust", "go"])
def test_other_languages(command, chain, tmp_path):
    subprocess.run(command, cwd=tmp_path, check=True, env={"GOCACHE": str(tmp_path / "cache"), **os.environ})
    report = trace("-Uv", tmp_path / "program")
    assert share_with(report, chain) >= 0.99
    assert "incomplete" not in text_of(report.rows[0]["stack"])
    assert report.rows[0]["user-caller"]["function"].endswith("fill")


def test_lines_come_from_a_debug_file_beside_a_stripped_program(copied):
    subprocess.run("objcopy --only-keep-debug chain chain.debug; strip chain; "
                   "objcopy --add-gnu-debuglink=chain.debug chain", shell=True, cwd=copied, check=True)
    caller = trace("-U", "--lines", copied / "chain", copied / "library.so", "read", 0.3).rows[0]["user-caller"]
    lines = (SOURCES / "chain.c").read_text().splitlines()
    assert [step["function"] for step in caller["source"]] == ["inlined", "contend"]
    assert "the line that waits" in lines[caller["source"][0]["line"] - 1]


def test_a_saved_profile_gets_names_and_lines_from_a_debug_file_that_comes_later(copied):
    subprocess.run("objcopy --only-keep-debug chain later; cp later chain.debug; strip chain; "
                   "objcopy --add-gnu-debuglink=chain.debug chain; rm chain.debug", shell=True, cwd=copied, check=True)
    live = trace("-U", "--save", copied / "saved", copied / "chain", copied / "library.so", "read", 0.3)
    assert (live.rows[0]["user-caller"]["function"], live.rows[0]["user-caller"]["module"]) == (None, "chain")
    (copied / "later").rename(copied / "chain.debug")
    assert re.search(r"contend\+0x\w+ \[chain\]\n\s+inlined at \S*chain\.c:\d+ \(inlined\)\n\s+contend at ",
                     run("-U", "--lines", "-i", copied / "saved").stdout)


def test_diff_matches_the_functions_of_two_builds(copied):
    subprocess.run(["gcc", *OPTIMIZED, "-O1", "-no-pie", "-o", "chain", SOURCES / "chain.c"], cwd=copied, check=True)
    for name, folder in ("before", copied.parent / "original"), ("after", copied):
        trace("-U", "--save", copied / name, folder / "chain", folder / "library.so", "read", 0.2)
    table = run("diff", "--by", "user-caller", copied / "before", copied / "after").stdout
    assert table.count("contend [chain]") == 1


def test_an_address_outside_every_symbol_is_shown_in_its_file(built):
    table = run("-Uv", "-S", "pass_through", built / "chain", built / "library.so", "read", 0.3).stdout
    assert re.search(r"\n\s+(0x\w+)  library\.so\+\1\n", table)


def test_a_program_that_was_replaced_on_disk_keeps_its_names(copied):
    with started(copied / "chain", copied / "library.so", "read", 30) as chain:
        threads_of(chain.pid, 3)
        for name in "chain", "library.so":
            (copied / name).unlink()
            shutil.copy(WORKLOAD, copied / name)
        assert share_with(trace("-Uv", "-p", chain.pid, "-d", 0.5), CHAIN) > 0.9


def test_a_program_in_a_container(built):
    script = f"mount -t tmpfs none /mnt; cp {built}/* /mnt; /mnt/chain /mnt/library.so read 0.5"
    assert share_with(trace("-Uv", "unshare", "-mpf", "sh", "-c", script), CHAIN) > 0.9


def test_processes_that_are_gone_share_their_rows(built):
    report = trace("-U", "-Y", "mutex", "sh", "-c",
                   f"for i in $(seq 100); do {built}/chain {built}/library.so read 0.01; done")
    assert report.only(type="mutex", caller=report.rows[0]["caller"]["function"], **{"user-caller": "contend"}) \
        ["wait_total_ns"] > 0.9 * report.time()


@ON_X86
@pytest.mark.parametrize("kind, name", [("map", r"Shop\.visit \(compiled\)"), ("fifo", r"\[anonymous\]"),
                                        ("foreign", r"\[anonymous\]")])
def test_generated_code_is_named_only_by_a_perf_map_that_can_be_trusted(built, kind, name):
    script = f"cd {built}; mount -t tmpfs none /tmp; exec ./jit {kind}"
    assert share_with(trace("-Uv", "unshare", "-m", "sh", "-c", script), rf"read contend {name} enter \S+ \S+") > 0.9


def test_a_file_that_cannot_be_read_ends_the_stack_and_says_why(built):
    script = f"mount -t tmpfs none /mnt; cp {built}/* /mnt; exec setpriv --reuid 4242 /mnt/chain /mnt/library.so read 1"
    with started("unshare", "-m", "sh", "-c", script.replace("read 1", "read 30")) as chain:
        threads_of(chain.pid, 3)
        report = trace("-Uv", "-p", chain.pid, "-d", 0.5,
                       before=["setpriv", "--bounding-set=-all,+bpf,+perfmon,+syslog", "--inh-caps=-all"])
    assert text_of(report.rows[0]["stack"]) == "read chain [incomplete: file not readable]"
    assert report.json["debug"]["user_stack_no_file"] > 0 and "CAP_SYS_PTRACE" in str(report.json["notes"])


def test_holders_the_slowest_waits_and_sampled_spinning_have_user_frames():
    report = trace("-Uv", "--by", "holder-site", "--slowest", 1, WORKLOAD, "crowd", 1, 32)
    assert "be_slow" in text_of(report.rows[0]["holder-stack"])
    assert re.search("be_(quick|slow)", text_of(report.json["slowest"][0]["stack"]))
    spins = trace("-Uv", "--spin-sample", 999, WORKLOAD, "mmap", "-s", 1).json["untraced_spinning"]["rows"]
    assert any("step_mmap hammer" in text_of(spin["stack"]) for spin in spins)


def test_a_saved_profile_has_them_in_every_format(built, tmp_path):
    saved = tmp_path / "saved"
    live = trace("-Uv", "--save", saved, built / "chain", built / "library.so", "read", 0.3)
    assert Report(run("-Uv", "-i", saved, "--format", "json").stdout).rows[0]["stack"] == live.rows[0]["stack"]
    assert re.search(r"pass_through \[library\.so\];library\.so\+0x\w+;inner \[chain\];contend \[chain\];read ",
                     run("-i", saved, "--format", "folded").stdout)
    run("-i", saved, "--output", tmp_path / "profile.pb.gz")
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", built / "chain"], text=True))[1]
    assert build_id.encode() in gzip.decompress((tmp_path / "profile.pb.gz").read_bytes())
    raw = subprocess.check_output(["go", "tool", "pprof", "-raw", tmp_path / "profile.pb.gz"], text=True)
    assert re.search(rf"{built}/chain {build_id}", raw)


def test_they_are_taken_only_when_asked_for(tmp_path):
    assert not any(user_frames(row["stack"]) for row in trace("-v", "--save", tmp_path / "saved", WORKLOAD, "offset").rows)
    assert "Trace with -U" in run("-U", "-i", tmp_path / "saved").stderr


def test_intervals_keep_their_stacks_while_ids_are_reused(built):
    lines = run("-Uv", "-I", "500ms", "--format", "json", built / "chain", built / "library.so", "read", 4).stdout
    assert share_with(Report(lines.splitlines()[6]), CHAIN) == 1
