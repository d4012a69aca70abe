/* SPDX-License-Identifier: BSD-2-Clause */
/* What a finding means, and what to try. */
#pragma once

#include "analysis/finding.h"

/* Each is a whole sentence, or NULL. */
struct advice {
	const char *cause, *lock; /* why it is waited for; and what it protects */
	const char *remedies[2];  /* the first is never NULL */
};

struct advice advice_for(const struct finding *finding);
const char *cause_name(enum cause cause);
