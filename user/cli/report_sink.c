// SPDX-License-Identifier: BSD-2-Clause
#include "cli/report_sink.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/reading.h"
#include "store/store.h"
#include "output/metrics.h"
#include "symbols/kernel/lines.h"

#define TEXTFILE_MODE 0644

static int save_open(struct replacement *file, const char *path)
{
	int err = store_check();

	if (!err && (err = replacement_open(file, path, STORE_MODE)))
		log_error(
			"cannot write to %s: %s. Give --save a file in a folder that can be written",
			path, strerror(-err));
	return err;
}

static int save_profile(struct replacement *file, const char *path, const struct profile *profile)
{
	int err = store_write(file->file, profile);

	if (!err && (err = replacement_commit(file)))
		log_error(
			"cannot save to %s, which is left as it was: %s. Free some space, or give --save another place",
			path, strerror(-err));
	return err;
}

static int check_paths(const struct options *options)
{
	const char *output = options->output, *save = options->save;

	if (save && (!strcmp(save, "-") ||
		     (output && (!strcmp(save, output) || is_same_file(save, output)))))
		return fail(-EINVAL, "--save needs a file of its own. Give it another name");
	vec_for_each(input, &options->inputs) {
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
	return err ? fail(err,
			  "cannot write to %s: %s. Give --output a file in a folder that can be written",
			  path, strerror(-err)) :
		     0;
}

/*
 * So that a collector never reads half a file. The metrics add up, so the next interval's file makes
 * up for one that could not be written: only the last one's failure is an error.
 */
static int replace_textfile(struct report_sink *sink, const struct result *result)
{
	const struct options *options = sink->options;
	struct replacement file;
	int err = replacement_open(&file, options->output, TEXTFILE_MODE);
	FILE *out = err ? must(fopencookie(NULL, "w", (cookie_io_functions_t){})) : file.file;

	/* Also with nowhere to go, since writing is what adds the interval to the metrics. */
	report_write(out, options->format, result, &sink->report);
	if (err)
		fclose(out);
	else
		err = replacement_commit(&file);
	if (err && !result->profile->is_interval)
		return fail(
			err,
			"cannot write to %s, which is left as it was: %s. Free some space, or give --output another place",
			options->output, strerror(-err));
	if (err && err != sink->textfile_error)
		log_warning(
			"cannot write to %s: %s. Tracing goes on, and each interval tries again",
			options->output, strerror(-err));
	sink->textfile_error = err;
	return 0;
}

int report_sink_open(struct report_sink *sink, const struct options *options)
{
	int err;

	*sink = (struct report_sink){ .options = options, .report = options->report };
	if (options->format->traits & IS_CUMULATIVE) {
		sink->report.metrics = metrics_new();
		sink->replaces = options->output && strcmp(options->output, "-") != 0 &&
				 !starts_with(options->output, "/dev/");
	}
	if (options->report.lines)
		sink->lines =
			line_finder_new(options->symbols.vmlinux, options->mode == MODE_TRACE);
	err = check_paths(options);
	if (!err)
		err = sink->replaces ? check_textfile(options->output) :
				       destination_open(&sink->destination, options->output,
							options->interval);
	if (!err && (options->format->traits & IS_BINARY) && isatty(fileno(sink->destination.file)))
		return fail(-EINVAL, "%s is not for a terminal. Give --output FILE",
			    options->format->name);
	return err ?: options->save ? save_open(&sink->saved, options->save) : 0;
}

void report_sink_close(struct report_sink *sink)
{
	destination_abandon(&sink->destination);
	replacement_abandon(&sink->saved);
	line_finder_free(sink->lines);
	metrics_free(sink->report.metrics);
}

static struct result *run_query(const struct options *options, struct profile *profile)
{
	struct query query = options->query;

	key_list_keep(&query.by, ~options->optional_keys | profile->keys);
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

int report_sink_write(struct report_sink *sink, struct profile *profile)
{
	const struct options *options = sink->options;
	struct result *result = run_query(options, profile);
	int err = 0;

	if (sink->lines)
		add_source_lines(sink->lines, result);
	/* First, since a reader of the report may well go away. */
	if (options->save && filter_needs(&options->query.filter))
		log_warning("%s also holds the waits that this report filters out", options->save);
	if (options->save)
		err = save_profile(&sink->saved, options->save, profile);
	err = (sink->replaces ? replace_textfile : write_output)(sink, result) ?: err;
	sink->report.follows_another = true;
	sink->report.notes_told = profile->notes.nr;
	result_free(result);
	return err;
}
