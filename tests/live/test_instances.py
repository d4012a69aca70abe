"""A lock belongs to one file, process or device, even when its address is reused."""
import os
import re

import pytest

from tracing import WORKLOAD, run, storms, trace, wait_until


@pytest.mark.parametrize("switches", [[], ["--debug", "no-direct-reads"]])
def test_processes_that_follow_each_other_have_their_own_mmap_locks(switches):
    def has_reused_an_address():
        rows = trace(*switches, "--by", "lock,process", "-L", "mmap_lock", "sh", "-c",
                     f"for i in $(seq 20); do {storms('mmap')}; done").where(process="workload")
        assert len(rows) >= 10
        assert all(row["lock"]["instance"] == f"workload, pid {row['process']['pid']}" for row in rows)
        return len({row["lock"]["address"] for row in rows}) < len(rows)

    wait_until(has_reused_an_address)


def test_files_that_follow_each_other_have_their_own_locks(tmp_path):
    script = f"for i in $(seq 12); do {WORKLOAD} offset -n 4 -c 2000 -F file$i -N file$i; done"
    rows = trace("--by", "lock,thread", "-L", "file.f_pos_lock", "sh", "-c", script, cwd=tmp_path).rows
    assert len({row["thread"]["comm"] for row in rows}) == 12
    for row in rows:
        file = tmp_path / row["thread"]["comm"]
        assert row["lock"]["instance"].startswith(f"{file.name} on ")
        assert row["lock"]["inode"] == file.stat().st_ino
        assert row["lock"]["path"].endswith(f"/{tmp_path.name}/{file.name}")


def test_directories_that_follow_each_other_stay_apart(tmp_path):
    """They have the same name, and usually the same inode number too."""
    script = f"for i in $(seq 12); do mkdir d; (cd d; {WORKLOAD} create -n 4 -c 2000); rmdir d; done"
    rows = trace("-l", "-L", "inode.i_rwsem", "sh", "-c", script, cwd=tmp_path).rows
    assert len([row for row in rows if row["lock"]["instance"].startswith("d on ")]) == 12


def locked_file(tmp_path, name, *options):
    script = f"mount -t tmpfs none .; cd $PWD; mkdir -p $(dirname {name}); {WORKLOAD} offset -c 5000 -F {name}"
    return *options, "-l", "-L", "file.f_pos_lock", "unshare", "-m", "sh", "-ec", f"cd {tmp_path}; {script}"


@pytest.mark.parametrize("name, path", [
    ("top", "/top"), ("a/b/c.dat", "/a/b/c.dat"), ("x" * 100, "/" + "x" * 100),
    (f"{'a' * 100}/{'b' * 100}/{'c' * 50}", f".../{'b' * 100}/{'c' * 50}"),
    (f"d/{'e' * 250}", f".../{'e' * 208}..."),
])
def test_a_path_goes_up_to_the_root_of_its_file_system_or_shows_its_cut(tmp_path, name, path):
    assert trace(*locked_file(tmp_path, name)).rows[0]["lock"]["path"] == path


def test_the_table_and_a_saved_profile_have_path_and_inode(tmp_path):
    table = run(*locked_file(tmp_path, "a/b", "--save", tmp_path / "saved")).stdout
    location = re.search(r"   /a/b on 0:\d+, inode \d+\n", table)[0]
    assert location in run("-l", "-i", tmp_path / "saved").stdout


def test_a_file_in_no_directory_has_no_path():
    lock = trace("-l", "-L", "file.f_pos_lock", WORKLOAD, "offset", "-c", 5000).rows[0]["lock"]
    assert lock["instance"].startswith("memfd:workload on ") and lock["path"] is None and lock["inode"]


def test_a_qdisc_is_named_with_its_device(spinlocks):
    script = "ip link set lo up; tc qdisc add dev lo root handle 1a: htb; " \
             f"{WORKLOAD} send -n 4 -c 200000 & while kill -0 $!; do tc -s qdisc; done >/dev/null 2>&1"
    report = trace("-a", "-l", "unshare", "-n", "sh", "-ec", script,
                   env={**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin"})
    assert {row["lock"]["instance"] for row in report.where(lock="Qdisc.q.lock")} == {"lo, qdisc 1a:"}
