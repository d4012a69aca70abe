"""How the waits for each kind of lock look to the hooks."""
from abi import C, OTHER_RULES

LIBC = "libc.so.6|"


class Lock:
    names_owner = True
    has_holder = True
    is_sleep = False
    signature = 0  # of the futex call
    info = None

    def __init__(self, log, name, address):
        self.log, self.name, self.address = log, name, address
        self.holders, self.waiters = [], []
        self.is_read_held = False
        self.known_holders = set()
        self.facts = {}

    def user_functions(self, site):
        return site

    def release_stack(self, site):
        return self.log.kernel_stack(site)

    def describe_sleeper(self, task, site):
        """Adds what a snapshot shows of a task that waits for this lock."""


class KernelLock(Lock):
    part = C.BUDGET_KERNEL_LOCKS

    # The kind of wait and the function, for a writer and for a reader.
    MODES = {
        "mutex": [(C.WAIT_MUTEX, "__mutex_lock")],
        "rwsem": [(C.WAIT_RWSEM_WRITE, "rwsem_down_write_slowpath"),
                  (C.WAIT_RWSEM_READ, "rwsem_down_read_slowpath")],
        "semaphore": [(C.WAIT_SEMAPHORE, "__down_common")],
    }

    def __init__(self, log, name, number, kind):
        super().__init__(log, name, 0xffff888000000000 + 0x100 * number)
        self.modes, self.names_owner = self.MODES[kind], kind != "semaphore"
        for wait_kind, _ in self.modes:
            for record in "lock", "bare_lock":
                log.write(record, id=self.address ^ wait_kind, address=self.address, name=name.partition("#")[0])

    def kind(self, is_read):
        return self.modes[is_read][0]

    def stack(self, site, is_read):
        return self.log.kernel_stack([self.modes[is_read][1], *site])

    def user_functions(self, site):
        return [LIBC + "read"]

    def describe_sleeper(self, task, site):
        task.update(self.log.kernel_frames(site), words=[self.log.return_address(self.modes[0][1])])


class UserMutex(Lock):
    part = C.BUDGET_USER_LOCKS
    is_sleep = True
    signature = C.CALL_WAIT | C.EXPECTS_2 | C.IS_PRIVATE | C.HAS_OWNER

    def __init__(self, log, name, number, kind):
        super().__init__(log, name, 0x100 * number)
        variable = 1 << C.FRAME_FILE_SHIFT | self.address
        self.facts = dict(kind=C.OBJECT_PRIVATE_MEMORY, names="app", number=100,
                          user=dict(space=7, address=0x550000 + self.address, variable=variable))
        log.write("variable", id=variable, text=name.partition("#")[0])

    def kind(self, is_read):
        return C.WAIT_USER_LOCK

    def user_functions(self, site):
        return [LIBC + "__lll_lock_wait", LIBC + "pthread_mutex_lock", *site]

    def stack(self, site, is_read):
        return self.log.futex_stack(self.user_functions(site), self.signature)

    def release_stack(self, site):
        return self.log.futex_stack([LIBC + "__lll_lock_wake", LIBC + "pthread_mutex_unlock", *site], C.CALL_WAKE)

    def describe_sleeper(self, task, site):
        task["in_futex"] = True


class ForkedMutex(UserMutex):
    """All have the same address, each in an address space of its own."""

    def __init__(self, log, name, number, kind):
        super().__init__(log, name, number, kind)
        self.facts["user"].update(space=100 + number, address=0x550000)


class OtherWait(Lock):
    part = C.BUDGET_OTHER_WAITS
    is_sleep = True

    KINDS = {"file-lock": (C.WAIT_FILE_LOCK, "locks_lock_inode_wait"), "rcu": (C.WAIT_RCU, "synchronize_rcu")}

    def __init__(self, log, name, number, kind):
        super().__init__(log, name, 0x100 * number)
        self.wait_kind, self.function = self.KINDS[kind]
        self.has_holder = kind != "rcu"
        self.info = {"class": C.SLEEP_LOCK, "kind": self.wait_kind,
                        "rule": OTHER_RULES.index(self.function)}
        if self.has_holder:
            self.facts = dict(kind=C.OBJECT_FILE_LOCK, other=dict(address=0xffff888100000000 + self.address), number=number,
                              device=8 << 20, is_rooted=True, names=name)

    def kind(self, is_read):
        return self.wait_kind

    def stack(self, site, is_read):
        return self.log.kernel_stack([self.function], site, self.info)

    def describe_sleeper(self, task, site):
        task.update(self.log.kernel_frames([self.function]), other=dict(info=self.info, facts=self.facts))
        if self.holders:
            task["other"].update(owner=self.holders[0].process.name(), is_owner_alone=True)


class UnknownFutex(Lock):
    """A sleep that no rule is meant to know as a lock. The site has all its frames."""
    part = C.BUDGET_UNSEEN
    is_sleep = True
    has_holder = False
    signature = C.CALL_WAIT_BITSET | C.EXPECTS_OTHER | C.IS_PRIVATE

    def __init__(self, log, name, number, kind):
        super().__init__(log, name, 0x100 * number)

    kind, describe_sleeper = UserMutex.kind, UserMutex.describe_sleeper

    def stack(self, site, is_read):
        return self.log.futex_stack(site, self.signature)


class WatchedFutex(UnknownFutex):
    """Its stack is not classified yet, so the hooks write holder events for it in case it is a lock."""
    has_holder = True
    names_owner = False


class KernelSleep(Lock):
    """An uninterruptible sleep for no lock, from before the trace. The site has all its frames."""
    is_sleep = True
    has_holder = False

    def __init__(self, log, name, number, kind):
        super().__init__(log, name, 0x100 * number)
        self.info = {"class": C.SLEEP_IO if kind == "disk" else C.SLEEP_UNCLASSIFIED}

    def describe_sleeper(self, task, site):
        task.update(self.log.kernel_frames(site), other=dict(info=self.info))


KINDS = {"mutex": KernelLock, "rwsem": KernelLock, "semaphore": KernelLock, "user-mutex": UserMutex, "forked-mutex": ForkedMutex,
         "file-lock": OtherWait, "rcu": OtherWait, "futex": UnknownFutex,
         "watched-futex": WatchedFutex, "disk": KernelSleep, "completion": KernelSleep}
