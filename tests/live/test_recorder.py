"""The flight recorder, and -I with --save."""
import json
import os
import re
import signal
import subprocess

import pytest

from reports import MS, label
from serving import metrics
from tracing import LOCKSTAT, PROGRAMS, TIMEOUT, WORKLOAD, full_pipe, in_own_mounts, run, started, trace, tracing, \
    wait_until

# Each is a stall of 2 s, for a kernel lock, a user mutex and a file lock, in a minute of shorter waits.
NIGHT = f"""
    {WORKLOAD} crowd 70 1 & busy=$!
    {PROGRAMS}/locks mutex 70 8 5000 & busy="$busy $!"
    sleep 40; {WORKLOAD} chain 2000
    sleep 4; {PROGRAMS}/locks mutex 0.1 1 4000000
    sleep 4; flock -o file sh -c 'flock file true & sleep 2'
    sleep 7; kill $busy"""


def functions(stack):
    return [label(frame) for frame in stack]


def explained(path):
    return trace("-i", path, "--explain").json


def record(folder, *command, options=(), **more):
    """Returns the lines that it logged."""
    done = run("-q", "-I", "200ms", "--trigger", "300ms", "--save-dir", folder, *options, *command, **more)
    assert done.returncode == 0, done.stderr
    return [line for line in done.stderr.splitlines() if line.startswith("lockstat: stall")]


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    done = subprocess.run([LOCKSTAT, *"-uw -I 1s --trigger 1s --save-dir stalls --output metrics.prom sh -c".split(), NIGHT],
                          cwd=folder, capture_output=True, text=True, timeout=3 * TIMEOUT, check=True)
    return folder, sorted((folder / "stalls").iterdir()), done.stderr


def test_each_stall_gives_one_private_file_one_line_and_a_count(night):
    folder, files, logged = night
    assert len(files) == 3
    assert re.findall(r"^lockstat: stall: .* Saved as (.*)", logged, re.M) == [f"stalls/{path.name}" for path in files]
    assert [path.stat().st_mode & 0o777 for path in (folder / "stalls", *files)] == [0o700, 0o600, 0o600, 0o600]
    assert 'lockstat_stalls_total{saved="true"} 3' in (folder / "metrics.prom").read_text()


def test_a_kernel_stall_has_its_stacks_holder_and_chain(night):
    report = explained(night[1][0])
    stall, finding = report["stall"], report["findings"][0]
    links = [stall, *stall["reason"]["chain"]]
    assert (label(stall["thread"]), [label(link["holder"]) for link in links]) in \
        [("first", ["second", "third"]), ("second", ["third"])]
    assert stall["stack"] and "n_tty_read" in functions(stall["reason"]["stack"] + links[-1]["stack"])
    assert (label(finding["lock"]), label(finding["holders"][0]["thread"])) == ("lock@n_tty_read", "third")
    first = trace("-i", night[1][0], "--by", "comm,holder-comm").only(**{"comm": "first", "holder-comm": "second"})
    assert [label(link["holder"]) for link in first["reasons"][0]["chain"]] == ["third"]


def test_a_user_stall_has_its_stacks_and_holder(night):
    stall = explained(night[1][1])["stall"]
    assert (label(stall["lock"]), label(stall["thread"]), label(stall["holder"])) == \
        ("cache.shards[203].mutex", "quick", "slow")
    assert "be_quick" in functions(stall["stack"]) and "dawdle" in functions(stall["reason"]["stack"])


def test_a_stall_on_a_file_lock_has_its_file_and_holder(night):
    stall = explained(night[1][2])["stall"]
    assert (stall["type"], label(stall["holder"])) == ("file-lock", "flock")
    assert stall["lock"]["path"].endswith("/file") and stall["holder"]["tid"] != stall["thread"]["tid"]


@pytest.mark.parametrize("index", range(3))
def test_explain_leads_with_the_stall_though_other_locks_cost_more(night, index):
    report = explained(night[1][index])
    stall, (first, second, *_) = report["stall"], report["findings"]
    assert 1900 * MS < stall["wait_ns"] < 2500 * MS and not stall["unfinished"]
    assert first["is_stall"] and second["wait_total_ns"] > 2 * first["wait_total_ns"]
    assert run("-i", night[1][index], "--explain").stdout.startswith(f"A stall began on {stall['start'][:10]}")
    assert "stall" in trace("-i", night[1][index], "--from", stall["start"]).json
    assert "stall" not in trace("-i", night[1][index], "--to", 30).json


