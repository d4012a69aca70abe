"""lockstat serve on loopback, with real clients and misbehaving ones."""
import concurrent.futures
import contextlib
import gzip
import json
import re
import resource
import socket
import struct
import subprocess
import time
import urllib.parse
from pathlib import Path

import pytest

from reports import ROOT
from serving import get, metrics, serving
from suites import full
from tracing import PROGRAMS, TIMEOUT, WORKLOAD, open_files, run, started, wait_until

HELD = 'class="lock@n_tty_read",type="mutex"'


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


def hold(server, *lengths):
    """Causes waits. Returns each metric's increase, and each wait's seconds as measured by the waiter."""
    count = f"lockstat_wait_seconds_count{{{HELD}}}"
    before = metrics(server.url)
    printed = subprocess.run([WORKLOAD, "hold", *map(str, lengths)], check=True, stdout=subprocess.PIPE).stdout
    wait_until(lambda: metrics(server.url).get(count, 0) >= before.get(count, 0) + len(lengths))
    risen = {name: value - before.get(name, 0) for name, value in metrics(server.url).items()}
    return risen, [int(line) / 1e9 for line in printed.split()]


def sockets(server):
    return {name for name in open_files(server.pid) if name.startswith("socket:")}


def file_limit(number):
    return ["prlimit", f"--nofile={number}:{number}"]


def connect(stack, server, count):
    return [stack.enter_context(socket.create_connection(server.address, TIMEOUT)) for _ in range(count)]


def keeps_tracing(server):
    return hold(server, 5)[0][f"lockstat_wait_seconds_count{{{HELD}}}"] == 1


def test_the_metrics_are_right_and_never_go_down(server, tool):
    risen, took = hold(server, 30, 30, 100)
    assert risen[f"lockstat_wait_seconds_count{{{HELD}}}"] == 3
    assert 0.16 <= risen[f"lockstat_wait_seconds_sum{{{HELD}}}"] <= sum(took)
    for bound, most in ("0.016777216", 0), ("0.067108864", 2), ("0.268435456", 3), ("+Inf", 3):
        least = sum(seconds < float(bound) for seconds in took)
        assert least <= risen[f'lockstat_wait_seconds_bucket{{{HELD},le="{bound}"}}'] <= most
    assert all(value >= 0 for name, value in risen.items() if "open_wait" not in name)
    assert not re.search(r"ffff[0-9a-f]{12}|pid=|cgroup=", " ".join(risen))
    tool("promtool", "check", "metrics", input=get(f"{server.url}/metrics")[1].decode())


