// SPDX-License-Identifier: BSD-2-Clause
#include "cli/report_sink.h"

#include <string.h>
#include <unistd.h>

#include "analysis/shown_frames.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/reading.h"
#include "output/metrics.h"
#include "profile/merge.h"
#include "store/store.h"
#include "symbols/kernel/lines.h"

#define TEXTFILE_MODE 0644

/* The most rows and names that --save keeps with -I. Beyond that, further waits lose keys. */
#define MAX_SAVED_SIZE 500000

static int save_open(struct replacement *file, const char *path)
{
	int err = replacement_open(file, path, STORE_MODE);

	if (err)
		return fail(
			err,
			"cannot write to %s: %s. Give --save a file in a folder that can be written",
			path, strerror(-err));
	return 0;
}

static int save_profile(struct replacement *file, const char *path, const struct profile *profile)
{
	int err = store_write(file->file, profile);

	if (err)
		return err;
	err = replacement_commit(file);
	if (err)
		return fail(
			err,
			"cannot save to %s, which is left as it was: %s. Free some space, or give --save another place",
			path, strerror(-err));
	return 0;
}

static int check_paths(const struct options *options)
{
	const char *output = options->given->output, *save = options->given->save;

	if (save && (!strcmp(save, "-") ||
		     (output && (!strcmp(save, output) || is_same_file(save, output)))))
		return fail(-EINVAL, "--save needs a file of its own. Give it another name");
	vec_for_each(input, &options->given->inputs) {
		if (output && is_same_file(*input, output))
			return fail(-EINVAL, "--output would write over %s. Give it another name",
				    *input);
		if (save && is_same_file(*input, save) && !is_saved_profile(save))
			return fail(
				-EINVAL,
				"--save would write over the recording %s. Give it another name",
				*input);
	}
	return 0;
}

static int check_textfile(const char *path)
{
	struct replacement file;
	int err = replacement_open(&file, path, TEXTFILE_MODE);

	replacement_abandon(&file);
	if (err)
		return fail(
			err,
			"cannot write to %s: %s. Give --output a file in a folder that can be written",
			path, strerror(-err));
	return 0;
}

/*
 * Replaces the file atomically, so that a textfile collector never reads half of it. The metrics
 * are cumulative, so the next interval's file makes up for one that could not be written: only a
 * failure on the last one is an error.
 */
static int replace_textfile(struct report_sink *sink, const struct result *result)
{
	const struct options *options = sink->options;
	struct replacement file;
	int err = replacement_open(&file, options->given->output, TEXTFILE_MODE);
	FILE *out = err ? must(fopencookie(NULL, "w", (cookie_io_functions_t){})) : file.file;

	/* Write even if the open failed, since writing is what adds the interval to the metrics. */
	report_write(out, options->format, result, &sink->report);
	if (err)
		fclose(out);
	else
		err = replacement_commit(&file);
	if (err && !result->profile->is_interval)
		return fail(
			err,
			"cannot write to %s, which is left as it was: %s. Free some space, or give --output another place",
			options->given->output, strerror(-err));
	if (err && err != sink->textfile_error)
		log_warning(
			"cannot write to %s: %s. Tracing goes on, and each interval tries again",
			options->given->output, strerror(-err));
	sink->textfile_error = err;
	return 0;
}

int report_sink_open(struct report_sink *sink, const struct options *options)
{
	const char *output = options->given->output, *save = options->given->save;
	int err;

	*sink = (struct report_sink){ .options = options, .report = options->report };
	if (options->format->traits & IS_CUMULATIVE) {
		sink->report.metrics = metrics_new();
		sink->replaces =
			output && strcmp(output, "-") != 0 && !starts_with(output, "/dev/");
	}
	if (options->report.lines)
		sink->lines = line_finder_new(options->given->symbols.vmlinux,
					      options->given->mode == MODE_TRACE);
	err = check_paths(options);
	if (err)
		return err;
	if (sink->replaces)
		err = check_textfile(output);
	else
		err = destination_open(&sink->destination, output, options->interval);
	if (err)
		return err;
	if ((options->format->traits & IS_BINARY) && isatty(fileno(sink->destination.file)))
		return fail(-EINVAL, "%s is not for a terminal. Give --output FILE",
			    options->format->name);
	return save ? save_open(&sink->saved, save) : 0;
}

void report_sink_close(struct report_sink *sink)
{
	destination_abandon(&sink->destination);
	replacement_abandon(&sink->saved);
	if (sink->intervals)
		profile_free(merger_finish(sink->intervals));
	line_finder_free(sink->lines);
	metrics_free(sink->report.metrics);
}

static struct result *run_query(struct query query, uint32_t optional_keys, struct profile *profile)
{
	key_list_keep(&query.by, ~optional_keys | profile->keys);
	query.with_sites &= !!(profile->keys & SITE_KEYS);
	return query_run(&query, profile);
}

static int write_output(struct report_sink *sink, const struct result *result)
{
	struct destination *destination = &sink->destination;
	FILE *out =
		sink->report.follows_another ? destination->file : destination_begin(destination);

	report_write(out, sink->options->format, result, &sink->report);
	return result->profile->is_interval && !ferror(out) ? 0 : destination_close(destination);
}

struct line_lookup {
	struct line_finder *finder;
	struct profile *profile;
};

static void add_source(void *context, const struct frame *frame)
{
	const struct line_lookup *lookup = context;

	line_finder_add_source(lookup->finder, lookup->profile, frame);
}

int report_sink_write(struct report_sink *sink, const struct query *query, struct profile *profile)
{
	const struct options *options = sink->options;
	struct result *result = run_query(*query, options->optional_keys, profile);
	struct line_lookup lookup = { .finder = sink->lines, .profile = profile };
	int save_err = 0, err;

	if (sink->lines)
		result_for_each_frame(result, add_source, &lookup);
	if (options->given->save && filter_needs(&query->filter) && !sink->report.follows_another)
		log_warning("%s also holds the waits that this report filters out",
			    options->given->save);
	/* Save first, since the report's reader may close its pipe early. */
	if (options->given->save && !options->interval)
		save_err = save_profile(&sink->saved, options->given->save, profile);
	err = sink->replaces ? replace_textfile(sink, result) : write_output(sink, result);
	sink->report.follows_another = true;
	sink->report.notes_told = profile->notes.nr;
	result_free(result);
	return err ?: save_err;
}

int report_sink_keep(void *self, struct profile *interval)
{
	struct report_sink *sink = self;
	bool is_last = !interval->is_interval;
	struct profile *sum;
	int err;

	if (!sink->intervals) {
		sink->intervals = merger_new_for_trace(interval->keys);
		merger_set_limit(sink->intervals, MAX_SAVED_SIZE);
	}
	merger_add_interval(sink->intervals, interval);
	profile_free(interval);
	if (!is_last)
		return 0;
	sum = merger_finish(sink->intervals);
	sink->intervals = NULL;
	err = save_profile(&sink->saved, sink->options->given->save, sum);
	profile_free(sum);
	return err;
}
