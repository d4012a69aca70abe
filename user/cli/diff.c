// SPDX-License-Identifier: BSD-2-Clause
#include <inttypes.h>
#include <math.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/report_sink.h"

#define EXIT_REGRESSION 1

static void warn_of_gaps(const char *path, const struct profile *profile)
{
	if (profile_bad(profile))
		log_warning("%s: %" PRIu64 " of %" PRIu64 " waits were lost or not fully recorded",
			    path, profile_bad(profile), profile_total(profile));
	vec_for_each(note, &profile->notes)
		if (note->kind == NOTE_LIMIT)
			log_warning("%s: %s", path, note->text);
}

static int check_regression(const struct options *options, const struct diff *diff)
{
	char what[256] = "";

	if (options->given->fail_above < 0 || diff->regression <= options->given->fail_above)
		return 0;
	for (unsigned int i = 0; i < diff->by.nr && diff->regressed[i]; i++)
		text_join(what, sizeof(what), " ", diff->regressed[i]);
	if (isinf(diff->regression))
		log_error("regression: there is waiting now, and there was none before");
	else
		log_error(
			"regression: the waiting for %s has risen by %.1f%% of all the waiting before, which is above %g%%",
			*what ? what : "all locks", diff->regression, options->given->fail_above);
	return EXIT_REGRESSION;
}

static int compare(const struct options *options, const struct query *query,
		   struct destination *destination, struct profile *profiles[NR_SIDES])
{
	struct diff *diff = diff_new(query, profiles, options->given->noise_floor);
	int status;

	options->format->write_diff(destination_begin(destination), diff, &options->report);
	for (int side = 0; side < NR_SIDES; side++)
		warn_of_gaps(options->given->inputs.items[side], profiles[side]);
	if (profiles[BEFORE]->runs.items->min_wait != profiles[AFTER]->runs.items->min_wait)
		log_warning("the two were traced with different values of --min-wait");
	if (options->given->noise_floor >= 0 && !diff->knows_noise)
		log_warning(
			"the noise is not known, so only the floor applies. It takes 2 s on each side, and for keys and filters beyond type, caller and class, traces with -I");
	status = destination_close(destination) ? EXIT_LOCKSTAT : check_regression(options, diff);
	diff_free(diff);
	return status;
}

int run_diff(const struct options *options)
{
	struct profile *profiles[NR_SIDES] = {};
	struct query query = {};
	int status = EXIT_LOCKSTAT;
	struct report_sink sink;

	if (!report_sink_open(&sink, options))
		profiles[BEFORE] = load_profile(options, options->given->inputs.items[BEFORE]);
	if (profiles[BEFORE])
		profiles[AFTER] = load_profile(options, options->given->inputs.items[AFTER]);
	if (profiles[AFTER] && !load_query(options, profiles, NR_SIDES, &query))
		status = compare(options, &query, &sink.destination, profiles);
	filter_free(&query.filter);
	report_sink_close(&sink);
	for (int side = 0; side < NR_SIDES; side++)
		profile_free(profiles[side]);
	return status;
}
