"""Saved profiles: reading, saving, merging and comparing them."""
import csv
import io
import contextlib
import json
import lzma
import sqlite3
import shutil
import os
import resource
import subprocess

import pytest

from reports import BUILD, Report, label
from samples import PROFILE_2, assert_includes, DATA, PROFILE, RECORDING, STALL, SYMBOLS, edited, output, read, refusal, run

FULL = DATA / "version-2-full.lockstat"
VIEWS = {
    "waits": "--hist --slowest 5 --by stack,lock,thread,process,cgroup,cpu,node,context,host",
    "holders": "--slowest 5 --by caller,holder,holder-process,holder-cgroup,holder-stack",
}


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


@pytest.mark.parametrize("view", VIEWS)
def test_version_1_opens_whole_and_survives_being_saved_again(view, tmp_path):
    wanted = json.loads((DATA / f"version-1.{view}.json").read_text())
    output("merge", "--save", tmp_path / "again", PROFILE)
    for path in PROFILE, tmp_path / "again":
        assert_includes(read(path, *VIEWS[view].split()).json, wanted)


@pytest.mark.parametrize("view", VIEWS)
def test_version_2_opens_whole(view):
    wanted = json.loads((DATA / f"version-2.{view}.json").read_text())
    assert_includes(read(PROFILE_2, *VIEWS[view].split(), "--by", "comm,syscall").json, wanted)


@pytest.mark.parametrize("view, options", [("whole", "--by class,holder-comm,user-caller --slowest 1"),
                                           ("part", "--by class,holder-comm --from 1s")])
def test_a_recorded_stall_of_version_2_opens_whole(view, options):
    wanted = json.loads((DATA / f"version-2-stall.{view}.json").read_text())
    assert_includes(read(STALL, "--budget", *options.split()).json, wanted)


def test_version_2_with_every_section_opens_whole_and_survives_being_saved_again(tmp_path):
    with contextlib.closing(sqlite3.connect(f"file:{FULL}?mode=ro", uri=True)) as database:
        for table, in database.execute("select name from sqlite_schema where type = 'table'").fetchall():
            assert database.execute(f"select count(*) from {table}").fetchone()[0], table
    output("-i", FULL, "--save", tmp_path / "again")
    reports = json.loads(lzma.decompress((DATA / "version-2-full.json.xz").read_bytes()))
    assert len(reports) == 5
    for options, wanted in reports.items():
        for path in FULL, tmp_path / "again":
            assert_includes(read(path, *options.split()).json, wanted)


def test_unclassified_futex_sleeps_of_an_older_budget_become_unseen_time(tmp_path):
    old = edited(tmp_path / "old", "DELETE FROM checksums; INSERT INTO unclassified_sleeps VALUES (1, 5, 3000000000, 0)", STALL)
    output("merge", "--save", tmp_path / "again", old)
    for path in old, tmp_path / "again":
        verdict = read(path, "--explain").json["verdict"]
        assert verdict["unseen_ns"] == 3_000_000_000


def test_the_root_of_a_chain_has_the_waiters_that_are_selected():
    [finding] = read(STALL, "--explain", "--from", "1s", "--to", "2s", "-L", "pipe_inode_info.mutex").json["findings"]
    assert (label(finding["lock"]), finding["cause"], label(finding["waiters"][0]["process"])) == ("lock@n_tty_read", "hung", "workload")


def test_a_part_has_only_its_share_of_a_blocked_task_that_woke(tmp_path):
    woke = edited(tmp_path / "woke", "insert into blocked select subject, 'down', 1500000000, 1 from stall; delete from stall", STALL)
    [before], [after] = (read(woke, *part).json["blocked"] for part in (("--to", "1s"), ("--from", "1s")))
    assert (before["ended"], after["ended"], round(after["at_least_ns"], -7)) == (False, True, 440_000_000)


