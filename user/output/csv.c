// SPDX-License-Identifier: BSD-2-Clause
/* CSV as in RFC 4180: a heading and rows, and nothing else. */
#include <inttypes.h>

#include "output/cells.h"
#include "output/columns.h"
#include "output/holding.h"
#include "output/report.h"

static void write_stack(FILE *out, const struct stack *stack)
{
	const struct frame *const *frames = NULL;
	uint32_t nr = shown_frames(stack, &frames);
	char buffer[CELL_SIZE], text[ESCAPED_CELL_SIZE];

	fputs(",\"", out);
	for (uint32_t i = 0; i < nr; i++) {
		const char *name = frame_text(frames[i], buffer);

		if (i)
			fputs(" < ", out);
		else if (is_formula(name))
			fputc('\'', out);
		write_quoted_part(out, text_escape(text, sizeof(text), name, ";=@"));
	}
	fputc('"', out);
}

/* It is the last column, so that the others keep their positions. */
static bool adds_estimates(const struct result *result, const struct report_options *options)
{
	return options->has_default_fields && (result->profile->keys & KEY_BIT(KEY_USER_CALLER));
}

static void write_row(FILE *out, const struct result *result, const struct row *row,
		      const struct columns *columns, const struct report_options *options)
{
	char buffer[CELL_SIZE];

	if (options->in_intervals)
		fprintf(out, "%s,%" PRIu64 ",", end_text(result, buffer), row->stats.open);
	for (unsigned int i = 0; i < options->fields.nr; i++) {
		fputs(i ? "," : "", out);
		write_plain_field(out, result, options->fields.fields[i], &row->stats);
	}
	for (size_t i = 0; i < columns->nr; i++) {
		const char *cell = column_text(&columns->items[i], &row->subject, buffer);

		fputc(',', out);
		/* Bare hex digits can look like a number to a spreadsheet. */
		if (columns->items[i].kind == COLUMN_ADDRESS && row->subject.lock)
			fprintf(out, "0x%s", cell);
		else if (columns->items[i].kind == COLUMN_NUMBER)
			fputs(*cell == '-' ? "" : cell, out);
		else if (columns->items[i].kind != COLUMN_ADDRESS)
			write_csv_text(out, cell);
	}
	for_each_key_in(key, columns->stacks)
		write_stack(out, key_get(key, &row->subject).stack);
	if (result_has_holders(result))
		fprintf(out, ",%s", row_evidence(row) ?: "");
	if (options->histograms) {
		fputc(',', out);
		write_plain_histogram(out, &row->stats.histogram);
	}
	if (adds_estimates(result, options))
		fprintf(out, ",%" PRIu64, row->stats.estimated);
	fputs(CSV_LINE_END, out);
}

void write_csv(FILE *out, const struct result *result, const struct report_options *options)
{
	struct columns columns;

	columns_of(&columns, &result->by, WITH_INSTANCE | (options->lines ? WITH_SOURCE : 0));
	if (!options->quiet && !options->follows_another) {
		fputs(options->in_intervals ? "timestamp,open_ns," : "", out);
		for (unsigned int i = 0; i < options->fields.nr; i++)
			fprintf(out, "%s%s", i ? "," : "",
				field_info(options->fields.fields[i])->machine_name);
		for (size_t i = 0; i < columns.nr; i++)
			fprintf(out, ",%s", columns.items[i].machine_name);
		for_each_key_in(key, columns.stacks)
			fprintf(out, ",%s", column_name(key, 0).machine_name);
		fprintf(out, "%s%s%s" CSV_LINE_END, result_has_holders(result) ? ",evidence" : "",
			options->histograms ? ",histogram" : "",
			adds_estimates(result, options) ? ",estimated_ns" : "");
	}
	vec_for_each(row, &result->rows)
		write_row(out, result, row, &columns, options);
}
