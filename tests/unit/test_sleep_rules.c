// SPDX-License-Identifier: BSD-2-Clause
/* Which sleeps are waits for locks, which are idling, and which cannot be told. */
#include "locks/other_waits.h"
#include "locks/sleep_rules.h"
#include "profile/user_caller.h"
#include "unit.h"

#define RAW_WAIT  (CALL_WAIT | EXPECTS_2 | IS_PRIVATE)
#define LIBC_WAIT (CALL_WAIT_BITSET | EXPECTS_OTHER | IS_PRIVATE)

#define CONCURRENT	 "java.util.concurrent."
#define IN_JVM		 "libc.so.6|pthread_cond_wait", "libjvm.so|"
#define IN_PYTHON	 "libc.so.6|sem_wait", "python3.11|"
#define PARK		 IN_JVM, "java|jdk.internal.misc.Unsafe.park"
#define AT_OLD_SAFEPOINT IN_JVM, "libjvm.so|Monitor::ILock", "libjvm.so|SafepointSynchronize::block"

/* clang-format off */
static const struct {
	uint32_t signature;
	const char *frames[8], *callee; /* the second is what the last frame has called */
	struct waited_object object;
	enum sleep_class class;
	const char *activity, *name;
	bool is_pause;
} cases[] = {
	{ .signature = RAW_WAIT, .frames = { "__lll_lock_wait_private", "malloc", "std::sync::mpmc::Sender<T>::send", "app::work" },
	  .class = SLEEP_LOCK, .name = "malloc arena" },
	{ .signature = RAW_WAIT, .frames = { "syscall", "std::sync::mpmc::Receiver<T>::recv", "app::work" }, .class = SLEEP_IGNORED },

	/* A signal waits for the condition variable's own lock, or for threads that were woken earlier. */
	{ .signature = CALL_WAIT | EXPECTS_OTHER | ENDS_IN_2, .frames = { "libc.so.6|pthread_cond_broadcast", "work" }, .class = SLEEP_LOCK, .name = "condvar lock" },
	{ .signature = CALL_WAIT | EXPECTS_2, .frames = { "libc.so.6|pthread_cond_signal", "work" }, .class = SLEEP_LOCK, .name = "condvar lock" },
	{ .signature = CALL_WAIT | EXPECTS_OTHER, .frames = { "libc.so.6|pthread_cond_signal", "work" }, .class = SLEEP_IGNORED },

	/* Tail calls, in glibc 2.43, pthread_once() and abseil 20260107 */
	{ .signature = RAW_WAIT, .frames = { "libc.so.6|__lll_lock_wait_private", "libc.so.6|", "work" }, .callee = "malloc", .class = SLEEP_LOCK, .name = "malloc arena" },
	{ .signature = CALL_WAIT | EXPECTS_OTHER, .frames = { "libc.so.6|", "work" }, .callee = "pthread_once", .class = SLEEP_LOCK },
	{ .signature = CALL_WAIT | EXPECTS_OTHER, .frames = { "libc.so.6|", "work" }, .class = SLEEP_UNCLASSIFIED },
	{ .signature = LIBC_WAIT, .frames = { "syscall", "absl::Mutex::LockSlowWithDeadline", "work" }, .callee = "absl::Mutex::LockWhenCommon", .class = SLEEP_IGNORED },
	{ .signature = LIBC_WAIT, .frames = { "syscall", "absl::Mutex::LockSlowWithDeadline", "work" }, .callee = "absl::Mutex::lock", .class = SLEEP_LOCK },

	/* Python, with symbols and stripped */
	{ .signature = LIBC_WAIT, .frames = { "sem_wait", "_PyParkingLot_Park", "_PyMutex_LockTimed", "lock_PyThread_acquire_lock" },
	  .class = SLEEP_UNCLASSIFIED, .activity = "python" },
	{ .signature = LIBC_WAIT, .frames = { "sem_wait", "_PyParkingLot_Park", "_PyMutex_LockTimed", "_PyCriticalSection_BeginSlow" }, .class = SLEEP_LOCK },
	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|", "python3.13|" }, .callee = "sem_wait", .class = SLEEP_UNCLASSIFIED, .activity = "python" },
	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|", "work" }, .callee = "sem_wait", .class = SLEEP_IGNORED },

	/* With Python's own frames, the object and those say what is waited for. */
	{ .signature = LIBC_WAIT, .frames = { IN_PYTHON, "python|Cart.add" }, .object.class = "_thread.lock", .class = SLEEP_LOCK },
	{ .signature = LIBC_WAIT, .frames = { IN_PYTHON, "python|serve" }, .object.class = "_queue.SimpleQueue", .class = SLEEP_IGNORED },
	{ .signature = LIBC_WAIT, .frames = { IN_PYTHON, "python|Condition.wait" }, .object.class = "_thread.lock", .class = SLEEP_IGNORED },
	{ .signature = LIBC_WAIT, .frames = { IN_PYTHON, "python|Condition.wait" }, .object.class = "_thread.RLock", .class = SLEEP_LOCK },
	{ .signature = LIBC_WAIT, .frames = { IN_PYTHON, "python|serve" }, .class = SLEEP_UNCLASSIFIED, .activity = "python" },
	{ .signature = LIBC_WAIT, .frames = { IN_PYTHON, "python|" }, .object.class = "_thread.lock", .class = SLEEP_UNCLASSIFIED, .activity = "python" },
	{ .signature = LIBC_WAIT | ON_OBJECT, .frames = { IN_PYTHON, "python|serve" }, .object.class = UNNAMED_CLASS,
	  .class = SLEEP_UNCLASSIFIED, .activity = "python" },
	{ .signature = LIBC_WAIT | ON_OBJECT, .frames = { IN_PYTHON, "python|serve" }, .class = SLEEP_LOCK },
	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|pthread_cond_timedwait", "python3.11|", "_socket.cpython-311.so|", "python|Condition.wait" },
	  .class = SLEEP_LOCK, .name = "GIL" },
	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|pthread_cond_timedwait", "pool.cpython-311.so|", "python3.11|", "python|serve" }, .class = SLEEP_IGNORED },

	/* In Java the object says what is waited for, and else the frames do. */
	{ .signature = LIBC_WAIT, .frames = { IN_JVM, "java|Shop.order" }, .object = { "Cart", true }, .class = SLEEP_LOCK },
	{ .signature = LIBC_WAIT, .frames = { IN_JVM, "java|java.lang.Object.wait", "java|Shop.order" }, .object = { "Cart", true }, .class = SLEEP_LOCK },
	{ .signature = LIBC_WAIT, .frames = { IN_JVM, "java|java.lang.Object.wait", "java|Shop.order" }, .class = SLEEP_IGNORED },
	{ .signature = LIBC_WAIT, .frames = { PARK, "java|java.util.concurrent.LinkedBlockingQueue.take", "java|Shop.run" },
	  .object.class = CONCURRENT "locks.ReentrantLock$NonfairSync", .class = SLEEP_LOCK },
	{ .signature = LIBC_WAIT, .frames = { PARK, "java|java.util.concurrent.LinkedBlockingQueue.take", "java|Shop.run" },
	  .object.class = CONCURRENT "locks.AbstractQueuedSynchronizer$ConditionObject", .class = SLEEP_IGNORED },
	{ .signature = LIBC_WAIT, .frames = { PARK, "java|java.util.concurrent.locks.ReentrantLock.lock", "java|Shop.order" }, .class = SLEEP_LOCK },
	{ .signature = LIBC_WAIT | ON_OBJECT | HAS_OWNER, .frames = { PARK, "java|Shop.order" }, .object.class = "Shop$Mutex", .class = SLEEP_LOCK },
	{ .signature = LIBC_WAIT, .frames = { PARK, "java|Shop.order" }, .object.class = CONCURRENT "Semaphore$FairSync",
	  .class = SLEEP_UNCLASSIFIED, .activity = "condition" },
	{ .signature = LIBC_WAIT, .frames = { PARK, "java|com.zaxxer.hikari.util.ConcurrentBag.borrow" }, .class = SLEEP_LOCK },
	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|syscall", "libjvm.so|", "java|Shop.order" }, .object = { "Cart", true }, .class = SLEEP_IGNORED, .is_pause = true },
	{ .signature = LIBC_WAIT, .frames = { AT_OLD_SAFEPOINT, "libjvm.so|ObjectMonitor::enter", "java|Shop.order" }, .object = { "Cart", true },
	  .class = SLEEP_IGNORED, .is_pause = true },
	{ .signature = LIBC_WAIT, .frames = { AT_OLD_SAFEPOINT, "java|jdk.internal.misc.Unsafe.park", "java|Shop.order" },
	  .object.class = CONCURRENT "locks.ReentrantLock$NonfairSync", .class = SLEEP_IGNORED, .is_pause = true },
	{ .signature = LIBC_WAIT, .frames = { AT_OLD_SAFEPOINT, "libjvm.so|CompileBroker::compiler_thread_loop", "libc.so.6|start_thread" }, .class = SLEEP_IGNORED },
	{ .signature = LIBC_WAIT, .frames = { IN_JVM, "java|Shop.order" }, .class = SLEEP_IGNORED, .is_pause = true },
	{ .signature = LIBC_WAIT, .frames = { IN_JVM, "libc.so.6|start_thread" }, .class = SLEEP_IGNORED },
	{ .signature = LIBC_WAIT, .frames = { IN_JVM, "anonymous|" }, .class = SLEEP_UNCLASSIFIED, .activity = "java" },
	{ .signature = LIBC_WAIT, .frames = { IN_JVM, "java|" }, .class = SLEEP_UNCLASSIFIED, .activity = "java" },

	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|pthread_cond_wait", "libruby-3.1.so|" }, .class = SLEEP_UNCLASSIFIED, .activity = "ruby" },
	{ .signature = CALL_SLEEP | EXPECTS_OTHER, .frames = { "runtime.usleep.abi0", "runtime.sysmon" }, .class = SLEEP_IGNORED, .activity = "go" },
	{ .signature = CALL_SLEEP | EXPECTS_OTHER, .frames = { "libc.so.6|read", "main" }, .class = SLEEP_IGNORED },

	/* jemalloc, as a stripped library and linked in. Its background threads wait on a condition. */
	{ .signature = RAW_WAIT, .frames = { "libc.so.6|", "libc.so.6|pthread_mutex_lock", "libjemalloc.so.2|", "work" }, .class = SLEEP_LOCK, .name = "jemalloc" },
	{ .signature = RAW_WAIT, .frames = { "libc.so.6|", "je_malloc_mutex_lock_slow", "extent_recycle", "je_malloc_default", "work" }, .class = SLEEP_LOCK, .name = "jemalloc" },
	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|pthread_cond_wait", "libjemalloc.so.2|", "libc.so.6|start_thread" }, .class = SLEEP_IGNORED },

	/* libgomp. A barrier's word can be anything, and a region can end in a tail call of the C library. */
	{ .signature = CALL_WAIT | EXPECTS_NEGATIVE, .frames = { "libgomp.so.1|", "work" }, .callee = "GOMP_critical_start", .class = SLEEP_LOCK, .name = "omp critical" },
	{ .signature = RAW_WAIT, .frames = { "libgomp.so.1|", "libgomp.so.1|", "libc.so.6|start_thread" }, .class = SLEEP_IGNORED },
	{ .signature = RAW_WAIT, .frames = { "libgomp.so.1|", "work" }, .class = SLEEP_UNCLASSIFIED },
	{ .signature = RAW_WAIT, .frames = { "libc.so.6|", "libc.so.6|pthread_mutex_lock", "libgomp.so.1|", "libc.so.6|start_thread" }, .class = SLEEP_LOCK },

	/* The databases */
	{ .signature = CALL_POLL | EXPECTS_OTHER, .frames = { "libc.so.6|epoll_wait", "WaitEventSetWait", "WaitLatchOrSocket", "ProcSleep", "heap_update" },
	  .class = SLEEP_LOCK, .name = "Lock" },
	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|", "PGSemaphoreLock", "BufferLockAcquire", "heap_update" }, .class = SLEEP_LOCK, .name = "Buffer" },
	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|", "PGSemaphoreLock", "ProcArrayEndTransaction" }, .class = SLEEP_UNCLASSIFIED, .activity = "condition" },
	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|pthread_cond_timedwait", "mariadbd|", "mariadbd|dispatch_command" }, .class = SLEEP_UNCLASSIFIED, .activity = "mysql" },
	{ .signature = CALL_WAIT | EXPECTS_OTHER | IS_NOT_ZERO, .frames = { "libc.so.6|syscall", "mariadbd|", "mariadbd|dispatch_command" }, .class = SLEEP_LOCK },
	{ .signature = CALL_WAIT | EXPECTS_OTHER, .frames = { "libc.so.6|syscall", "mariadbd|", "mariadbd|dispatch_command" }, .class = SLEEP_UNCLASSIFIED },
	{ .signature = LIBC_WAIT, .frames = { "libc.so.6|pthread_cond_timedwait", "mariadbd|Item_func_sleep::val_int", "mariadbd|dispatch_command" }, .class = SLEEP_IGNORED },
};
/* clang-format on */

