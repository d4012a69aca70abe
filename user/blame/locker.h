/* SPDX-License-Identifier: BSD-2-Clause */
/* A thread, or an interrupt context of a CPU, that waits for locks and holds them. */
#pragma once

#include "base/macros.h"
#include "bpf/abi/holder_events.h"

/* The same as in pairing.h: two sleeping waits, and two spinning ones within them. */
#define MAX_NESTING 4

struct locker {
	uint32_t id;
	uint32_t version; /* a new, unique value each time that the locker is named */
	uint64_t last_seen;
	bool is_named;
	struct task_name thread, process;
	uint64_t cgroup;

	struct lock_state *held; /* the first of the locks that it is thought to hold */
	struct waiting *waits[MAX_NESTING];
	unsigned int nr_waits;
	struct handoff *handoff; /* may be NULL */
};

/* For two different lockers, or NULL. Their order decides how times are rounded, so addresses come last. */
static inline int compare_lockers(const struct locker *a, const struct locker *b)
{
	if (a && b && a->id != b->id)
		return order_of(a->id, b->id);
	if (a && b && a->version != b->version)
		return order_of(a->version, b->version);
	return order_of((uintptr_t)a, (uintptr_t)b);
}
