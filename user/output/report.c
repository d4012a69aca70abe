// SPDX-License-Identifier: BSD-2-Clause
#include "output/report.h"

#include <inttypes.h>
#include <string.h>

#include "output/debug.h"

#ifdef HAVE_JSON_C
#define WITH_JSON(writer) writer
#else
#define WITH_JSON(writer) NULL
#endif

#ifdef HAVE_ZLIB
#define WITH_ZLIB(writer) writer
#else
#define WITH_ZLIB(writer) NULL
#endif

#define LABEL_KEYS (KEY_BIT(KEY_CLASS) | KEY_BIT(KEY_PROCESS) | KEY_BIT(KEY_CGROUP))

/* clang-format off */
static const struct format formats[] = {
	{ "table", { ".txt" }, write_table, write_diff_table, NULL,
	  TELLS_LOSSES | LISTS_SLOWEST | HAS_INTERVALS },
	{ "json", { ".json" }, WITH_JSON(write_json), WITH_JSON(write_diff_json), "libjson-c-dev",
	  FOR_MACHINES | TELLS_LOSSES | LISTS_SLOWEST | HAS_INTERVALS },
	{ "csv", { ".csv" }, write_csv, write_diff_csv, NULL, FOR_MACHINES | HAS_INTERVALS },
	{ "folded", { ".folded" }, write_folded, NULL, NULL,
	  FOR_MACHINES | NEEDS_STACKS, KEY_BIT(KEY_CLASS) },
	{ "pprof", { ".pprof", ".pb.gz", ".pprof.gz" }, WITH_ZLIB(write_pprof), NULL, "zlib1g-dev",
	  FOR_MACHINES | IS_BINARY | NEEDS_STACKS, LABEL_KEYS },
	{ "html", { ".html", ".htm" }, WITH_JSON(write_html), WITH_JSON(write_diff_html),
	  "libjson-c-dev", FOR_MACHINES | TELLS_LOSSES | LISTS_SLOWEST | NEEDS_ALL_KEYS },
	{ "trace", { ".trace", ".trace.json" }, WITH_JSON(write_chrome_trace), NULL, "libjson-c-dev",
	  FOR_MACHINES | LISTS_SLOWEST | NEEDS_SLOWEST },
	{ "prometheus", { ".prom" }, write_metrics, NULL, NULL,
	  FOR_MACHINES | TELLS_LOSSES | HAS_INTERVALS | IS_CUMULATIVE },
};
/* clang-format on */

const struct format *format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcmp(formats[i].name, name))
			return &formats[i];
	return NULL;
}

/* From the last, since ".trace.json" ends as ".json" does. */
const struct format *format_of_file(const char *path)
{
	for (const struct format *format = formats + ARRAY_SIZE(formats); format-- > formats;) {
		for (size_t i = 0; i < ARRAY_SIZE(format->extensions) && format->extensions[i];
		     i++) {
			size_t length = strlen(format->extensions[i]);

			if (strlen(path) >= length &&
			    !strcasecmp(path + strlen(path) - length, format->extensions[i]))
				return format;
		}
	}
	return NULL;
}

const struct format *format_separated(void)
{
	static const struct format separated = { "-x", .write = write_separated,
						 .traits = FOR_MACHINES | TELLS_LOSSES |
							   LISTS_SLOWEST | HAS_INTERVALS };

	return &separated;
}

static void warn_of_losses(const struct result *result, size_t first_note)
{
	const struct profile *profile = result->profile;

	if (profile_bad(profile))
		log_warning(
			"%" PRIu64 " of %" PRIu64
			" waits were lost or not fully recorded. Run with -v, without -q, for the reasons",
			profile_bad(profile), profile_total(profile));
	if (result->unfinished && !profile->is_interval)
		log_warning("%" PRIu64 " of the waits had not ended when tracing stopped",
			    result->unfinished);
	if (result->blocked.nr)
		log_warning(
			"%zu tasks were blocked on locks since before tracing. The table and JSON list them, without -q",
			result->blocked.nr);
	if (profile->remarks[REMARK_LOST_JOURNAL])
		log_warning(
			"holders changed faster than they could be followed, so some waiting is charged to [unknown]. Filter the waits");
	for (size_t i = first_note; i < profile->notes.nr; i++)
		if (profile->notes.items[i].kind == NOTE_LIMIT)
			log_warning("%s", profile->notes.items[i].text);
}

void report_write(FILE *out, const struct format *format, const struct result *result,
		  const struct report_options *options)
{
	format->write(out, result, options);
	fflush(out);
	if ((format->traits & NEEDS_SLOWEST) && result->slowest.nr < result->count &&
	    !options->quiet)
		log_warning("%s has only the %zu slowest of %" PRIu64 " waits", format->name,
			    result->slowest.nr, result->count);
	if (!(format->traits & LISTS_SLOWEST) && result->slowest.nr)
		log_warning("%s has no place for --slowest. Use the table, -x or JSON",
			    format->name);
	if (!(format->traits & TELLS_LOSSES) && options->verbose && !options->quiet)
		write_debug_section(stderr, result->profile, options);
	if (!(format->traits & TELLS_LOSSES) || options->quiet)
		warn_of_losses(result, options->notes_told);
}