static bool leads_nowhere(void *context, const struct frame *frame, const char *callee)
{
	return false;
}

TEST(each_stack_has_its_class)
{
	struct profile *profile = profile_new(STACK_KEYS);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct sleep_call call = { .signature = cases[i].signature,
					   .object = cases[i].object,
					   .leads_to_call = leads_nowhere,
					   .stack = user_stack_with(profile, cases[i].frames) };
		const struct sleep_rule *rule;
		const char *activity;

		call.callees[call.stack->nr - 1] = cases[i].callee;
		rule = sleep_rule_at(sleep_rule_find(&call));
		activity = rule->activity ? rule->activity->name : "";
		if (rule->class != cases[i].class ||
		    !!(rule->traits & SLEEP_IS_PAUSE) != cases[i].is_pause ||
		    strcmp(activity, cases[i].activity ?: "") != 0 ||
		    strcmp(rule->name ?: "", cases[i].name ?: "") != 0)
			fail_msg("case %zu has the class %d and the activity '%s'", i, rule->class,
				 activity);
	}
	profile_free(profile);
}

TEST(each_lock_of_a_runtime_has_a_user_type)
{
	for (unsigned int i = 0; i < nr_sleep_rules(); i++)
		if (sleep_rule_at(i)->class == SLEEP_LOCK)
			assert_true(wait_kind_is_user(sleep_rule_at(i)->type));
}

