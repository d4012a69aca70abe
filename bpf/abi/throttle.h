/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The throttle keeps the cost of user stacks, sleeps and holders within --max-overhead. Compiles
 * for BPF and the host. docs/sampling.md describes what each level does.
 *
 * Each CPU keeps an account of what its hooks cost, and raises the level when that is overdrawn
 * (bpf/common/cost.h). User space lowers it again (user/sources/throttle.c). Each level halves the
 * number of events that a lock or a call site has followed in full in each window. What is busier
 * than that quota is sampled, at ticks whose period doubles with each level.
 */
#pragma once

#include <linux/types.h>

#include "bpf/abi/hash.h"

#define MAX_THROTTLE 8
/* From this level on, the waiters of a sampled lock have no begin event. */
#define THROTTLE_UNANNOUNCED 3
/* From this level on, the holders of all locks are sampled. */
#define THROTTLE_OVERLOAD 6

#define QUOTA_WINDOW_SHIFT 26 /* 67 ms */
#define THROTTLED_QUOTA	   256

#define SAMPLE_PERIOD_SHIFT 16 /* 66 us */
#define MAX_PERIOD_SHIFT    20 /* 1.05 ms */

/* A wait of this many nanoseconds is never left to chance. */
#define LONG_WAIT 1000000

/* Shares of a CPU's time are in units of 2^-SHARE_SHIFT. */
#define SHARE_SHIFT 16

/* Sampling cannot reduce what each event costs, so details keep 1/N of the limit in any case. */
#define DETAILS_DIVISOR 4

/* About what a holder event costs, in nanoseconds. Most of that is in user space. */
#define EVENT_COST 1000

struct throttle_settings {
	__u64 tick_seed; /* see next_tick() */
	__u32 limit;	 /* a share; 0 if the hooks never raise the level */
	__u32 timed_run_period;
	__u8 resume_hook; /* enum resume_hook */
};

/* The first tracepoint that a task fires in its own context after a sleep. */
enum resume_hook {
	RESUME_UNSEEN,
	RESUME_BY_SCHEDULER,	/* sched_exit_tp, right after each context switch */
	RESUME_BY_SYSCALL_EXIT, /* slows all system calls, so it is attached only while throttled */
};

/* By how many nanoseconds one CPU's hooks, and the details among them, have cost too much. */
struct cost_account {
	__u64 debt, details_debt;
	__u64 settled_at, details_then; /* the time and COUNT_DETAILS_NS when they were updated */
	__u64 level;			/* the one that the debts were run up at */
	__u64 stack_cost;		/* a moving average */
};

static inline __u32 period_shift_at(__u32 throttle)
{
	__u32 shift = SAMPLE_PERIOD_SHIFT + throttle;

	return shift < MAX_PERIOD_SHIFT ? shift : MAX_PERIOD_SHIFT;
}

/*
 * The first tick after @time. Ticks are 2^@shift ns apart. So that no periodic load can keep in
 * step with them, they move in each window by an offset that depends on the random @seed. With a
 * seed of 0 they do not move.
 */
static inline __u64 next_tick(__u64 time, __u32 shift, __u64 seed)
{
	__u64 offset =
		(seed + (time >> QUOTA_WINDOW_SHIFT) * HASH_MULTIPLIER) >> (64 - MAX_PERIOD_SHIFT);

	if (!seed)
		offset = 0;
	return ((((time + offset) >> shift) + 1) << shift) - offset;
}

static inline int is_short_wait(__u64 length, __u32 shift)
{
	return length < LONG_WAIT && !(length >> shift);
}

/*
 * How many waits the one from @start to @end counts as; 0 if it is not in the sample.
 *
 * A short wait is sampled if it spans a tick, which has the probability length / period. It then
 * counts as period / length waits, so the expected count and total are the true ones. The tick is
 * equally likely to be anywhere in the wait, which rounds that quotient up or down without bias.
 */
static inline __u32 sample_weight(__u64 start, __u64 end, __u32 shift, __u64 seed)
{
	__u64 tick = next_tick(start, shift, seed);

	if (!is_short_wait(end - start, shift))
		return 1;
	if (tick > end)
		return 0;
	return ((1ULL << shift) + (tick - start - 1)) / (end - start);
}

/*
 * Where a crowded site's sleeps are handed off (bpf/holders/handoffs.h), following them all would cost
 * more than everything else. So from THROTTLE_OVERLOAD on, they are followed in one slice of time in
 * each 2^THINNING_SHIFT, at a random place, and in the slice before it, which shows their wakers' waits.
 */
#define CROWDED_SITE_LOAD 32
#define SLICE_SHIFT	  24 /* 17 ms */
#define THINNING_SHIFT	  4

/* From these many nanoseconds on, a wait is followed, and is charged, whatever its slice. */
#define FOLLOWED_HANDOFF 8000000
#define CHARGED_HANDOFF	 64000000

enum handoff_role {
	HANDOFF_CHARGED,
	HANDOFF_STANDS_FOR_MANY,
	HANDOFF_LINK, /* followed only for the sake of the waits that it delays */
	HANDOFF_SKIPPED,
};

static inline int is_chosen_slice(__u64 slice, __u64 seed)
{
	__u64 chosen =
		(seed + (slice >> THINNING_SHIFT) * HASH_MULTIPLIER) >> (64 - THINNING_SHIFT);

	return slice % (1 << THINNING_SHIFT) == chosen;
}

/* Of a sleep at a crowded site that is woken at @now. @seed is as for next_tick(). */
static inline enum handoff_role handoff_role(__u64 start, __u64 now, __u64 seed)
{
	__u64 slice = now >> SLICE_SHIFT;

	if (now - start >= CHARGED_HANDOFF)
		return HANDOFF_CHARGED;
	if (is_chosen_slice(slice, seed))
		return HANDOFF_STANDS_FOR_MANY;
	if (is_chosen_slice(slice + 1, seed) || now - start >= FOLLOWED_HANDOFF)
		return HANDOFF_LINK;
	return HANDOFF_SKIPPED;
}

/*
 * A call site is the instruction that enters the kernel, and the depth of the stack within its
 * page. That tells most call paths apart without reading the stack, and is the same for the
 * threads of a pool and for forked workers. Each CPU has its own table of them.
 */
#define NR_CALL_SITES 512

struct call_site {
	__u32 tag, window;
	__u32 count, last_count; /* of waits, in this window and in the one before */
	/* Of the last wait that was examined: */
	__u32 stack;
	__u32 condition; /* see turns_note_sleep() */
	__u64 info;	 /* a struct sleep_info, as a word */
};

/* Futex calls that their thread was lately found to idle in. Each is one word, so it cannot tear. */
#define NR_IDLE_CALLS 32768
