// SPDX-License-Identifier: BSD-2-Clause
/* The report for people, laid out as perf's. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/units.h"
#include "output/columns.h"
#include "output/debug.h"

#define MIN_KEY_WIDTH	 10
#define ADDRESS_WIDTH	 16
#define MIN_SPIN_SAMPLES 5
#define BAR_WIDTH	 40

struct table {
	FILE *out;
	const struct result *result;
	const struct field_list *fields;
	struct columns columns;
	size_t widths[ARRAY_SIZE(((struct columns *)0)->items)];
};

static int field_width(enum field field)
{
	return field_info(field)->unit == UNIT_NS ? 12 : 10;
}

static void write_field(const struct table *table, enum field field, const struct stats *stats)
{
	uint64_t value = field_value(field, stats);
	int width = field_width(field);
	char time[TIME_TEXT_SIZE];

	switch (field_info(field)->unit) {
	case UNIT_COUNT:
		fprintf(table->out, "%*" PRIu64 " ", width, value);
		break;
	case UNIT_NS:
		fprintf(table->out, "%*s ", width, format_time(time, value));
		break;
	case UNIT_SHARE:
		fprintf(table->out, "%*.2f %% ", width - 2, result_share(table->result, value));
		break;
	}
}

static bool has_family_after(const struct table *table, size_t i)
{
	return i + 1 < table->columns.nr && table->columns.items[i + 1].kind == COLUMN_FAMILY;
}

/* The text of column @i for @row, or its heading if that is NULL. */
static const char *key_text(const struct table *table, size_t i, const struct row *row,
			    char text[ESCAPED_CELL_SIZE])
{
	const struct column *column = &table->columns.items[i];
	char buffer[CELL_SIZE];
	const char *family;

	if (!row)
		return column->heading;
	text_escape(text, ESCAPED_CELL_SIZE - 32, column->cell(&row->subject, buffer), "");
	family = has_family_after(table, i) ? column[1].cell(&row->subject, buffer) : "";
	if (*family)
		sprintf(text + strlen(text), " (%s)", family);
	return text;
}

static void measure(struct table *table)
{
	char text[ESCAPED_CELL_SIZE];

	for (size_t i = 0; i < table->columns.nr; i++) {
		enum column_kind kind = table->columns.items[i].kind;
		bool last = i + 1 + has_family_after(table, i) == table->columns.nr;
		size_t *width = &table->widths[i];

		*width = kind == COLUMN_ADDRESS ? ADDRESS_WIDTH : MIN_KEY_WIDTH;
		if (kind == COLUMN_TEXT && last)
			*width = 0;
		else if (kind == COLUMN_TEXT || kind == COLUMN_WORD)
			vec_for_each(row, &table->result->rows)
				*width = MAX(*width, text_width(key_text(table, i, row, text)));
	}
}

static void write_keys(const struct table *table, const struct row *row)
{
	char buffer[ESCAPED_CELL_SIZE];

	for (size_t i = 0; i < table->columns.nr; i += 1 + has_family_after(table, i)) {
		const char *text = key_text(table, i, row, buffer);
		int padding = (int)(MAX(table->widths[i], text_width(text)) - text_width(text));

		fputs(i ? "   " : "  ", table->out);
		if (table->columns.items[i].kind == COLUMN_TEXT)
			fprintf(table->out, "%s%*s", text, padding, "");
		else
			fprintf(table->out, "%*s%s", padding, "", text);
	}
}

/* A line for each doubling: finer bars would be too many to take in. */
static void write_histogram(FILE *out, const struct histogram *histogram)
{
	uint64_t counts[1 + NR_BUCKETS / BUCKETS_PER_OCTAVE] = {}, most = 1;
	unsigned int first = ARRAY_SIZE(counts), last = 0;

	for (unsigned int i = 0; i < histogram->nr; i++) {
		last = (histogram->first + i + BUCKETS_PER_OCTAVE - 1) / BUCKETS_PER_OCTAVE;
		first = MIN(first, last);
		counts[last] += histogram->counts[i];
		most = MAX(most, counts[last]);
	}
	for (unsigned int line = first; line <= last; line++) {
		unsigned int end = 1 + line * BUCKETS_PER_OCTAVE;
		uint64_t length = (counts[line] * BAR_WIDTH + most - 1) / most;
		char from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE];

		fprintf(out, "\t%12s .. %9s %10" PRIu64 " |",
			format_time(from, line ? bucket_start(end - BUCKETS_PER_OCTAVE) : 0),
			format_time(to, bucket_start(end)), counts[line]);
		for (uint64_t i = 0; i < BAR_WIDTH; i++)
			fputc(i < length ? '#' : ' ', out);
		fputs("|\n", out);
	}
	fputc('\n', out);
}

static void write_source(FILE *out, const struct source *source)
{
	char function[ESCAPED_CELL_SIZE], file[ESCAPED_CELL_SIZE];

	for (uint32_t i = 0; source && i < source->nr; i++)
		fprintf(out, "\t\t\t    %s at %s:%d%s\n",
			text_escape(function, sizeof(function), source->lines[i].function, ""),
			text_escape(file, sizeof(file), source->lines[i].file, ""),
			source->lines[i].line, i + 1 < source->nr ? " (inlined)" : "");
}

