/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tasks that were asleep in a lock before tracing began. They fired no event that lockstat saw, and
 * on a hung machine they are all there is to see.
 */
#pragma once

#include "capture/naming.h"
#include "capture/hooks/snapshot.h"

/* Call just after tracing has started at @start, with a survey taken since. */
struct blocked_tasks *blocked_tasks_new(struct kernel *kernel, struct naming *naming,
					const struct snapshot *snapshot, uint64_t start);
void blocked_tasks_free(struct blocked_tasks *tasks);

bool blocked_tasks_remain(const struct blocked_tasks *tasks);

/*
 * Adds those that have stayed blocked for long to the profile, and forgets those that no longer
 * are.
 */
void blocked_tasks_report(struct blocked_tasks *tasks, struct kernel *kernel, struct naming *naming,
			  const struct snapshot *snapshot, uint64_t now);
