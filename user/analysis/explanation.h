/* SPDX-License-Identifier: BSD-2-Clause */
/* What --explain has concluded. explain.h makes it, with the help of verdict.h. */
#pragma once

#include "analysis/activity_sites.h"
#include "analysis/finding.h"
#include "analysis/services.h"

#define VERDICT_SIZE 1024

/* In percent of the time that was not idle. */
#define NOTEWORTHY_SHARE 1
#define MINOR_SHARE	 2
#define MAJOR_SHARE	 20

struct explanation {
	struct budget_row budget;     /* the result's, with idle pools' lock waits moved to idle */
	struct activity_sites sites;  /* largest first */
	vec(struct finding) findings; /* the stall's, deadlocks, hangs, and then by cost */
	struct services services;
	bool is_system_wide; /* there are several, and the user has not picked the tasks */

	enum level level;
	double lock_percent; /* of the time that was not idle */
	uint64_t unseen;     /* the threads' time that may have been waiting for locks */
	uint64_t paused;     /* the part of their idle time for which a runtime had stopped them */
	char verdict[VERDICT_SIZE];
	vec(char *) caveats; /* what could not be seen, and why the verdict may be wrong */
};
