// SPDX-License-Identifier: BSD-2-Clause
/*
 * CPython: which of its sleeps are waits for locks, and what to advise. The other files here read it.
 *
 * threading.Lock is a semaphore, or since 3.13.1 a PyMutex. Conditions and queues are built on it, so
 * only the object and the Python frames tell a wait for a lock from idling.
 */
#include "runtimes/cpython/names.h"
#include "runtimes/cpython/owners.h"
#include "runtimes/libc.h"

#define INTERPRETER "@python*", "@libpython*"
#define EXTENSIONS  "@*.cpython-3*.so", "@*.abi3.so"
#define PLAIN_LOCK  ANY_OF("_thread.lock")
#define SEMAPHORE_WAITS \
	ANY_OF("sem_wait", "sem_timedwait", "sem_clockwait", "__new_sem_wait*", "do_futex_wait*")
#define JOINS	   "Thread.join", "Thread._wait_for_tstate_lock", "_shutdown"
#define GIL_FRAMES ANY_OF(INTERPRETER, "take_gil*", "drop_gil*")

/*
 * The GIL's last_holder lies before the futex of its condition variable, and points to a
 * PyThreadState. That struct's layout varies, but since 3.11 its first words include the thread's
 * pthread_t and id.
 */
#define LAST_HOLDER_AT	   (-64)
#define THREAD_STATE_WORDS 28

static const struct activity unseen = {
	.name = "python",
	.what = "waits on Python's locks of no known use, which may serve queues and events",
	.remedy = "py-spy dump shows where each thread waits.",
};

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ IDLE, .objects = ANY_OF("_queue.SimpleQueue") },
	/* A name could not be read, as when the process has exited. */
	{ UNCLASSIFIED, .objects = ANY_OF(UNNAMED_CLASS), .frames = SEMAPHORE_WAITS, .activity = &unseen },
	{ UNCLASSIFIED, .objects = PLAIN_LOCK, .frames = ANY_OF("@python"), .has_unnamed_caller = true, .activity = &unseen },
	/* The threads of a pool wake each other, but that is no taking of turns. */
	{ IDLE, .objects = PLAIN_LOCK, .frames = ANY_OF(JOINS, "WorkerThread._work", "Event.wait", "Future.result") },
	{ IDLE, .objects = PLAIN_LOCK, .frames = ANY_OF("Condition.wait"), .unless = ANY_OF("Condition._acquire_restore"),
	  .traits = SLEEP_ON_CONDITION },
	{ LOCK(WAIT_USER_LOCK), .objects = ANY_OF("_thread.*"), .frames = ANY_OF("_ModuleLock.acquire"), .name = "import lock",
	  .has_hidden_owner = true, .is_taken_by_method = true },
	{ LOCK(WAIT_USER_LOCK), .objects = PLAIN_LOCK, .class_name = "Lock", .has_hidden_owner = true, .is_taken_by_method = true },
	{ LOCK(WAIT_USER_LOCK), .objects = ANY_OF("_thread.RLock"), .class_name = "RLock", .has_hidden_owner = true,
	  .is_taken_by_method = true },
	{ IDLE, .objects = ANY_OF("_multiprocessing.SemLock"), .frames = ANY_OF("Queue.get", "SimpleQueue.get", "Condition.wait") },
	{ UNCLASSIFIED, .objects = ANY_OF("_multiprocessing.SemLock"), .activity = &activity_condition, .traits = SLEEP_ON_CONDITION },

	{ LOCK(WAIT_USER_LOCK), .calls = CALL_WAIT_BITSET, .frames = ANY_OF("*pthread_cond_timedwait*"), .and_frames = GIL_FRAMES,
	  .unless = ANY_OF("PyThread_acquire_lock*"), .unless_called_from = ANY_OF(EXTENSIONS),
	  .traits = SLEEP_RETRIES | SLEEP_ON_ALIGNED_PAIR, .name = "GIL", .has_several_futexes = true, .hides_frame = true,
	  .is_taken_by_method = true, .probe = { .owner_at = LAST_HOLDER_AT, .owner_words = THREAD_STATE_WORDS } },
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF(CONDITION_WAITS), .and_frames = GIL_FRAMES, .unless = ANY_OF("PyThread_acquire_lock*"),
	  .unless_called_from = ANY_OF(EXTENSIONS), .name = "GIL", .traits = SLEEP_ON_ALIGNED_PAIR, .has_several_futexes = true,
	  .hides_frame = true, .is_taken_by_method = true },
	/* The interpreter has no other pthread mutexes than those that guard the GIL's state. */
	{ LOCK(WAIT_USER_LOCK), .values = EXPECTS_2, .frames = ANY_OF("*pthread_mutex_lock*"), .and_frames = GIL_FRAMES,
	  .unless_called_from = ANY_OF(EXTENSIONS), .name = "GIL", .traits = SLEEP_STORES_OWNER, .has_several_futexes = true,
	  .hides_frame = true, .is_taken_by_method = true },

	/* A PyMutex that is no lock object: one of the interpreter's, or without the GIL that of any object. */
	{ LOCK(WAIT_USER_LOCK), .flags = ON_OBJECT, .frames = SEMAPHORE_WAITS, .and_frames = ANY_OF(INTERPRETER, "_PyParkingLot_*"),
	  .class_name = "ObjectLock", .is_taken_by_method = true },
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("PyMutex_Lock", "_PyCriticalSection*"), .traits = SLEEP_ON_OWN_WORD },
	{ PAUSE, .frames = ANY_OF("_PyParkingLot_Park"),
	  .and_frames = ANY_OF("_PyThreadState_Attach", "tstate_wait_attach", "stop_the_world", "_PyEval_StopTheWorld*") },
	{ IDLE, .frames = SEMAPHORE_WAITS, .and_frames = ANY_OF(JOINS, "@_queue.*") },
	{ LOCK(WAIT_USER_LOCK), .frames = SEMAPHORE_WAITS, .and_frames = ANY_OF("_enter_buffered_busy"), .name = "buffered file",
	  .is_taken_by_method = true },
	{ UNCLASSIFIED, .frames = ANY_OF("PyThread_acquire_lock*", "_PyMutex_Lock*"), .activity = &unseen, .may_be_partial = true },
	{ UNCLASSIFIED, .frames = SEMAPHORE_WAITS,
	  .and_frames = ANY_OF(INTERPRETER, "@_multiprocessing*", "_PySemaphore_*", "_PyParkingLot_*"), .activity = &unseen,
	  .may_be_partial = true },
	{},
};

