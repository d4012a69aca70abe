// SPDX-License-Identifier: BSD-2-Clause
#include "output/report.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "output/debug.h"

/* With -q, losses below this share of both the waits and their time get no warning. */
#define QUIET_SHARE 0.01

#define LABEL_KEYS (KEY_BIT(KEY_CLASS) | KEY_BIT(KEY_PROCESS) | KEY_BIT(KEY_CGROUP))

/* clang-format off */
static const struct format formats[] = {
	{ .name = "table", .extensions = { ".txt" }, .write = write_table, .write_diff = write_diff_table,
	  .traits = TELLS_LOSSES | LISTS_SLOWEST | HAS_INTERVALS | SHOWS_HANDOVER | SHOWS_SLEEPS | EXPLAINS },
	{ .name = "json", .extensions = { ".json" }, .write = write_json, .write_diff = write_diff_json,
	  .traits = FOR_MACHINES | TELLS_LOSSES | LISTS_SLOWEST | HAS_INTERVALS | SHOWS_SLEEPS | EXPLAINS },
	{ .name = "csv", .extensions = { ".csv" }, .write = write_csv, .write_diff = write_diff_csv,
	  .traits = FOR_MACHINES | HAS_INTERVALS },
	{ .name = "folded", .extensions = { ".folded" }, .write = write_folded,
	  .traits = FOR_MACHINES | NEEDS_STACKS, .keys = KEY_BIT(KEY_CLASS) },
	{ .name = "pprof", .extensions = { ".pprof", ".pb.gz", ".pprof.gz" }, .write = write_pprof,
	  .traits = FOR_MACHINES | IS_BINARY | NEEDS_STACKS, .keys = LABEL_KEYS },
	{ .name = "html", .extensions = { ".html", ".htm" }, .write = write_html, .write_diff = write_diff_html,
	  .traits = FOR_MACHINES | TELLS_LOSSES | LISTS_SLOWEST | NEEDS_ALL_KEYS | SHOWS_HANDOVER | SHOWS_SLEEPS | EXPLAINS },
	{ .name = "trace", .extensions = { ".trace", ".trace.json" }, .write = write_chrome_trace,
	  .traits = FOR_MACHINES | LISTS_SLOWEST | NEEDS_SLOWEST },
	{ .name = "prometheus", .extensions = { ".prom" }, .write = write_metrics,
	  .traits = FOR_MACHINES | TELLS_LOSSES | HAS_INTERVALS | IS_CUMULATIVE },
};
/* clang-format on */

const struct format *format_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? &formats[index] : NULL;
}

const struct format *format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcasecmp(formats[i].name, name))
			return &formats[i];
	return NULL;
}

/* Searches backwards, so that ".trace.json" matches before ".json". */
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
	static const struct format separated = {
		.name = "-x",
		.write = write_separated,
		.traits = FOR_MACHINES | TELLS_LOSSES | LISTS_SLOWEST | HAS_INTERVALS,
	};

	return &separated;
}

static bool is_noteworthy(uint64_t part, uint64_t whole)
{
	return part && (double)part >= QUIET_SHARE * (double)whole;
}

/* Of the bad waits, only those that lack a stack or a row have a known time. */
static bool bad_waits_matter(const struct profile *profile)
{
	uint64_t time = 0, bad_time = 0;

	for_each_row_in(row, &profile->rows, VIEW_WAITS) {
		time += row->stats.total;
		if (profile_failure_of(profile, &row->subject) != NR_FAILURES)
			bad_time += row->stats.total;
	}
	return is_noteworthy(profile_bad(profile), profile_total(profile)) ||
	       is_noteworthy(bad_time, time);
}

static void warn_of_losses(const struct result *result, const struct report_options *options)
{
	const struct profile *profile = result->profile;
	bool unfinished_matter = is_noteworthy(result->unfinished, result->count) ||
				 is_noteworthy(result->unfinished_time, result->own_time);

	if (profile_bad(profile) && (!options->quiet || bad_waits_matter(profile)))
		log_warning("%" PRIu64 " of %" PRIu64
			    " waits were lost or not fully recorded. Run with -v%s for the reasons",
			    profile_bad(profile), profile_total(profile),
			    options->quiet ? ", without -q," : "");
	if (result->unfinished && !profile->is_interval && (!options->quiet || unfinished_matter))
		log_warning("%" PRIu64 " of the waits had not ended when tracing stopped",
			    result->unfinished);
	if (result->blocked.nr)
		log_warning(
			"%zu tasks were blocked on locks since before tracing. The table and JSON list them, without -q",
			result->blocked.nr);
	if (profile->diagnostics[DIAG_LOST_HOLDER_EVENTS])
		log_warning(
			"holders changed faster than they could be followed, so some waiting is charged to [unknown]. Filter the waits");
	for (size_t i = options->notes_told; i < profile->notes.nr; i++)
		if (profile->notes.items[i].kind == NOTE_LIMIT)
			log_warning("%s", profile->notes.items[i].text);
}

