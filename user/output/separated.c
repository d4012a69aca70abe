// SPDX-License-Identifier: BSD-2-Clause
/* perf's CSV dialect, for -x. It has no quoting, so a separator within a name is escaped. */
#include <inttypes.h>
#include <sys/param.h>

#include "output/cells.h"
#include "output/columns.h"
#include "output/debug.h"
#include "output/holding.h"
#include "output/report.h"

static void write_text(FILE *out, const char *text, const char *separator)
{
	char escaped[ESCAPED_CELL_SIZE];

	fputs(text_escape(escaped, sizeof(escaped), text, (char[]){ separator[0], '\0' }), out);
}

static void write_frames(FILE *out, const struct stack *stack, const char *separator)
{
	const struct frame *const *frames;
	uint32_t nr = shown_frames(stack, &frames);
	char buffer[CELL_SIZE];

	for (uint32_t i = 0; i < nr; i++) {
		fprintf(out, "%s%#" PRIx64 " ", i ? ": " : "", frames[i]->address);
		write_text(out, frame_text(frames[i], buffer), separator);
	}
}

static void write_heading(FILE *out, const struct result *result, const struct columns *columns,
			  const struct report_options *options)
{
	fputs("# output: ", out);
	for (unsigned int i = 0; i < options->fields.nr; i++)
		fprintf(out, "%s%s ", field_info(options->fields.fields[i])->heading,
			options->separator);
	for (size_t i = 0; i < columns->nr; i++)
		fprintf(out, "%s%s%s", i ? options->separator : "", i ? " " : "",
			columns->items[i].heading);
	for_each_key_in(key, columns->stacks)
		fprintf(out, "%s %s", options->separator, column_name(key, 0).heading);
	fputc('\n', out);
}

static void write_row(FILE *out, const struct result *result, const struct row *row,
		      const struct columns *columns, const struct report_options *options)
{
	const char *separator = options->separator;
	char buffer[CELL_SIZE];

	for (unsigned int i = 0; i < options->fields.nr; i++) {
		write_plain_field(out, result, options->fields.fields[i], &row->stats);
		fprintf(out, "%s ", separator);
	}
	for (size_t i = 0; i < columns->nr; i++) {
		if (i)
			fprintf(out, "%s ", separator);
		write_text(out, column_text(&columns->items[i], &row->subject, buffer), separator);
	}
	for_each_key_in(key, columns->stacks) {
		fprintf(out, "%s ", separator);
		write_frames(out, key_get(key, &row->subject).stack, separator);
	}
	fputc('\n', out);
}

static void write_blocked(FILE *out, const struct row *task, const char *separator)
{
	fprintf(out, "# blocked, start unknown: at_least=%" PRIu64 "%s ended=%d%s pid=%d%s comm=",
		task->stats.total, separator, !task->stats.unfinished, separator,
		task->subject.thread->pid, separator);
	write_text(out, task->subject.thread->comm, separator);
	fprintf(out, "%s in=", separator);
	write_text(out, task->subject.function, separator);
	fprintf(out, "%s stacktrace=", separator);
	write_frames(out, task->subject.stack, separator);
	fputc('\n', out);
}

static void write_slow(FILE *out, const struct slow *slow, bool with_holder, const char *separator)
{
	char buffer[CELL_SIZE];
	struct columns columns;

	columns_of_slow(&columns, with_holder);
	fprintf(out, "# slowest: start=%s%s wait=%" PRIu64 "%s unfinished=%d",
		start_text(slow, buffer), separator, slow->length, separator, slow->unfinished);
	for (size_t i = 0; i < columns.nr; i++) {
		fprintf(out, "%s %s=", separator, columns.items[i].machine_name);
		write_text(out, column_text(&columns.items[i], &slow->subject, buffer), separator);
	}
	fprintf(out, "%s stacktrace=", separator);
	write_frames(out, slow->subject.stack, separator);
	fputc('\n', out);
}

static void write_rows(FILE *out, const struct result *result, const struct report_options *options)
{
	struct columns columns;

	columns_of(&columns, &result->by, options->lines ? WITH_SOURCE : 0);
	if (!options->quiet)
		write_heading(out, result, &columns, options);
	vec_for_each(row, &result->rows) {
		write_row(out, result, row, &columns, options);
		if (row->stats.unfinished && !options->quiet)
			fprintf(out, "# unfinished: %" PRIu64 "\n", row->stats.unfinished);
		if (row->stats.estimated && !result_has_holders(result) && !options->quiet)
			fprintf(out, "# estimated: %" PRIu64 "\n", row->stats.estimated);
		if (result_has_holders(result) && !options->quiet) {
			fputs("# holder: ", out);
			write_known_holding(out, row);
			fputc('\n', out);
		}
		if (options->histograms) {
			fputs("# histogram: ", out);
			write_plain_histogram(out, &row->stats.histogram);
			fputc('\n', out);
		}
	}
}

void write_separated(FILE *out, const struct result *result, const struct report_options *options)
{
	size_t nr_blocked = MIN(result->blocked.nr, result->query.limit ?: SIZE_MAX);
	char date[DATE_TEXT_SIZE];

	if (options->in_intervals)
		fprintf(out, "# interval: timestamp=%s%s duration=%" PRIu64 "\n",
			end_text(result, date), options->separator, result->profile->duration);
	write_rows(out, result, options);
	vec_for_each(slow, &result->slowest)
		write_slow(out, slow, result_has_holders(result), options->separator);
	if (options->quiet)
		return;
	if (result->sites) {
		fputs("# === owner stack trace ===\n", out);
		write_rows(out, result->sites, options);
	}
	for (size_t i = 0; i < nr_blocked; i++)
		write_blocked(out, &result->blocked.items[i], options->separator);
	if (nr_blocked < result->blocked.nr)
		fprintf(out, "# more blocked: %zu\n", result->blocked.nr - nr_blocked);
	vec_for_each(note, &result->profile->notes) {
		fputs("# note: ", out);
		write_text(out, note->text, "");
		fputc('\n', out);
	}
	write_debug_lines(out, result->profile, options);
}
