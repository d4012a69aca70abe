"""The programs that are built on tests/programs/rounds.h."""
import contextlib
import subprocess

from tracing import PROGRAMS, started

# By program and kind: the threads, and the lock's type, name and caller.
LOCKS = {
    "spins pthread": (16, "user-spinlock", "log_lock", "in_pthread"),
    "spins sleeper": (2, "user-spinlock", "log_lock", "behind_sleeper"),
    "spins exchange": (2, "user-spinlock", "lock@in_exchange", "in_exchange"),
    "spins test-first": (2, "user-spinlock", "lock@in_test_first", "in_test_first"),
    "spins compare": (2, "user-spinlock", "lock@in_compare", "in_compare"),
    "spins bare-compare": (2, "user-spinlock", "lock@in_bare_compare", "in_bare_compare"),
    "spins bit": (2, "user-spinlock", "lock@in_bit", "in_bit"),
    "spins yield": (2, "user-spinlock", "lock@in_yield", "in_yield"),
    "libraries-cc tbb": (4, "user-spinlock", "lock@at_tbb", "at_tbb"),
    "libraries-cc abseil": (4, "user-spinlock", "at_abseil(long)::counter", "at_abseil"),
    "libraries-libcxx shared-mutex": (4, "user-resource", "SharedLock@at_shared_mutex", "at_shared_mutex"),
    "libraries-libcxx timed-mutex": (4, "user-resource", "TimedLock@at_timed_mutex", "at_timed_mutex"),
    "libraries-libcxx call-once": (4, "user-resource", "OnceLock@at_call_once", "at_call_once"),
    "resources semaphore": (8, "user-resource", "lock@at_semaphore", "at_semaphore"),
    "resources signal": (8, "user-resource", "lock@at_signal", "at_signal"),
    "resources broadcast": (8, "user-resource", "lock@at_broadcast", "at_broadcast"),
    "resources counted-semaphore": (8, "user-resource", "pool@at_counted_semaphore", "at_counted_semaphore"),
    "resources pool": (8, "user-resource", "pool@at_pool", "at_pool"),
    "resources broadcast-pool": (32, "user-resource", "pool@at_broadcast_pool", "at_broadcast_pool"),
    "resources locked-condition": (3, "user-lock", "condvar lock", "at_locked_condition"),
}


@contextlib.contextmanager
def in_rounds(name, threads):
    program, kind = name.split()
    with started(PROGRAMS / program, kind, threads, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def read_clock(process):
    """Returns the time, and how long its threads have waited so far."""
    print(file=process.stdin, flush=True)
    return tuple(map(int, process.stdout.readline().split()))
