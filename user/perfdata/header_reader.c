// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/header_reader.h"

#include <sys/param.h>

#include "base/error.h"
#include "perfdata/records.h"
#include "perfdata/sections.h"

#define PIPE_HEADER_SIZE   16
#define FILE_HEADER_SIZE   104
#define SECTION_SIZE	   16
#define FEATURE_BITS	   256
#define FEATURE_DIR_FORMAT 24

#define RECORD_AGAIN	 "Copy or record it again"
#define DAMAGED_IN(part) "%s is cut short or corrupt, within its " part ". " RECORD_AGAIN

/* The result has @is_short set if it extends past end of file. Valid until the next read. */
static struct bytes read_section(struct input *input, uint64_t offset, uint64_t size)
{
	const void *bytes = NULL;

	if (size <= MAX_SECTION_SIZE && input_seek(input, offset) && size <= input->size - offset)
		bytes = size ? input_take(input, size) : "";
	return (struct bytes){ .at = bytes, .left = bytes ? size : 0, .is_short = !bytes };
}

static int read_attrs(struct perf_header *header, struct input *input, uint64_t each,
		      uint64_t offset, uint64_t size)
{
	if (each < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || !size || size % each)
		return fail(
			-EINVAL,
			"%s is corrupt: its list of events has an impossible size. " RECORD_AGAIN,
			input->name);
	for (uint64_t at = 0; at < size; at += each) {
		struct bytes entry = read_section(input, offset + at, each);
		struct bytes bytes = bytes_take(&entry, each - SECTION_SIZE), ids;
		uint64_t ids_offset = bytes_u64(&entry), ids_size = bytes_u64(&entry);
		struct perf_event_attr attr = {};
		const struct bytes copy = { .at = (void *)&attr, .left = sizeof(attr) };

		if (bytes.left)
			memcpy(&attr, bytes.at, MIN(bytes.left, sizeof(attr)));
		ids = read_section(input, ids_offset, ids_size);
		if (entry.is_short || ids.is_short || !perf_header_add_attr(header, copy, ids))
			return fail(-EINVAL, DAMAGED_IN("list of events"), input->name);
	}
	return 0;
}

/* The data is followed by an offset and size for each feature present, then by their contents. */
static int read_features(struct perf_header *header, struct input *input, const uint64_t *present)
{
	uint64_t at = header->data_offset + header->data_size;

	for (unsigned int feature = 0; feature < FEATURE_BITS; feature++) {
		struct bytes location, bytes;
		uint64_t offset;

		if (!(present[feature / 64] >> feature % 64 & 1))
			continue;
		location = read_section(input, at, SECTION_SIZE);
		at += SECTION_SIZE;
		if (!perf_feature_is_read(feature))
			continue;
		offset = bytes_u64(&location);
		bytes = read_section(input, offset, bytes_u64(&location));
		if (location.is_short || bytes.is_short)
			header->is_cut_short = true;
		else if (!perf_header_add_feature(header, feature, bytes))
			return fail(-EINVAL, "%s is corrupt, in its section %u. " RECORD_AGAIN,
				    input->name, feature);
	}
	return 0;
}

static int read_file_header(struct perf_header *header, struct input *input)
{
	struct bytes bytes =
		read_section(input, PIPE_HEADER_SIZE, FILE_HEADER_SIZE - PIPE_HEADER_SIZE);
	uint64_t each = bytes_u64(&bytes), offset = bytes_u64(&bytes), size = bytes_u64(&bytes);
	uint64_t features[FEATURE_BITS / 64];
	int err;

	header->data_offset = bytes_u64(&bytes);
	header->data_size = bytes_u64(&bytes);
	bytes_take(&bytes, SECTION_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		features[i] = bytes_u64(&bytes);
	if (bytes.is_short || header->data_offset > input->size)
		return fail(-EINVAL, DAMAGED_IN("header"), input->name);

	header->is_directory = features[0] >> FEATURE_DIR_FORMAT & 1;
	/* If perf was killed, it never filled in the size. */
	if (!header->data_size || header->data_size > input->size - header->data_offset) {
		header->is_cut_short = true;
		header->data_size = 0;
	}
	err = read_attrs(header, input, each, offset, size);
	if (!err && header->data_size)
		err = read_features(header, input, features);
	if (err)
		return err;
	return input_seek(input, header->data_offset) ? 0 : -EIO;
}

/* With --overwrite or --tail-synthesize the events are described last, which takes two passes. */
static int start_pipe(struct perf_header *header, struct input *input)
{
	const unsigned char *start = input_peek(input, PIPE_HEADER_SIZE + sizeof(uint32_t));
	int err = 0;

	if (start && load_number(start + PIPE_HEADER_SIZE, sizeof(uint32_t)) != RECORD_ATTR)
		err = input_make_seekable(input);
	header->data_offset = PIPE_HEADER_SIZE;
	if (err)
		return err;
	return input_skip(input, PIPE_HEADER_SIZE) ? 0 : -EIO;
}

int perf_header_read(struct perf_header *header, struct input *input)
{
	struct bytes start = { .at = input_peek(input, PIPE_HEADER_SIZE),
			       .left = PIPE_HEADER_SIZE };
	uint64_t size = start.at ? bytes_number_at(start, strlen(PERF_MAGIC), sizeof(size)) : 0;
	int err;

	*header = (struct perf_header){ .is_pipe = size == PIPE_HEADER_SIZE };
	if (header->is_pipe)
		return start_pipe(header, input);
	if (size < FILE_HEADER_SIZE)
		return fail(-EINVAL, DAMAGED_IN("header"), input->name);
	err = input_make_seekable(input);
	if (err)
		return err;
	return read_file_header(header, input);
}
