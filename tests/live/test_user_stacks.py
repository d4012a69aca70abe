"""-U on programs with a known chain of calls, built as distributions build them."""
import functools
import gzip
import http.server
import os
import platform
import re
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from chains import CHAIN, LANGUAGES, share_with, text_of, user_frames
from reports import ROOT, Report
from tracing import PROGRAMS, WORKLOAD, open_files, run, started, threads_of, trace, tracing, wait_until

SOURCES = ROOT / "tests/programs"
ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only for x86-64")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for name in "chain", "library.so", "jit":
        shutil.copy(PROGRAMS / name, folder)
    return folder


@pytest.fixture
def copied(built, tmp_path):
    (tmp_path / "original").symlink_to(built)
    return Path(shutil.copytree(built, tmp_path / "copy"))


def test_c_through_a_stripped_library_that_is_loaded_late(built):
    report = trace("-Uv", "--by", "thread,caller", built / "chain", built / "library.so", "read")
    assert share_with(report, CHAIN) >= 0.99
    sides = {(row["thread"]["tid"], side) for row in report.rows for side in re.findall("left|right", text_of(row["stack"]))}
    assert len(sides) == 2
    assert report.rows[0]["user-caller"]["function"] == "contend"
    incomplete = sum(row["contended"] for row in report.rows if "no room" in text_of(row["stack"]))
    assert report.json["debug"]["user_stack_no_room"] == incomplete


def test_user_stacks_that_a_full_table_loses_are_counted(built):
    report = trace("-Uv", "-Y", "mutex", "-M", 1, built / "chain", built / "library.so", "read", 0.3)
    assert report.debug["user_stack_no_room"] > 0 and "some waits have no user stack" in str(report.json["notes"])


@ON_X86
def test_a_signal_handler_leads_back_to_what_it_interrupted(built):
    report = trace("-Uv", built / "chain", built / "library.so", "signal", 1)
    assert share_with(report, r"read contend on_signal (\S+ )+raise inner library\.so pass_through \S+ \S+ \S+") > 0.9


def test_a_page_fault_has_the_function_that_faulted(built):
    report = trace("-Uv", "--by", "syscall,caller", built / "chain", built / "library.so", "fault", 1)
    faults = [text_of(row["stack"]) for row in report.where(syscall="[fault]")]
    assert any(text.startswith("touch_pages inner library.so pass_through") for text in faults)


@pytest.mark.parametrize("program", LANGUAGES)
def test_other_languages(program):
    report = trace("-Uv", PROGRAMS / program)
    assert share_with(report, LANGUAGES[program]) >= 0.99
    assert "incomplete" not in text_of(report.rows[0]["stack"])
    assert report.rows[0]["user-caller"]["function"].endswith("fill")


def test_inlined_calls_within_a_namespace_lead_to_the_programs_own_line():
    stack = trace("-Uv", "--lines", PROGRAMS / "chain-rs").rows[0]["stack"]
    [start] = [frame for frame in stack if "__rust_begin_short_backtrace" in (frame["function"] or "")]
    assert len(start["source"]) > 1 and start["source"][-1]["function"].startswith("__rust_begin_short_backtrace")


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
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-O1", "-no-pie", "-o", "chain", SOURCES / "chain.c"], cwd=copied, check=True)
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
@pytest.mark.parametrize("kind, name", [("map", r"Shop\.visit \(compiled\)"), ("fifo", "anonymous"),
                                        ("foreign", "anonymous")])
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


@pytest.mark.parametrize("options", [[], ["--by", "caller,holder-site"]])
def test_a_file_is_closed_when_its_program_has_ended_and_opened_again(built, options):
    def is_open():
        return str(built / "chain") in open_files(lockstat.pid)

    with tempfile.TemporaryFile("w+") as output:
        with tracing("-Uv", "-Y", "mutex", "-I", "10ms", "--format", "json", *options, stdout=output) as lockstat:
            for _ in range(2):
                with started(built / "chain", built / "library.so", "read", 1.5) as program:
                    wait_until(is_open)
                    program.wait()
                wait_until(lambda: not is_open())
            lockstat.terminate()
            lockstat.wait()
        output.seek(0)
        reports = [Report(line) for line in output]
    reports[0].rows = [row for report in reports for row in report.rows if "'chain'" in str(row["stack"])]
    assert share_with(reports[0], CHAIN) >= 0.99
    assert sum(report.debug["user_stack_no_file"] for report in reports) == 0


