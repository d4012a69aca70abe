/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Each task's sleeping waits, in an open-addressed table keyed by thread id. A task keeps its slot
 * between waits, so the slot's cache lines stay on its CPU. No slot is ever emptied, so a search
 * can stop at the first empty one. Instead, a new task takes over the slot of one that is not
 * waiting.
 */
#pragma once

#include "bpf/common/state.h"

ARRAY_MAP(tasks, struct task_state);

/*
 * Indexed by task slot, and used only if lockstat runs in a pid namespace. The task iterator then
 * shows only some tasks, so user space needs the task_struct to tell a hidden task from one that
 * has exited.
 */
ARRAY_MAP(task_addresses, __u64);

static __always_inline struct task_state *task_slot(__u32 index)
{
	return array_at(&tasks, index & (settings.nr_task_slots - 1));
}

/* Returns how far from its home slot the task is, or -1. */
__noinline int task_state_search(__u32 tid)
{
	for (int i = 1; i < TASK_PROBES; i++) {
		const struct task_state *state = task_slot(tid + i);
		__u64 owner = state ? READ_ONCE(state->owner) : 0;

		if (!owner)
			break;
		if (owner >> 1 == tid)
			return i;
	}
	return -1;
}

static __always_inline struct task_state *task_state_find(__u32 tid)
{
	struct task_state *state = task_slot(tid);
	__u64 owner = state ? READ_ONCE(state->owner) : 0;
	int distance;

	if (!owner)
		return NULL;
	if (likely(owner >> 1 == tid))
		return state;
	distance = task_state_search(tid);
	return distance < 0 ? NULL : task_slot(tid + distance);
}

/* Takes an empty slot, or else an idle one. Returns its distance from the home slot, or -1. */
__noinline int task_state_create(__u32 tid)
{
	for (int i = 0; i < 2 * TASK_PROBES; i++) {
		struct task_state *state = task_slot(tid + i % TASK_PROBES);
		__u64 owner = state ? READ_ONCE(state->owner) : 0;

		if (!state || (i < TASK_PROBES ? owner : owner & TASK_BUSY))
			continue;
		if (__sync_val_compare_and_swap(&state->owner, owner,
						(__u64)tid << 1 | TASK_BUSY) == owner) {
			state->first_seen = bpf_ktime_get_ns();
			return i % TASK_PROBES;
		}
	}
	return -1;
}

/* The task's slot, safe from takeover until task_state_release(). NULL if no slot is free. */
static __always_inline struct task_state *task_state_claim(__u32 tid)
{
	struct task_state *state = task_state_find(tid);
	__u64 idle = (__u64)tid << 1;
	int distance;

	if (likely(state) &&
	    __sync_val_compare_and_swap(&state->owner, idle, idle | TASK_BUSY) >> 1 == tid)
		return state;
	distance = task_state_create(tid);
	return distance < 0 ? NULL : task_slot(tid + distance);
}

/* @tid must be the current task, and must have claimed a slot. */
__noinline int task_state_note_address(__u32 tid)
{
	const struct task_state *home = task_slot(tid);
	int distance = home && READ_ONCE(home->owner) >> 1 == tid ? 0 : task_state_search(tid);
	__u64 *address = array_at(&task_addresses, (tid + distance) & (settings.nr_task_slots - 1));

	if (address)
		*address = bpf_get_current_task();
	return 0;
}

/* Whether @state belongs to @tid and has an open wait, which keeps it from being taken over. */
static __always_inline bool task_state_is_waiting(const struct task_state *state, __u32 tid)
{
	return state && READ_ONCE(state->owner) == ((__u64)tid << 1 | TASK_BUSY);
}

/* The store-release pairs with the compare-and-swap in task_state_create(). */
static __always_inline void task_state_release(struct task_state *state, __u32 tid)
{
	if (waiter_is_idle(&state->waiter))
		store_release(&state->owner, (__u64)tid << 1);
}

/* The task's state, if @level is task context and the task has a sleeping wait open. Else NULL. */
static __always_inline struct task_state *waiting_task(enum context level, __u32 tid)
{
	struct task_state *state = level == CONTEXT_TASK ? task_state_find(tid) : NULL;

	return task_state_is_waiting(state, tid) ? state : NULL;
}

/* The state of the task's open sleep, or NULL. */
static __always_inline struct task_state *sleeping_task(__u32 tid)
{
	return traces_sleeps(&settings) ?
		       waiting_task(CONTEXT_TASK, sleeper_id(tid, settings.nr_task_slots)) :
		       NULL;
}
