"""lockstat serve on loopback, with real clients and rude ones."""
import concurrent.futures
import contextlib
import json
import re
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from reports import ROOT
from tracing import LOCKSTAT, TIMEOUT, WORKLOAD, run, started, wait_until

HELD = 'class="lock@n_tty_read",type="mutex"'
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def serving(*options):
    with started(LOCKSTAT, "serve", "--listen", 0, *options, stderr=subprocess.PIPE) as server:
        server.url = server.stderr.readline().split()[-1]
        server.address = ("127.0.0.1", int(server.url.rpartition(":")[2]))
        yield server
        server.terminate()
        assert server.wait(TIMEOUT) == 0


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


def get(url, **options):
    try:
        with opener.open(urllib.request.Request(url, **options), timeout=TIMEOUT) as answer:
            return answer.status, answer.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()


def metrics(server):
    lines = get(f"{server.url}/metrics")[1].decode().splitlines()
    return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines) if name[0] != "#"}


def hold(server, *lengths):
    """Stages waits. Returns by how much each metric has risen, and the seconds that the waiter took for each."""
    count = f"lockstat_wait_seconds_count{{{HELD}}}"
    before = metrics(server)
    printed = subprocess.run([WORKLOAD, "hold", *map(str, lengths)], check=True, stdout=subprocess.PIPE).stdout
    wait_until(lambda: metrics(server).get(count, 0) >= before.get(count, 0) + len(lengths))
    risen = {name: value - before.get(name, 0) for name, value in metrics(server).items()}
    return risen, [int(line) / 1e9 for line in printed.split()]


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
        assert any("cgroup=" in name and "file.f_pos_lock" in name for name in metrics(server))
    assert re.search(r"Duration: (1|9\d\d\.?\d*ms)", block)
    assert float(re.search(r"([\d.]+)%  __\w+_sys_lseek", block)[1]) > 80
    assert float(re.search(r"([\d.]+)%  ksys_read", mutex)[1]) > 80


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
    assert b"-o" in get(f"{server.url}/debug/pprof/mutex")[1] and get(f"{server.url}/other")[0] == 404
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        answers = pool.map(get, [f"{server.url}/debug/pprof/block?seconds=2"] * 6)
        assert sorted(status for status, _ in answers) == [200] * 4 + [429] * 2


def test_stalled_clients_stop_nobody_and_are_shown_out(server):
    with contextlib.ExitStack() as stack:
        with socket.create_connection(server.address) as impatient:
            impatient.sendall(b"GET /debug/pprof/block?seconds=1 HTTP/1.0\r\n\r\n")
        stalled = [stack.enter_context(socket.create_connection(server.address, TIMEOUT)) for _ in range(200)]
        stalled[-1].sendall(b"GET /metrics HTTP/1.1\r\nX: ")
        assert hold(server, 5)[0][f"lockstat_wait_seconds_count{{{HELD}}}"] == 1
        assert len(list(Path(f"/proc/{server.pid}/fd").iterdir())) < 130
        with pytest.raises(ConnectionError):
            for _ in range(10 * TIMEOUT):
                stalled[-1].sendall(b"x")
                time.sleep(0.1)


def test_a_hang_is_in_the_gauges_and_in_a_profile_that_abandoned_ones_do_not_block(server, tool, tmp_path):
    for _ in range(4):
        with socket.create_connection(server.address) as impatient:
            impatient.sendall(b"GET /debug/pprof/block?seconds=300 HTTP/1.0\r\n\r\n")
    with started(WORKLOAD, "hold", 30000):
        wait_until(lambda: metrics(server).get(f"lockstat_open_wait_seconds{{{HELD}}}", 0) > 0.5)
        (tmp_path / "profile").write_bytes(get(f"{server.url}/debug/pprof/block?seconds=1")[1])
    assert re.search(r"[\d.]+s .* n_tty_read", tool("go", "tool", "pprof", "-top", tmp_path / "profile"))
