"""How much of the waiting has its whole user stack. The first waits on a path can come before there is room to unwind them."""
import shutil

import pytest

from chains import CHAIN, share_with
from staged_chains import CHAINS, trace_compiles
from tracing import PROGRAMS, WORKLOAD, started, threads_of, trace


@pytest.mark.parametrize("name", CHAINS)
def test_each_chain(figure, copied, name):
    command, chain, least = CHAINS[name]
    figure("share that is whole", share_with(trace("-Uv", "sh", "-c", command.format(1), cwd=copied), chain), least=least)


def test_a_program_that_was_replaced_on_disk(figure, copied):
    with started(copied / "chain", copied / "library.so", "read", 30) as chain:
        threads_of(chain.pid, 3)
        for name in "chain", "library.so":
            (copied / name).unlink()
            shutil.copy(WORKLOAD, copied / name)
        figure("share that is whole", share_with(trace("-Uv", "-p", chain.pid, "-d", 0.5), CHAIN), least=0.9)


def test_a_hundred_brief_processes(figure):
    report = trace("-U", "-Y", "mutex", "sh", "-c", f"for i in $(seq 100); do {PROGRAMS}/chain {PROGRAMS}/library.so read 0.01; done")
    figure("share with its user caller", report.share(**{"user-caller": "contend"}), least=0.9)


def test_a_parallel_compile(figure):
    report, whole = trace_compiles()
    figure("share of the waits that is whole", sum(row["contended"] for row in whole) / report.count(), least=0.9)
