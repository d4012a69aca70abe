/* SPDX-License-Identifier: BSD-2-Clause */
/* The command line as it was typed. options.h has the settings derived from it. */
#pragma once

#include "analysis/query.h"
#include "base/units.h"
#include "hooks/config.h"
#include "output/report.h"
#include "profile/slice.h"
#include "symbols/kernel/symbols.h"

#define DEFAULT_LISTEN	 "127.0.0.1:9753"
#define EXPLAIN_DURATION (10 * NS_PER_SEC)

enum mode {
	MODE_TRACE,
	MODE_FILE, /* -i */
	MODE_MERGE,
	MODE_DIFF,
	MODE_TOP,
	MODE_SERVE,
	MODE_DOCTOR,
	NR_MODES,
};

#define MODE_BIT(mode) (1U << (mode))
#define FILE_MODES     (MODE_BIT(MODE_FILE) | MODE_BIT(MODE_MERGE) | MODE_BIT(MODE_DIFF))
#define LIVE_MODES     (MODE_BIT(NR_MODES) - 1 - FILE_MODES)

struct arguments {
	enum mode mode;
	struct capture_config capture;
	struct query query;
	struct report_options report;
	struct symbol_sources symbols;
	struct string_list locks; /* the values of -L; resolving them needs symbols */

	struct string_list inputs;
	const char *save; /* may be NULL */
	struct time_range range;
	const char *from_text, *to_text; /* may be NULL */
	uint64_t trigger;		 /* 0 for no flight recorder */
	const char *save_dir;		 /* may be NULL */
	double fail_above, noise_floor;	 /* negative if not given */
	bool force, has_max_stack;

	const struct format *format; /* NULL if none was named */
	const char *output;	     /* NULL for stdout */
	uint64_t duration;	     /* 0 for no limit */
	uint64_t interval;	     /* 0 for one report */
	const char *listen;
	char **command; /* NULL if there is none */
	bool all_cpus;
	bool user_stacks;
	bool owners, threads; /* -o; -t, which is ignored with -o */
	unsigned int verbosity;
	bool help, version;

	struct arena arena;
};
