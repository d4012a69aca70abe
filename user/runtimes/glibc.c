// SPDX-License-Identifier: BSD-2-Clause
/*
 * The GNU C library. Its frames are matched by function as well as by file, for statically linked
 * programs. Code inlined from any header in /usr/include counts as plumbing too.
 */
#include "runtimes/libc.h"
#include "runtimes/runtime.h"

#define GLIBC                                                                       \
	ANY_OF("@libc.so.6", "@libc-2.*", "@libpthread*", "__futex_abstimed_wait*", \
	       "__lll_lock_wait*", "__futex_lock_pi*")
#define INTERNAL_LOCK ANY_OF("__lll_lock_wait_private")
#define JOINS	      "*pthread_join*", "*pthread_timedjoin*", "*pthread_clockjoin*"
#define SIGNALS	      ANY_OF("*pthread_cond_signal*", "*pthread_cond_broadcast*", "__condvar_*")

#define CONDITION_LOCK "condvar lock"

#define SPIN_LOCK	 "pthread_spin_lock", "pthread_spin_lock@*"
#define MUTEX_FUNCTIONS	 "*pthread_mutex_*lock*"
#define RWLOCK_FUNCTIONS "*pthread_rwlock_*lock*"

/* arm64's atomic operations can be calls, which take the argument's register. */
#ifdef __x86_64__
#define KEEPS_ARGUMENT true
#else
#define KEEPS_ARGUMENT false
#endif

/* A mutex starts with its futex. An rwlock's __cur_writer is counted from its __wrphase_futex. */
static void configure(struct runtime_settings *settings)
{
	settings->mutex = (struct mutex_words){ .owner = 2, .users = 3, .kind = 4 };
	settings->writer_word = 4;
}

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ CPU_TIME(WAIT_USER_LOCK), .flags = IS_NOT_WAITING, .innermost = ANY_OF(SPIN_LOCK) },
	{ SPINNING, .innermost = ANY_OF(SPIN_LOCK) },
	/* Of all mutexes, only an adaptive one spins. */
	{ SPINNING, .flags = AT_SPIN_HINT, .innermost = ANY_OF(MUTEX_FUNCTIONS) },
	{ CPU_TIME(WAIT_USER_MUTEX), .innermost = ANY_OF(MUTEX_FUNCTIONS) },
	{ CPU_TIME(WAIT_USER_WRITE), .innermost = ANY_OF(WRITE_LOCKS) },
	{ CPU_TIME(WAIT_USER_READ), .innermost = ANY_OF(READ_LOCKS) },
	{ CPU_TIME(WAIT_USER_LOCK), .innermost = ANY_OF(RWLOCK_FUNCTIONS) },

	/* A futex call through syscall() comes from outside glibc, so the rules below do not apply. */
	{ UNCLASSIFIED, .frames = ANY_OF("syscall") },

	{ LOCK(WAIT_USER_MUTEX), .calls = CALL_LOCK_PI, .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_LOCK), .frames = INTERNAL_LOCK, .and_frames = ANY_OF(MALLOC_FUNCTIONS), .name = MALLOC_LOCK },
	{ LOCK(WAIT_USER_LOCK), .frames = INTERNAL_LOCK, .and_frames = ANY_OF(STDIO_FUNCTIONS), .name = STDIO_LOCK },
	{ LOCK(WAIT_USER_LOCK), .frames = INTERNAL_LOCK },
	{ LOCK(WAIT_USER_READ), .frames = GLIBC, .and_frames = ANY_OF(READ_LOCKS), .offset = 8,
	  .traits = SLEEP_STORES_OWNER | SLEEP_ON_ALIGNED_PAIR },
	{ LOCK(WAIT_USER_WRITE), .frames = GLIBC, .and_frames = ANY_OF(WRITE_LOCKS), .offset = 8,
	  .traits = SLEEP_STORES_OWNER | SLEEP_ON_ALIGNED_PAIR },
	{ IDLE, .frames = ANY_OF("*pthread_barrier_wait*") },
	/* A condition variable keeps a lock in the two lowest bits of a count. */
	{ LOCK(WAIT_USER_LOCK), .calls = CALL_WAIT, .values = EXPECTS_2, .innermost = SIGNALS, .name = CONDITION_LOCK },
	{ LOCK(WAIT_USER_LOCK), .calls = CALL_WAIT, .flags = ENDS_IN_2, .innermost = SIGNALS, .name = CONDITION_LOCK },
	/* Before 2.41, a signal can wait for the threads that earlier ones have woken to get a CPU. */
	{ IDLE, .calls = CALL_WAIT, .innermost = SIGNALS },
	{ LOCK(WAIT_USER_LOCK), .calls = CALL_WAIT, .values = EXPECTS_OTHER | EXPECTS_3,
	  .frames = ANY_OF("*pthread_once*", "call_once") },

	/* Not FUTEX_WAIT: that is a condition variable's waiter reacquiring its mutex. */
	{ IDLE, .calls = CALL_WAIT_BITSET | CALL_OTHER, .frames = ANY_OF(CONDITION_WAITS), .traits = SLEEP_ON_CONDITION },
	{ IDLE, .calls = CALL_WAIT_BITSET | CALL_OTHER, .frames = ANY_OF(JOINS) },
	{ LOCK(WAIT_USER_MUTEX), .values = EXPECTS_2 | EXPECTS_BUSY | EXPECTS_WAITERS, .flags = HAS_OWNER,
	  .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_MUTEX), .values = EXPECTS_BUSY | EXPECTS_WAITERS, .frames = GLIBC, .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_MUTEX), .calls = CALL_WAIT, .values = EXPECTS_2, .frames = GLIBC, .needs_caller = true,
	  .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_MUTEX), .values = EXPECTS_2, .flags = IS_PRIVATE, .frames = GLIBC, .needs_caller = true,
	  .traits = SLEEP_STORES_OWNER },

	/* The first rule is for semaphores and joins, the second for condition variables and joins before 2.33. */
	{ IDLE, .calls = CALL_WAIT_BITSET, .frames = GLIBC, .needs_caller = true, .traits = SLEEP_ON_CONDITION },
	{ IDLE, .frames = ANY_OF(CONDITION_WAITS, JOINS), .traits = SLEEP_ON_CONDITION },
	{},
};

