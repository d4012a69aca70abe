/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether locks are why the threads are slow, and which. */
#pragma once

#include "analysis/finding.h"
#include "analysis/query.h"

#define VERDICT_SIZE 768

enum level {
	LEVEL_UNKNOWN, /* without a budget */
	LEVEL_NONE,
	LEVEL_MINOR,
	LEVEL_MAJOR,
};

struct explanation {
	enum level level;
	double lock_percent; /* of the time that was not idle */
	char verdict[VERDICT_SIZE];
	vec(struct finding) findings; /* the stall's, deadlocks, and then by cost */
	vec(char *) caveats;	      /* what could not be seen, and what makes it unsure */
};

/* Of the waits and threads that pass the filter of @result. */
struct explanation *explain(const struct result *result);
void explanation_free(struct explanation *explanation);

const char *level_name(enum level level); /* NULL if it is unknown */
