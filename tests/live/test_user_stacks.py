"""-U on programs with a known chain of calls, built as distributions build them."""
import functools
import gzip
import http.server
import re
import shutil
import subprocess
import tempfile
import threading

import pytest

from chains import CHAIN, assert_chain, rows_with, share_with, text_of, user_frames
from reports import ROOT, Report, label
from staged_chains import CHAINS, trace_compiles
from suites import full, quick_only
from tracing import PROGRAMS, WORKLOAD, await_sleepers, open_files, run, started, threads_of, trace, trace_hang, traced_shell, tracing, wait_until

SOURCES = ROOT / "tests/programs"
READING = PROGRAMS / "chain", PROGRAMS / "library.so", "read"


@pytest.mark.parametrize("name", CHAINS)
def test_each_chain_is_whole(copied, name):
    command, chain, _ = CHAINS[name]
    with traced_shell("-Uv", "-I", "100ms", cwd=copied) as shell:
        shell.start(f"while :; do {command.format(100)}; done")
        report = shell.gather_until(lambda report: rows_with(report, chain))
    assert_chain(report, chain)
    assert re.search("(contend|fill)$", rows_with(report, chain)[0]["user-caller"]["function"])


def test_threads_on_one_path_keep_their_own_frames_and_each_incomplete_stack_is_counted():
    report = trace("-Uv", "--by", "thread,caller", *READING, 0.3)
    sides = {(row["thread"]["tid"], side) for row in report.rows for side in re.findall("left|right", text_of(row["stack"]))}
    assert len(sides) == len({side for _, side in sides}) > 0
    assert report.debug["user_stack_no_room"] == sum(row["contended"] for row in report.rows if "no room" in text_of(row["stack"]))


def test_processes_that_are_gone_share_their_rows():
    report = trace("-U", "-Y", "mutex", "sh", "-c", f"for i in $(seq 20); do {' '.join(map(str, READING))} 0.01; done")
    assert len([row for row in report.where(**{"user-caller": "contend"}) if "fdget_pos" in label(row["caller"])]) == 1


def test_user_stacks_that_a_full_table_loses_are_counted():
    report = trace("-Uv", "-Y", "mutex", "-M", 1, *READING, 0.3)
    assert report.debug["user_stack_no_room"] > 0 and "some waits have no user stack" in str(report.json["notes"])


def test_a_page_fault_has_the_function_that_faulted():
    report = trace("-Uv", "--by", "syscall,caller", PROGRAMS / "chain", PROGRAMS / "library.so", "fault", 1)
    faults = [text_of(row["stack"]) for row in report.where(syscall="[fault]")]
    assert any(text.startswith("touch_pages inner library.so pass_through") for text in faults)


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
    for name, folder in ("before", PROGRAMS), ("after", copied):
        trace("-U", "--save", copied / name, folder / "chain", folder / "library.so", "read", 0.2)
    table = run("diff", "--by", "user-caller", copied / "before", copied / "after").stdout
    assert table.count("contend [chain]") == 1


def test_an_address_outside_every_symbol_is_shown_in_its_file():
    table = run("-Uv", "-S", "pass_through", *READING, 0.3).stdout
    assert re.search(r"\n\s+(0x\w+)  library\.so\+\1\n", table)


def test_a_program_that_was_replaced_on_disk_keeps_its_names(copied):
    with started(copied / "chain", copied / "library.so", "read", 30) as chain:
        threads_of(chain.pid, 3)
        for name in "chain", "library.so":
            (copied / name).unlink()
            shutil.copy(WORKLOAD, copied / name)
        assert_chain(trace("-Uv", "-p", chain.pid, "-d", 0.5), CHAIN)


def test_a_file_that_cannot_be_read_ends_the_stack_and_says_why():
    script = f"mount -t tmpfs none /mnt; cp {PROGRAMS}/chain {PROGRAMS}/library.so /mnt; exec setpriv --reuid 4242 /mnt/chain /mnt/library.so read 1"
    with started("unshare", "-m", "sh", "-c", script.replace("read 1", "read 30")) as chain:
        threads_of(chain.pid, 3)
        report = trace("-Uv", "-p", chain.pid, "-d", 0.5,
                       before=["setpriv", "--bounding-set=-all,+bpf,+perfmon,+syslog", "--inh-caps=-all"])
    assert text_of(report.rows[0]["stack"]) == "read chain [incomplete: file not readable]"
    assert report.json["debug"]["user_stack_no_file"] > 0 and "CAP_SYS_PTRACE" in str(report.json["notes"])


