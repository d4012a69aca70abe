// SPDX-License-Identifier: BSD-2-Clause
/* perf's CSV dialect, for -x. It has no quoting, so a separator within a name is escaped. */
#include <inttypes.h>

#include "output/cells.h"
#include "output/columns.h"
#include "output/debug.h"

static void write_text(FILE *out, const char *text, const char *separator)
{
	char escaped[ESCAPED_CELL_SIZE];

	fputs(text_escape(escaped, sizeof(escaped), text, (char[]){ separator[0], '\0' }), out);
}

static void write_frames(FILE *out, const struct frame *const *frames, uint32_t nr,
			 const char *separator)
{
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
	if (key_list_has(&result->by, KEY_STACK))
		fprintf(out, "%s stacktrace", options->separator);
	fputc('\n', out);
}

static void write_row(FILE *out, const struct result *result, const struct row *row,
		      const struct columns *columns, const struct report_options *options)
{
	const struct frame *const *frames = NULL;
	uint32_t nr_frames = row_frames(result, row, &frames);
	const char *separator = options->separator;
	char buffer[CELL_SIZE];

	for (unsigned int i = 0; i < options->fields.nr; i++) {
		write_plain_field(out, result, options->fields.fields[i], &row->stats);
		fprintf(out, "%s ", separator);
	}
	for (size_t i = 0; i < columns->nr; i++) {
		if (i)
			fprintf(out, "%s ", separator);
		write_text(out, columns->items[i].cell(&row->subject, buffer), separator);
	}
	if (key_list_has(&result->by, KEY_STACK))
		fprintf(out, "%s ", separator);
	write_frames(out, frames, nr_frames, separator);
	fputc('\n', out);
}

static void write_blocked(FILE *out, const struct blocked *task, const char *separator)
{
	fprintf(out, "# blocked, start unknown: at_least=%" PRIu64 "%s ended=%d%s pid=%d%s comm=",
		task->at_least, separator, task->ended, separator, task->thread->pid, separator);
	write_text(out, task->thread->comm, separator);
	fprintf(out, "%s in=%s%s stacktrace=", separator, task->function, separator);
	if (task->stack)
		write_frames(out, task->stack->frames + task->stack->shown,
			     task->stack->nr - task->stack->shown, separator);
	fputc('\n', out);
}

void write_separated(FILE *out, const struct result *result, const struct report_options *options)
{
	struct columns columns;

	columns_of(&columns, &result->by, options->lines ? WITH_SOURCE : 0);
	if (!options->quiet)
		write_heading(out, result, &columns, options);
	vec_for_each(row, &result->rows) {
		write_row(out, result, row, &columns, options);
		if (row->stats.unfinished && !options->quiet)
			fprintf(out, "# unfinished: %" PRIu64 "\n", row->stats.unfinished);
		if (options->histograms) {
			fputs("# histogram: ", out);
			write_plain_histogram(out, &row->stats.histogram);
			fputc('\n', out);
		}
	}
	if (options->quiet)
		return;
	vec_for_each(task, &result->blocked)
		write_blocked(out, task, options->separator);
	vec_for_each(limit, &result->profile->limits)
		fprintf(out, "# note: %s\n", *limit);
	write_debug_lines(out, result->profile, options);
}
