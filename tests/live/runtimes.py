"""Tracing servers that have nothing to do."""
import contextlib
import subprocess

from reports import ROOT
from tracing import started, trace

SOURCES = ROOT / "tests/programs"


def trace_idle(pid, seconds):
    return trace("-Y", "user", "--children", "-p", pid, "-d", seconds)


@contextlib.contextmanager
def idle_server(language, folder):
    """Yields its pid."""
    command = ["node", "-e", "setInterval(() => require('crypto').randomBytes(9, () => {}), 20); console.log()"]
    if language == "go":
        command = [folder / "server"]
        subprocess.run(["go", "build", "-o", *command, SOURCES / "server.go"], check=True)
    with started(*command, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        yield server.pid


def write_to_mariadb(server):
    subprocess.run(["mariadb-slap", *server.options, "--concurrency=32", "--number-of-queries=30000", "--auto-generate-sql",
                    "--auto-generate-sql-load-type=write"], check=True)
