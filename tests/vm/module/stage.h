/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the engine in stage.c and the cases in kinds.c and places.c share. */
#pragma once

#include <linux/completion.h>
#include <linux/irq_work.h>
#include <linux/ktime.h>
#include <linux/spinlock.h>

/* CPU 0 is left to lockstat, except briefly in the nested cases. */
#define HOLDER_CPU 1
#define WAITER_CPU 2
#define PARKER_CPU 3
#define SPARE_CPU  0

/* The waits as the module itself timed them. */
struct timing {
	u64 count, total, max, failed;
	u64 since; /* when the wait that is under way began, or 0 */
};

struct stage;

/* One way to make one task wait for another. */
struct kind {
	const char *name;
	void (*hold)(struct stage *stage);
	void (*linger)(struct stage *stage); /* what the holder does while the other waits */
	void (*release)(struct stage *stage);
	void (*wait)(struct stage *stage); /* the caller that lockstat must name */
	const void *lock; /* if not NULL, it changes once the waiter has queued for it */
	size_t lock_size;
};

struct stage {
	const struct kind *kind;
	unsigned int count, round, depth;
	u64 length;
	struct task_struct *waiter;
	struct completion held, waited, done;
	atomic_t turn, inner_done;
	struct irq_work interrupt;
	struct timing outer, inner, hold;
};

/* Each list ends with an empty entry. An exit function also cleans up after a failed init. */
extern const struct kind type_kinds[], place_kinds[];
int kinds_init(void);
void kinds_exit(void);
int places_init(void);
void places_exit(void);

int run_crowd(unsigned int count, u64 length);

void linger_busy(struct stage *stage);
void linger_asleep(struct stage *stage);

static inline void record(struct timing *timing, u64 start, int err)
{
	u64 took = ktime_get_ns() - start;

	timing->count++;
	timing->total += took;
	timing->max = max(timing->max, took);
	timing->failed += !!err;
}

/* @take is an expression that is 0 if it got the lock. */
#define DEFINE_WAITER(function, timing, take, drop)        \
	static noinline void function(struct stage *stage) \
	{                                                  \
		u64 start = ktime_get_ns();                \
		int err;                                   \
                                                           \
		WRITE_ONCE(stage->timing.since, start);    \
		err = take;                                \
		WRITE_ONCE(stage->timing.since, 0);        \
		record(&stage->timing, start, err);        \
		if (!err)                                  \
			drop;                              \
	}

#define ALWAYS(take)  \
	({            \
		take; \
		0;    \
	})

#define DEFINE_KIND(name, hold, release, take, drop)    \
	static void hold_##name(struct stage *stage)    \
	{                                               \
		hold;                                   \
	}                                               \
	static void release_##name(struct stage *stage) \
	{                                               \
		release;                                \
	}                                               \
	DEFINE_WAITER(wait_##name, outer, take, drop)

#define KIND_MEMBERS(what, linger) .name = #what, hold_##what, linger, release_##what, wait_##what

/* clang-format off */
#define KIND(what, linger) { KIND_MEMBERS(what, linger) }

/* For a waiter that spins, whose task shows no sign of waiting. */
#define BUSY_KIND(what, linger) { KIND_MEMBERS(what, linger), &what##_lock, sizeof(what##_lock) }
/* clang-format on */