TEST(each_kind_of_wait_is_described)
{
	for (int kind = WAIT_UNKNOWN + 1; kind < NR_WAIT_KINDS; kind++) {
		const struct wait_kind_info *info = wait_kind_info(kind);

		assert_non_null(info->name);
		if (info->group == GROUP_KERNEL)
			assert_int_equal(wait_kind_of_flags(info->flags), kind);
	}
}

TEST(libraries_and_wrappers_are_not_the_application)
{
	struct profile *profile = profile_new(STACK_KEYS);
	const char *const passed_over[] = { "rocksdb::port::Mutex::Lock",
					    "rocksdb::MutexLock::~MutexLock",
					    "uv_mutex_lock",
					    "base::Lock::Acquire",
					    "bufio.(*Writer).Flush",
					    "net/http.(*conn).serve" };
	const char *const kept[] = {
		"lock_orders",	    "take_lock",
		"Pool::acquire",    "log.part.0",
		"main.(*Cart).Add", "std::thread::_State_impl<main::{lambda()#1}>::_M_run"
	};

	for (size_t i = 0; i < ARRAY_SIZE(passed_over); i++)
		assert_string_equal(
			stack_caller(USER_STACK(profile, passed_over[i], "outer")->user_caller)
				->function,
			"outer");
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		assert_string_equal(
			stack_caller(USER_STACK(profile, kept[i], "outer")->user_caller)->function,
			kept[i]);
	profile_free(profile);
}

