/* SPDX-License-Identifier: BSD-2-Clause */
/* What the arguments mean together, with the defaults filled in. Commands only read it. */
#pragma once

#include "cli/arguments.h"

/* The lists in it are those of @given, so it needs no freeing. */
struct options {
	const struct arguments *given;
	const struct format *format;
	uint64_t interval; /* 0 for one report */
	struct capture_config capture;
	struct query query;
	uint32_t optional_keys; /* of the query's, those that nobody asked for by name */
	struct report_options report;
	bool traces_command; /* which otherwise only sets the duration */
};

/* Fails if some of them do not go together. @given must outlive @options. */
int options_derive(const struct arguments *given, struct options *options);
