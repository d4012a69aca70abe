"""As locks.c, with the GIL: "slow" computes, and "quick" needs it back after each system call."""
import ctypes
import os
import queue
import threading
import time

NAME = 15  # PR_SET_NAME
end = time.monotonic() + 1
waited = []


def be_slow():
    while time.monotonic() < end:
        sum(range(100))


def be_quick():
    start, used = time.monotonic_ns(), time.thread_time_ns()
    while time.monotonic() < end:
        os.stat("/")
    waited.append(time.monotonic_ns() - start - (time.thread_time_ns() - used))


def start(name, run):
    thread = threading.Thread(target=lambda: ctypes.CDLL(None).prctl(NAME, name.encode()) or run(), daemon=True)
    thread.start()
    return thread


for i in range(50):
    start("idle", queue.Queue().get if i % 2 else threading.Event().wait)
for thread in start("slow", be_slow), start("quick", be_quick):
    thread.join()
print(*waited)
