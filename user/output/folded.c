// SPDX-License-Identifier: BSD-2-Clause
/* Folded stacks for flame graph tools: root first, the lock as the leaf, and nanoseconds. */
#include <inttypes.h>

#include "output/columns.h"
#include "output/report.h"

/* The keys that form the stack and the leaf. Other keys are prepended as root frames. */
#define PATH_KEYS (STACK_KEYS | SITE_KEYS | KEY_BIT(KEY_TYPE) | KEY_BIT(KEY_CLASS))

static void write_name(FILE *out, const char *name, const char *after)
{
	char text[ESCAPED_CELL_SIZE];

	fprintf(out, "%s%s", text_escape(text, sizeof(text), name, ";"), after);
}

static void write_frame(FILE *out, const struct frame *frame)
{
	char buffer[LABEL_SIZE];

	write_name(out, frame_label(frame, buffer), ";");
	for (uint32_t i = frame->source ? frame->source->nr - 1 : 0; i-- > 0;)
		write_name(out, frame->source->lines[i].function, "_[i];");
}

static void write_path(FILE *out, const struct result *result, const struct subject *subject)
{
	enum key stack_key = result_stack_key(result);
	const struct frame *const *frames;
	uint32_t nr = shown_frames(result_stack(result, subject), &frames);
	char buffer[LABEL_SIZE];

	for_each_key(key, &result->by)
		if (!(KEY_BIT(*key) & PATH_KEYS))
			write_name(out, key_label(*key, subject, buffer), ";");
	if (!nr)
		write_name(out, key_label(stack_key, subject, buffer), ";");
	while (nr--)
		write_frame(out, frames[nr]);
	if (key_list_has(&result->by, KEY_CLASS))
		write_name(out, key_label(KEY_CLASS, subject, buffer), " ");
	fprintf(out, "(%s)", key_label(KEY_TYPE, subject, buffer));
}

/* Rows that differ only in frame offsets are merged into one line. */
void write_folded(FILE *out, const struct result *result, const struct report_options *options)
{
	vec(struct line {
		char *path;
		uint64_t time;
	}) lines = {};
	struct map indexes = {};

	vec_for_each(row, &result->rows) {
		char *path;
		size_t size;
		FILE *text = must(open_memstream(&path, &size));
		void **slot;

		write_path(text, result, &row->subject);
		fclose(text);
		slot = map_at(&indexes, path, size);
		if (*slot) {
			free(path);
		} else {
			vec_push(&lines, (struct line){ .path = path });
			*slot = (void *)lines.nr;
		}
		lines.items[(size_t)*slot - 1].time += stats_own_time(&row->stats);
	}
	vec_for_each(line, &lines) {
		fprintf(out, "%s %" PRIu64 "\n", line->path, line->time);
		free(line->path);
	}
	vec_free(&lines);
	map_free(&indexes);
}
