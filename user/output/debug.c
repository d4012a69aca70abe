// SPDX-License-Identifier: BSD-2-Clause
#include "output/debug.h"

#include <inttypes.h>

#include "base/units.h"

/* An event that the kernel skipped matters only if it breaks a wait, which then counts as bad. */
static bool is_wanted(const struct profile *profile, const struct report_options *options)
{
	return options->verbose || profile_bad(profile) ||
	       profile->diagnostics[DIAG_NO_HISTOGRAM] ||
	       profile->diagnostics[DIAG_CACHE_MISMATCH] ||
	       profile->diagnostics[DIAG_LOST_HOLDER_EVENTS] ||
	       profile->diagnostics[DIAG_LOST_RECORDS];
}

double bad_percent(const struct profile *profile)
{
	return percent_of(profile_bad(profile), profile_total(profile));
}

double cache_hit_percent(const uint64_t *costs)
{
	return percent_of(costs[COST_CACHE_HITS],
			  costs[COST_CACHE_HITS] + costs[COST_CACHE_MISSES]);
}

static void write_cost(FILE *out, const uint64_t *costs)
{
	char time[TIME_TEXT_SIZE];

	fprintf(out, "cost of tracing\n %24s: %" PRIu64 "\n", "waits handled", costs[COST_WAITS]);
	fprintf(out, " %24s: %.2f %%, %" PRIu64 " checked\n", "stack cache hits",
		cache_hit_percent(costs), costs[COST_CACHE_CHECKS]);
	if (costs[COST_OWN_TIME])
		fprintf(out, " %24s: about %s\n", "CPU time, with the hooks",
			format_time_short(time, costs[COST_OWN_TIME]));
	if (costs[COST_TIMED_WAITS])
		fprintf(out, " %24s: %s, %" PRIu64 " ns a wait\n", "BPF time",
			format_time_short(time, costs[COST_BPF_TIME]),
			costs[COST_BPF_TIME] / costs[COST_TIMED_WAITS]);
	else
		fprintf(out, " %24s: not measured; see kernel.bpf_stats_enabled\n", "BPF time");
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
	for (int i = 0; i < NR_DIAGNOSTICS; i++)
		fprintf(out, " %24s: %" PRIu64 "\n", diagnostic_name(i), profile->diagnostics[i]);
	if (options->verbose)
		write_cost(out, profile->costs);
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
	for (int i = 0; i < NR_DIAGNOSTICS; i++)
		fprintf(out, "%s %s=%" PRIu64, i ? separator : "", diagnostic_name(i),
			profile->diagnostics[i]);
	fputc('\n', out);
	if (!options->verbose)
		return;
	fprintf(out, "# cost: waits_handled=%" PRIu64 "%s cache_hit_percent=%.2f",
		profile->costs[COST_WAITS], separator, cache_hit_percent(profile->costs));
	if (profile->costs[COST_TIMED_WAITS])
		fprintf(out, "%s bpf_time_ns=%" PRIu64, separator, profile->costs[COST_BPF_TIME]);
	fputc('\n', out);
}
