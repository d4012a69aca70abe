// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/sample.h"

#define WORD sizeof(uint64_t)

#define BRANCH_COUNTERS (1 << 19)
#define FORMAT_LOST	(1 << 4)

/* The sample_id fields that may follow a non-sample record, in this order. */
#define ID_FIELDS                                                                      \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* Usually at most one bit is set, and then this loop is faster than a portable popcount. */
static __always_inline size_t words_of(uint64_t present, uint64_t fields)
{
	size_t size = 0;

	for (present &= fields; present; present &= present - 1)
		size += WORD;
	return size;
}

/* If the events' sample types differ, perf ensures that the id is at the same offset in all. */
static const struct perf_event_attr *find_attr(const struct perf_header *header, struct bytes body)
{
	const struct perf_event_attr *first = header->attrs.items[0];
	uint64_t type = first->sample_type;
	size_t at = words_of(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					   PERF_SAMPLE_ADDR);

	if (header->attrs.nr == 1 || !(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return first;
	return map_get_number(&header->attrs_by_id,
			      bytes_number_at(body, type & PERF_SAMPLE_IDENTIFIER ? 0 : at, WORD));
}

static void skip_counts(struct bytes *body, uint64_t format)
{
	uint64_t nr = format & PERF_FORMAT_GROUP ? bytes_u64(body) : 1;

	bytes_take(body, words_of(format,
				  PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	bytes_take_array(body, nr, WORD + words_of(format, PERF_FORMAT_ID | FORMAT_LOST));
}

static struct bytes take_registers(struct bytes *body, uint64_t mask)
{
	return bytes_take(body, bytes_u64(body) ? words_of(mask, UINT64_MAX) : 0);
}

/* Reads the fields that can come after the raw data, up to the cgroup. */
static void read_late_fields(struct bytes *body, struct sample *sample)
{
	const struct perf_event_attr *attr = sample->attr;
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t nr = bytes_u64(body);

		bytes_take(body, words_of(attr->branch_sample_type, PERF_SAMPLE_BRANCH_HW_INDEX));
		bytes_take_array(body, nr,
				 sizeof(struct perf_branch_entry) +
					 words_of(attr->branch_sample_type, BRANCH_COUNTERS));
	}
	if (type & PERF_SAMPLE_REGS_USER)
		sample->user_regs = take_registers(body, attr->sample_regs_user);
	if (type & PERF_SAMPLE_STACK_USER)
		sample->user_stack = bytes_take(body, bytes_u64(body));
	if (sample->user_stack.left) {
		uint64_t filled = bytes_u64(body);

		sample->user_stack = bytes_take(&sample->user_stack, filled);
	}
	bytes_take(body, words_of(type, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT |
						PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	if (type & PERF_SAMPLE_REGS_INTR)
		take_registers(body, attr->sample_regs_intr);
	bytes_take(body, words_of(type, PERF_SAMPLE_PHYS_ADDR));
	if (type & PERF_SAMPLE_CGROUP)
		sample->cgroup = bytes_u64(body);
}

static __always_inline void read_identity(struct bytes *body, uint64_t type, struct sample *sample)
{
	if (type & PERF_SAMPLE_TID) {
		sample->pid = (int32_t)bytes_u32(body);
		sample->tid = (int32_t)bytes_u32(body);
	}
	if (type & PERF_SAMPLE_TIME)
		sample->time = bytes_u64(body);
	bytes_take(body, words_of(type, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	if (type & PERF_SAMPLE_CPU)
		sample->cpu = (uint32_t)bytes_u64(body);
}

bool perf_sample_read(const struct perf_header *header, struct bytes body, struct sample *sample)
{
	const struct perf_event_attr *attr = header->attrs.nr ? find_attr(header, body) : NULL;
	uint64_t type = attr ? attr->sample_type : 0;

	*sample = (struct sample){ .attr = attr, .pid = -1, .tid = -1, .cpu = NO_CPU };
	if (!attr)
		return false;
	bytes_take(&body, words_of(type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
	read_identity(&body, type, sample);
	if (attr->type != PERF_TYPE_TRACEPOINT)
		return true;
	bytes_take(&body, words_of(type, PERF_SAMPLE_PERIOD));
	if (type & PERF_SAMPLE_READ)
		skip_counts(&body, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		sample->chain = bytes_take_array(&body, bytes_u64(&body), WORD);
	if (type & PERF_SAMPLE_RAW)
		sample->raw = bytes_take(&body, bytes_u32(&body));
	if (type & (PERF_SAMPLE_CGROUP | PERF_SAMPLE_STACK_USER))
		read_late_fields(&body, sample);
	return !body.is_short;
}

/* Reads the sample_id fields at the end of a non-sample record, if it has them. */
static struct sample read_sample_id(const struct perf_header *header, struct bytes body)
{
	struct sample sample = { .pid = -1, .tid = -1, .cpu = NO_CPU };
	const struct perf_event_attr *attr = header->attrs.nr ? header->attrs.items[0] : NULL;

	if (attr && (attr->sample_type & PERF_SAMPLE_IDENTIFIER)) {
		uint64_t id = bytes_number_at(body, body.left - WORD, WORD);
		const struct perf_event_attr *own = map_get_number(&header->attrs_by_id, id);

		if (own)
			attr = own;
	}
	if (!attr || !attr->sample_id_all)
		return sample;
	bytes_take(&body, body.left - words_of(attr->sample_type, ID_FIELDS));
	read_identity(&body, attr->sample_type & ID_FIELDS, &sample);
	return sample;
}

int perf_sample_of(const struct perf_records *records, const struct record *record,
		   struct sample *sample)
{
	if (record->type >= RECORD_ATTR)
		*sample = (struct sample){ .pid = -1, .tid = -1, .cpu = NO_CPU };
	else if (record->type != PERF_RECORD_SAMPLE)
		*sample = read_sample_id(records->header, record->body);
	else if (!perf_sample_read(records->header, record->body, sample))
		return perf_records_reject(records, "a record does not fit its event");
	return 0;
}