/* The hooks take the first function of the list that is in the stack. */
static enum sleep_class class_in_kernel(const char *const *frames, size_t nr)
{
	struct sleep_function functions[MAX_SLEEP_FUNCTIONS] = {};
	struct symtab table = {};

	for (size_t i = 0; i < nr; i++)
		vec_push(&table.symbols, (struct symbol){ .name = frames[i],
							  .address = 0x1000 * (i + 1),
							  .size = 1,
							  .is_text = true });
	other_waits_list(functions, &table, ALL_WAIT_KINDS, 0);
	vec_free(&table.symbols);
	return functions->end ? functions->info.class : SLEEP_UNCLASSIFIED;
}

TEST(a_call_of_nfs_is_io)
{
	const char *frames[] = { "rpc_wait_bit_killable", "__wait_on_bit",
				 "out_of_line_wait_on_bit" };

	assert_int_equal(class_in_kernel(frames, ARRAY_SIZE(frames)), SLEEP_IO);
	frames[0] = "wait_of_an_unknown_module";
	assert_int_equal(class_in_kernel(frames, ARRAY_SIZE(frames)), SLEEP_UNCLASSIFIED);
	frames[0] = "bit_wait";
	assert_int_equal(class_in_kernel(frames, ARRAY_SIZE(frames)), SLEEP_LOCK);
}

RUN_TESTS(T(each_stack_has_its_class), T(each_lock_of_a_runtime_has_a_user_type),
	  T(each_kind_of_wait_is_described), T(libraries_and_wrappers_are_not_the_application),
	  T(a_call_of_nfs_is_io))
