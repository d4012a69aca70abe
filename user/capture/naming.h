/* SPDX-License-Identifier: BSD-2-Clause */
/* From what the hooks recorded to the subjects of a profile. */
#pragma once

#include "capture/cgroups.h"
#include "capture/hooks.h"
#include "symbols/lock_names.h"

/* Owns only @stacks. */
struct naming {
	struct profile *profile;
	struct symbols *symbols;
	struct lock_namer *locks; /* NULL if they are not asked for */
	struct cgroups *cgroups;  /* NULL if they are not asked for */
	const struct hooks *hooks;
	struct stack_shape shape;
	struct map stacks; /* by id */
};

void naming_free(struct naming *naming);

/* Says that time has passed, so that modules and cgroups may have come. */
void naming_expire(struct naming *naming);

struct subject name_row(struct naming *naming, uint32_t row);

/* For a wait that has no row yet. @task may be NULL. */
struct subject name_wait(struct naming *naming, const struct wait *wait,
			 const struct task_survey *task);

struct blocked name_blocked(struct naming *naming, const struct task_survey *task,
			    const char *function);
