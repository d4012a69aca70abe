"""perf.data files from other kernels, valid and damaged. tests/live records its own."""
import os
import shutil
import struct

import pytest

from reports import Report, label
from samples import (DATA, MUTEX, MUTEX_SPINNING, RECORDING, ROUND, SPINLOCK, SYMBOLS, begin, comm, end, event, loss,
                     origin, output, read, record, records, refusal, run, spins, switch_out, write_recording)

SAMPLE, TRACING_DATA, AUXTRACE, COMPRESSED, COMPRESSED2 = 9, 66, 71, 81, 83


def assert_staged(report):
    for caller, count, total in ("wait_mutex_sleep", 5, 102_735_217), ("wait_raw", 3, 17_548_366):
        assert report.count(caller=caller) == count
        assert report.time(caller=caller) == pytest.approx(total, rel=0.03)


def test_a_recording_gives_what_the_module_timed():
    report = read(RECORDING, *SYMBOLS, "--by", "caller,lock,node", "--slowest", 1)
    assert_staged(report)
    assert label(report.only(caller="wait_raw")["lock"]) == "raw_lock"
    assert report.json["slowest"][0]["start"].startswith("2026-12-2")
    assert read(RECORDING, *SYMBOLS, "--min-wait", "15ms").count() == 5


def test_a_compressed_pipe_and_a_file_both_come_through_stdin():
    def piped(path):
        done = run("-i", "-", "--format", "json", *SYMBOLS, input=path.read_bytes(), text=False)
        return Report(done.stdout)
    row = piped(DATA / "piped.data").only(caller="wait_semaphore")
    assert (row["contended"], row["wait_total_ns"]) == (4, pytest.approx(41_735_650, rel=0.03))
    assert_staged(piped(RECORDING))


def test_the_padded_compressed_records_of_newer_perfs_read_the_same(tmp_path):
    data = (DATA / "piped.data").read_bytes()
    newer, at = data[:16], 16
    while at < len(data):
        kind, _, size = struct.unpack_from("<IHH", data, at)
        size += struct.unpack_from("<I", data, at + 8)[0] if kind == TRACING_DATA else 0
        old, at = data[at:at + size], at + size
        newer += record(COMPRESSED2, struct.pack("<Q", size - 8) + old[8:]) if kind == COMPRESSED else old
    assert len(newer) > len(data)
    (tmp_path / "newer").write_bytes(newer)
    assert read(tmp_path / "newer", *SYMBOLS).rows == read(DATA / "piped.data", *SYMBOLS).rows


def test_lockdeps_events_give_what_perf_reports():
    report = read(DATA / "lockdep.data", "--kallsyms", DATA / "lockdep.kallsyms", "--by", "caller,class")
    row = report.only(caller="fdget_pos")
    assert (row["contended"], round(row["wait_total_ns"], -1)) == (1, 576_330)
    assert label(row["class"]) == "&f->f_pos_lock" and not report.failures()