/* The whole stack, or else only its caller's source, if that is known. */
static void write_stack(FILE *out, const struct stack *stack, bool whole)
{
	char buffer[CELL_SIZE], text[ESCAPED_CELL_SIZE];

	if (stack && !whole)
		write_source(out, stack->frames[stack->caller]->source);
	for (uint32_t i = stack ? stack->shown : 0; stack && whole && i < stack->nr; i++) {
		fprintf(out, "\t\t\t%#" PRIx64 "  %s\n", stack->frames[i]->address,
			text_escape(text, sizeof(text), frame_text(stack->frames[i], buffer), ""));
		write_source(out, stack->frames[i]->source);
	}
}

static void write_row(const struct table *table, const struct row *row)
{
	const struct lock *lock = row->subject.lock;
	char text[ESCAPED_CELL_SIZE];

	for (unsigned int i = 0; i < table->fields->nr; i++)
		write_field(table, table->fields->fields[i], &row->stats);
	write_keys(table, row);
	if (key_list_has(&table->result->by, KEY_LOCK) && lock && lock->instance)
		fprintf(table->out, "   %s", text_escape(text, sizeof(text), lock->instance, ""));
	if (row->stats.unfinished)
		fprintf(table->out, "   [%" PRIu64 " unfinished]", row->stats.unfinished);
	fputc('\n', table->out);
	if (key_list_has(&table->result->by, KEY_CALLER))
		write_stack(table->out, row->subject.stack,
			    key_list_has(&table->result->by, KEY_STACK));
}

static void write_heading(const struct table *table)
{
	for (unsigned int i = 0; i < table->fields->nr; i++) {
		enum field field = table->fields->fields[i];

		fprintf(table->out, "%*s ", field_width(field), field_info(field)->heading);
	}
	write_keys(table, NULL);
	fputs("\n\n", table->out);
}

static void write_blocked(FILE *out, const struct result *result)
{
	char time[TIME_TEXT_SIZE], comm[ESCAPED_CELL_SIZE];

	if (!result->blocked.nr)
		return;
	fprintf(out, "\n=== blocked before tracing, start unknown ===\n\n");
	fprintf(out, "%12s   %-13s   %10s   %-16s   %s\n\n", "at least", "now", "pid", "comm",
		"asleep in");
	vec_for_each(task, &result->blocked) {
		bool last = task + 1 == result->blocked.items + result->blocked.nr;

		fprintf(out, "%12s   %-13s   %10d   %-16s   %s\n",
			format_time(time, task->at_least), task->ended ? "woken" : "still blocked",
			task->thread->pid, text_escape(comm, sizeof(comm), task->thread->comm, ""),
			task->function);
		if (last || task[1].stack != task->stack)
			write_stack(out, task->stack, true);
	}
}

/* A few samples say little, and a hundredth of one CPU is not worth a look. */
static bool spinning_matters(const struct result *result)
{
	uint64_t samples = 0;

	vec_for_each(spin, &result->spins)
		samples += spin->samples;
	return samples >= MIN_SPIN_SAMPLES &&
	       result_spin_time(result, samples) >= result->profile->duration / 100;
}

static void write_spinning(FILE *out, const struct result *result)
{
	char time[TIME_TEXT_SIZE], buffer[CELL_SIZE], text[ESCAPED_CELL_SIZE];

	if (!spinning_matters(result))
		return;
	fprintf(out, "\n=== untraced spinning (sampled) ===\n\n");
	fprintf(out, "%12s %10s   %10s   %s\n\n", "est. time", "samples", "type", "caller");
	vec_for_each(spin, &result->spins) {
		const struct subject subject = { .stack = spin->stack };

		fprintf(out, "%12s %10" PRIu64 "   %10s   %s\n",
			format_time(time, result_spin_time(result, spin->samples)), spin->samples,
			lock_type_name(spin->type),
			text_escape(text, sizeof(text),
				    key_placeholder(KEY_CALLER, &subject) ?:
					    frame_text(subject_caller(&subject), buffer),
				    ""));
		write_stack(out, spin->stack, key_list_has(&result->by, KEY_STACK));
	}
}

void write_table(FILE *out, const struct result *result, const struct report_options *options)
{
	struct table table = { .out = out, .result = result, .fields = &options->fields };

	columns_of(&table.columns, &result->by, 0);
	measure(&table);
	if (!options->quiet)
		write_heading(&table);
	vec_for_each(row, &result->rows) {
		write_row(&table, row);
		if (options->histograms)
			write_histogram(out, &row->stats.histogram);
	}
	if (options->quiet)
		return;
	write_spinning(out, result);
	write_blocked(out, result);
	vec_for_each(limit, &result->profile->limits)
		fprintf(out, "\nnote: %s\n", *limit);
	vec_for_each(hint, &result->profile->hints)
		fprintf(out, "\nnote: %s\n", *hint);
	write_debug_section(out, result->profile, options);
}
