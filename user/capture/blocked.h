/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tasks that were asleep in a lock before tracing began. They fired no event that lockstat saw, and
 * on a hung machine they are all there is to see.
 */
#pragma once

#include "capture/naming.h"
#include "capture/hooks/snapshot.h"

/* Call just after tracing has started at @start, with a survey taken since. */
struct suspects *suspects_new(struct kernel *kernel, struct naming *naming,
			      const struct survey *survey, uint64_t start);
void suspects_free(struct suspects *suspects);

bool suspects_remain(const struct suspects *suspects);

/*
 * Adds those that have stayed blocked for long to the profile, and forgets those that no longer
 * are.
 */
void suspects_report(struct suspects *suspects, struct kernel *kernel, struct naming *naming,
		     const struct survey *survey, uint64_t now);
