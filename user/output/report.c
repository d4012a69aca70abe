// SPDX-License-Identifier: BSD-2-Clause
#include "output/report.h"

#include <inttypes.h>
#include <string.h>

#include "output/debug.h"

static const struct format formats[] = {
	{ "table", ".txt", write_table, false, true },
	{ "json", ".json", write_json, true, true },
	{ "csv", ".csv", write_csv, true, false },
};

const struct format *format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcmp(formats[i].name, name))
			return &formats[i];
	return NULL;
}

const struct format *format_of_file(const char *path)
{
	const char *extension = strrchr(path, '.');

	for (size_t i = 0; extension && i < ARRAY_SIZE(formats); i++)
		if (!strcasecmp(formats[i].extension, extension))
			return &formats[i];
	return NULL;
}

const struct format *format_separated(void)
{
	static const struct format separated = { "-x", NULL, write_separated, true, true };

	return &separated;
}

static void warn_of_losses(const struct result *result)
{
	const struct profile *profile = result->profile;

	if (profile_bad(profile))
		log_warning(
			"%" PRIu64 " of %" PRIu64
			" waits were lost or not fully recorded. Run with -v, without -q, for the reasons",
			profile_bad(profile), profile_total(profile));
	if (result->unfinished)
		log_warning("%" PRIu64 " of the waits had not ended when tracing stopped",
			    result->unfinished);
	if (result->blocked.nr)
		log_warning(
			"%zu tasks were blocked on locks since before tracing. The table and JSON list them, without -q",
			result->blocked.nr);
	if (profile->remarks[REMARK_LOST_JOURNAL])
		log_warning(
			"holders changed faster than they could be followed, so some waiting is charged to [unknown]. Filter the waits");
	vec_for_each(limit, &profile->limits)
		log_warning("%s", *limit);
}

void report_write(FILE *out, const struct format *format, const struct result *result,
		  const struct report_options *options)
{
	format->write(out, result, options);
	fflush(out);
	if (!format->has_losses && result->slowest.nr)
		log_warning("%s has no place for --slowest. Use the table, -x or JSON",
			    format->name);
	if (!format->has_losses && options->verbose && !options->quiet)
		write_debug_section(stderr, result->profile, options);
	if (!format->has_losses || options->quiet)
		warn_of_losses(result);
}
