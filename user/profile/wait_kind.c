// SPDX-License-Identifier: BSD-2-Clause
#include "profile/wait_kind.h"

#include <string.h>

#include "base/memory.h"

static const struct {
	const char *name, *family, *aliases[2];
} types[LOCK_FLAGS + 1] = {
	[0] = { "semaphore", "semaphore", {} },
	[LOCK_SPIN] = { "spinlock", "spinlock", {} },
	[LOCK_SPIN | LOCK_READER] = { "rwlock:R", "rwlock", {} },
	[LOCK_SPIN | LOCK_WRITER] = { "rwlock:W", "rwlock", {} },
	[LOCK_READER] = { "rwsem:R", "rwsem", {} },
	[LOCK_WRITER] = { "rwsem:W", "rwsem", {} },
	[LOCK_RT] = { "rt-mutex", "rt-mutex", { "rtmutex" } },
	[LOCK_RT | LOCK_READER] = { "rwlock-rt:R", "rwlock-rt", {} },
	[LOCK_RT | LOCK_WRITER] = { "rwlock-rt:W", "rwlock-rt", {} },
	[LOCK_PERCPU | LOCK_READER] = { "pcpu-sem:R", "percpu-rwsem", { "pcpu-sem" } },
	[LOCK_PERCPU | LOCK_WRITER] = { "pcpu-sem:W", "percpu-rwsem", { "pcpu-sem" } },
	[LOCK_MUTEX] = { "mutex", "mutex", { "mutex-spin", "mutex:spin" } },
};

const char *lock_type_name(uint8_t type)
{
	return types[type & LOCK_FLAGS].name ?: "unknown";
}

const char *lock_family_name(uint8_t type)
{
	return types[type & LOCK_FLAGS].family ?: "unknown";
}

uint64_t lock_types_named(const char *name)
{
	uint64_t found = 0;

	for (size_t type = 0; type < ARRAY_SIZE(types); type++) {
		const char *names[] = { types[type].name, types[type].family,
					types[type].aliases[0], types[type].aliases[1] };

		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			if (names[i] && !strcasecmp(names[i], name))
				found |= 1ULL << type;
	}
	return found;
}

const char *context_name(enum context context)
{
	static const char *const names[] = { "task", "softirq", "irq", "nmi" };

	return names[context % NR_CONTEXTS];
}