def test_a_stall_is_one_finding():
    first, *rest = read(STALL, "--explain").json["findings"]
    assert label(first["lock"]) == "lock@n_tty_read" and "pipe_inode_info.mutex" in first["text"]["cause"]
    assert [label(finding["lock"]) for finding in rest] == ["cache_lock"]


@pytest.mark.parametrize("paths", [(PROFILE, PROFILE_2), (PROFILE_2, PROFILE)])
def test_the_versions_mix_in_merge_and_diff(paths, tmp_path):
    output("merge", "--save", tmp_path / "sum", *paths)
    for key in "type", "comm", "node", "class", "holder-comm":
        whole, parts = read(tmp_path / "sum", "--by", key), [read(path, "--by", key) for path in paths]
        assert whole.rows and {name: whole.time(**{key: name}) for name in whole.labels(key)} == \
            {name: sum(part.time(**{key: name}) for part in parts) for part in parts for name in part.labels(key)}
    assert any("syscall" in note for note in whole.json["notes"])
    assert "syscall" in refusal("-i", tmp_path / "sum", "--by", "syscall")
    assert "wait_mutex_sleep" in output("diff", *paths)


def test_version_2_has_every_table_view_and_column_of_version_1():
    def columns(path):
        with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
            names = [name for name, in database.execute("select name from sqlite_schema")]
            return {name: [column[1] for column in database.execute(f"pragma table_info({name})")] for name in names}
    old, new = columns(PROFILE), columns(PROFILE_2)
    assert len(old) > 30 and {name: new[name][:len(old[name])] for name in old} == old


def test_what_a_later_release_adds_is_passed_over(tmp_path):
    path = shutil.copyfile(PROFILE_2, tmp_path / "later")
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript("""
            create table novelties (id integer); alter table waits add column holds integer default 7;
            insert into keys values (40, 'mood', 1); insert into states values (9, 'dozing');
            insert into counters values ('novel', 1); insert into budget values (1, 1, null, 'idle', 5);
            update lock_types set name = 'novel-lock' where name = 'mutex';""")
    before, after = read(PROFILE_2, "--by", "type"), read(path, "--by", "type")
    assert after.time(type="unknown") == before.time(type="mutex") > 0 and after.count() == before.count()
    assert any("novel-lock" in note for note in after.json["notes"])


def test_a_profile_from_before_a_column_was_added_is_not_called_edited():
    report = read(PROFILE, "-l")
    assert not any("edited" in note for note in report.json["notes"])
    assert {row["lock"]["path"] for row in report.rows} == {None} and report.json["spin_is_upper_bound"]


def test_every_grouping_has_the_same_totals():
    totals = {(report.count(), report.json["totals"]["wait_total_ns"])
              for key in "caller stack lock class thread process cgroup cpu host".split()
              for report in [read(PROFILE, "--by", key)]}
    assert len(totals) == 1
    assert read(PROFILE, "-o").time() == totals.pop()[1]


def test_the_views_agree_with_lockstat(tool):
    report = read(PROFILE)
    rows = json.loads(tool("sqlite3", "-readonly", "-json", PROFILE, "select * from callers"))
    assert [(row["contended"], row["wait_total_ns"], row["type"]) for row in rows] == \
        [(row["contended"], row["wait_total_ns"], row["type"]) for row in report.rows]
    assert rows[0]["caller"].startswith(report.rows[0]["caller"]["function"] + "+0x")
    for view in "by_lock", "by_thread", "by_cgroup", "by_holder":
        assert int(tool("sqlite3", "-readonly", PROFILE, f"select sum(wait_total_ns) from {view}")) \
            == pytest.approx(report.time(), rel=0.001)