static const struct locking_code locking_code[] = {
	{ .functions = ANY_OF(SPIN_LOCK), .keeps_lock_in_argument = KEEPS_ARGUMENT },
	{ .functions = ANY_OF(MUTEX_FUNCTIONS, RWLOCK_FUNCTIONS) },
	{},
};

static const struct lock_advice advice[] = {
	{ .locks = ANY_OF(MALLOC_LOCK),
	  .held_in = ANY_OF("*mallinfo*", "malloc_stats", "malloc_info", "malloc_trim"),
	  .text = "Heap statistics and trimming hold each arena while they walk its free chunks.",
	  .remedy = "Call them far less often." },
	{ .locks = ANY_OF(MALLOC_LOCK),
	  .text = "Threads share an arena of the C library's heap.",
	  .remedy = "Raise glibc's MALLOC_ARENA_MAX, allocate less often, or use an allocator with larger thread caches." },
	{ .locks = ANY_OF(STDIO_LOCK), .is_held_asleep = true,
	  .text = "The C library keeps a FILE locked while it waits for the pipe, terminal or file behind it.",
	  .remedy = "Write less, speed up the reader, or queue the text for one thread that writes it." },
	{ .locks = ANY_OF(STDIO_LOCK),
	  .text = "Threads take turns at a FILE, also while they format text and flush it.",
	  .remedy = "Format into a buffer of the thread's own and write that, or give each thread a stream." },
	{ .locks = ANY_OF(CONDITION_LOCK),
	  .text = "Threads that signal one condition variable take turns at a lock inside it. Before glibc 2.41, its holder can wait for woken threads to get a CPU.",
	  .remedy = "Wake one thread instead of all, use fewer threads, or give them several condition variables." },
	{ .within = ANY_OF("localtime*", "gmtime*", "mktime", "timegm", "ctime*", "tzset", "__tz_convert"),
	  .text = "The C library has one lock for the time zone, which localtime_r(), gmtime_r() and mktime() take.",
	  .remedy = "Convert the time once a second in each thread, and keep the result." },
	{ .within = ANY_OF("rand", "random", "__random"),
	  .text = "rand() and random() lock the C library's one generator.",
	  .remedy = "Give each thread a generator, as with random_r()." },
	{ .within = ANY_OF("syslog", "vsyslog", "__syslog_chk", "__vsyslog_*"),
	  .text = "syslog() keeps the C library's lock while it sends the message.",
	  .remedy = "Log less, or queue the messages for one thread that sends them." },
	{ .within = ANY_OF("dl_iterate_phdr", "dladdr", "dlsym", "dlopen*"),
	  .text = "The dynamic linker has one lock for its list of libraries. Before glibc 2.35, each C++ exception takes it.",
	  .remedy = "Look symbols up once, and throw fewer exceptions or take fewer backtraces." },
	{ .is_sampled = true, .type = WAIT_USER_READ,
	  .text = "Nobody sleeps, but each reader writes to the lock. Among several CPUs, its cache line keeps moving.",
	  .remedy = "Give each thread its own copy of the data, or of the library's context, or look it up once." },
	{ SPINS_BEFORE_SLEEPING, .within = ANY_OF(MUTEX_FUNCTIONS) },
	{},
};

const struct runtime glibc_runtime = {
	.plumbing = ANY_OF("@libc.so*", "@libc-2.*", "@libpthread*", "@ld-linux*", "@ld-2.*",
		"__futex_*", "__lll_*", "__pthread_*", "___pthread_*", "pthread_mutex_*",
		"pthread_rwlock_*", "pthread_cond_*", "pthread_barrier_*", "pthread_spin_*", "sched_yield", "__sched_yield", "__new_sem_*",
		"do_futex_wait*", "syscall", "__syscall_*", "__internal_syscall_*",
		MALLOC_FUNCTIONS, "flockfile", "funlockfile", "sem_wait", "sem_timedwait"),
	.sources = ANY_OF("/usr/include/*", "*/sysdeps/*"),
	.rules = rules,
	.advice = advice,
	.locking_code = locking_code,
	.configure = configure,
};
/* clang-format on */
