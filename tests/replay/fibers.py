"""The goroutines of an event script. Each round of polling finds them as the last lines have left them.

    10 app fibers wait ledger 3 at post         # three wait; a further line for that lock keeps its first waiter
    10 app fibers hold ledger asleep at audit   # or running, runnable or handover
    20 app fibers move ledger                   # its first waiter is another
    20 app fibers join ledger 2 at refund       # two more wait behind those, with another stack
    20 app fibers skip ledger                   # no round looks for its holder
    20 app fibers locked ledger at post         # its holder took it there, and not where that frame is now
    20 app fibers name ledger                   # it is a global variable
    30 app fibers wait ledger 0
    30 app fibers run 5                         # so many are runnable
"""
from abi import C

UNIT = 1024


class Fibers:
    def __init__(self, log, pid):
        self.log, self.pid, self.queues, self.nr_runnable = log, pid, {}, 0

    def wait(self, lock, number, site=("enter",)):
        queue = self.queues.setdefault(lock.address, dict(queue=lock.address + 4, lock=lock.address, kind=C.WAIT_USER_MUTEX, first_sleep=1))
        queue.update(number=int(number) * UNIT, stack=self.log.user_frames(("runtime.gopark", "sync.(*Mutex).lockSlow", *site)))
        if not int(number):
            del self.queues[lock.address]

    def hold(self, lock, state, site=("enter",)):
        frames = self.log.user_frames(("runtime.gopark", "runtime.chanrecv", *site))
        self.queues[lock.address].update(holder_state=getattr(C, f"STATE_{state.upper()}"), holder=frames, site_depth=2, site=frames["frames"][2])

    def move(self, lock):
        self.queues[lock.address]["first_sleep"] += 1

    def join(self, lock, number, site):
        self.queues[lock.address, *site] = dict(self.queues[lock.address], number=int(number) * UNIT, first_sleep=0, holder_state=0,
                                                stack=self.log.user_frames(("runtime.gopark", "sync.(*Mutex).lockSlow", *site)))

    def skip(self, lock):
        self.queues[lock.address]["holder_state"] = C.NR_STATES

    def name(self, lock):
        self.queues[lock.address]["variable"] = lock.facts["user"]["variable"]

    def locked(self, lock, site):
        self.queues[lock.address]["site"] = self.log.user_frame(site[0])

    def run(self, number):
        self.nr_runnable = int(number) * UNIT


def log_round(log, gap, processes):
    log.write("round", id=1, gap=gap, nr_sightings=len(processes))
    for index, process in enumerate(processes):
        log.write("fibers", id=index, pid=process.pid, space=process.pid, nr_waiters=len(process.queues), nr_runnable=process.nr_runnable, name="goroutines")
    for index, queue in enumerate(queue for process in processes for queue in process.queues.values()):
        log.write("fiber_wait", id=index, **queue)
