// SPDX-License-Identifier: BSD-2-Clause
/*
 * CPython. threading.Lock is a semaphore, or since 3.13.1 a PyMutex. Python's conditions and queues
 * are built on it, so a wait for one may be idling.
 */
#include "runtimes/libc.h"
#include "runtimes/runtime.h"

#define INTERPRETER "@python*", "@libpython*"
#define GIL_FRAMES  ANY_OF(INTERPRETER, "take_gil*", "drop_gil*")

/*
 * The GIL's last_holder lies before the futex of its condition variable, and points to a
 * PyThreadState. That struct's layout varies, but since 3.11 its first words include the thread's
 * pthread_t and id.
 */
#define LAST_HOLDER_AT	   (-64)
#define THREAD_STATE_WORDS 28

static const struct activity unseen = {
	.name = "python",
	.what = "waits on Python's locks, which also serve its queues and events",
	.remedy = "py-spy dump shows where each thread waits.",
};

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ UNCLASSIFIED, .frames = ANY_OF("PyThread_acquire_lock*"), .activity = &unseen },
	{ LOCK(WAIT_USER_LOCK), .calls = CALL_WAIT_BITSET, .frames = ANY_OF("*pthread_cond_timedwait*"),
	  .and_frames = GIL_FRAMES, .traits = SLEEP_RETRIES | SLEEP_ON_ALIGNED_PAIR, .name = "GIL",
	  .has_several_futexes = true, .hides_frame = true,
	  .probe = { .owner_at = LAST_HOLDER_AT, .owner_words = THREAD_STATE_WORDS } },
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF(CONDITION_WAITS), .and_frames = GIL_FRAMES, .name = "GIL",
	  .traits = SLEEP_ON_ALIGNED_PAIR, .has_several_futexes = true, .hides_frame = true },
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("PyMutex_Lock", "_PyCriticalSection*"), .traits = SLEEP_ON_OWN_WORD },
	{ UNCLASSIFIED, .frames = ANY_OF("_PyMutex_Lock*"), .activity = &unseen },
	{ UNCLASSIFIED, .frames = ANY_OF("sem_wait", "sem_timedwait", "sem_clockwait", "__new_sem_wait*", "do_futex_wait*"),
	  .and_frames = ANY_OF(INTERPRETER, "@_multiprocessing*", "_PySemaphore_*", "_PyParkingLot_*"),
	  .activity = &unseen },
	{},
};

static const struct lock_advice advice[] = {
	{ .locks = ANY_OF("GIL"),
	  .text = "Only one thread of a CPython process runs Python code at a time.",
	  .remedy = "Use processes for work that computes, or a free-threaded build." },
	{},
};

const struct runtime cpython_runtime = {
	.plumbing = ANY_OF("take_gil*", "drop_gil*", "PyEval_RestoreThread", "PyEval_SaveThread",
		"PyEval_AcquireThread", "_PyThreadState_Attach", "_PyThreadState_Detach",
		"_PySemaphore_*", "_PyParkingLot_*", "_PyMutex_*", "PyMutex_*", "PyThread_*"),
	.rules = rules,
	.advice = advice,
};
/* clang-format on */
