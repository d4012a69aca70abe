/* SPDX-License-Identifier: BSD-2-Clause */
/* From the ids in a share to a profile's holders, stacks and chains. */
#pragma once

#include "blame/blame.h"
#include "profile/profile.h"

/* How the source names its ids. */
struct blame_names {
	void *context;
	const struct task *(*task)(void *context, const struct task_name *name);
	const struct cgroup *(*cgroup)(void *context, uint64_t id);
	const struct stack *(*stack)(void *context, uint32_t id, enum site_kind kind);
	const struct lock *(*lock)(void *context, uint64_t address, uint8_t type);
	struct subject (*row)(void *context, uint32_t id); /* for blame_totals_limit_pairs() */
};

struct blame_namer {
	struct profile *profile;
	struct blame_names names;
	struct map holders;
};

/* NULL if @locker is NULL or has no name. */
const struct holder *blame_name_holder(struct blame_namer *namer, const struct locker *locker,
				       uint32_t site, enum site_kind kind);

/* @share is a part of the wait whose end event is @end. */
struct reason blame_name_reason(struct blame_namer *namer, const struct holder_event *end,
				const struct share *share);

void blame_namer_free(struct blame_namer *namer);
