// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/records.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/error.h"
#include "perfdata/formats.h"
#include "perfdata/sections.h"
#include "perfdata/unpacker.h"

#define HEAD_SIZE sizeof(struct perf_event_header)

/* A PERF_RECORD_MMAP2 identifies its file either by device and inode, or by build ID. */
#define IDENTITY_SIZE 24
#define MAX_BUILD_ID  20

bool record_read_mmap(const struct record *record, struct mmap_record *map)
{
	struct bytes body = record->body, identity = {};

	*map = (struct mmap_record){};
	map->pid = (int32_t)bytes_u64(&body); /* the upper half is the tid */
	map->start = bytes_u64(&body);
	map->size = bytes_u64(&body);
	map->offset = bytes_u64(&body);
	if (record->type == PERF_RECORD_MMAP2) {
		identity = bytes_take(&body, IDENTITY_SIZE);
		bytes_u64(&body); /* protection and flags */
	}
	map->path = bytes_string(&body);
	if (identity.left && (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		map->build_id.at = identity.at + sizeof(uint32_t);
		map->build_id.left = MIN(identity.at[0], MAX_BUILD_ID);
	} else {
		map->inode = bytes_number_at(identity, sizeof(uint64_t), sizeof(uint64_t));
	}
	return !body.is_short;
}

int perf_records_reject(const struct perf_records *records, const char *why)
{
	return fail(-EINVAL, "%s is corrupt before byte %" PRIu64 ": %s. Copy or record it again",
		    records->input->name, records->input->position, why);
}

void perf_records_free(struct perf_records *records)
{
	unpacker_free(records->unpacker);
	records->unpacker = NULL;
}

int perf_records_rewind(struct perf_records *records)
{
	records->described = MAX(records->described, records->input->position);
	perf_records_free(records);
	if (input_seek(records->input, records->start))
		return 0;
	return fail(-EIO, "cannot read %s a second time. Copy it to a regular file",
		    records->input->name);
}

static size_t size_in(const void *head)
{
	return bytes_number_at((struct bytes){ .at = head, .left = HEAD_SIZE },
			       offsetof(struct perf_event_header, size), 2);
}

static int split(struct perf_records *records, const void *start, size_t size,
		 struct record *record)
{
	struct bytes bytes = { .at = start, .left = size };

	record->type = bytes_u32(&bytes);
	record->misc = bytes_u16(&bytes);
	bytes_take(&bytes, sizeof(uint16_t)); /* the size */
	record->body = bytes;
	if (bytes.is_short || !record->type)
		return perf_records_reject(records, "a record has no size or no type");
	return 1;
}

/* One record can span several compressed records. */
static int next_unpacked(struct perf_records *records, struct record *record)
{
	const void *head = unpacker_peek(records->unpacker, HEAD_SIZE);
	size_t size = head ? size_in(head) : 0;
	const void *bytes = head ? unpacker_take(records->unpacker, size) : NULL;

	if (unpacker_error(records->unpacker))
		return perf_records_reject(records, unpacker_error(records->unpacker));
	return bytes ? split(records, bytes, size, record) : 0;
}

static int cut_short(struct perf_records *records)
{
	records->is_cut = records->header->is_cut_short = true;
	return records->input->error;
}

/* The file ends within the payload that follows a record. */
static int payload_cut_short(struct perf_records *records)
{
	int err = cut_short(records);

	return err ? err : -ENODATA;
}

static int next_stored(struct perf_records *records, struct record *record)
{
	struct input *input = records->input;
	uint64_t end = records->size ? records->start + records->size : UINT64_MAX;
	const void *head, *bytes;
	size_t size;

	if (input->position >= end || !input_peek(input, 1)) {
		if (records->unpacker && unpacker_peek(records->unpacker, 1))
			return cut_short(records);
		return input->error;
	}
	head = input_peek(input, HEAD_SIZE);
	size = head ? size_in(head) : 0;
	bytes = head ? input_take(input, size) : NULL;
	if (!bytes)
		return cut_short(records);
	if (input->position > end)
		return perf_records_reject(records, "a record runs past the end of the data");
	return split(records, bytes, size, record);
}

static int add_tracing_data(struct perf_records *records, size_t size)
{
	const void *bytes;

	if (size > MAX_SECTION_SIZE)
		return perf_records_reject(records, "the tracing data has an impossible size");
	bytes = input_take(records->input, size);
	if (!bytes)
		return payload_cut_short(records);
	if (!perf_formats_read(records->header, (struct bytes){ .at = bytes, .left = size }))
		return perf_records_reject(records, "the tracing data is malformed");
	return 0;
}

static int add_compressed(struct perf_records *records, struct record *record)
{
	struct bytes body = record->body;

	if (record->type == RECORD_COMPRESSED2)
		body = bytes_take(&body, bytes_u64(&body));
	if (!records->unpacker)
		records->unpacker = unpacker_new();
	if (body.is_short)
		return perf_records_reject(records, "a compressed record has an impossible size");
	unpacker_feed(records->unpacker, body.at, body.left);
	return 0;
}

/*
 * Handles perf's own record types. Returns 1 if the record is for the caller, and -ENODATA if the
 * file ends within the payload that follows the record.
 */
static int absorb(struct perf_records *records, struct record *record)
{
	struct perf_header *header = records->header;
	struct bytes body = record->body, attr;
	bool is_valid = true;

	if ((record->type == RECORD_ATTR || record->type == RECORD_FEATURE) &&
	    records->input->position <= records->described)
		return 0;
	switch (record->type) {
	case RECORD_ATTR:
		attr = bytes_take(&body,
				  bytes_number_at(body, offsetof(struct perf_event_attr, size), 4));
		is_valid = perf_header_add_attr(header, attr, body);
		break;
	case RECORD_FEATURE:
		attr = bytes_take(&body, sizeof(uint64_t));
		is_valid = perf_header_add_feature(header, bytes_u64(&attr), body);
		break;
	case RECORD_BUILD_ID:
		perf_header_add_build_id(header, &(struct bytes){ .at = body.at - HEAD_SIZE,
								  .left = body.left + HEAD_SIZE });
		break;
	case RECORD_TRACING_DATA:
		return add_tracing_data(records, bytes_u32(&body));
	case RECORD_AUXTRACE:
		if (!input_skip(records->input, bytes_u64(&body)))
			return payload_cut_short(records);
		break;
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		return add_compressed(records, record);
	default:
		return 1;
	}
	return is_valid ? 0 : perf_records_reject(records, "a description is malformed");
}

int perf_records_next(struct perf_records *records, struct record *record)
{
	int found;

	do {
		found = records->unpacker ? next_unpacked(records, record) : 0;
		if (found)
			return found;
		found = next_stored(records, record);
		if (found <= 0)
			return found;
		if (record->type >= RECORD_ATTR)
			found = absorb(records, record);
	} while (!found);
	return found == -ENODATA ? 0 : found;
}