static const struct lock_advice advice[] = {
	{ .locks = ANY_OF("GIL"), .is_monopolized = true,
	  .text = "A convoy: while one thread computes, each of the others waits up to 5 ms for the GIL after every call that blocks.",
	  .remedy = "Move that computation to another process, or lower sys.setswitchinterval()." },
	{ .locks = ANY_OF("GIL"),
	  .text = "Many threads have work to do, and only one of a process runs Python code at a time.",
	  .remedy = "Use more processes and fewer threads, or a free-threaded build." },
	{ .locks = ANY_OF("import lock"),
	  .text = "Threads wait while one of them imports a module.",
	  .remedy = "Import it at the start, before the load comes." },
	{ .taken_by = ANY_OF("Handler.acquire", "Handler.handle", "StreamHandler.flush"),
	  .text = "Threads take turns at a logging handler, which writes with its lock held.",
	  .remedy = "Log less, or through a QueueHandler." },
	{ .locks = ANY_OF("buffered file"),
	  .text = "Threads take turns at one file object, such as sys.stdout, also while it is flushed.",
	  .remedy = "Print less, or hand the lines to one thread that writes them." },
	{ .taken_by = ANY_OF("cached_property.__get__"),
	  .text = "Before Python 3.12, a cached_property has one lock for all instances of its class.",
	  .remedy = "Use 3.12 or later, or store the value in an attribute yourself." },
	{ .locks = ANY_OF("ObjectLock@*"),
	  .text = "Without the GIL, each list, dict and other built-in object has a lock of its own.",
	  .remedy = "Give each thread its own object, and combine them afterwards." },
	{},
};

static const struct managed_ops managed = {
	.is_in = python_is_in,
	.language = "python",
	.open = python_open,
	.close = python_close,
	.find_layout = python_find_layout,
	.name_frames = python_name_frames,
	.name_class = python_name_class,
	.scripts = &(const struct script_ops){ .find_owner = python_find_owner },
};

const struct runtime cpython_runtime = {
	.plumbing = ANY_OF("take_gil*", "drop_gil*", "PyEval_RestoreThread", "PyEval_SaveThread",
		"PyEval_AcquireThread", "_PyThreadState_Attach", "_PyThreadState_Detach", "_PySemaphore_*",
		"_PyParkingLot_*", "_PyMutex_*", "PyMutex_*", "PyThread_*", "_PyCriticalSection*", "tstate_wait_attach",
		"stop_the_world", "_PyEval_StopTheWorld*", "_enter_buffered_busy",
		"@threading.py", "@contextlib.py", "Handler.acquire", "Handler.release", "_acquireLock", "_releaseLock"),
	.libraries = ANY_OF(EXTENSIONS),
	.machine = ANY_OF(INTERPRETER),
	.sources = ANY_OF("*/lib/python3.*/*", "*/lib64/python3.*/*", "<frozen *>"),
	.foreign_sources = ANY_OF("*/site-packages/*", "*/dist-packages/*"),
	.rules = rules,
	.advice = advice,
	.managed = &managed,
};
/* clang-format on */
