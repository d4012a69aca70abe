// SPDX-License-Identifier: BSD-2-Clause
/*
 * musl. The expected futex value is a small number for condition variables, barriers and joins, and
 * negative for semaphores.
 */
#include "runtimes/libc.h"
#include "runtimes/runtime.h"

#define MUSL \
	ANY_OF("@libc.so", "@libc.musl*", "@ld-musl*", "__timedwait*", "__syscall_cp*", "__cp_*")

/* Recursive, error-checking, robust and priority-inheriting mutexes keep their owner in the futex. */
static void configure(struct runtime_settings *settings)
{
	settings->types_with_owner = 0xf;
}

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ LOCK(WAIT_USER_READ), .frames = MUSL, .and_frames = ANY_OF(READ_LOCKS) },
	{ LOCK(WAIT_USER_WRITE), .frames = MUSL, .and_frames = ANY_OF(WRITE_LOCKS) },
	{ LOCK(WAIT_USER_MUTEX), .calls = CALL_WAIT, .values = EXPECTS_BUSY, .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_MUTEX), .values = EXPECTS_WAITERS, .frames = MUSL, .and_frames = ANY_OF("*pthread_mutex_*"),
	  .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_LOCK), .frames = MUSL, .and_frames = ANY_OF(MALLOC_FUNCTIONS), .name = MALLOC_LOCK },
	{ LOCK(WAIT_USER_LOCK), .frames = MUSL, .and_frames = ANY_OF(STDIO_FUNCTIONS), .name = STDIO_LOCK },
	{ LOCK(WAIT_USER_LOCK), .values = EXPECTS_WAITERS, .frames = MUSL },
	{ IDLE, .values = EXPECTS_2, .frames = MUSL, .traits = SLEEP_ON_CONDITION },
	{ IDLE, .frames = ANY_OF("sem_wait", "sem_timedwait"), .traits = SLEEP_ON_CONDITION },
	{},
};

const struct runtime musl_runtime = {
	.plumbing = ANY_OF("@libc.musl*", "@ld-musl*", "__cp_*", "__timedwait*", "__wait", "__lock",
		"__lockfile"),
	.rules = rules,
	.configure = configure,
};
/* clang-format on */