def test_the_views_of_a_new_file_have_its_reports_figures_and_its_callers(tmp_path):
    output("-i", FULL, "--save", tmp_path / "new")
    figures = "contended", "wait_max_ns", "wait_min_ns"
    with contextlib.closing(sqlite3.connect(tmp_path / "new")) as database:
        for view, key in ("by_thread", "thread"), ("by_cgroup", "cgroup"):
            assert sorted(database.execute(f"select {', '.join(figures)} from {view}")) == \
                sorted(tuple(row[name] for name in figures) for row in read(FULL, "--by", key).rows)
        assert database.execute("select sum(contended) from by_interval").fetchone() == \
            database.execute("select sum(count) from interval_waits").fetchone()
        callers = database.execute("select id, caller_depth - shown_depth, caller from stacks").fetchall()
        names = dict(database.execute("select id, name from frame_names"))
        shown = {(stack, depth): frame for stack, depth, frame in database.execute("select * from call_stacks")}
        assert min(depth for _, depth in shown) == 0
        assert [shown[stack, depth] for stack, depth, _ in callers] == [names[caller] for _, _, caller in callers]
        starts, ends = zip(*database.execute("select from_ns, to_ns from buckets"))
        assert starts == (0, *ends[:-1]) and ends[0] == 16


def test_each_filter_works_on_a_file():
    whole = read(PROFILE, "--by", "type,thread,process,cpu,class,stack")
    tid, pid = whole.only(thread="first")["thread"]["tid"], whole.rows[0]["process"]["pid"]
    for options, keeps in [
        (("-Y", "rwsem"), lambda row: row["type"].startswith("rwsem")),
        (("--tid", tid), lambda row: row["thread"]["tid"] == tid),
        (("-p", pid), lambda row: row["process"]["pid"] == pid),
        (("-C", 2), lambda row: row["cpu"] == 2),
        (("-L", "raw_lock"), lambda row: label(row["class"]) == "raw_lock"),
        (("-S", "tty_read"), lambda row: "tty_read" in map(label, row["stack"])),
        (("-G", "/"), lambda row: row["thread"]["tid"] is not None),
    ]:
        wanted = sum(row["contended"] for row in whole.rows if keeps(row))
        assert 0 < read(PROFILE, *options).count() == wanted, options
    assert not read(PROFILE, "-G", "/no/such").rows
    assert max(len(row["stack"]) for row in read(PROFILE, "-v", "--max-stack", 2).rows) == 2


def test_what_a_file_lacks_is_said(tmp_path):
    output("-f", "-i", DATA / "piped.data", "--save", tmp_path / "plain")
    assert "Trace with -o" in refusal("-i", tmp_path / "plain", "-o")
    assert "--all-cgroups" in refusal("-i", tmp_path / "plain", "--lock-cgroup")
    assert "no single waits" in refusal("-i", tmp_path / "plain", "--slowest", 1)
    assert "has sums" in refusal("-i", PROFILE, "--min-wait", "1ms")
    assert "raw_lock" in refusal("-i", PROFILE, "-L", "rav_lock")
    assert "no use with -i" in refusal("-i", PROFILE, "-d", 1)


