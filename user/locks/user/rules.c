// SPDX-License-Identifier: BSD-2-Clause
#include "locks/user/rules.h"

#include "base/macros.h"
#include "profile/user_caller.h"

#define ANY_OF(...) ((const char *const[]){ __VA_ARGS__, NULL })

#define LOCK(kind)   SLEEP_LOCK, kind
#define IDLE	     SLEEP_IGNORED
#define UNCLASSIFIED SLEEP_UNCLASSIFIED

#define GLIBC                                                                       \
	ANY_OF("@libc.so.6", "@libc-2.*", "@libpthread*", "__futex_abstimed_wait*", \
	       "__lll_lock_wait*", "__futex_lock_pi*")
#define MUSL \
	ANY_OF("@libc.so", "@libc.musl*", "@ld-musl*", "__timedwait*", "__syscall_cp*", "__cp_*")
#define PYTHON	   ANY_OF("@python*", "@libpython*", "take_gil*", "drop_gil*")
#define CONDITION  "*pthread_cond_wait*", "*pthread_cond_timedwait*", "*pthread_cond_clockwait*"
#define JOIN	   "*pthread_join*", "*pthread_timedjoin*", "*pthread_clockjoin*"
#define READ_LOCK  ANY_OF("*_rwlock_rdlock*", "*_rwlock_timedrdlock*", "*_rwlock_clockrdlock*")
#define WRITE_LOCK ANY_OF("*_rwlock_wrlock*", "*_rwlock_timedwrlock*", "*_rwlock_clockwrlock*")
#define STDIO                                                                                      \
	ANY_OF("_IO_*", "*printf*", "*scanf*", "flockfile", "fwrite", "fread", "fflush", "fputs",  \
	       "puts", "fputc", "putc", "putchar", "fgets", "fgetc", "getc", "getdelim", "fseek*", \
	       "ftell*")
#define MALLOC	      ANY_OF(MALLOC_FUNCTIONS)
#define INTERNAL_LOCK ANY_OF("__lll_lock_wait_private")
#define JAVA_PARK     ANY_OF("Parker::park")

#define GO_LIMIT \
	"a Go program was traced. Its sync.Mutex and channels never reach the kernel, so their waits are not here. Use Go's mutex and block profiles"
#define JAVA_LIMIT \
	"a JVM's threads are parked, which may be idling or a java.util.concurrent lock. To tell, give it -XX:+PreserveFramePointer, and run jcmd PID Compiler.perfmap before tracing"

