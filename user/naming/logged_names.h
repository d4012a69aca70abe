/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The names that take a kernel's memory or a program's files. As in eventlog/event_log.h, each function
 * logs what was found live and returns it, or in a replay returns what was logged.
 */
#pragma once

#include "eventlog/event_log.h"
#include "profile/profile.h"

/* What a kernel lock is looked up by. */
struct lock_query {
	enum record_kind kind; /* RECORD_LOCK or RECORD_BARE_LOCK */
	uint64_t address, incarnation;
	uint8_t type;
};

const struct lock *logged_lock(struct event_log *log, struct profile *profile,
			       const struct lock_query *query, const struct lock *live);

/* @word is the frame as it is in a user stack. */
const struct frame *logged_frame(struct event_log *log, struct profile *profile, uint64_t word,
				 const struct frame *live);

/* Logs the lines of @frame, or gives it those that were logged. */
void logged_lines(struct event_log *log, struct profile *profile, uint64_t word,
		  const struct frame *frame);
