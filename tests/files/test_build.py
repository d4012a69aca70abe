"""The build names a tool that is too old, and gets along with newer ones."""
import subprocess

import pytest

from reports import ROOT


def make(tmp_path, *arguments):
    return subprocess.run(["env", "-u", "MAKEFLAGS", "make", "-s", "-j4", "-C", ROOT, f"O={tmp_path}/build", *arguments],
                          capture_output=True, text=True)


def fake(tmp_path, variable, script):
    path = tmp_path / variable
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return f"{variable}={path}"


@pytest.mark.parametrize("variable, script, said", [
    ("PKG_CONFIG", '[ "$1" = --modversion ] && echo 0.5.0 || pkg-config "$@"', "libbpf 1.1 or later, and found 0.5.0"),
    ("PKG_CONFIG", '[ "$2" != libbpf ] && pkg-config "$@"', "libbpf 1.1 or later, and found none"),
    ("PKG_CONFIG", '[ "$2" != libelf ] && pkg-config "$@"', "libelf, and found none"),
    ("PKG_CONFIG", '[ "$2" != sqlite3 ] && pkg-config "$@"', "sqlite3, and found none. Install libsqlite3-dev"),
    ("CC", 'case "$*" in *-liberty) exit 1 ;; *) cc "$@" ;; esac', "libiberty, and found none. Install libiberty-dev"),
    ("PKG_CONFIG", "exit 127", "pkg-config"),
    ("CLANG", "echo 9.0.1", "clang 14 or later, and found 9.0.1"),
    ("CLANG", "exit 127", "clang 14 or later, and found none"),
    ("BPFTOOL", "echo /usr/sbin/bpftool v5.15.99; echo features:", "bpftool 7.1 or later, and found 5.15.99"),
    ("BPFTOOL", "echo WARNING: bpftool not found for kernel >&2; exit 2", "bpftool 7.1 or later, and found none"),
])
def test_nothing_is_compiled_with_a_tool_that_is_too_old(tmp_path, variable, script, said):
    done = make(tmp_path, fake(tmp_path, variable, script))
    assert done.returncode and f"lockstat needs {said}" in done.stderr and done.stderr.count("lockstat needs") == 1
    assert not list(tmp_path.rglob("*.o*"))


def test_versions_are_compared_as_numbers(tmp_path):
    done = make(tmp_path, f"{tmp_path}/build/tools-checked", fake(tmp_path, "CLANG", "echo 100.0.0"),
                fake(tmp_path, "BPFTOOL", "echo bpftool v6.18.2; echo using libbpf v1.10"))
    assert done.returncode == 0, done.stderr


def test_libbpf_may_define_likely_and_unlikely(tmp_path):
    """It does since 1.6."""
    (tmp_path / "bpf").mkdir()
    (tmp_path / "bpf/bpf_helpers.h").write_text(
        "#include_next <bpf/bpf_helpers.h>\n#undef likely\n#undef unlikely\n"
        "#define likely(x) (__builtin_expect(!!(x), 1))\n#define unlikely(x) (__builtin_expect(!!(x), 0))\n")
    done = make(tmp_path, "WERROR=1", f"CLANG=clang -isystem {tmp_path}", f"{tmp_path}/build/bpf/inspect.bpf.o")
    assert done.returncode == 0, done.stderr
