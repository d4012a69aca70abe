/* SPDX-License-Identifier: BSD-2-Clause */
/* The tables that all sources share: of CPUs, tasks, rows and stacks. */
#pragma once

#include "hooks/hooks.h"
#include "profile/wait_kind.h"

/* Call after the sources have completed the settings. */
void hooks_add_common_tables(struct hooks *hooks);
/* Call once the hooks are loaded. */
void hooks_find_common_tables(struct hooks *hooks);

void hooks_set_phase(struct hooks *hooks, enum phase phase);

bool hooks_have_lock_facts(const struct hooks *hooks);

/* The size of an entry that has only a kernel stack. */
size_t hooks_kernel_stack_size(const struct hooks *hooks);

/* The capacity of the row table, including the overflow row and the coarse rows. */
uint32_t hooks_nr_rows(const struct hooks *hooks);
/* How many of the pool's ids, from its first on, have ever been handed out. */
uint32_t hooks_nr_taken_ids(const struct hooks *hooks, enum id_pool pool);

struct task_state *hooks_task_slot(const struct hooks *hooks, size_t index);
struct stack_entry *hooks_stack(const struct hooks *hooks, uint32_t id);

/* NULL if the hooks have seen no event of a sleeping lock from that task. */
const struct task_state *hooks_task(const struct hooks *hooks, uint32_t tid);
/* Likewise, for the waits that are seen as sleeps. */
const struct task_state *hooks_sleeper(const struct hooks *hooks, uint32_t tid);

/* @wait must be a sleep, and point into the task table: a copy will not do. */
static inline const struct sleep *hooks_sleep_of(const struct wait *wait)
{
	const char *state = (const char *)wait - offsetof(struct task_state, waiter.outer);

	return ((const struct task_state *)state)->sleep;
}

/* All waiters: first one for each task slot, then one for each context of each CPU. */
size_t hooks_nr_waiters(const struct hooks *hooks);
struct waiter *hooks_waiter(const struct hooks *hooks, size_t i);

/* The sum over all CPUs. */
uint64_t hooks_counter(const struct hooks *hooks, enum counter counter);

/* Whether @wait is an open sleep that has no row yet. See bpf/sleeps/deferred.h. */
static inline bool wait_is_deferred(const struct wait *wait)
{
	return wait->lock && !wait->ignored && wait->row == NO_ROW_YET &&
	       wait_kind_is_sleep(wait->kind);
}