def test_a_file_has_up_to_a_minute_before_and_five_seconds_after(night):
    durations = [trace("-i", path).json["duration_ns"] / 1e9 for path in night[1]]
    assert 45 < durations[0] < 50 and 60 < durations[2] < 67


@pytest.mark.parametrize("threads", [2, 32, 5000])
def test_a_deadlock_is_saved_once_whatever_the_trigger(tmp_path, threads):
    [line] = record(tmp_path, PROGRAMS / "hang", "cycle", threads, options=("-u", "--trigger", "1h", "-d", 3))
    [path] = tmp_path.iterdir()
    assert "deadlock" in line and explained(path)["findings"][0]["cause"] == "deadlock"


def test_a_deadlock_that_is_killed_soon_is_saved_with_its_cycle(tmp_path):
    [line] = record(tmp_path, "sh", "-c", f"timeout 1.5 {PROGRAMS}/hang cycle 2; sleep 0.6", options=["-u"])
    assert "deadlock" in line and len(explained(*tmp_path.iterdir())["deadlocks"]) == 1


def test_a_wait_that_never_ends_is_saved_once_and_hides_no_later_stall(tmp_path):
    script = f"{PROGRAMS}/hang queue 100 & hung=$!; sleep 7; {WORKLOAD} chain 500; kill $hung"
    assert len(record(tmp_path, "sh", "-c", script, options=["-u"])) == 2
    first, second = (explained(path)["stall"] for path in sorted(tmp_path.iterdir()))
    assert first["unfinished"] and first["wait_ns"] > 5000 * MS and label(first["lock"]).startswith("accounts[")
    assert label(second["holder"]) in ("second", "third")


def test_a_task_that_was_blocked_before_is_a_stall(tmp_path):
    with started(PROGRAMS / "hang", "queue", 2, stdout=subprocess.PIPE) as hung:
        hung.stdout.readline()
        [line] = record(tmp_path, options=("-u", "-p", hung.pid, "-d", 1))
    assert "had waited at least" in line and "accounts[1]" in line
    assert explained(*tmp_path.iterdir())["findings"][0]["is_stall"]


def test_shorter_waits_and_filtered_ones_save_nothing(tmp_path):
    assert record(tmp_path, WORKLOAD, "hold", 50, 50) == []
    assert record(tmp_path, WORKLOAD, "hold", 500, options=("-S", "no_such_function")) == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("number, size, nr_kept", [(60, 1, 49), (5, 200 << 20, 2)])
def test_only_its_own_oldest_files_are_deleted(tmp_path, number, size, nr_kept):
    own = [tmp_path / f"stall-20200101T0000{second:02}.000Z-1.lockstat" for second in range(number)]
    others = [tmp_path / name for name in ("notes", "stall-20190101T000000.000Z-1.lockstat.keep", "stall-old.lockstat",
                                           "stall-20190101T000000.000Z-2.lockstat")]
    for path in own + others:
        with open(path, "w") as file:
            file.truncate(size)
    os.chown(others[-1], 65534, 65534)
    others.append(tmp_path / "stall-20190101T000000.000Z-3.lockstat")
    others[-1].symlink_to(others[0])
    [line] = record(tmp_path, WORKLOAD, "hold", 500)
    assert set(tmp_path.iterdir()) == {*others, *own[-nr_kept:], tmp_path / line.rpartition("/")[2]}