/* clang-format off */
static const struct futex_rule rules[] = {
	/* PostgreSQL's heavyweight locks, and all else that it polls for */
	{ LOCK(WAIT_USER_LOCK), .calls = CALL_POLL, .frames = ANY_OF("ProcSleep"),
	  .traits = SLEEP_ON_OWN_WORD | SLEEP_RETRIES, "Lock", .has_event = true, .hides_frame = true },
	{ IDLE, .calls = CALL_POLL, .has_event = true },

	/* Conditions that the runtimes' rules below would take for their locks. */
	{ IDLE, .frames = ANY_OF("*::Mutex::Await*", "*::Mutex::LockWhen*", "*::Mutex::ReaderLockWhen*",
				 "*::CondVar::Wait*", "*Condvar::wait*", "*Condvar>::wait*",
				 "*ConditionObject.await*", "*ConditionNode.block*"),
	  .calls = CALL_WAIT | CALL_WAIT_BITSET, .unless = ANY_OF("*::lock_contended", "*::lock_slow") },

	/* Rust's std and parking_lot, and abseil */
	{ LOCK(WAIT_USER_MUTEX), .frames = ANY_OF("*Mutex::lock_contended", "*Mutex>::lock_contended"),
	  .and_frames = ANY_OF("syscall") },
	{ LOCK(WAIT_USER_READ), .frames = ANY_OF("*RwLock::read_contended", "*RwLock>::read_contended") },
	{ LOCK(WAIT_USER_WRITE), .frames = ANY_OF("*RwLock::write_contended", "*RwLock>::write_contended"),
	  .is_second_futex = true },
	{ LOCK(WAIT_USER_MUTEX), .frames = ANY_OF("*RawMutex::lock_slow", "*RawMutex>::lock_slow"),
	  .traits = SLEEP_ON_OWN_WORD },
	{ LOCK(WAIT_USER_READ), .frames = ANY_OF("*::lock_shared_slow", "*::lock_upgradable_slow"),
	  .traits = SLEEP_ON_OWN_WORD },
	{ LOCK(WAIT_USER_WRITE), .frames = ANY_OF("*::lock_exclusive_slow", "*::wait_for_readers"),
	  .traits = SLEEP_ON_OWN_WORD },
	{ IDLE, .frames = ANY_OF("*Parker::park*", "*Parker>::park*", "std::thread::park*",
				 "std::thread::functions::park*", "*Thread::park",
				 "*Thread>::park"), .unless = JAVA_PARK },
	{ IDLE, .frames = ANY_OF("*::mpmc::*", "*::mpsc::*"), .and_frames = ANY_OF("syscall") },
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("*::Mutex::LockSlow*"), .traits = SLEEP_ON_OWN_WORD },

	/* HotSpot */
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("*PlatformEvent::park*"),
	  .and_frames = ANY_OF("ObjectMonitor::EnterI", "ObjectMonitor::ReenterI", "ObjectMonitor::enter*",
			       "ObjectMonitor::reenter_internal"), .traits = SLEEP_ON_OWN_WORD | SLEEP_RETRIES },
	{ LOCK(WAIT_USER_LOCK), .frames = JAVA_PARK, .and_frames = ANY_OF("* java.util.concurrent.locks.Reentrant*",
									  "* java.util.concurrent.locks.StampedLock*"),
	  .traits = SLEEP_ON_OWN_WORD },
	{ IDLE, .frames = JAVA_PARK, .and_frames = ANY_OF("* java.util.concurrent.*") },
	{ UNCLASSIFIED, .calls = CALL_WAIT_BITSET, .frames = JAVA_PARK, .limit = JAVA_LIMIT },

	/* CPython. threading.Lock, a semaphore and from 3.13.1 a PyMutex, also serves its conditions and queues. */
	{ UNCLASSIFIED, .frames = ANY_OF("PyThread_acquire_lock*") },
	{ LOCK(WAIT_USER_LOCK), .calls = CALL_WAIT_BITSET, .frames = ANY_OF("*pthread_cond_timedwait*"),
	  .and_frames = PYTHON, .traits = SLEEP_ON_GIL | SLEEP_RETRIES, "GIL",
	  .has_several_futexes = true, .hides_frame = true },
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF(CONDITION), .and_frames = PYTHON, .name = "GIL",
	  .has_several_futexes = true, .hides_frame = true },
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("PyMutex_Lock", "_PyCriticalSection*"), .traits = SLEEP_ON_OWN_WORD },
	{ UNCLASSIFIED, .frames = ANY_OF("_PyMutex_Lock*") },

	/* PostgreSQL's LWLocks, and MariaDB's InnoDB */
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("LWLockAcquire*", "LWLockWaitForVar"),
	  .traits = SLEEP_ON_OWN_WORD, "LWLock", .has_event = true },
	{ LOCK(WAIT_USER_LOCK), .calls = CALL_WAIT, .values = EXPECTS_BUSY | EXPECTS_WAITERS | EXPECTS_NEGATIVE,
	  .frames = ANY_OF("syscall"), .and_frames = ANY_OF("@mariadbd", "@mysqld"), .hides_frame = true },

	/* Go */
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("runtime.lock2"), .traits = SLEEP_ON_OWN_WORD, "runtime.mutex",
	  .limit = GO_LIMIT },
	{ IDLE, .frames = ANY_OF("runtime.futex*"), .limit = GO_LIMIT },

	/* C++ */
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("__cxa_guard_acquire") },
	{ IDLE, .frames = ANY_OF("std::__atomic_futex_unsigned_base::*", "std::__detail::__platform_wait*",
				 "std::__atomic_wait*") },

	/* Whoever else makes the system call itself is not the C library. */
	{ UNCLASSIFIED, .frames = ANY_OF("syscall") },

	/* glibc. A condition's waiter takes its mutex back with FUTEX_WAIT. */
	{ LOCK(WAIT_USER_MUTEX), .calls = CALL_LOCK_PI, .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_LOCK), .frames = INTERNAL_LOCK, .and_frames = MALLOC, .name = ARENA_NAME },
	{ LOCK(WAIT_USER_LOCK), .frames = INTERNAL_LOCK, .and_frames = STDIO, .name = "stdio" },
	{ LOCK(WAIT_USER_LOCK), .frames = INTERNAL_LOCK },
	{ LOCK(WAIT_USER_READ), .frames = GLIBC, .and_frames = READ_LOCK, .traits = SLEEP_STORES_OWNER, .offset = 8 },
	{ LOCK(WAIT_USER_WRITE), .frames = GLIBC, .and_frames = WRITE_LOCK, .traits = SLEEP_STORES_OWNER, .offset = 8 },
	{ IDLE, .frames = ANY_OF("*pthread_barrier_wait*") },
	{ IDLE, .calls = CALL_WAIT_BITSET | CALL_OTHER, .frames = ANY_OF(CONDITION, JOIN) },
	{ LOCK(WAIT_USER_MUTEX), .values = EXPECTS_2 | EXPECTS_BUSY | EXPECTS_WAITERS, .flags = HAS_OWNER,
	  .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_MUTEX), .values = EXPECTS_BUSY | EXPECTS_WAITERS, .frames = GLIBC, .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_MUTEX), .calls = CALL_WAIT, .values = EXPECTS_2, .frames = GLIBC, .needs_caller = true,
	  .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_MUTEX), .values = EXPECTS_2, .flags = IS_PRIVATE, .frames = GLIBC, .needs_caller = true,
	  .traits = SLEEP_STORES_OWNER },
	{ IDLE, .calls = CALL_WAIT_BITSET, .frames = GLIBC, .needs_caller = true }, /* semaphores and joins */
	{ IDLE, .frames = ANY_OF(CONDITION, JOIN) },	    /* before 2.33 */

	/* musl. Its conditions, barriers and joins wait on small numbers, and its semaphores on negative ones. */
	{ LOCK(WAIT_USER_READ), .frames = MUSL, .and_frames = READ_LOCK },
	{ LOCK(WAIT_USER_WRITE), .frames = MUSL, .and_frames = WRITE_LOCK },
	{ LOCK(WAIT_USER_MUTEX), .calls = CALL_WAIT, .values = EXPECTS_BUSY, .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_MUTEX), .values = EXPECTS_WAITERS, .frames = MUSL, .and_frames = ANY_OF("*pthread_mutex_*"),
	  .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_LOCK), .frames = MUSL, .and_frames = MALLOC, .name = ARENA_NAME },
	{ LOCK(WAIT_USER_LOCK), .frames = MUSL, .and_frames = STDIO, .name = "stdio" },
	{ LOCK(WAIT_USER_LOCK), .values = EXPECTS_WAITERS, .frames = MUSL },
	{ IDLE, .values = EXPECTS_2, .frames = MUSL },
	{ IDLE, .frames = ANY_OF("sem_wait", "sem_timedwait") },

	{ UNCLASSIFIED },
};
/* clang-format on */