def test_another_kernels_recording_has_addresses_until_its_symbols_are_found(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    report = read(RECORDING)
    assert report.labels("caller") == {""} and "no symbols" in report.json["notes"][0]
    build_id = report.json["runs"][0]["build_id"]
    cache = tmp_path / ".debug/.build-id" / build_id[:2] / build_id[2:]
    cache.mkdir(parents=True)
    shutil.copyfile(SYMBOLS[1], cache / "kallsyms")
    assert_staged(read(RECORDING))
    (tmp_path / "other").write_text("ffffffff81000123 T _text\n")
    assert "does not fit" in refusal("-f", "-i", RECORDING, "--kallsyms", tmp_path / "other")


def link_vmlinux(tool, path, build_id):
    """Links the sample's kernel functions 2 MiB lower. Each one's line number is its position in the list."""
    functions = {name: int(address, 16) for address, kind, name, *module in
                 map(str.split, SYMBOLS[1].read_text().splitlines()) if kind in "tT" and not module}
    symbols = sorted((address, name) for name, address in functions.items())
    start = symbols[0][0]
    text = "".join(f'.org {address - start}; .type "{name}", @function; "{name}": '
                   f'{"nop" if address < following else ""}\n'
                   for (address, name), (following, _) in zip(symbols, symbols[1:] + symbols[-1:]))
    path.with_suffix(".s").write_text(text)
    tool("cc", "-g", "-nostdlib", "-static", "-o", path, path.with_suffix(".s"),
         f"-Wl,-e,0,-Ttext={start - (2 << 20):#x},--build-id=0x{build_id}")
    return [name for _, name in symbols]


def test_a_vmlinux_gives_names_and_lines_only_with_the_recordings_build_id(tool, tmp_path, monkeypatch):
    def kernel_frames(*options):
        return [frame for row in read(RECORDING, "-v", "-Y", "mutex", *options).rows
                for frame in row["stack"] if label(frame) in ("kthread", "ret_from_fork")]
    monkeypatch.setenv("HOME", str(tmp_path))
    build_id = read(RECORDING).json["runs"][0]["build_id"]
    vmlinux = tmp_path / "vmlinux"
    link_vmlinux(tool, vmlinux, "ab" * 20)
    assert "its build ID is abab" in refusal("-f", "-i", RECORDING, "--vmlinux", vmlinux)

    names = link_vmlinux(tool, vmlinux, build_id)
    wanted = kernel_frames(*SYMBOLS)
    assert wanted and kernel_frames("--vmlinux", vmlinux) == wanted
    assert [frame["source"][0]["line"] for frame in kernel_frames("--vmlinux", vmlinux, "--lines")] == \
        [1 + names.index(frame["function"]) for frame in wanted]
    cache = tmp_path / ".debug/.build-id" / build_id[:2] / build_id[2:]
    cache.mkdir(parents=True)
    vmlinux.rename(cache / "elf")
    assert kernel_frames() == wanted


@pytest.mark.parametrize("change", [lambda text: text.replace("\n", "\r\n"), str.rstrip,
                                    lambda text: text.replace("\n", "\n\n")])
def test_untidy_symbols_read_as_clean_ones(tmp_path, change):
    (tmp_path / "symbols").write_bytes(change(SYMBOLS[1].read_text()).encode())
    assert output("-fvli", RECORDING, "--kallsyms", tmp_path / "symbols") == \
        output("-fvli", RECORDING, *SYMBOLS)


def test_field_offsets_are_the_recordings_own(tmp_path):
    data = RECORDING.read_bytes()
    moved = data.replace(b"int flags;\toffset:16;", b"int flags;\toffset:20;")
    assert moved != data
    (tmp_path / "moved").write_bytes(moved)
    assert read(tmp_path / "moved", *SYMBOLS).labels("type") == {"semaphore"}


def test_hardware_traces_and_unknown_records_are_skipped(tmp_path):
    data = (DATA / "piped.data").read_bytes()
    extra = struct.pack("<IHHQ32x", AUXTRACE, 0, 48, 999) + b"\xff" * 999
    extra += struct.pack("<IHH8x", 200, 0, 16)
    (tmp_path / "extra").write_bytes(data[:16] + extra + data[16:])
    assert read(tmp_path / "extra", *SYMBOLS).count(caller="wait_semaphore") == 4


def test_a_lost_event_is_a_bad_sequence(tmp_path):
    data = RECORDING.read_bytes()
    lock = bytes.fromhex(read(RECORDING, *SYMBOLS, "-l").only(lock="raw_lock")["lock"]["address"][2:])
    events = [at for at, kind, size in records(data)
              if kind == SAMPLE and lock[::-1] in data[at:at + size]]
    for at, counter in (events[2], "acquired"), (events[3], "contended"):
        (tmp_path / "lossy").write_bytes(data[:at] + struct.pack("<I", 200) + data[at + 4:])
        report = read(tmp_path / "lossy", *SYMBOLS)
        assert (report.count(caller="wait_raw"), report.failures()) == (2, {counter: 1})


def test_a_recording_cut_short_gives_what_it_has(tmp_path):
    data = RECORDING.read_bytes()
    last = [at for at, kind, _ in records(data) if kind == SAMPLE][-1]
    killed = data[:48] + bytes(8) + data[56:last]
    for cut in data[:last + 9], data[:-9000], killed:
        (tmp_path / "cut").write_bytes(cut)
        report = read(tmp_path / "cut", *SYMBOLS)
        assert report.count(caller="wait_mutex_sleep") == 5
        assert "cut short" in report.json["notes"][-1]


def without_size(data):
    at = next(at for at, kind, _ in records(data) if kind == SAMPLE)
    return data[:at + 6] + bytes(2) + data[at + 8:]


@pytest.mark.parametrize("change, cause", [
    (lambda data: data[:50], "cut short"),
    (lambda data: data[7::-1] + data[8:], "other byte order"),
    (lambda data: data[:32] + struct.pack("<Q", 144 << 40) + data[40:], "list of events"),
    (lambda data: data.replace(b"Dtracing", b"Dtrucing"), "corrupt"),
    (lambda data: data.replace(b"name: contention_end", b"name: contention_and"), "only one of a pair"),
    (without_size, "no size"),
])
def test_a_bad_recording_is_named(tmp_path, change, cause):
    (tmp_path / "bad").write_bytes(change(RECORDING.read_bytes()))
    assert cause in refusal("-i", tmp_path / "bad")


def test_the_progress_line_is_for_terminals_only(tmp_path):
    data = (DATA / "piped.data").read_bytes()
    (tmp_path / "long").write_bytes(data + struct.pack("<IHH", 200, 0, 8) * 200_000)
    master, terminal = os.openpty()
    assert run("-i", tmp_path / "long", *SYMBOLS, env={"TERM": "xterm"}).stderr == ""
    run("-i", tmp_path / "long", *SYMBOLS, preexec_fn=lambda: os.dup2(terminal, 2), pass_fds=[terminal],
        env={"TERM": "xterm"})
    assert b"reading: 1 MiB of 1, 9" in os.read(master, 4096)


def test_the_slowest_waits_are_those_of_the_filter_but_are_saved_whole(tmp_path):
    assert {label(wait["lock"]) for wait in
            read(RECORDING, *SYMBOLS, "-L", "raw_lock", "--slowest", 2).json["slowest"]} == {"raw_lock"}
    done = run("-fi", RECORDING, *SYMBOLS, "-Y", "spinlock", "--slowest", 2, "--save", tmp_path / "two")
    assert "also holds the waits" in done.stderr
    assert {wait["type"] for wait in read(tmp_path / "two", "--slowest", 2).json["slowest"]} == {"mutex"}
    output("merge", "--save", tmp_path / "sum", tmp_path / "two", DATA / "version-1.lockstat")
    assert "only the 2 slowest" in run("-i", tmp_path / "sum", "--slowest", 5).stderr


def test_a_recording_is_not_saved_over(tmp_path):
    path = shutil.copyfile(RECORDING, tmp_path / "perf.data")
    assert "would write over" in refusal("-i", path, "--save", path)


@pytest.fixture
def replayed(tmp_path):
    """Returns the report by thread for these records. `cut` truncates the file that many bytes before their end."""
    def replay(*records, cut=None, **options):
        path = tmp_path / "made"
        size = write_recording(path, records, **options)
        if cut is not None:
            os.truncate(path, size - cut)
        return read(path, "--by", "thread,type")
    return replay


def waits(report):
    """For each task except those of spins(): (waits, total microseconds, unfinished waits)."""
    return {row["thread"]["tid"]: (row["contended"], row["wait_total_ns"] / 1000, row["unfinished"])
            for row in report.rows if row["thread"]["tid"] < 900}


def assert_left_out(report, nr, cause):
    assert report.failures() == {"contended": nr}
    assert any(note.startswith(f"{nr} wait") and cause in note for note in report.json["notes"])


# The tasks 1 and 2 go to sleep on CPU 0 and get the lock on CPU 1, where task 2 then waits again.
ON_CPU_0 = [begin(100, 0, 1), begin(110, 0, 2), *spins([300], 0), end(5000, 0, 2)]
ON_CPU_1 = [end(200, 1, 1), end(210, 1, 2), begin(4900, 1, 2)]


def test_a_whole_recording_has_waits_across_cpus_and_a_hang(replayed):
    for overwrite in False, True:
        rings = [*ON_CPU_0, begin(6000, 0, 3)], [*ON_CPU_1, *spins([8999], 1)]
        report = replayed(*(each for ring in rings for each in ring[::-1 if overwrite else 1]), ROUND,
                          overwrite=overwrite)
        assert waits(report) == {1: (1, 100, 0), 2: (2, 200, 0), 3: (1, 3000, 1)} and not report.failures()
        assert not any("overwritten" in note for note in report.json["notes"])


def test_a_wait_whose_end_may_be_overwritten_is_only_counted(replayed):
    full = spins(range(4910, 4974, 2), 1)
    report = replayed(begin(6000, 0, 3), *ON_CPU_0[::-1], *[*full[2:], *spins([8999], 1)][::-1], ROUND, overwrite=True)
    assert waits(report) == {3: (1, 3000, 1)} and report.count() == 1 + 1 + 32
    assert_left_out(report, 2, "overwritten")


@pytest.mark.parametrize("cut", [8, 28])
def test_a_wait_whose_end_may_be_cut_off_is_only_counted(replayed, cut):
    report = replayed(*ON_CPU_0, begin(5100, 0, 4, MUTEX_SPINNING), end(5102, 0, 4), *spins([50, 60], 1), ROUND,
                      cut=cut)
    assert waits(report) == {4: (1, 2, 0)} and report.count(thread=":900") == 1
    assert_left_out(report, 2 + (cut > len(ROUND)), "cut off")


def test_a_hang_in_a_cut_recording_lasts_as_long_as_all_cpus_are_complete(replayed):
    report = replayed(begin(100, 0, 1), *spins([9000], 0), *spins([3999], 1), ROUND, cut=len(ROUND))
    assert waits(report) == {1: (1, 3900, 1)} and not report.failures()


def test_a_pipe_that_stops_between_two_records_is_cut_short(tmp_path):
    whole = (DATA / "piped.data").read_bytes()
    assert whole.endswith(ROUND)
    (tmp_path / "cut").write_bytes(whole[:-len(ROUND)])
    assert "cut short" in read(tmp_path / "cut", *SYMBOLS).json["notes"][-1]


def test_a_loss_on_another_cpu_spoils_only_the_waits_that_it_overlaps(replayed):
    report = replayed(begin(10, 0, 4), end(40, 0, 4), *ON_CPU_0, begin(6000, 0, 3), *spins([50], 1), ROUND,
                      loss(4950, 1), *spins([8999], 1), ROUND)
    assert waits(report) == {4: (1, 30, 0), 3: (1, 3000, 1)} and report.count(thread=":900") == 1
    assert_left_out(report, 2, "lost records")


def test_a_loss_that_only_perfs_final_sum_reports_has_no_end(replayed):
    report = replayed(*ON_CPU_0[:1], *spins([9000], 0), *spins([50], 1), ROUND,
                      record(13, struct.pack("<Q", 1) + bytes(24)))
    assert not waits(report)
    assert_left_out(report, 1, "lost records")


def test_lockdeps_waits_are_spoiled_by_a_loss_too(replayed):
    report = replayed(event("lock_contended", 100, 0, 1), event("lock_contended", 110, 0, 2),
                      event("lock_acquired", 5000, 0, 2), event("lock_contended", 6000, 0, 3),
                      event("lock_acquired", 50, 1, 4), loss(4950, 1), event("lock_acquired", 7000, 1, 3), ROUND,
                      lockdep=True)
    assert waits(report) == {3: (1, 1000, 0)}
    assert_left_out(report, 2, "lost records")


def test_a_recording_of_some_cpus_is_trusted_until_a_task_strays(replayed):
    pinned = begin(10, 0, 4), end(40, 0, 4)
    assert waits(replayed(*pinned, ROUND, cpus=[0], nr_cpus=2)) == {4: (1, 30, 0)}
    report = replayed(*pinned, end(90, 0, 4), *ON_CPU_0, ROUND, cpus=[0], nr_cpus=2)
    assert waits(report) == {4: (1, 30, 0)} and report.debug["contended"] == 2


@pytest.mark.parametrize("overwrite", [False, True])
def test_more_events_than_can_be_sorted_invent_no_wait(replayed, overwrite):
    ring = [*ON_CPU_0[:-1], end(350, 0, 2), *[switch_out(400, 0, 0)] * (1 << 21)]
    other = [end(200, 1, 1), end(210, 1, 2), begin(340, 1, 2)]
    report = replayed(*(each for part in (ring, other) for each in part[::-1 if overwrite else 1]), ROUND,
                      overwrite=overwrite)
    assert not waits(report) and any("sorted" in note for note in report.json["notes"])


@pytest.mark.parametrize("proof", [begin(130, 0, 2, SPINLOCK), end(130, 0, 0), begin(130, 1, 1, SPINLOCK, lock=1 << 63),
                                   switch_out(130, 0, 1)])
def test_spinning_stops_where_the_task_is_seen_to_have_left_its_cpu(replayed, proof):
    report = replayed(begin(100, 0, 1, MUTEX_SPINNING), proof, end(131, 1, 1, lock=1 << 63), begin(1000, 1, 1, MUTEX),
                      begin(2000, 1, 1, MUTEX_SPINNING), *spins([2002], 0), end(2005, 1, 1), ROUND)
    row = report.only(thread=":1", type="mutex")
    assert (row["contended"], row["wait_max_ns"], row["spin_ns"]) == (1, 1905_000, 35_000)


def test_spinners_that_share_a_cpu_spin_no_longer_than_it_ran(replayed):
    report = replayed(*(begin(100 * tid, 0, tid, MUTEX_SPINNING) for tid in range(1, 9)),
                      *(end(1000 + tid, 0, tid) for tid in range(1, 9)), ROUND)
    assert sum(row["spin_ns"] for row in report.rows) == (1001 - 100) * 1000


def moved_to_the_end(data, kinds):
    """Moves the records of these kinds to the end, as --tail-synthesize does."""
    listed = list(records(data))
    start, stop = listed[0][0], listed[-1][0] + listed[-1][2]
    ordered = sorted(listed, key=lambda each: each[1] in kinds)
    return data[:start] + b"".join(data[at:at + size] for at, _, size in ordered) + data[stop:]


def test_maps_that_come_after_the_samples_give_the_same_names(tmp_path):
    (tmp_path / "late").write_bytes(moved_to_the_end(RECORDING.read_bytes(), [1]))
    assert_staged(read(tmp_path / "late", *SYMBOLS))


def test_the_names_at_the_end_of_an_overwritten_recording_are_the_last(replayed):
    fork = record(7, struct.pack("<IIIIQ", 5, 4, 5, 4, 0) + origin(50, 0, 4))
    report = replayed(end(200, 0, 5), begin(100, 0, 5), fork, ROUND, comm(4, "shell"), comm(5, "tool"), overwrite=True)
    assert report.labels("thread") == {"tool"}


def changed_symbols(path, change):
    lines = (line.split(" ", 1) for line in SYMBOLS[1].read_text().splitlines())
    path.write_text("".join(f"{change(int(address, 16), rest.split()[1]):x} {rest}\n" for address, rest in lines))
    return "-f", "-i", RECORDING, "--kallsyms", path


def test_a_symbol_list_may_be_of_another_boot_but_not_of_another_kernel(tmp_path):
    path = tmp_path / "symbols"
    assert "ret_from_fork" in output("-v", *changed_symbols(path, lambda address, name: address - (6 << 20)))
    assert "differs in size" in refusal(*changed_symbols(path, lambda address, name: address + 64 * (name == "_etext")))
    shifted = changed_symbols(path, lambda address, name: address - 0x20000 * (name not in ("_text", "_etext")))
    assert "outside the locking functions" in refusal(*shifted)
    assert "outside the locking functions" in refusal(*shifted, "--stack-skip", 2)
    assert "does not fit" in refusal("-f", "-i", RECORDING, "--kallsyms", DATA / "lockdep.kallsyms")


@pytest.fixture
def folder(tmp_path):
    """A folder as perf record --threads writes it. CPUs 1 and 2 share a file, in long runs of each."""
    path = tmp_path / "folder"
    path.mkdir()
    write_recording(path / "data", [comm(1, "one")], cpus=(0, 1, 2), threads=True)
    (path / "data.0").write_bytes(b"".join(ON_CPU_0 + spins(range(5002, 9000, 2), 0)))
    (path / "data.1").write_bytes(b"".join(spins(range(0, 9000, 2), 2) + ON_CPU_1))
    return path


def test_a_folder_is_read_whole_and_in_the_order_of_time(folder):
    for path in folder, folder / "data":
        report = read(path, "--by", "thread")
        assert waits(report) == {1: (1, 100, 0), 2: (2, 200, 0)} and not report.failures()
        assert report.count() == 3 + 2000 + 4500 and report.count(thread="one") == 1


def test_a_folder_that_lacks_a_part_says_so(folder):
    with open(folder / "data") as header:
        assert "only the header" in run("-i", "-", stdin=header).stderr
    os.truncate(folder / "data.1", 1000)
    report = read(folder, "--by", "thread")
    assert not waits(report) and "cut short" in report.json["notes"][-1]
    (folder / "data.0").unlink()
    assert "data.0 is missing" in refusal("-i", folder)
    (folder / "data.1").unlink()
    assert "only the header" in refusal("-i", folder)
    (folder / "data").unlink()
    assert "no recording in it" in refusal("-i", folder)
