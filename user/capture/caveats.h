/* SPDX-License-Identifier: BSD-2-Clause */
/* Notes on what this kernel or machine leaves out of a trace, or wrongly adds to it. */
#pragma once

#include "hooks/config.h"
#include "naming/naming.h"

#define LOCKDEP_CAVEAT \
	"this kernel has lockdep, so every mutex_lock() is traced as a wait, also where the mutex was free. Leave those out with --min-wait 5us, or use a kernel without CONFIG_DEBUG_LOCK_ALLOC"
#define RUN_DELAY_CAVEAT \
	"this kernel keeps no run-queue delay, so a mutex's spin includes time in which the spinner had no CPU. Use a kernel with CONFIG_SCHED_INFO=y"

struct caveats {
	uint64_t steal_time;  /* of all CPUs, when it was last read */
	bool filters_by_name; /* -L is applied in user space, not in the hooks */
};

/* Adds notes on the limits that are known before tracing starts. */
void caveats_start(struct caveats *caveats, struct kernel *kernel, struct naming *naming,
		   const struct capture_config *config);

/* Adds notes on anything that makes the profile's current rows unreliable. */
void caveats_check(struct caveats *caveats, struct naming *naming);
