/* SPDX-License-Identifier: BSD-2-Clause */
/* A point in time as people type it: an offset, a time of day, or a date. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct moment {
	enum {
		MOMENT_NONE,
		MOMENT_OFFSET,
		MOMENT_OF_DAY, /* in the local time zone */
		MOMENT_DATED,
	} kind;
	uint64_t ns; /* since the start, midnight or 1970 */
};

/* Takes "90s", "03:15", "03:15:07.5", "2026-01-31 03:15", and what format_date() writes. */
bool moment_parse(const char *text, struct moment *moment);

/*
 * Converts @moment to a timestamp, for a recording from @start to @end. An offset counts from
 * @start. A time of day falls on the day that puts it nearest to the middle of the recording.
 */
uint64_t moment_resolve(const struct moment *moment, uint64_t start, uint64_t end);
