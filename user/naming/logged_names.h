/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names that are looked up in kernel memory or in a program's files. As in eventlog/event_log.h,
 * each function logs and returns the live value, or in a replay returns the logged one.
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

/* @word is the hooks' encoding of the frame: a file id and an offset. */
const struct frame *logged_frame(struct event_log *log, struct profile *profile, uint64_t word,
				 const struct frame *live);

/* Logs the source lines of @frame, or in a replay sets them from the log. */
void logged_lines(struct event_log *log, struct profile *profile, uint64_t word,
		  const struct frame *frame);
