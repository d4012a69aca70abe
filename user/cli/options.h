/* SPDX-License-Identifier: BSD-2-Clause */
/* The settings derived from the arguments, with defaults filled in. Read-only for commands. */
#pragma once

#include "cli/target_text.h"

/* Its lists are borrowed from @given, so it needs no freeing. */
struct options {
	const struct arguments *given;
	const struct format *format;
	char target[TARGET_TEXT_SIZE], command[TARGET_TEXT_SIZE]; /* for @report */
	uint64_t duration;					  /* 0 for no limit */
	uint64_t interval;					  /* 0 for one report */
	struct capture_config capture;
	struct query query;
	uint32_t optional_keys; /* the query's keys that the user did not ask for */
	uint32_t needed_keys;	/* all other keys that the query needs */
	struct report_options report;
	bool traces_command; /* if false, the command only sets the duration */
};

/* Fails if the arguments conflict. @given must outlive @options. */
int options_derive(const struct arguments *given, struct options *options);