@full
def test_holders_the_slowest_waits_and_sampled_spinning_have_user_frames():
    report = trace("-Uv", "--by", "holder-site", "--slowest", 1, WORKLOAD, "crowd", 1, 32)
    assert "be_slow" in text_of(report.rows[0]["holder-stack"])
    assert re.search("be_(quick|slow)", text_of(report.json["slowest"][0]["stack"]))
    spins = trace("-Uv", "--spin-sample", 999, WORKLOAD, "mmap", "-s", 1).json["untraced_spinning"]["rows"]
    assert any("step_mmap hammer" in text_of(spin["stack"]) for spin in spins)


def test_a_saved_profile_has_them_in_every_format(tmp_path):
    saved = tmp_path / "saved"
    live = trace("-Uv", "--save", saved, *READING, 0.3)
    assert Report(run("-Uv", "-i", saved, "--format", "json").stdout).rows[0]["stack"] == live.rows[0]["stack"]
    assert re.search(r"pass_through \[library\.so\];library\.so\+0x\w+;inner \[chain\];contend \[chain\];read ",
                     run("-i", saved, "--format", "folded").stdout)
    run("-i", saved, "--output", tmp_path / "profile.pb.gz")
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", PROGRAMS / "chain"], text=True))[1]
    assert build_id.encode() in gzip.decompress((tmp_path / "profile.pb.gz").read_bytes())
    raw = subprocess.check_output(["go", "tool", "pprof", "-raw", tmp_path / "profile.pb.gz"], text=True)
    assert re.search(rf"{PROGRAMS}/chain {build_id}", raw)


def test_they_are_taken_only_when_asked_for(tmp_path):
    assert not user_frames(trace("-v", "--save", tmp_path / "saved", WORKLOAD, "hold", 1).only(type="mutex", caller="n_tty_read")["stack"])
    assert "Trace with -U" in run("-U", "-i", tmp_path / "saved").stderr


@full
def test_intervals_keep_their_stacks_while_ids_are_reused():
    lines = run("-Uv", "-I", "500ms", "--format", "json", *READING, 4).stdout
    assert share_with(Report(lines.splitlines()[6]), CHAIN) == 1


@full
@pytest.mark.parametrize("options", [[], ["--by", "caller,holder-site"]])
def test_a_file_is_closed_when_its_program_has_ended_and_opened_again(options):
    def is_open():
        return str(PROGRAMS / "chain") in open_files(lockstat.pid)

    with tempfile.TemporaryFile("w+") as output:
        with tracing("-Uv", "-Y", "mutex", "-I", "10ms", "--format", "json", *options, stdout=output) as lockstat:
            for _ in range(2):
                with started(*READING, 1.5) as program:
                    wait_until(is_open)
                    program.wait()
                wait_until(lambda: not is_open())
            lockstat.terminate()
            lockstat.wait()
        output.seek(0)
        reports = [Report(line) for line in output]
    reports[0].rows = [row for report in reports for row in report.rows if "'chain'" in str(row["stack"])]
    assert_chain(reports[0], CHAIN)
    assert sum(report.debug["user_stack_no_file"] for report in reports) == 0


@full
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


@pytest.mark.parametrize("waiters", quick_only([32], [1, 32, 5000]))
def test_tasks_that_were_blocked_before_have_user_frames(waiters):
    with started(WORKLOAD, "queue", 60000, waiters) as queue:
        await_sleepers(queue.pid, waiters + 1, "n_tty_read")
        blocked = trace("-U", "-p", queue.pid, "-d", 0.2).json["blocked"]
    assert len(blocked) == waiters
    assert all(re.fullmatch(r"read read_line start_thread \S+", text_of(task["stack"])) for task in blocked)


def test_a_holder_that_never_wakes_has_the_user_frames_of_its_sleep():
    report = trace_hang(["-Uo", "-Y", "mutex"], ["queue", 60000], 6)
    assert any("read_line" in text_of(reason["stack"]) for reason in report.only(holder="holder")["reasons"])


def test_a_holder_that_sleeps_again_and_again_has_them_too():
    reasons = trace("-Uo", "-Y", "mutex", PROGRAMS / "chain", PROGRAMS / "library.so", "sleep", 1).rows[0]["reasons"]
    assert reasons[0]["state"] == "asleep" and text_of(reasons[0]["stack"]).startswith("read read_terminal inner ")


@full
def test_a_parallel_compile_has_user_frames_even_in_exit_exec_and_the_dynamic_linker():
    assert any(row["syscall"] == "exit_group" for row in trace_compiles()[1])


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


def test_the_trace_format_has_them():
    assert "pass_through" in run("-U", "--format", "trace", *READING, 0.2).stdout
