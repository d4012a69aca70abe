"""The files of tests/data, and ways to alter them."""
import shutil
import sqlite3
import struct
import subprocess

from reports import BUILD, ROOT, Report

DATA = ROOT / "tests/data"
PROFILE = DATA / "version-1.lockstat"
RECORDING = DATA / "staged.data"
SYMBOLS = ("--kallsyms", DATA / "staged.kallsyms")


def run(*args, **options):
    return subprocess.run([BUILD / "lockstat", *map(str, args)], capture_output=True, timeout=60,
                          **{"text": True, **options})


def output(*args):
    done = run(*args)
    assert done.returncode == 0, done.stderr
    return done.stdout


def read(path, *args):
    return Report(output("-f", "-i", path, "--format", "json", *args))


def refusal(*args):
    done = run(*args)
    assert (done.returncode, done.stdout) == (125, ""), done.stderr
    return done.stderr


def edited(path, sql):
    """A copy of the sample profile, after these statements."""
    shutil.copyfile(PROFILE, path)
    database = sqlite3.connect(path)
    database.executescript(sql)
    database.close()
    return path


def records(data):
    """The (offset, type, size) of each record in a perf.data file."""
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        yield at, kind, size
        at += size