static void warn_of_sleeps(const struct result *result, const struct report_options *options)
{
	char time[TIME_TEXT_SIZE];

	if (result->deadlocks.nr)
		log_warning("%zu threads are in a deadlock. The table and JSON show it, without -q",
			    result->deadlocks.nr);
	if (result->futex_sleeps.time && !options->quiet && !options->in_intervals)
		log_warning(
			"futex sleeps of %s may be locks or idling, and are left out. The table with -v shows their stacks",
			format_time_short(time, result->futex_sleeps.time));
	if (result->kernel_sleeps.time >= result->profile->duration / 100 + 1 && !options->quiet &&
	    !options->in_intervals)
		log_warning(
			"uninterruptible sleeps of %s fit no type, and are left out. The table shows their stacks",
			format_time_short(time, result->kernel_sleeps.time));
}

/* For the formats that have no room to mark a row. */
static void warn_of_estimates(const struct result *result, const struct report_options *options)
{
	const struct rows *rows = &result->profile->rows;
	bool is_throttled = rows_were_throttled(rows) || rows_have_estimates(rows, GROUP_KERNEL);
	uint64_t estimated = 0;

	vec_for_each(row, &result->rows)
		estimated += row->stats.estimated;
	if (estimated && !result_has_holders(result) && !options->in_intervals)
		log_warning("%" PRIu64 "%% of the waiting is estimated from a sample%s",
			    MAX(1, scale(estimated, 100, MAX(result->own_time, estimated))),
			    is_throttled ? ". --max-overhead 100 records every wait" : "");
}

static void warn_of_spin(const struct result *result, const struct field_list *fields)
{
	bool is_shown = false, has_spin = false;

	for (unsigned int i = 0; i < fields->nr; i++)
		is_shown |= fields->fields[i] == FIELD_SPIN || fields->fields[i] == FIELD_SLEEP;
	vec_for_each(row, &result->profile->rows)
		has_spin |= row->subject.type == WAIT_MUTEX && row->stats.spin;
	if (is_shown && has_spin && result->profile->spin_is_upper_bound)
		log_warning(
			"a mutex's spin is an upper bound: this source cannot always tell when a spinner had no CPU");
}

/* The hooks filter by type, lock and task before they count, so what they left out is unknown. */
static void explain_emptiness(const struct result *result)
{
	const struct filter *filter = &result->query.filter;
	const struct profile *profile = result->profile;
	bool has_waits = rows_count(&profile->rows, VIEW_WAITS);

	if (result->nr_rows || result->blocked.nr || result->deadlocks.nr)
		return;
	if ((profile->has_user_locks || profile->has_other_waits) &&
	    (filter->lock_names.nr || filter->lock_ranges.nr))
		log_warning("none of the %" PRIu64
			    " waits was for such a lock. See the locks' names with --by class",
			    profile_total(profile));
	else if (!has_waits && !profile->budget.is_kept &&
		 (rows_count(&profile->rows, VIEW_FUTEX_SLEEPS) ||
		  rows_count(&profile->rows, VIEW_KERNEL_SLEEPS)))
		log_warning(
			"no wait for a lock was recognized, but some sleeps are unclassified, and may be such waits");
	else if (profile->has_user_locks && !has_waits && !profile->budget.is_kept)
		log_warning(
			"no sleep on a lock was seen. %s",
			profile->sampling.hz ?
				"Spinning is only sampled, so a little of it may have been missed" :
				"A thread that only spins was not looked for");
	else if (!has_waits && !profile->has_user_locks && text_is_terminal(STDERR_FILENO))
		log_warning(
			"no wait was traced. Any filters leave waits out uncounted, and a trace with --explain also looks at user-space locks and other waits");
	else if (!has_waits)
		return;
	else if (filter->functions.nr)
		log_warning(
			"none of the %" PRIu64
			" waits passes the filters. -S takes parts of the names that -v prints, and sees --max-stack frames",
			profile_total(profile));
	else if (filter->pids.nr || filter->tids.nr || filter->names.nr)
		log_warning(
			"none of the %" PRIu64
			" waits passes the filters. See which tasks have waited with --by process,thread",
			profile_total(profile));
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
		warn_of_losses(result, options);
	if (!(format->traits & SHOWS_SLEEPS) ||
	    (options->quiet && !(format->traits & FOR_MACHINES)))
		warn_of_sleeps(result, options);
	if (!(format->traits & TELLS_LOSSES) || (options->quiet && options->separator))
		warn_of_estimates(result, options);
	if (!options->quiet && !options->follows_another)
		warn_of_spin(result, &options->fields);
	if (!options->quiet && !options->in_intervals && !options->explains && !ferror(out))
		explain_emptiness(result);
}
