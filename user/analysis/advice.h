/* SPDX-License-Identifier: BSD-2-Clause */
/* What a finding means, and what to try. */
#pragma once

#include "analysis/finding.h"

#define ADVICE_SIZE 768

struct advice {
	const char *cause;	  /* a sentence on why the lock is waited for */
	const char *lock;	  /* one on what it protects, or NULL */
	char remedy[ADVICE_SIZE]; /* one or more */
	bool is_inferred;	  /* as in struct lock_advice */
	const char *query;	  /* no sentence, but the SQL that shows who holds the lock */
};

struct advice advice_for(const struct finding *finding);
const char *cause_name(enum cause cause);