def test_a_long_trace_outlasts_its_room_for_files_and_keeps_those_of_an_open_wait(copied):
    script = f"""cp {WORKLOAD} deleted; ./deleted queue 60000 1 & trap "kill $!" EXIT
        while read name; do rm -f deleted; cp chain $name; ./$name ./library.so read 0.1; done"""
    # The workload and the two libraries take room as well.
    room, room_for_copies, named, queued = 16, 13, set(), []
    with tracing("-Uv", "-Y", "mutex", "-I", "10ms", "--by", "comm,caller", "--format", "json", "--debug", f"user-files={room}",
                 "sh", "-c", script, cwd=copied, stdin=subprocess.PIPE) as lockstat:
        for number, line in enumerate(lockstat.stdout):
            report = Report(line)
            queued += [text_of(row["stack"]) for row in report.where(caller="n_tty_read")]
            if queued and not number % 20:
                print(f"copy{number}", file=lockstat.stdin, flush=True)
            for row in report.rows:
                if re.fullmatch(CHAIN, text_of(row["stack"])):
                    assert {frame["module"] for frame in user_frames(row["stack"])} == {row["comm"], "library.so", "libc.so.6"}
                    named.add(row["comm"])
            if len(named) > room_for_copies or number > 5000:
                break
        lockstat.communicate()
    assert len(named) > room_for_copies
    assert len(set(queued)) == 1 and queued[0].startswith("read read_line start_thread")


@pytest.mark.parametrize("waiters", [1, 32, 5000])
def test_tasks_that_were_blocked_before_have_user_frames(waiters):
    with started(WORKLOAD, "queue", 60000, waiters) as queue:
        threads_of(queue.pid, waiters + 2)
        wait_until(lambda: all(") S " in path.read_text() for path in Path(f"/proc/{queue.pid}/task").glob("*/stat")))
        blocked = trace("-U", "-p", queue.pid, "-d", 0.2).json["blocked"]
    assert len(blocked) == waiters
    assert all(re.fullmatch(r"read read_line start_thread \S+", text_of(task["stack"])) for task in blocked)


def test_a_holder_that_never_wakes_has_the_user_frames_of_its_sleep():
    report = trace("-Uo", "-Y", "mutex", "-d", 0.5, WORKLOAD, "queue", 1000)
    assert "read_line" in text_of(report.only(holder="holder")["reasons"][0]["stack"])


def test_a_holder_that_sleeps_again_and_again_has_them_too():
    reasons = trace("-Uo", "-Y", "mutex", PROGRAMS / "chain", PROGRAMS / "library.so", "sleep", 1).rows[0]["reasons"]
    assert reasons[0]["state"] == "asleep" and text_of(reasons[0]["stack"]).startswith("read read_terminal inner ")


@ON_X86
def test_a_function_that_realigns_its_stack(built):
    report = trace("-Uv", built / "chain", built / "library.so", "aligned", 1)
    assert share_with(report, CHAIN.replace("contend", "contend realign")) > 0.9


def test_a_parallel_compile_has_user_frames_even_in_exit_exec_and_the_dynamic_linker():
    script = "seq 400 | xargs -P $((2 * $(nproc))) -I. gcc -c -x c /dev/null -o /dev/null"
    report = trace("-Uv", "--by", "syscall,caller", "--max-stack", 1, "sh", "-c", script)
    whole = [row for row in report.rows if re.search(r"(_start\w*|_dl_\w+) [^[]*$", text_of(row["stack"]) + " ")]
    assert sum(row["contended"] for row in whole) > 0.9 * report.count() > 0
    assert any(row["syscall"] == "exit_group" for row in whole)


def test_a_jvm_with_a_perf_map(tmp_path):
    subprocess.run(["javac", "-d", tmp_path, SOURCES / "Chain.java"], check=True)
    with started("java", "-XX:+PreserveFramePointer", "-Xcomp", "-XX:CompileOnly=Chain", "-XX:-Inline", "-cp", tmp_path,
                 "Chain", stdout=subprocess.PIPE) as java:
        java.stdout.readline()
        subprocess.run(["jcmd", str(java.pid), "Compiler.perfmap"], check=True, stdout=subprocess.DEVNULL)
        report = trace("-Uv", "-p", java.pid, "-d", 1)
        os.remove(f"/tmp/perf-{java.pid}.map")
    assert share_with(report, r"read .*Chain\.fill\(.*Chain\.visit\(.*JavaThread::thread_main_inner [^[]*") > 0.9


def test_names_and_lines_come_from_debuginfod(copied):
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", copied / "chain"], text=True))[1]
    (copied / "buildid" / build_id).mkdir(parents=True)
    subprocess.run(f"objcopy --only-keep-debug chain buildid/{build_id}/debuginfo; strip chain", shell=True, cwd=copied,
                   check=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=copied)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "HOME": str(copied)}
        command = "-U", "--lines", copied / "chain", copied / "library.so", "read", 0.3
        caller = trace(*command, env=environment).rows[0]["user-caller"]
        server.shutdown()
    assert [step["function"] for step in caller["source"]] == ["inlined", caller["function"]] == ["inlined", "contend"]


def test_the_trace_format_has_them(built):
    assert "pass_through" in run("-U", "--format", "trace", built / "chain", built / "library.so", "read", 0.2).stdout
