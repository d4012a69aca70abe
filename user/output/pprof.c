// SPDX-License-Identifier: BSD-2-Clause
/*
 * A gzipped Profile message of pprof's profile.proto. It needs only varints and nested messages, so
 * encoding it by hand is less code than using a protobuf library.
 */
#include <zlib.h>

#include "output/columns.h"
#include "output/report.h"

/* The field numbers of profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_TYPE
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE
};
enum {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

#define KERNEL_MAPPING 1
#define GZIP_WINDOW    (16 + MAX_WBITS)

struct message {
	unsigned char *items;
	size_t nr, room;
};

struct pprof {
	struct message profile;
	bool labels_are_identifiers;
	struct map strings, functions, locations, mappings; /* the values are ids, from 1 */
};

static void put_varint(struct message *message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		vec_push(message, value | 0x80);
	vec_push(message, value);
}

static void put_number(struct message *message, unsigned int field, uint64_t value)
{
	put_varint(message, field << 3 | WIRE_VARINT);
	put_varint(message, value);
}

static void put_bytes(struct message *message, unsigned int field, const void *bytes, size_t size)
{
	put_varint(message, field << 3 | WIRE_BYTES);
	put_varint(message, size);
	for (size_t i = 0; i < size; i++)
		vec_push(message, ((const unsigned char *)bytes)[i]);
}

/* Frees @part. */
static void put_message(struct message *message, unsigned int field, struct message *part)
{
	put_bytes(message, field, part->items, part->nr);
	vec_free(part);
}

static uint64_t string_index(struct pprof *pprof, const char *raw)
{
	char text[ESCAPED_CELL_SIZE];
	size_t size = strlen(text_escape(text, sizeof(text), raw, ""));
	void **number = map_at(&pprof->strings, text, size);

	if (!*number) {
		*number = (void *)pprof->strings.nr;
		put_bytes(&pprof->profile, PROFILE_STRING, text, size);
	}
	return (uintptr_t)*number - 1;
}

static void put_pair(struct pprof *pprof, struct message *message, unsigned int field,
		     const char *first, const char *second)
{
	struct message pair = {};

	/* A ValueType and a Label both start with two strings. */
	put_number(&pair, 1, string_index(pprof, first));
	put_number(&pair, 2, string_index(pprof, second));
	put_message(message, field, &pair);
}

static void put_line(struct pprof *pprof, struct message *location,
		     const struct source_line *source)
{
	const uint64_t names[] = { string_index(pprof, source->function),
				   string_index(pprof, source->file) };
	void **id = map_at(&pprof->functions, names, sizeof(names));
	struct message function = {}, line = {};

	if (!*id) {
		*id = (void *)pprof->functions.nr;
		put_number(&function, FUNCTION_ID, (uintptr_t)*id);
		put_number(&function, FUNCTION_NAME, names[0]);
		put_number(&function, FUNCTION_SYSTEM_NAME, names[0]);
		put_number(&function, FUNCTION_FILE, names[1]);
		put_message(&pprof->profile, PROFILE_FUNCTION, &function);
	}
	put_number(&line, LINE_FUNCTION, (uintptr_t)*id);
	put_number(&line, LINE_NUMBER, source->line);
	put_message(location, LOCATION_LINE, &line);
}

/* A user frame's address is relative to its file, so the file's mapping starts at 0. */
static uint64_t mapping_id(struct pprof *pprof, const struct object_file *file)
{
	struct message mapping = {};
	void **id;

	if (!file)
		return KERNEL_MAPPING;
	id = map_at_number(&pprof->mappings, (uintptr_t)file);
	if (*id)
		return (uintptr_t)*id;
	*id = (void *)(KERNEL_MAPPING + pprof->mappings.nr);
	put_number(&mapping, MAPPING_ID, (uintptr_t)*id);
	put_number(&mapping, MAPPING_LIMIT, INT64_MAX);
	put_number(&mapping, MAPPING_FILE, string_index(pprof, file->path));
	put_number(&mapping, MAPPING_BUILD_ID, string_index(pprof, file->build_id ?: ""));
	put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	put_message(&pprof->profile, PROFILE_MAPPING, &mapping);
	return (uintptr_t)*id;
}