@full
def test_prometheus_scrapes_it_and_the_example_rules_give_answers(server, tool, tmp_path):
    tool("prometheus", "--version")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = "%s:%d" % spare.getsockname()
    (tmp_path / "config").write_text(json.dumps({
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(ROOT / "docs/examples/rules.yaml")],
        "scrape_configs": [{"job_name": "lockstat", "static_configs": [{"targets": ["%s:%d" % server.address]}]}]}))

    def query(expression):
        with contextlib.suppress(OSError, ValueError):
            answer = get(f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
            return json.loads(answer[1])["data"]["result"]
    with started("prometheus", "--config.file", tmp_path / "config", "--storage.tsdb.path", tmp_path / "data",
                 "--web.listen-address", address, stderr=subprocess.DEVNULL):
        hold(server, 1)
        wait_until(lambda: query("up == 1"))
        hold(server, 100, 100)
        [slow] = wait_until(lambda: query('class:lockstat_wait_seconds:p99_5m{class="lock@n_tty_read"} > 0'))
        assert 0.067 < float(slow["value"][1]) < 0.269
        wait_until(lambda: query("class:lockstat_waiting:rate5m > 0") and query("instance:lockstat_spinning:rate5m"))


def test_go_tool_pprof_fetches_waiters_and_holders(tool, tmp_path, monkeypatch):
    monkeypatch.setenv("PPROF_TMPDIR", str(tmp_path))
    with serving("-o", "--lock-cgroup") as server, started(WORKLOAD, "crowd", 30, 32):
        block, mutex = (tool("go", "tool", "pprof", "-top", "-cum", f"{server.url}/debug/pprof/{name}?seconds=1")
                        for name in ("block", "mutex"))
        assert any("cgroup=" in name and "file.f_pos_lock" in name for name in metrics(server.url))
    assert "Duration: " in block and re.search(r"%  \w*sys_lseek", block) and "%  ksys_read" in mutex


def test_it_listens_on_loopback_and_keeps_only_cap_syslog(server):
    assert server.url.startswith("http://127.0.0.1:")
    status = Path(f"/proc/{server.pid}/status").read_text()
    assert re.findall(r"Cap(?:Prm|Eff):\t(\w+)", status) == [f"{1 << 34:016x}"] * 2
    assert "Give --listen" in run("serve", "--listen", server.address[1]).stderr
    assert "is not valid" in run("serve", "--listen", "nowhere").stderr


def test_requests_are_bounded_in_size_and_number(server):
    assert get(f"{server.url}/metrics", headers={"X": "x" * 9000})[0] in (400, 413)
    assert get(f"{server.url}/metrics", data=b"x")[0] in (405, 413, 501)
    assert [get(f"{server.url}/debug/pprof/block?seconds={given}")[0] for given in (0, 301, "x")] == [400] * 3
    assert get(f"{server.url}/debug/pprof/mutex") == (404, b"Holders are not tracked. Run lockstat serve with -o.\n")
    assert get(f"{server.url}/other")[0] == 404
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        answers = pool.map(get, [f"{server.url}/debug/pprof/block?seconds=2"] * 6)
        assert sorted(status for status, _ in answers) == [200] * 4 + [429] * 2


@full
def test_stalled_clients_stop_nobody_and_are_shown_out(server):
    own, nr_files = sockets(server), len(open_files(server.pid))
    with contextlib.ExitStack() as stack:
        with socket.create_connection(server.address) as impatient:
            impatient.sendall(b"GET /debug/pprof/block?seconds=1 HTTP/1.0\r\n\r\n")
        stalled = connect(stack, server, 200)
        stalled[-1].sendall(b"GET /metrics HTTP/1.1\r\nX: ")
        assert keeps_tracing(server)
        assert len(open_files(server.pid)) <= nr_files + 64 + 1 and len(sockets(server) - own) <= 64 + 1
        with pytest.raises(ConnectionError):
            for _ in range(10 * TIMEOUT):
                stalled[-1].sendall(b"x")
                time.sleep(0.1)


@pytest.fixture(scope="module")
def least_limit():
    """The lowest limit on open files that serve asks for. It depends on the number of CPUs."""
    with serving() as idle:
        own = min(len(open_files(idle.pid)) for _ in range(10))
    done = run("serve", "--listen", 0, "-d", 0.1, before=file_limit(own + 10))
    assert done.returncode == 125 and f"limit of {own + 10} open files" in done.stderr
    return int(re.search(r"at least (\d+), with ulimit -n", done.stderr)[1])


def test_it_exits_even_if_tracing_ends_before_it_serves():
    assert run("serve", "--listen", 0, "-d", "1us").returncode == 0


def test_the_limit_on_open_files_that_it_asks_for_is_the_lowest_that_does(least_limit):
    assert [run("serve", "--listen", 0, "-d", 0.1, before=file_limit(limit)).returncode
            for limit in (least_limit - 1, least_limit)] == [125, 0]


@full
@pytest.mark.parametrize("spare", [0, 20])
def test_idle_clients_cannot_take_the_descriptors_that_tracing_needs(least_limit, spare):
    with serving(before=file_limit(least_limit + spare)) as server:
        own = sockets(server)
        with contextlib.ExitStack() as stack:
            [patient] = connect(stack, server, 1)
            patient.sendall(b"GET /debug/pprof/block?seconds=2 HTTP/1.0\r\n\r\n")
            metrics(server.url)
            connect(stack, server, 200)
            assert keeps_tracing(server)
            assert len(sockets(server) - own) <= 8 + spare + 1
            assert patient.makefile("rb").readline().split()[1] == b"200"
        wait_until(lambda: sockets(server) == own)
        assert keeps_tracing(server)
        server.terminate()
        assert server.stderr.read() == ""


def test_clients_give_way_when_the_limit_is_lowered(least_limit):
    with serving() as server, contextlib.ExitStack() as stack:
        own = sockets(server)
        idle = connect(stack, server, 20)
        wait_until(lambda: len(sockets(server) - own) == 20)
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (least_limit, least_limit))
        assert idle[0].recv(1) == b""
        # If the idle clients had merely timed out, all of these new ones would be accepted.
        connect(stack, server, 20)
        metrics(server.url)
        assert len(sockets(server) - own) <= 8 + 1 and keeps_tracing(server)


