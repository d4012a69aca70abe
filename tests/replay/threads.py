"""The threads of a script. Each public method of Thread is a verb, and logs what the hooks would see of it."""
import collections
from dataclasses import dataclass, field

from abi import C
from fibers import Fibers
from event_log import TASK_SLOTS
from locks import LIBC, Lock
from reports import MS

RUNNING, RUNNABLE, ASLEEP = C.STATE_RUNNING, C.STATE_RUNNABLE, C.STATE_ASLEEP


@dataclass
class Wait:
    lock: Lock
    start: int
    site: list
    is_read: bool
    is_traced: bool
    row: int = 0
    stack: int = 0
    predicted: str = ""  # the class of a deferred sleep: lock, ownerless (a lock whose word names nobody) or ignored
    is_polled: bool = False
    noted: dict = field(default_factory=dict)  # further members of its struct sleep


@dataclass
class Sleep:
    """One in which the thread waits for no lock."""
    kernel: list
    user: list
    signature: int = 0
    is_io: bool = False
    is_stop: bool = False


class Thread:
    def __init__(self, machine, comm, tid, process=None):
        self.machine, self.log = machine, machine.log
        self.comm, self.tid, self.process = comm, tid, process or self
        self.birth = self.since = machine.now
        self.state, self.sleep, self.wait = RUNNING, None, None
        self.has_run = self.has_exited = False
        self.switches, self.logged_name, self.cgroup = 0, None, 1
        self.limits, self.is_selected = dict(nr_cpus_allowed=64), True
        self.times = collections.Counter()

    def name(self):
        return dict(id=self.tid, pid=self.tid, birth=self.birth, comm=self.comm)

    def log_name(self):
        if self.logged_name != self.comm:
            self.log_event(C.HOLDER_THREAD_NAME, name=self.name(), cgroup=self.cgroup)
            self.log_event(C.HOLDER_PROCESS_NAME, name=self.process.name())
        self.logged_name = self.comm

    def log_event(self, kind, **fields):
        self.log.write("holder_event", kind=kind, locker=self.tid, time=self.machine.now, **fields)

    def is_followed(self):
        return any(self in lock.known_holders and any(each.wait.is_traced for each in lock.waiters)
                   for lock in self.machine.locks.values())

    def log_state(self, state, was, has_stack=False):
        if not self.machine.is_tracing or not self.is_followed():
            return
        stack = self.log.kernel_stack(self.sleep.kernel, self.sleep.user) if has_stack and self.sleep else 0
        self.log_name()
        self.log_event(C.HOLDER_STATE, state=state, was=was, stack=stack)

    def count_time(self):
        """Brings the scheduler's counters up to now."""
        passed, self.since = self.machine.now - self.since, self.machine.now
        if self.state != ASLEEP:
            self.times[C.BUDGET_RUNNING if self.state == RUNNING else C.BUDGET_RUNNABLE] += passed
        is_in_io = self.state != RUNNING and self.sleep and self.sleep.is_io
        if is_in_io:
            self.times[C.BUDGET_IO] += passed
        if self.state == RUNNABLE and (is_in_io or (self.wait and self.wait.is_traced)):
            self.times["runnable_in_waits"] += passed
        if self.wait and self.wait.is_traced:
            self.times[self.wait.lock.part] += passed

    def switch(self, state):
        self.count_time()
        was, self.state = self.state, state
        self.switches += state == ASLEEP
        self.log_state(state, was, has_stack=state == RUNNING)

    def wakes(self):
        if self.state == ASLEEP:
            self.switch(RUNNABLE)

    def runs(self):
        self.wakes()
        if self.state == RUNNING:
            return
        self.switch(RUNNING)
        self.sleep = None
        if self.machine.is_tracing and not self.has_run and self.birth <= self.machine.start:
            self.log.write("first_run", id=self.tid, value=self.machine.now)
            self.has_run = True

    def is_preempted(self):
        self.runs()
        self.switch(RUNNABLE)

    def fall_asleep(self, sleep):
        self.runs()
        self.check_still_held()
        self.switch(ASLEEP)
        self.sleep = sleep

    def sleeps(self, kernel=("hrtimer_nanosleep",), site=()):
        self.fall_asleep(Sleep(kernel, [LIBC + "clock_nanosleep", *site]))

    def idles(self, site=("await_work",)):
        self.fall_asleep(Sleep(["futex_wait"], [LIBC + "pthread_cond_wait", *site], C.CALL_WAIT_BITSET | C.EXPECTS_OTHER))

    def awaits_io(self, site=()):
        self.fall_asleep(Sleep(["folio_wait_writeback", "vfs_fsync"], [LIBC + "fsync", *site], is_io=True))

    def stops(self):
        self.fall_asleep(Sleep(["get_signal"], [], is_stop=True))

    def takes(self, lock, is_read=False):
        self.runs()
        lock.holders.append(self)
        lock.is_read_held = is_read

    def waits(self, lock, is_read=False, site=("enter",)):
        self.runs()
        self.count_time()
        self.wait = Wait(lock, self.machine.now, site, is_read, self.machine.is_tracing)
        lock.waiters.append(self)
        if self.wait.is_traced:
            self.log_begin(self.wait)
        self.switch(ASLEEP)

    def defers(self, lock, predicted="lock", site=("enter",)):
        """Waits at a busy call site while the throttle is on, so the hooks take no stack and write no event."""
        self.runs()
        self.count_time()
        self.wait = Wait(lock, self.machine.now, site, False, True, row=C.NO_ROW_YET, predicted=predicted)
        lock.waiters.append(self)
        self.log_waiter(self.wait, is_open=True)
        self.switch(ASLEEP)

    def stands_for(self, number, microseconds, lock, site=("enter",)):
        """One of its waits is in the sample, with that weight."""
        wait, length = Wait(lock, 0, site, False, True, stack=lock.stack(site, False)), int(microseconds) * 1000
        row = self.log.row(dict(self.describe_row(wait), is_estimated=True), lock.facts)
        for _ in range(int(number)):
            self.log.add_wait(row, length)
        self.times[lock.part] += int(number) * length

    def borrows(self, lock, lent, own):
        """Waits for a kernel lock in the user function @own, in a row with an earlier wait's user stack, in @lent."""
        self.fall_asleep(Sleep(["__mutex_lock", "enter"], [own]))
        wait = Wait(lock, self.machine.now, ["enter"], False, True, stack=self.log.kernel_stack(self.sleep.kernel, [lent]))
        wait.row = self.log.row(dict(self.describe_row(wait), is_estimated=True), lock.facts)
        self.log_waiter(wait, is_open=True)

    def describe_row(self, wait):
        return dict(lock=wait.lock.address, thread=self.name(), process=self.process.name(), cgroup=self.cgroup,
                    stack=wait.stack, type=wait.lock.kind(wait.is_read))

    def log_begin(self, wait):
        lock = wait.lock
        wait.stack = lock.stack(wait.site, wait.is_read)
        wait.row = self.log.row(self.describe_row(wait), lock.facts)
        self.log_waiter(wait, is_open=True)
        if not lock.has_holder:
            return
        owner = lock.holders[-1] if lock.holders and lock.names_owner else None
        if owner:
            lock.known_holders.add(owner)
            owner.log_name()
        self.log_name()
        flags = C.BEGIN_FIRST_WAITER * (len(lock.waiters) == 1) | C.BEGIN_READ_HELD * bool(lock.holders and lock.is_read_held)
        self.log_event(C.HOLDER_WAIT_BEGIN, lock=lock.address, type=lock.kind(wait.is_read), row=wait.row, flags=flags,
                       other=owner and owner.tid, state=owner and owner.state)

    def log_waiter(self, wait, is_open):
        lock = wait.lock
        key = (1 << 30) + self.tid + TASK_SLOTS // 2 if lock.is_sleep else self.tid
        first_seen = self.machine.first_seen.setdefault(key, self.machine.now)
        outer = dict(lock=lock.address, start=wait.start, row=wait.row, tid=self.tid, kind=lock.kind(wait.is_read))
        sleep = dict(is_deferred=True, word=dict(address=lock.address),
                     info={"class": C.SLEEP_IGNORED if wait.predicted == "ignored" else C.SLEEP_LOCK, "kind": C.WAIT_USER_MUTEX, "traits": C.SLEEP_STORES_OWNER})
        if wait.predicted == "ownerless":
            sleep["info"].update(kind=C.WAIT_USER_LOCK, traits=0)
        self.log.write("waiter", id=key % TASK_SLOTS, owner=key << 1 | is_open, first_seen=first_seen,
                       waiter=dict(outer=outer if is_open else {}), sleep=(sleep if wait.predicted else {}) | wait.noted)

    def note_in_sleep(self, **members):
        self.wait.noted.update(members)
        self.log_waiter(self.wait, is_open=True)

    def resembles(self, sleep):
        """Its deferred sleep is taken for the last one at its call, which was of this kind."""
        site, signature = [LIBC + "sem_wait", "python3|PyThread_acquire_lock_timed"], C.CALL_WAIT_BITSET | C.EXPECTS_OTHER
        objects = {"python-queue": (C.FORM_BLOCKER, "_queue.SimpleQueue"), "monitor": (C.FORM_MONITOR, "Cart")}
        stack = self.log.futex_stack(site, signature) if sleep == "python-native" else self.log.object_stack(site, signature, *objects[sleep])
        self.note_in_sleep(info={}, stack=stack)

    def has_timeout(self):
        self.note_in_sleep(may_fail=True)

    def names_owner(self):
        """The hooks have found an owner's id beside its futex, and know no more."""
        self.note_in_sleep(info={"class": C.SLEEP_UNCLASSIFIED}, owner_id=self.wait.lock.holders[0].tid)

    def is_woken(self):
        """Its wait stays open."""
        self.wakes()
        self.note_in_sleep(woken=self.machine.now)

    def resumes(self):
        """Likewise."""
        self.runs()
        self.note_in_sleep(resumed=self.machine.now)

    def end_wait(self, has_failed):
        self.runs()
        self.count_time()
        wait, self.wait = self.wait, None
        wait.lock.waiters.remove(self)
        if self.machine.is_tracing and (wait.is_traced or not wait.lock.is_sleep):
            self.log_waiter(wait, is_open=False)
        if wait.is_traced:
            self.log_end(wait, has_failed)
        return wait

    def log_end(self, wait, has_failed):
        lock, length = wait.lock, self.machine.now - wait.start
        stack = {} if lock.is_sleep else self.log.kernel_frames(wait.site)
        self.log.add_wait(wait.row, length, failed=has_failed)
        self.log.write("slow_wait", total=length, start=wait.start, failed=has_failed, row=self.describe_row(wait),
                       facts=lock.facts, stack=stack)
        if lock.has_holder:
            self.log_event(C.HOLDER_WAIT_END, lock=lock.address, start=wait.start, row=wait.row, stack=wait.stack,
                           type=lock.kind(wait.is_read), flags=C.END_FAILED * has_failed)

    def gets(self, lock):
        wait = self.end_wait(has_failed=False)
        assert wait.lock is lock and (wait.is_read or not lock.holders), f"{self.comm} cannot get {lock.name}"
        if lock.has_holder:
            self.takes(lock, wait.is_read)
            lock.known_holders.add(self)

    def gives_up(self):
        self.end_wait(has_failed=True)

    def times_out_late(self):
        """For the last line of a script: it runs just after the trace has ended, and is asleep again for the snapshot."""
        self.log.write("first_run", id=self.tid, value=self.machine.now + MS)
        self.switches += 1

    def releases(self, lock, site=("leave",)):
        """Wakes the first waiter, or all the readers at the head of the queue."""
        self.runs()
        lock.holders.remove(self)
        lock.known_holders.discard(self)
        for waiter in [] if lock.holders else lock.waiters:
            if waiter is not lock.waiters[0] and not (waiter.wait.is_read and lock.waiters[0].wait.is_read):
                break
            if waiter.wait.is_traced:
                self.log_name()
                self.log_event(C.HOLDER_WAKEUP, lock=lock.address, other=waiter.tid, stack=lock.release_stack(site))
            waiter.wakes()

    def drops(self, lock):
        """Releases it with no event, as when the first waiter is awake already."""
        self.runs()
        lock.holders.remove(self)

    def check_still_held(self):
        for lock in self.machine.locks.values():
            if self in lock.known_holders and self not in lock.holders and lock.names_owner and not lock.is_sleep:
                lock.known_holders.discard(self)
                self.log_event(C.HOLDER_NOT_OWNER, lock=lock.address)

    def renames(self, comm):
        self.comm = comm

    def joins(self, path, container=None):
        self.cgroup = self.machine.cgroup_of(path)
        if container:
            self.log.write("container", id=self.cgroup, text=container)

    def calls(self, callee, site):
        """That frame's instruction is a call of this function."""
        self.log.write("callee", id=self.log.user_frames(site)["frames"][0], text=callee)

    def is_pinned(self, cpu):
        self.limits = dict(nr_cpus_allowed=1, affinity=1 << int(cpu))

    def has_quota(self, cpus):
        self.limits["quota"] = float(cpus) * C.QUOTA_UNIT

    def is_untraced(self):
        self.is_selected = False

    def is_throttled(self, milliseconds):
        """Its cgroup's counter rises by so much."""
        self.times[C.BUDGET_THROTTLED] += int(float(milliseconds) * 1e6)

    def is_interrupted(self, milliseconds):
        """The scheduler leaves so much of its time on a CPU out of its running time."""
        self.times[C.BUDGET_RUNNING] -= int(milliseconds) * MS

    def spins(self, running, preempted=0, loop="polls", site=("poll",)):
        """The sampler has found it in a loop in user space, for so many milliseconds on a CPU and off it."""
        running, preempted = int(running) * MS, int(preempted) * MS
        signature = C.CALL_SPIN | C.EXPECTS_OTHER | C.WAS_PREEMPTED * bool(preempted) | C.IS_RESTARTED * (loop == "restarts")
        signature |= C.IS_NOT_WAITING * (loop == "tries-and-succeeds")
        stack = self.log.futex_stack(site, signature)
        kind = {"works": C.LOOP_OF_WORK, "restarts": C.LOOP_OF_WORK, "polls": C.LOOP_POLLS, "locks": C.LOOP_TESTS_AND_SETS,
                "tries-and-fails": C.LOOP_MAY_LOCK, "tries-and-succeeds": C.LOOP_MAY_LOCK}[loop]
        self.log.write("loop", id=self.log.user_frames(site)["frames"][0], value=kind)
        row = dict(thread=self.name(), process=self.process.name(), cgroup=self.cgroup, stack=stack, type=C.WAIT_USER_SPINLOCK, is_sample=True)
        self.log.write("sums", row=self.log.row(row, {}), sums=dict(count=running // (10 * MS), total=running + preempted, spin=running))
        self.log.write("pending_sleeps", key=self.tid << 32 | stack, time=running + preempted, runnable=preempted)

    def is_sampled(self, samples, lock, site):
        """The sampler has found it so often spinning for that lock of the kernel's, in no traced wait."""
        row = dict(self.describe_row(Wait(lock, 0, site, False, True, stack=lock.stack(site, False))), lock=0, is_sample=True)
        self.log.write("sums", row=self.log.row(row, {}), sums=dict(count=int(samples)))
        self.times[C.BUDGET_SAMPLED] += int(samples)

    def takes_turns(self, milliseconds):
        """It has slept so long on a condition, to be woken by threads that sleep there too."""
        for counter in "on_conditions", "for_turns":
            self.times[counter] += int(float(milliseconds) * 1e6)

    def awaits_work(self, milliseconds):
        """Likewise, to be woken by other threads."""
        self.times["on_conditions"] += int(milliseconds) * MS

    def is_paused(self, milliseconds):
        """Its runtime has stopped it for so long."""
        self.times["paused"] += int(float(milliseconds) * 1e6)

    def is_notified(self, lock, site=("enter",)):
        """Its idle sleep becomes a wait for the lock, with no event."""
        self.count_time()
        self.wait = Wait(lock, self.machine.now, site, False, False, is_polled=True)
        lock.waiters.append(self)

    def fibers(self, verb, *arguments, **options):
        """See fibers.py."""
        getattr(self.machine.fibers.setdefault(self, Fibers(self.log, self.tid)), verb)(*arguments, **options)

    def exits(self):
        self.runs()
        self.has_exited = True
        if self.machine.is_tracing:
            self.log.write("exit", times=self.read_times(), selected=True, thread=self.name(), process=self.process.name(),
                           cgroup=self.cgroup)

    def read_times(self):
        self.count_time()
        named = {name: value for name, value in self.times.items() if isinstance(name, str)}
        return dict(named, values=[self.times[part] for part in range(C.BUDGET_THREADS)], time=self.machine.now,
                    cpu_group=self.cgroup, **self.limits)

    def log_task(self, has_stacks, is_read_alone):
        """As the iterators show it."""
        task = dict(thread=self.name(), process=self.process.name(), cgroup=self.cgroup, switches=self.switches,
                    running=self.state == RUNNING, asleep=self.state == ASLEEP, selected=self.is_selected, times=self.read_times())
        sleeper = {}
        if self.state == ASLEEP and self.wait:
            self.wait.lock.describe_sleeper(task, self.wait.site)
            sleeper = self.describe_wait(self.wait)
        elif self.state == ASLEEP:
            task.update(self.log.kernel_frames(self.sleep.kernel), in_futex=bool(self.sleep.signature),
                        is_stopped=self.sleep.is_stop)
            sleeper = dict(stack=self.log.user_frames(self.sleep.user),
                           answer=dict(call=dict(word=dict(signature=self.sleep.signature)), waits_in_kernel=self.sleep.is_io))
        if sleeper:
            sleeper["answer"]["switches"] = self.switches
        self.log.write("task", **task)
        if is_read_alone:
            self.log.write("one_task", id=self.tid, is_there=True, task=task)
        self.log.write("sleeper", id=self.tid, is_asleep=bool(sleeper), copy_size=4096, **sleeper)
        if has_stacks:
            self.log_state(self.state, self.state, has_stack=self.state == ASLEEP)

    def describe_wait(self, wait):
        lock = wait.lock
        answer = dict(call=dict(word=dict(signature=lock.signature)), facts=lock.facts, waits_in_kernel=not lock.signature)
        if lock.signature and lock.holders:
            owner = lock.holders[0]
            answer["call"].update(owner_id=owner.tid, owner=not owner.has_exited)
            if not owner.has_exited:
                answer.update(owner=owner.name(), owners_process=owner.process.name())
        return dict(stack=self.log.user_frames(lock.user_functions(wait.site)), answer=answer, was_notified=wait.is_polled)
