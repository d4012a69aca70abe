"""perf.data files from other kernels, sound and damaged. tests/live records its own."""
import os
import shutil
import struct

import pytest

from reports import Report, label
from samples import DATA, RECORDING, SYMBOLS, output, read, records, refusal, run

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
        record, at = data[at:at + size], at + size
        if kind == COMPRESSED:
            body = struct.pack("<Q", size - 8) + record[8:] + bytes(-size % 8)
            record = struct.pack("<IHH", COMPRESSED2, 0, 8 + len(body)) + body
        newer += record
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
    """The kernel's functions of the sample, 2 MiB lower. Each has the line of its place in the list."""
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
    assert run("-i", tmp_path / "long", *SYMBOLS).stderr == ""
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