/* The location id of @frame, or of @placeholder if @frame is NULL. */
static uint64_t location_id(struct pprof *pprof, const struct frame *frame, const char *placeholder)
{
	void **id =
		map_at_number(&pprof->locations, frame ? (uintptr_t)frame : (uintptr_t)placeholder);
	struct message location = {};
	char buffer[LABEL_SIZE];

	if (*id)
		return (uintptr_t)*id;
	*id = (void *)pprof->locations.nr;
	put_number(&location, LOCATION_ID, (uintptr_t)*id);
	put_number(&location, LOCATION_MAPPING, mapping_id(pprof, frame ? frame->file : NULL));
	put_number(&location, LOCATION_ADDRESS, frame ? frame->address : 0);
	if (frame && frame->source) {
		for (uint32_t i = 0; i < frame->source->nr; i++)
			put_line(pprof, &location, &frame->source->lines[i]);
	} else {
		const char *name = frame ? frame_label(frame, buffer) : placeholder;

		put_line(pprof, &location, &(struct source_line){ .function = name, .file = "" });
	}
	put_message(&pprof->profile, PROFILE_LOCATION, &location);
	return (uintptr_t)*id;
}

static const char *label_name(const struct pprof *pprof, enum key key, char buffer[LABEL_SIZE])
{
	snprintf(buffer, LABEL_SIZE, "%s", key_title(key == KEY_CLASS ? KEY_LOCK : key));
	for (char *dash = buffer; pprof->labels_are_identifiers && (dash = strchr(dash, '-'));)
		*dash = '_';
	return buffer;
}

static void put_sample(struct pprof *pprof, const struct result *result, const struct row *row)
{
	const struct frame *const *frames;
	uint32_t nr = shown_frames(result_stack(result, &row->subject), &frames);
	struct message sample = {};
	char buffer[LABEL_SIZE], name[LABEL_SIZE];

	if (!nr)
		put_number(&sample, SAMPLE_LOCATION,
			   location_id(pprof, NULL,
				       key_placeholder(result_stack_key(result), &row->subject)));
	for (uint32_t i = 0; i < nr; i++)
		put_number(&sample, SAMPLE_LOCATION, location_id(pprof, frames[i], NULL));
	put_number(&sample, SAMPLE_VALUE, row->stats.count);
	put_number(&sample, SAMPLE_VALUE, stats_own_time(&row->stats));
	for_each_key(key, &result->by) {
		if ((KEY_BIT(*key) & (STACK_KEYS | SITE_KEYS)) ||
		    (*key == KEY_LOCK && key_list_has(&result->by, KEY_CLASS)))
			continue;
		put_pair(pprof, &sample, SAMPLE_LABEL, label_name(pprof, *key, name),
			 key_label(*key, &row->subject, buffer));
	}
	if (row->stats.estimated)
		put_pair(pprof, &sample, SAMPLE_LABEL, "estimated", "yes");
	put_message(&pprof->profile, PROFILE_SAMPLE, &sample);
}

static void put_description(struct pprof *pprof, const struct profile *profile)
{
	const struct run *run = profile->runs.nr == 1 ? profile->runs.items : NULL;
	struct message *message = &pprof->profile, mapping = {};

	string_index(pprof, "");
	put_pair(pprof, message, PROFILE_SAMPLE_TYPE, "contentions", "count");
	put_pair(pprof, message, PROFILE_SAMPLE_TYPE, "delay", "nanoseconds");
	put_pair(pprof, message, PROFILE_PERIOD_TYPE, "contentions", "count");
	put_number(message, PROFILE_PERIOD, 1);
	put_number(message, PROFILE_DEFAULT_TYPE, string_index(pprof, "delay"));
	put_number(message, PROFILE_TIME, run ? run->start : 0);
	put_number(message, PROFILE_DURATION, profile->duration);
	vec_for_each(note, &profile->notes)
		put_number(message, PROFILE_COMMENT, string_index(pprof, note->text));

	put_number(&mapping, MAPPING_ID, KERNEL_MAPPING);
	put_number(&mapping, MAPPING_FILE, string_index(pprof, "[kernel.kallsyms]"));
	put_number(&mapping, MAPPING_BUILD_ID, string_index(pprof, run ? run->build_id : ""));
	put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	put_message(message, PROFILE_MAPPING, &mapping);
}

static void write_gzipped(FILE *out, const struct message *message)
{
	z_stream stream = { .next_in = message->items, .avail_in = message->nr };
	unsigned char chunk[1 << 14];
	int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
				  MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);

	if (status != Z_OK)
		must(NULL);
	while (status == Z_OK) {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, Z_FINISH);
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
	}
	deflateEnd(&stream);
}

void write_pprof(FILE *out, const struct result *result, const struct report_options *options)
{
	struct pprof pprof = { .labels_are_identifiers = options->labels_are_identifiers };

	put_description(&pprof, result->profile);
	vec_for_each(row, &result->rows)
		put_sample(&pprof, result, row);
	write_gzipped(out, &pprof.profile);
	vec_free(&pprof.profile);
	map_free(&pprof.strings);
	map_free(&pprof.functions);
	map_free(&pprof.locations);
	map_free(&pprof.mappings);
}
