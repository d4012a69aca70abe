"""Locks have the right names, hidden spinning shows, and a caller leads to its line."""
import re
import subprocess

import pytest

from reports import MIX, ROOT, assert_nine_tenths_are_named
from staging import KERNELS, on, stage, trace, trace_once

# The module's name for a case, and what the lock must be called.
PLACES = {
    "alpha": "stage_alpha.first",
    "beta": "stage_beta.second",
    "delta": "lock@wait_delta",
    "epsilon": "stage_epsilon.fifth",
    "global": "stage_global.inside",
    "untyped": "stage_untyped+0x10",
    "percpu": "stage_percpu",
    "kmalloced": "lock@wait_kmalloced",
    "vmalloced": "lock@wait_vmalloced",
    "semaphore": "semaphore_lock",
}
CASES = stage(*(f"{kind} 1 20000" for kind in PLACES))


@pytest.fixture
def locks(guest):
    report = trace_once(guest, f"-a -Y semaphore --by lock,caller {CASES}")
    return {kind: report.only(caller=f"wait_{kind}")["lock"] for kind in PLACES}


@on(*KERNELS)
def test_no_name_is_wrong(locks):
    assert {kind: lock["name"] for kind, lock in locks.items()} == PLACES
    assert locks["percpu"]["instance"] == "cpu 3"
    assert set(locks["epsilon"]["cache"].split()) >= {"stage_gamma", "stage_delta", "stage_epsilon"}


@on(*KERNELS)
def test_an_address_that_is_reused_by_another_type_has_both_names(locks):
    assert locks["alpha"]["address"] == locks["beta"]["address"]
    assert locks["alpha"]["name"] != locks["beta"]["name"]


@on("6.12")
@pytest.mark.parametrize("kinds, values", [
    (list(PLACES)[::2], None), (list(PLACES)[1::2], None),
    (["beta", "untyped"], "'&stage_beta,stage_untyped'"),
])
def test_the_lock_filter_takes_every_name(guest, kinds, values):
    values = values or ",".join(PLACES[kind] for kind in kinds)
    report = trace(guest, f"-a -Y semaphore -L {values} {CASES}")
    assert report.labels("caller") == {f"wait_{kind}" for kind in kinds}


@on(*KERNELS)
def test_nine_tenths_of_a_mixed_loads_waiting_has_a_name(guest):
    report = trace(guest, f"-a --by class taskset f {' '.join(MIX)} -t 6")
    assert_nine_tenths_are_named(report)


@on("6.12", "arm64")
def test_the_kernels_own_objects(guest):
    report = trace(guest, "-a -l taskset f sh -c 'workload dup -n 4; workload offset -n 4'")
    assert {"files_struct.file_lock", "file.f_pos_lock"} <= report.labels("lock")


@on("6.1", "virt", "arm64")
def test_a_spinlock_that_fires_no_tracepoint_shows_its_caller(guest):
    report = trace(guest, f"-a {stage('pair 4 400000')}")
    sampled = report.json["untraced_spinning"]
    row = sampled["rows"][0]
    assert report.count(caller="wait_pair") == 0
    assert (row["type"], row["caller"]["function"]) == ("spinlock", "wait_pair")
    assert row["estimated_ns"] == pytest.approx(report.own["pair"].total, rel=0.2)
    assert sampled["event"] == ("cycles" if guest.machine.is_arm64 else "cpu-clock")


@on("6.12")
def test_spinning_that_is_traced_is_not_sampled_too(guest):
    report = trace(guest, f"-a -Y rwsem,spinlock {stage('raw 2 300000', 'mutex_spin 2 300000')}")
    assert report.count(caller="wait_raw") == 2
    assert not [row for row in report.json["untraced_spinning"]["rows"]
                if row["caller"]["function"].startswith("wait_") and row["samples"] > 2]


FOLDER = "/usr/lib/debug/lib/modules/$(uname -r)/extra"


def lines_with(guest, module):
    guest.sh(f"mkdir -p {FOLDER}; cp {module} {FOLDER}/lockstage.ko")
    try:
        return guest.run(f"lockstat -a -Y rwsem,rwlock-rt --lines {stage('rwsem_r 1 20000')}")
    finally:
        guest.sh("rm -r /usr/lib/debug")


@on("6.1", "6.12")
def test_lines_are_those_of_addr2line(guest):
    table = lines_with(guest, "/lockstage.ko").stdout
    offset, function, file, line = re.search(
        r"wait_rwsem_r\+(0x\w+) \[lockstage\]\n\s+(\w+) at (\S+):(\d+)\n", table).groups()
    module = ROOT / "build/vm" / guest.sh("uname -r").strip() / "lockstage/lockstage.ko"
    said = subprocess.run(["addr2line", "-fi", "-e", module, f"wait_rwsem_r+{int(offset, 16) - 1}"],
                          capture_output=True, text=True, check=True).stdout.split()
    assert said[0] == function and said[1].endswith(f"{file}:{line}")
    source = (ROOT / "tests/vm/module/kinds.c").read_text().splitlines()
    assert source[int(line) - 1].startswith("DEFINE_PLAIN(rwsem_r,")


@on("6.12")
def test_a_debug_file_of_another_build_is_refused(guest):
    done = lines_with(guest, "/replacement.ko")
    assert "refused: its build ID" in done.stderr and "-dbg" in done.stderr
    assert done.returncode == 0 and "wait_rwsem_r+" in done.stdout and " at " not in done.stdout
