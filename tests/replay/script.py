"""Turning an event script into an event log.

    mutex rtnl                              # a lock: a kind of locks.py, and its name. What follows a # in it is not shown
    0    holder takes rtnl                  # a time in milliseconds, a thread, and a verb of threads.py
    0    holder sleeps in msleep            # "in" gives kernel functions, innermost first
    10   db/waiter waits rtnl at dev_open   # "at" gives the site; this thread is in the process db
    30   holder releases rtnl; waiter gets rtnl
    40   log steal_time value=5             # a record of the log, as it is
    50   end

Tracing starts just after the lines at 0. A thread exists from its first line, and runs until a verb says otherwise.
A thread with its process's name is the leader. "reads" after a lock's name is for a reader. Threads are in the process app unless they name another.
"""
import re

import fibers
from abi import C
from event_log import EventLog
from locks import KINDS
from threads import Thread

MS = 1_000_000
START = 1000_000 * MS
POLL_PERIOD = 1000 * MS


class Machine:
    def __init__(self, interval, drain_period):
        self.log = EventLog(START)
        self.start, self.now, self.is_tracing = START, START - 1000 * MS, False
        self.interval, self.drain_period = interval, drain_period
        self.locks, self.threads, self.processes, self.first_seen = {}, {}, {}, {}
        self.fibers = {}
        self.next_step = self.last_round = self.last_round_of_fibers = START
        self.cgroup_of("/")

    def cgroup_of(self, path):
        number, is_new = self.log.id_of("cgroup", path)
        if is_new:
            self.log.write("cgroup", id=number, text=path)
        return number

    def thread_named(self, text):
        process, _, name = text.rpartition("/")
        if name not in self.threads:
            process = process or "app"
            if process not in self.processes:
                self.processes[process] = Thread(self, process, 100 * (len(self.processes) + 1))
            leader = self.processes[process]
            self.threads[name] = leader if name == process else \
                Thread(self, name.partition("#")[0], 1001 + len(self.threads), leader)
        return self.threads[name]

    def step(self, kind):
        self.log.write("clock", value=self.now)
        self.log.write("snapshot", scope=C.SNAPSHOT_STACKS)
        has_polled_waits = any(thread.wait and thread.wait.is_polled for thread in self.threads.values())
        for thread in self.threads.values():
            if not thread.has_exited:
                thread.log_task(has_stacks=kind != "drain", is_read_alone=has_polled_waits or thread in self.fibers)
        if kind == "drain":
            self.log_round()
        if kind in ("drain", "finish") and self.fibers:
            fibers.log_round(self.log, self.now - self.last_round_of_fibers, [each for leader, each in self.fibers.items() if not leader.has_exited])
            self.last_round_of_fibers = self.now
        self.log.write(kind)

    def log_round(self):
        found = [thread for thread in self.threads.values() if thread.wait and thread.wait.is_polled]
        self.log.write("round", gap=self.now - self.last_round, nr_sightings=len(found))
        for index, thread in enumerate(found):
            lock = thread.wait.lock
            self.log.write("sighting", id=index, lock=lock.address, pid=thread.tid, owner=lock.holders and lock.holders[0].tid)
        self.last_round = self.now

    def pass_time(self, until):
        """The step at a time comes after the lines at that time."""
        while self.next_step < until:
            self.now, elapsed = self.next_step, self.next_step - START
            self.is_tracing = True
            if not elapsed:
                self.step("start")
            elif self.interval and not elapsed % self.interval:
                self.step("cut")
            elif not elapsed % POLL_PERIOD:
                self.step("poll")
            else:
                self.step("drain")
            self.next_step = min(self.now + period - elapsed % period
                                 for period in (self.interval, POLL_PERIOD, self.drain_period) if period)
        self.now = until

    def act(self, text):
        head, *clauses = re.split(r" (in|at) ", text)
        name, verb, *arguments = head.split()
        options = {{"in": "kernel", "at": "site"}[word]: names.split() for word, names in zip(clauses[::2], clauses[1::2])}
        if arguments[-1:] == ["reads"]:
            options["is_read"] = bool(arguments.pop())
        getattr(self.thread_named(name), verb.replace("-", "_"))(*[self.locks.get(each, each) for each in arguments], **options)

    def read_line(self, line):
        first, _, rest = line.partition(" ")
        rest = rest.strip()
        if first in KINDS:
            for name in rest.split():
                self.locks[name] = KINDS[first](self.log, name, len(self.locks) + 1, first)
            return
        time = START + round(float(first) * MS)
        assert time >= self.now or not self.threads, f"out of order: {line}"
        self.pass_time(time)
        if rest == "end":
            self.step("finish")
        elif rest.startswith("log "):
            self.log.lines.append(rest[4:])
        else:
            for action in rest.split(";"):
                self.act(action.strip())


def event_log_of(script, interval=0, drain_period=250 * MS):
    machine = Machine(interval, drain_period)
    for line in script.splitlines():
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if line:
            machine.read_line(line)
    return "\n".join(machine.log.lines) + "\n"
