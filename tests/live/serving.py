"""A client of lockstat serve."""
import contextlib
import subprocess
import urllib.error
import urllib.request

from tracing import LOCKSTAT, TIMEOUT, started

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def serving(*options, before=()):
    with started(*before, LOCKSTAT, "serve", "--listen", 0, *options, stderr=subprocess.PIPE) as server:
        server.url = server.stderr.readline().split()[-1]
        server.address = ("127.0.0.1", int(server.url.rpartition(":")[2]))
        yield server
        server.terminate()
        assert server.wait(TIMEOUT) == 0


def get(url, **options):
    try:
        with opener.open(urllib.request.Request(url, **options), timeout=TIMEOUT) as answer:
            return answer.status, answer.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()


def metrics(url):
    lines = get(f"{url}/metrics")[1].decode().splitlines()
    return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines) if name[0] != "#"}