_Static_assert(ARRAY_SIZE(rules) <= UINT8_MAX, "a verdict has a byte for its rule");

/* Up to and with the caller's frame. */
static uint32_t nr_locking_frames(const struct stack *stack)
{
	uint32_t caller = stack ? find_user_caller(stack->frames, stack->nr) : 0;

	return !stack ? 0 : caller ? caller + 1 : stack->nr;
}

static bool has_frame(const struct stack *stack, uint32_t nr, const char *const *patterns)
{
	for (uint32_t i = 0; i < nr; i++)
		if (frame_is_one_of(stack->frames[i], patterns))
			return true;
	return false;
}

static bool fits(const struct futex_rule *rule, uint32_t signature, const struct stack *stack,
		 uint32_t nr)
{
	return (signature & (rule->calls ?: ANY_CALL)) &&
	       (signature & (rule->values ?: ANY_VALUE)) && !(rule->flags & ~signature) &&
	       (!rule->frames || has_frame(stack, nr, rule->frames)) &&
	       (!rule->and_frames || has_frame(stack, nr, rule->and_frames)) &&
	       !(rule->unless && has_frame(stack, nr, rule->unless)) &&
	       (!rule->needs_caller || (nr && !frame_is_marker(stack->frames[nr - 1])));
}

uint8_t futex_rule_find(uint32_t signature, const struct stack *stack)
{
	uint32_t nr = nr_locking_frames(stack);
	uint8_t index = 0;

	while (index + 1U < ARRAY_SIZE(rules) && !fits(&rules[index], signature, stack, nr))
		index++;
	return index;
}

const struct futex_rule *futex_rule_at(uint8_t index)
{
	return &rules[index < ARRAY_SIZE(rules) ? index : ARRAY_SIZE(rules) - 1];
}

uint32_t futex_rule_caller(const struct futex_rule *rule, const struct stack *stack)
{
	uint32_t caller = find_user_caller(stack->frames, stack->nr);

	if (rule->hides_frame && !stack->frames[caller]->function && caller + 1 < stack->nr)
		caller += 1 + find_user_caller(stack->frames + caller + 1, stack->nr - caller - 1);
	return caller;
}
