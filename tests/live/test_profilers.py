"""The routes for continuous profilers, against the rules in the source of Alloy, Pyroscope and Parca."""
import collections
import gzip
import re
import subprocess
import sys
import time

import pytest

from serving import get, serving
from tracing import WORKLOAD, started

# The field numbers of profile.proto.
SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, TIME, DURATION = 1, 2, 3, 4, 5, 6, 9, 10

# Takes the name on each line, and has a second reader of a terminal wait for the first one's mutex.
RENAMING = """
import os, sys, threading, time
keyboard, terminal = os.openpty()
for name in sys.stdin:
    with open("/proc/self/comm", "w") as comm:
        comm.write(name.strip())
    readers = [threading.Thread(target=os.read, args=(terminal, 1)) for _ in range(2)]
    [each.start() for each in readers]
    while not all("n_tty_read" in open(f"/proc/{each.native_id}/stack").read() for each in readers):
        time.sleep(0.01)
    os.write(keyboard, b"\\n\\n")
    [each.join() for each in readers]
    print(flush=True)
"""


def decode(data):
    """Maps each field of a protobuf message to its values: numbers, or bytes."""
    fields, stream = collections.defaultdict(list), iter(data)

    def varint(byte):
        return byte & 0x7f | (varint(next(stream)) << 7 if byte & 0x80 else 0)
    for first in stream:
        tag, value = varint(first), varint(next(stream))
        fields[tag >> 3].append(bytes(next(stream) for _ in range(value)) if tag & 7 == 2 else value)
    return fields


def samples(body):
    """Sums the values by what Alloy takes for a sample's identity: its addresses and its labels."""
    profile, sums = decode(gzip.decompress(body)), collections.Counter()
    addresses = [decode(location)[3][0] for location in profile[LOCATION]]
    for sample in map(decode, profile[SAMPLE]):
        labels = [tuple(profile[STRING][decode(label)[part][0]].decode() for part in (1, 2)) for label in sample[3]]
        for name, value in zip(("contentions", "delay"), sample[2]):
            sums[name, tuple(addresses[each - 1] for each in sample[1]), frozenset(labels)] += value
    return sums


def held(sums, name):
    return sum(value for (each, _, labels), value in sums.items() if each == name and ("lock", "lock@n_tty_read") in labels)


@pytest.fixture(scope="module")
def scrapes():
    """For each route, four scrapes as the profilers make them, and the seconds of the waits before each."""
    found, waits = {"block": [], "mutex": []}, []
    with serving("-o", "--lock-cgroup") as server:
        for lengths in [], [30, 60], [], [90]:
            printed = subprocess.check_output([WORKLOAD, "hold", *map(str, lengths)]) if lengths else b""
            waits.append((lengths, sum(map(int, printed.split()))))
            for name, bodies in found.items():
                status, body = get(f"{server.url}/cumulative/debug/pprof/{name}")
                assert status == 200
                bodies.append(body)
    return found, waits


@pytest.mark.parametrize("name", ["block", "mutex"])
def test_subtracting_one_scrape_from_the_next_gives_the_waits_between(scrapes, name):
    sums = [samples(body) for body in scrapes[0][name]]
    for before, after, (lengths, own_clock) in zip(sums, sums[1:], scrapes[1][1:]):
        assert not before - after
        assert sum(lengths) * 10**6 <= held(after - before, "delay") <= own_clock
        assert name == "mutex" or held(after - before, "contentions") == len(lengths)


def test_go_tool_pprof_subtracts_them_too(scrapes, tool, tmp_path):
    for index in 1, 3:
        (tmp_path / str(index)).write_bytes(scrapes[0]["block"][index])
    printed = tool("go", "tool", "pprof", "-top", "-sample_index=contentions", "-tagfocus=type=^mutex$", "-base",
                   tmp_path / "1", tmp_path / "3")
    assert re.search(r"^ +1 .* n_tty_read$", printed, re.M)


@pytest.mark.parametrize("name", ["block", "mutex"])
def test_pyroscope_and_parca_would_accept_it(scrapes, name):
    body = scrapes[0][name][-1]
    assert decode(gzip.decompress(scrapes[0][name][0]))[TIME] != [0]
    profile = decode(gzip.decompress(body))
    strings = [each.decode() for each in profile[STRING]]
    labels = {label for _, _, pairs in samples(body) for label, _ in pairs}
    assert labels == {"type", "lock", "process", "cgroup", *["holder_process"] * (name == "mutex")}
    assert [[strings[decode(each)[part][0]] for part in (1, 2)] for each in profile[SAMPLE_TYPE]] == \
        [["contentions", "count"], ["delay", "nanoseconds"]]
    assert strings[0] == "" and profile[DURATION] == [0] and abs(profile[TIME][0] / 1e9 - time.time()) < 600
    for table in MAPPING, LOCATION, FUNCTION:
        assert [decode(each)[1] for each in profile[table]] == [[index + 1] for index in range(len(profile[table]))] != []


def test_no_sample_shrinks_when_its_process_takes_another_name():
    with serving("-Y", "mutex") as server:
        sums = [samples(get(f"{server.url}/cumulative/debug/pprof/block")[1])]
        with started(sys.executable, "-c", RENAMING, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            for name in "before", "after":
                print(name, file=process.stdin, flush=True)
                process.stdout.readline()
                sums.append(samples(get(f"{server.url}/cumulative/debug/pprof/block")[1]))
    assert not sums[1] - sums[2]
    assert {("process", "before"), ("process", "after")} <= {pair for _, _, labels in sums[2] for pair in labels}


def test_holders_need_their_option():
    with serving() as server:
        assert get(f"{server.url}/cumulative/debug/pprof/mutex")[0] == get(f"{server.url}/cumulative/metrics")[0] == 404