def test_a_full_disk_is_counted_and_serve_goes_on(tmp_path):
    script = f"""
        head -c 1M /dev/zero >{tmp_path}/filler
        "$@" 2>&1 & trap "kill $!" EXIT
        read line; {WORKLOAD} hold 500 >/dev/null
        read line; rm {tmp_path}/filler; ls -A {tmp_path}; {WORKLOAD} hold 500 >/dev/null
        read line; ls -A {tmp_path}"""
    with started(*in_own_mounts(f"mount -t tmpfs -o size=1M none {tmp_path}"), "sh", "-ec", script, "-", LOCKSTAT, "serve",
                 "--listen", 0, "--trigger", "300ms", "--save-dir", tmp_path, "-Y", "mutex", "-S", "n_tty_read",
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        def go_on():
            print(file=shell.stdin, flush=True)
            return shell.stdout.readline()
        url = shell.stdout.readline().split()[-1]
        assert re.search("not saved, and tracing goes on.*No space left", go_on())
        saved = go_on().split()[-1]
        wait_until(lambda: [metrics(url)[f'lockstat_stalls_total{{saved="{each}"}}'] for each in ("true", "false")] == [1, 1])
        assert f"{tmp_path}/{go_on().strip()}" == saved
        shell.wait(TIMEOUT)


def test_bad_options_say_what_to_give(tmp_path):
    (tmp_path / "file").touch()
    for options, remedy in [("-I 1 --trigger 1", "Give --save-dir"), (f"-I 1 --save-dir {tmp_path}", "--trigger 1s"),
                            (f"--trigger 1 --save-dir {tmp_path}", "Give -I"), ("--trigger 0", "at least 1ms"),
                            (f"-I 1 --trigger 1 --save-dir {tmp_path}/file", "Not a directory"),
                            (f"serve --listen 0 --trigger 1 --save-dir {tmp_path}/a/b", "No such file")]:
        done = run(*options.split())
        assert done.returncode == 125 and remedy in done.stderr


def test_saved_intervals_are_the_reports_of_the_run(tmp_path):
    view = ("--by", "thread,caller", "--format", "json")
    done = run("-I", "300ms", *view, "--budget", "--save", tmp_path / "saved", WORKLOAD, "offset", "-s", 1)
    reports = [json.loads(line) for line in done.stdout.splitlines()]

    def sums(*reports):
        rows = [row for report in reports for row in report["rows"] if not row["unfinished"]]
        return sum(row["contended"] for row in rows), sum(row["wait_total_ns"] for row in rows)
    assert len(reports) >= 4 and sums(reports[1])[0] > 0
    whole = trace("-i", tmp_path / "saved", *view).json
    assert whole["totals"]["contended"] == sum(report["totals"]["contended"] for report in reports)
    start = reports[0]["duration_ns"]
    part = trace("-i", tmp_path / "saved", *view, "--from", f"{start}ns", "--to", f"{start + reports[1]['duration_ns']}ns").json
    assert (sums(part), part["budget"]["running_ns"]) == (sums(reports[1]), reports[1]["budget"]["running_ns"])


def test_a_part_that_ends_in_a_stall_has_it_as_unfinished(tmp_path):
    run("-I", "200ms", "-o", "--save", tmp_path / "saved", WORKLOAD, "hold", 1500)
    row = trace("-i", tmp_path / "saved", "--to", 1).only(caller="n_tty_read", type="mutex")
    assert row["unfinished"] == 1 and 500 * MS < row["wait_total_ns"] < 1300 * MS


def test_the_seconds_of_a_plain_trace_add_up_to_it(tmp_path):
    whole = trace("--by", "class,caller", "--save", tmp_path / "saved", "-d", 3, "sh", "-c",
                  f"{WORKLOAD} offset -s 0.5; sleep 0.8; exec {WORKLOAD} hold 5000")
    first, rest = (trace("-i", tmp_path / "saved", "--by", "class,caller", each, 1) for each in ("--to", "--from"))
    assert first.time() + rest.time() == whole.time()
    assert first.time(**{"class": "file.f_pos_lock"}) > 0 == first.time(caller="n_tty_read")
    assert rest.only(caller="n_tty_read", type="mutex")["unfinished"] == 1


def test_a_stuck_reader_costs_neither_the_saved_profile_nor_a_stall(tmp_path):
    with full_pipe() as (_, writing), tracing("-I", "100ms", "--save", tmp_path / "saved", "--trigger", "300ms", "--save-dir",
                                              tmp_path / "stalls", "-Y", "mutex", "-S", "n_tty_read", stdout=writing) as tracer:
        subprocess.run([WORKLOAD, "hold", "500"], check=True)
        tracer.send_signal(signal.SIGTERM)
        assert tracer.wait(TIMEOUT) == 125
    for path in tmp_path / "saved", *(tmp_path / "stalls").iterdir():
        assert trace("-i", path).time(caller="n_tty_read") >= 500 * MS
    assert len(list((tmp_path / "stalls").iterdir())) == 1
