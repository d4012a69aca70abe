/* SPDX-License-Identifier: BSD-2-Clause */
/* The mmap_lock tracepoints fire at every acquisition, so their hooks run only while that is worth it. */
#pragma once

#include "hooks/tables.h"

struct mmap_hooks {
	struct hooks *hooks;
	uint64_t since; /* the start of the present measurement */
	uint64_t contended_at, detached_at;
	uint64_t mmap_locks, mmap_waited; /* the hooks' counts at @since */
};

void mmap_hooks_init(struct mmap_hooks *mmap, struct hooks *hooks);

/* Call after each drain. Detaches the hooks for a while if the lock is taken often but not contended. */
void mmap_hooks_adjust(struct mmap_hooks *mmap, uint64_t now);
