"""Go's mutexes against the program's own clock, and servers against Go's own profiles."""
import collections
import os
import re
import subprocess
import time
import urllib.request

import pytest

from scenes import GO_KINDS, go_stages, main_package, marked_line, places_in, scenes_of
from servers import etcd
from tracing import finish, started, trace, tracing, wait_until

BUILDS = "debian plain", "debian stripped", "1.26 plain", "1.26 stripped"


def trace_round(build, scene):
    """Returns the report, and the time that the program itself measured."""
    with scenes_of(go_stages(build)) as staged:
        staged.stage("idlers=2000")
        with tracing(*"-Y user --lines --by stack,holder-site --format json -p".split(), staged.pid) as lockstat:
            own_clock = sum(map(int, staged.stage(f"{scene} {scene}")))
            return finish(lockstat), own_clock


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("scene", ["ledger", "cart", "read", "write"])
def test_each_lock(figure, build, scene):
    report, own_clock = trace_round(build, f"{scene}=3")
    _, waiter, holder, _ = GO_KINDS[scene]
    rows = [row for row in report.rows if main_package(places_in(row["stack"]))[:1] == (f"{waiter}:{marked_line('stages.go', scene)}",)]
    by_holder = collections.Counter()
    for row in rows:
        by_holder[row["holder-site"]["function"]] += row["wait_total_ns"]
    figure.ratio("time, over the program's own", by_holder.total(), own_clock, 0.2)
    figure("share with the right caller and line", by_holder.total() / report.time(), least=0.98)
    figure.holds("the holder's function is first", by_holder.most_common(1)[0][0] == holder)
    figure("share with the holder's function", by_holder[holder] / by_holder.total())


@pytest.mark.parametrize("number", [2, 32, 5000])
def test_few_and_many_goroutines(figure, number):
    report, own_clock = trace_round("1.26 stripped", f"ledger={number}")
    figure.ratio("time, over the program's own", report.time(), own_clock, 0.2)


def load(url, connections, *options):
    return started("wrk", "-t1", "-d60", f"-c{connections}", *options, url, stdout=subprocess.DEVNULL)


def profiled(url, name):
    """By Go's profile of that name, the time by the function that called a mutex."""
    totals = collections.Counter()
    for record in urllib.request.urlopen(f"{url}/debug/pprof/{name}?debug=1").read().decode().split("\n\n"):
        functions = re.findall(r"^#\t\w+\t(\S+)\+", record, re.M)
        if any("Mutex" in function for function in functions[:1]):
            totals[next(function for function in functions if "sync." not in function)] += int(re.search(r"^(\d+) \d+ @", record, re.M)[1])
    return totals


def locking_function(finding):
    return next((line["function"] for line in finding["caller"].get("source", []) if "sync." not in line["function"]), finding["caller"]["function"])


@pytest.mark.parametrize("build", ["debian plain", "1.26 stripped"])
def test_net_http_agrees_with_the_block_profile(figure, build):
    with scenes_of(go_stages(build)) as staged:
        [url] = staged.stage("serve profile")
        with load(f"{url}/order", 64):
            report = trace("--explain", "-p", staged.pid, "-d", 2).json
        [(function, _)] = profiled(url, "block").most_common(1)
    figure.holds("the first site is the profile's", locking_function(report["findings"][0]) == function)
    figure.holds("it is major", report["verdict"]["level"] == "major")


@pytest.mark.parametrize("build", ["debian plain", "1.26 stripped"])
def test_a_healthy_net_http(figure, build):
    with scenes_of(go_stages(build)) as staged:
        [url] = staged.stage("serve")
        with load(f"{url}/prices", 64):
            busy = trace("--explain", "-p", staged.pid, "-d", 2).json["verdict"]
        idle = trace("--explain", "-p", staged.pid, "-d", 1).json["verdict"]
    figure("busy, its locks' percent", busy["lock_percent"])
    figure.holds("busy, it is cleared", busy["level"] == "none")
    figure.holds("idle, it is cleared", idle["level"] == "none")


def start_block_profile(pid, url):
    """etcd has no switch for it. The rate is the first variable that runtime.semacquire1 compares with 0."""
    def in_function(addresses):
        names = urllib.request.urlopen(f"{url}debug/pprof/symbol", "+".join(addresses).encode()).read().decode()
        return [int(address, 16) for address in re.findall(r"(\w+) runtime.semacquire1$", names, re.M)]

    def find_call():
        return in_function(set(re.findall(r"0x\w+", urllib.request.urlopen(f"{url}debug/pprof/goroutine?debug=1").read().decode())))

    [call, *_] = wait_until(find_call)
    start = min(in_function(map(hex, range(call & ~31, call - 4096, -32))))
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        at = os.pread(memory.fileno(), 512, start).index(b"\x48\x83\x3d")
        distance = int.from_bytes(os.pread(memory.fileno(), 4, start + at + 3), "little", signed=True)
        os.pwrite(memory.fileno(), b"\1", start + at + 8 + distance)


def test_etcd_agrees_with_the_block_profile(figure, tmp_path):
    (tmp_path / "put.lua").write_text("""wrk.method = "POST"; wrk.body = '{"key": "YQ==", "value": "' .. string.rep("YWFh", 256) .. '"}'""")
    (tmp_path / "get.lua").write_text("""wrk.method = "POST"; wrk.body = '{"key": "YQ==", "serializable": true}'""")
    with etcd(tmp_path) as server:
        [url] = server.options
        time.sleep(2)
        idle = trace("--explain", "-p", server.pid, "-d", 1).json["verdict"]
        with load(f"{url}v3/kv/range", 16, "-s", tmp_path / "get.lua"):
            reading = trace("--explain", "-p", server.pid, "-d", 2).json["verdict"]
        with load(f"{url}v3/kv/put", 32, "-s", tmp_path / "put.lua"), load(f"{url}v3/kv/range", 64, "-s", tmp_path / "get.lua"):
            start_block_profile(server.pid, url)
            report = trace("-Y", "user", "--lines", "-p", server.pid, "-d", 8)
            theirs = profiled(url.rstrip("/"), "block")
    ours = collections.Counter()
    for row in report.rows:
        if row["contended"] is None:
            ours[locking_function(row)] += row["wait_total_ns"]
    [(function, _)] = theirs.most_common(1)
    figure.holds("idle, it is cleared", idle["level"] == "none")
    figure("only reading, its locks' percent", reading["lock_percent"])
    figure.holds("the first site is the profile's", ours.most_common(1)[0][0] == function)
    figure("that site's share, over the profile's", ours[function] / ours.total() / (theirs[function] / theirs.total()))
