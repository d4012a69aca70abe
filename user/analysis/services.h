/* SPDX-License-Identifier: BSD-2-Clause */
/* The services in a result, each with a verdict of its own. explain.h fills those in. */
#pragma once

#include "analysis/finding.h"
#include "analysis/query.h"

enum level {
	LEVEL_UNKNOWN, /* without a budget, or if the unseen time could raise it */
	LEVEL_NONE,
	LEVEL_MINOR,
	LEVEL_MAJOR,
};

struct service {
	const char *name;
	enum level level;
	double lock_percent;
	uint64_t lock_time;
	struct finding worst; /* all zeroes unless @level is major, and there is a finding */
};

struct services {
	struct service *items;
	size_t nr, room;
};

/* Adds the name of each service whose threads pass the filter and were not idle. */
void services_find(struct services *services, const struct result *result);

/* Worst first: major, cannot tell, minor, none; and then by their time in locks. */
void services_sort(struct services *services);

size_t services_count(const struct services *services, enum level level);
