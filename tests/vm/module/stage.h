/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the engine in stage.c and the cases in kinds.c share. */
#pragma once

#include <linux/completion.h>
#include <linux/ktime.h>
#include <linux/spinlock.h>

/* CPU 0 is left to lockstat, but for a moment in the nested cases. */
#define HOLDER_CPU 1
#define WAITER_CPU 2
#define PARKER_CPU 3
#define SPARE_CPU  0

/* The waits as the module itself timed them. */
struct timing {
	u64 count, total, max, failed;
};

struct stage;

/* One way to make one task wait for another. */
struct kind {
	const char *name;
	void (*hold)(struct stage *stage);
	void (*linger)(struct stage *stage); /* what the holder does while the other waits */
	void (*release)(struct stage *stage);
	void (*wait)(struct stage *stage); /* the caller that lockstat must name */
};

struct stage {
	const struct kind *kind;
	unsigned int count, round, depth;
	u64 length;
	struct task_struct *waiter;
	struct completion held, waited, done;
	atomic_t waiting, inner_done;
	struct timing outer, inner;
};

const struct kind *kind_named(const char *name);
int kinds_init(void);
void kinds_exit(void);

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