def test_a_new_file_is_private_and_a_failed_write_leaves_the_old_one(tmp_path):
    path = tmp_path / "saved"
    output("-i", PROFILE, "--save", path)
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text("old")
    done = run("-i", PROFILE, "--save", path,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert done.returncode == 125 and "left as it was" in done.stderr and "caller" in done.stdout
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    assert "would write over" in refusal("-i", path, "--output", path)


@pytest.mark.parametrize("call", ["write", "fsync", "linkat"])
def test_a_kill_in_the_middle_of_a_save_leaves_the_old_file(tool, tmp_path, call):
    path = tmp_path / "saved"
    path.write_text("old")
    with pytest.raises(subprocess.CalledProcessError, match="SIGKILL"):
        tool("strace", "-o", os.devnull, "-e", f"inject={call}:signal=KILL", BUILD / "lockstat",
             "-i", PROFILE, "--save", path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("sql, cause", [
    ("pragma user_version = 3", "format version 3"),
    ("pragma application_id = 7", "not a profile"),
    ("drop table frames", "no such table"),
    ("delete from tasks where id = 1", "a row is missing"),
    ("delete from waits where subject = 2", "a row is missing"),
    ("update subjects set stack = 9999", "out of range"),
    ("update subjects set lock = null", "lacks a value"),
    ("update links set next = id", "out of range"),
    ("update waits set count = 'many'", "not a number"),
    ("update tasks set comm = printf('%9000d', 1)", "too long"),
    ("drop table hosts; create view hosts as with recursive r(id, name) as "
     "(select 1, 'x' union all select id + 1, name from r) select * from r", "hosts"),
])
def test_a_profile_is_not_trusted(tmp_path, sql, cause):
    assert cause in refusal("-i", edited(tmp_path / "bad", sql))


@pytest.mark.parametrize("table, change", [
    ("runs", "duration_ns = -1"), ("failures", "reason = 8 where reason = 7"), ("tasks", "comm = null"),
    ("source_lines", "depth = depth + 1"), ("stack_frames", "depth = depth + 1"), ("stack_frames", "frame = null"),
    ("stacks", "shown_depth = caller_depth + 1"),
    ("stacks", "caller_depth = (select count(*) from stack_frames where stack = id)"),
    ("holders", "thread = null, process = null"), ("holders", "process = null"), ("holders", "site_kind = 0"),
    ("holders", "context = 4"), ("links", "lock = null"), ("subjects", "context = 4"),
    ("waits", "min_ns = max_ns + 1"), ("waits", "spin_ns = total_ns + 1"),
    ("histograms", "count = 1 << 40"), ("histograms", "bucket = (select count(*) from buckets)"),
    ("reasons", "subject = 1 << 40"), ("budget", "process = null"),
    ("deadlocks", "is_first = 0"), ("deadlocks", "lock = null"), ("deadlocks", "thread = null"),
    ("intervals", "run = 0"), ("intervals", "run = 9"), ("intervals", "duration_ns = 1 << 62"),
    ("interval_waits", "open_ns = 1, unfinished = 1 << 20"),
])
def test_a_row_that_contradicts_the_format_is_refused_with_its_table(tmp_path, table, change):
    assert f"in its table {table}:" in refusal("-i", edited(tmp_path / "bad", f"update {table} set {change}", FULL))


@pytest.mark.parametrize("sql", [
    "update keys set recorded = 0 where name = 'syscall'", "update tasks set comm = 'x' where id = 1",
    "update locks set inode = inode + 1", "update locks set path = '' where path is null",
    "alter table locks drop column address_space", "update interval_budget set time_ns = time_ns + 1",
])
def test_the_checksums_cover_names_added_columns_and_intervals(tmp_path, sql):
    assert "has been edited" in run("-q", "-i", edited(tmp_path / "changed", f"drop view by_lock; {sql}", FULL)).stderr


def test_a_changed_value_is_not_read_in_silence(tmp_path):
    harmless = "create index i on waits(count); create table mine(x); vacuum; pragma journal_mode=wal"
    assert read(edited(tmp_path / "indexed", harmless)).json["notes"] == []
    done = run("-q", "-i", edited(tmp_path / "changed", "update waits set count = count + 1"))
    assert "corrupt, or has been edited" in done.stderr


@pytest.mark.parametrize("change, cause", [
    (lambda data: b"", "is empty"), (lambda data: data[:60], "cut short"),
    (lambda data: data[:-1], "cut short"), (lambda data: b"hello\n" * 9, "neither"),
    (lambda data: b"\x1f\x8b" + data, "Unpack it"),
    (lambda data: data[:1024] + b"\xff" * (len(data) - 1024), "corrupt"),
])
def test_a_bad_file_is_named(tmp_path, change, cause):
    (tmp_path / "bad").write_bytes(change(PROFILE.read_bytes()))
    assert cause in refusal("-i", tmp_path / "bad")


REBOOT = "update frames set address = address + 2097152; update hosts set name = 'other';"
REBUILD = REBOOT + "update frames set offset = offset + 8, function = function || '.isra.0';"


def test_merging_adds_up_hosts_and_splits_them_again(tmp_path):
    one = read(PROFILE)
    output("merge", "--save", tmp_path / "sum", PROFILE, PROFILE, edited(tmp_path / "other", REBOOT))
    merged = read(tmp_path / "sum")
    assert [row["contended"] for row in merged.rows] == [3 * row["contended"] for row in one.rows]
    assert merged.json["duration_ns"] == 3 * one.json["duration_ns"]
    assert merged.rows[0]["caller"]["address"] is None
    hosts = read(tmp_path / "sum", "--by", "host")
    assert (hosts.count(host="example"), hosts.count(host="other")) == (2 * one.count(), one.count())
    assert read(tmp_path / "sum", "-o").time() == 3 * read(PROFILE, "-o").time()


def test_a_merge_says_which_keys_it_loses_and_stops_at_a_bad_file(tmp_path):
    merged = Report(output("merge", "-f", "--save", tmp_path / "sum", "--format", "json", *SYMBOLS,
                           PROFILE, RECORDING))
    assert any("only some of its files have: holder" in note for note in merged.json["notes"])
    assert "cannot open" in refusal("merge", "--save", tmp_path / "none", PROFILE, tmp_path / "no")
    assert not (tmp_path / "none").exists()


def diff(before, after, *options):
    return json.loads(output("diff", before, after, "--format", "json", *options))


def test_a_diff_sees_through_a_rebuild_and_compares_rates(tmp_path):
    after = edited(tmp_path / "after", REBUILD + "update runs set duration_ns = 2 * duration_ns; update blocked set at_least_ns = 2 * at_least_ns")
    rows = diff(PROFILE, after)["rows"]
    assert {row["status"] for row in rows} == {"both"}
    assert {tuple(row["change_percent"].values()) for row in rows} == {(-50, -50, 0, 0)}
    rates = [row["before"]["wait_ns_per_second"] for row in rows]
    assert rates == sorted(rates, reverse=True)


def test_a_diff_has_new_and_vanished_rows(tmp_path):
    after = edited(tmp_path / "after", "update frames set function = 'x' where function = 'wait_raw'")
    assert {row["caller"]: row["status"] for row in diff(PROFILE, after)["rows"]
            if row["status"] != "both"} == {"wait_raw [lockstage]": "gone", "x [lockstage]": "new"}
    lines = output("diff", PROFILE, after, "-E", 2).splitlines()
    assert sum(" new " in line for line in lines) == sum(" gone " in line for line in lines) == 1
    rows = csv.DictReader(io.StringIO(output("diff", PROFILE, after, "--format", "csv", "-E", 2)))
    assert {row["status"] for row in rows} == {"new", "gone"}


def test_the_gate_sees_a_task_that_hung_before_the_trace(tmp_path):
    healthy = edited(tmp_path / "healthy", "update blocked set ended = 1, at_least_ns = 1")
    assert [run("diff", "--fail-above", 20, "--noise-floor", 1, *files).returncode
            for files in ((healthy, PROFILE), (PROFILE, healthy), (PROFILE, PROFILE))] == [1, 0, 0]


def test_the_gate_fails_only_above_its_percentage(tmp_path):
    worse = edited(tmp_path / "worse", "update runs set duration_ns = duration_ns * 4 / 5")
    assert [run("diff", PROFILE, worse, "--fail-above", limit).returncode for limit in (24, 26)] == [1, 0]
    assert run("diff", worse, PROFILE, "--fail-above", 0).returncode == 0
    # One lock's waiting has moved to another, and the sum is the same.
    moved = edited(tmp_path / "moved", "update frames set function = 'x' where function = 'n_tty_read'")
    done = run("diff", "--fail-above", 20, PROFILE, moved)
    assert done.returncode == 1 and "the waiting for mutex x has risen" in done.stderr
    assert "two files" in refusal("diff", PROFILE)
