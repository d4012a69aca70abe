// SPDX-License-Identifier: BSD-2-Clause
#include "profile/wait_kind.h"

#include <string.h>

#include "base/memory.h"

#define READING (WAIT_IS_SHARED | WAIT_IS_READ)

#define OTHER(kind, name) \
	[kind] = { name, name, kind, OTHER_WAIT_FLAGS(1 + (kind)-WAIT_FOLIO), WAIT_IS_OTHER }

/* clang-format off */
static const struct wait_kind_info kinds[NR_WAIT_KINDS] = {
	/* lockdep's events carry no kind, and a newer kernel or profile may have other kinds. */
	[WAIT_UNKNOWN] = { "unknown", "unknown", WAIT_UNKNOWN, NO_TRACEPOINT },
	[WAIT_SEMAPHORE] = { "semaphore", "semaphore", WAIT_SEMAPHORE, 0, WAIT_IS_SHARED },
	[WAIT_SPINLOCK] = { "spinlock", "spinlock", WAIT_SPINLOCK, LOCK_SPIN, WAIT_SPINS },
	[WAIT_RWSEM_READ] = { "rwsem:R", "rwsem", WAIT_RWSEM_WRITE, LOCK_READER, READING },
	[WAIT_RWSEM_WRITE] = { "rwsem:W", "rwsem", WAIT_RWSEM_WRITE, LOCK_WRITER },
	[WAIT_RWLOCK_READ] = { "rwlock:R", "rwlock", WAIT_RWLOCK_WRITE, LOCK_SPIN | LOCK_READER,
			       WAIT_SPINS | READING },
	[WAIT_RWLOCK_WRITE] = { "rwlock:W", "rwlock", WAIT_RWLOCK_WRITE, LOCK_SPIN | LOCK_WRITER,
				WAIT_SPINS },
	[WAIT_RT_MUTEX] = { "rt-mutex", "rt-mutex", WAIT_RT_MUTEX, LOCK_RT,
			    .aliases = { "rtmutex" }, .outer = WAIT_RT_WRITE },
	[WAIT_RT_READ] = { "rwlock-rt:R", "rwlock-rt", WAIT_RT_WRITE, LOCK_RT | LOCK_READER, READING },
	[WAIT_RT_WRITE] = { "rwlock-rt:W", "rwlock-rt", WAIT_RT_WRITE, LOCK_RT | LOCK_WRITER },
	[WAIT_PERCPU_READ] = { "pcpu-sem:R", "percpu-rwsem", WAIT_PERCPU_WRITE,
			       LOCK_PERCPU | LOCK_READER, READING, { "pcpu-sem" } },
	[WAIT_PERCPU_WRITE] = { "pcpu-sem:W", "percpu-rwsem", WAIT_PERCPU_WRITE,
				LOCK_PERCPU | LOCK_WRITER, .aliases = { "pcpu-sem" } },
	[WAIT_MUTEX] = { "mutex", "mutex", WAIT_MUTEX, LOCK_MUTEX,
			 .aliases = { "mutex-spin", "mutex:spin" } },
	[WAIT_USER_MUTEX] = { "user-mutex", "user-mutex", WAIT_USER_MUTEX, LOCK_SLEEP | LOCK_MUTEX,
			      WAIT_IS_USER },
	[WAIT_USER_READ] = { "user-rwlock:R", "user-rwlock", WAIT_USER_WRITE, LOCK_SLEEP | LOCK_READER,
			     WAIT_IS_USER | READING },
	[WAIT_USER_WRITE] = { "user-rwlock:W", "user-rwlock", WAIT_USER_WRITE, LOCK_SLEEP | LOCK_WRITER,
			      WAIT_IS_USER },
	[WAIT_USER_LOCK] = { "user-lock", "user-lock", WAIT_USER_LOCK, LOCK_SLEEP, WAIT_IS_USER },
	OTHER(WAIT_FOLIO, "folio"),
	OTHER(WAIT_BIT, "bit"),
	OTHER(WAIT_SOCKET, "socket"),
	OTHER(WAIT_FILE_LOCK, "file-lock"),
	OTHER(WAIT_JOURNAL, "journal"),
	OTHER(WAIT_VMA, "vma"),
	OTHER(WAIT_SYSV_SEM, "sysv-sem"),
	OTHER(WAIT_RCU, "rcu"),
};
/* clang-format on */

_Static_assert(NR_WAIT_KINDS <= 64, "a set of kinds is a uint64_t");

const struct wait_kind_info *wait_kind_info(enum wait_kind kind)
{
	return &kinds[kind < NR_WAIT_KINDS ? kind : WAIT_UNKNOWN];
}

enum wait_kind wait_kind_of_wait(uint8_t lock_flags)
{
	for (int kind = 0; kind < NR_WAIT_KINDS; kind++)
		if (kinds[kind].flags == (lock_flags_of(lock_flags) | (lock_flags & ~LOCK_FLAGS)))
			return kind;
	return lock_flags == UNCLASSIFIED_FLAGS ? WAIT_UNCLASSIFIED : WAIT_UNKNOWN;
}

enum wait_kind wait_kind_of_flags(uint32_t flags)
{
	return wait_kind_of_wait(lock_flags_of(flags));
}

uint64_t wait_kinds_named(const char *name)
{
	uint64_t found = 0;

	for (int kind = 0; kind < NR_WAIT_KINDS; kind++) {
		const char *names[] = { kinds[kind].name,
					kinds[kind].family_name,
					kinds[kind].aliases[0],
					kinds[kind].aliases[1],
					wait_kind_is_user(kind) ? USER_GROUP : NULL,
					wait_kind_is_other(kind) ? OTHER_GROUP : NULL };

		for (size_t i = 0; kind != WAIT_UNKNOWN && i < ARRAY_SIZE(names); i++)
			if (names[i] && !strcasecmp(names[i], name))
				found |= WAIT_KIND_BIT(kind);
	}
	return found;
}

const char *context_name(enum context context)
{
	static const char *const names[] = { "task", "softirq", "irq", "nmi" };

	return names[context % NR_CONTEXTS];
}
