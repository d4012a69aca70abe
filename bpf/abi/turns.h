/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Condition variables and semaphores are mostly used to wait for work, but programs also build
 * locks and pools from them. At a work queue, the wakers do not sleep on the same stack as the
 * threads that they wake. If they do, the threads take turns.
 *
 * That time is unseen at first. The hooks gather evidence for each such place, and once that is clear,
 * user space classifies its stack as a lock's. From then on its sleeps are traced, for as long as the
 * threads go on taking turns.
 *
 * In a long queue, every sleep that ends has begun before the trace. User space has read those stacks,
 * and gives each one a place of its own, which the hooks find in the thread's struct first_run.
 */
#pragma once

#include <linux/types.h>

#define NR_TURN_PLACES 512

/* The place of the early sleepers' @index-th stack. It also stands for that stack's id. */
#define IS_EARLY_PLACE	   (1U << 31)
#define EARLY_PLACE(index) (IS_EARLY_PLACE | (index) << 1 | 1)

/* Places that share a slot evict each other. The sums are not atomic. */
struct turn_place {
	__u32 place, stack; /* a hash of its frames, and an id that has them */
	__u32 nr_turns;
	__u32 nr_led; /* the turns whose thread has waited for events, as a leader does */
	__u64 first_turn, last_turn;
	__u64 slept;
	__u64 for_turns; /* the part of that which has ended in a turn, or in a lost race for one */
	__u64 held;	 /* the time from passing the place to waking the next thread */
};