@full
def test_a_failing_accept_is_said_once_and_tried_again_each_second(tool, tmp_path):
    tool("strace", "-V")
    log = tmp_path / "calls"
    failing = ["strace", "-D", "-o", log, "-ttt", "-e", "trace=accept4", "-e", "inject=accept4:error=ENFILE:when=1..4"]
    with serving(before=failing) as server:
        assert keeps_tracing(server)
        server.terminate()
        assert re.fullmatch(r"lockstat: warning: cannot accept connections: Too many open files in system\. .*\n",
                            server.stderr.read())
    failed = [float(line.split()[0]) for line in log.read_text().splitlines() if "INJECTED" in line]
    # Four attempts span three ticks, of which the first can come at once.
    assert len(failed) == 4 and failed[-1] - failed[0] > 1


def test_no_kind_of_request_leaves_a_descriptor_open():
    requests = {
        b"GET /metrics HTTP/1.0\r\n\r\n": {200},
        b"HEAD /metrics HTTP/1.1\r\nHost: x\r\n\r\n": {200},
        b"GET / HTTP/1.1\r\nHost: x\r\n\r\n" * 2: {200},
        b"GET /other HTTP/1.0\r\n\r\n": {404},
        b"GET /debug/pprof/mutex HTTP/1.0\r\n\r\n": {404},
        b"GET /debug/pprof/block?seconds=0 HTTP/1.0\r\n\r\n": {400},
        b"DELETE /metrics HTTP/1.0\r\n\r\n": {405, 501},
        b"GET /metrics HTTP/1.0\r\nX: " + b"x" * 9000 + b"\r\n\r\n": {400, 413},
        b"nonsense\r\n\r\n": {400},
    }
    profile = b"GET /debug/pprof/block?seconds=1 HTTP/1.0\r\n\r\n"

    def status(request):
        with socket.create_connection(server.address, TIMEOUT) as client, client.makefile("rb") as answer:
            client.sendall(request)
            line = answer.readline()
            # Read to EOF, which comes only if the server closes its side.
            with contextlib.suppress(ConnectionResetError):
                answer.read()
        return int(line.split()[1])

    def leave_early(request, with_reset):
        with socket.create_connection(server.address, TIMEOUT) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", with_reset, 0))
            client.sendall(request)

    with serving() as server:
        # Tracing opens some files for a moment each second.
        own, count = sockets(server), min(len(open_files(server.pid)) for _ in range(10))
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            assert list(pool.map(status, [profile] * 4)) == [200] * 4
        for turn in range(20):
            for request, wanted in requests.items():
                assert status(request) in wanted, request
            for request in b"", b"GET /metrics HTTP/1.1\r\nX: ", profile, *requests:
                leave_early(request, turn % 2)
        assert keeps_tracing(server)
        wait_until(lambda: sockets(server) == own and len(open_files(server.pid)) <= count)
        server.terminate()
        assert server.stderr.read() == ""


def test_a_hang_is_in_the_gauges_and_in_a_profile_that_abandoned_ones_do_not_block(server, tool, tmp_path):
    for _ in range(4):
        with socket.create_connection(server.address) as impatient:
            impatient.sendall(b"GET /debug/pprof/block?seconds=300 HTTP/1.0\r\n\r\n")
    with started(WORKLOAD, "hold", 30000):
        wait_until(lambda: metrics(server.url).get(f"lockstat_open_wait_seconds{{{HELD}}}", 0) > 0.5)
        (tmp_path / "profile").write_bytes(get(f"{server.url}/debug/pprof/block?seconds=1")[1])
    # By default, pprof chooses a unit that depends on the other waits on the machine.
    top = tool("go", "tool", "pprof", "-top", "-unit=ms", tmp_path / "profile")
    assert float(re.search(r"([\d.]+)ms +[\d.]+%  n_tty_read", top)[1]) > 1400


def test_with_user_stacks_it_also_keeps_what_opens_their_files():
    with serving("-U") as server, started(PROGRAMS / "chain", PROGRAMS / "library.so", "read", 30):
        assert b"pass_through" in gzip.decompress(get(f"{server.url}/debug/pprof/block?seconds=1")[1])
        kept = re.search(r"CapPrm:\t(\w+)", Path(f"/proc/{server.pid}/status").read_text())[1]
    assert int(kept, 16) == sum(1 << number for number in (2, 19, 34, 40))
