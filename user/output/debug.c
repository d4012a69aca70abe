// SPDX-License-Identifier: BSD-2-Clause
#include "output/debug.h"

#include <inttypes.h>

static bool is_wanted(const struct profile *profile, const struct report_options *options)
{
	return options->verbose || profile_bad(profile) || profile->remarks[REMARK_SKIPPED_BEGIN] ||
	       profile->remarks[REMARK_SKIPPED_END] || profile->remarks[REMARK_NO_HISTOGRAM];
}

double bad_percent(const struct profile *profile)
{
	uint64_t total = profile_total(profile);

	return total ? 100.0 * (double)profile_bad(profile) / (double)total : 0;
}

void write_debug_section(FILE *out, const struct profile *profile,
			 const struct report_options *options)
{
	if (!is_wanted(profile, options))
		return;
	fprintf(out, "\n=== output for debug ===\n\n");
	fprintf(out, "bad: %" PRIu64 ", total: %" PRIu64 "\n", profile_bad(profile),
		profile_total(profile));
	fprintf(out, "bad rate: %.2f %%\n", bad_percent(profile));
	fprintf(out, "histogram of failure reasons\n");
	for (int i = 0; i < NR_FAILURES; i++) {
		if (i == FIRST_BAD_SEQUENCE)
			fprintf(out, "histogram of events caused bad sequence\n");
		fprintf(out, " %10s: %" PRIu64 "\n", failure_name(i), profile->failures[i]);
	}
	fprintf(out, "further counters\n");
	for (int i = 0; i < NR_REMARKS; i++)
		fprintf(out, " %24s: %" PRIu64 "\n", remark_name(i), profile->remarks[i]);
}

void write_debug_lines(FILE *out, const struct profile *profile,
		       const struct report_options *options)
{
	const char *separator = options->separator;

	if (!is_wanted(profile, options))
		return;
	fprintf(out, "# debug: total=%" PRIu64 "%s bad=%" PRIu64, profile_total(profile), separator,
		profile_bad(profile));
	for (int i = 0; i < NR_FAILURES; i++)
		fprintf(out, "%s bad_%s=%" PRIu64, separator, failure_name(i),
			profile->failures[i]);
	fprintf(out, "\n# further:");
	for (int i = 0; i < NR_REMARKS; i++)
		fprintf(out, "%s %s=%" PRIu64, i ? separator : "", remark_name(i),
			profile->remarks[i]);
	fputc('\n', out);
}
