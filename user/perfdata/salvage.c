// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/salvage.h"

#include "bpf/abi/events.h"
#include "perfdata/formats.h"
#include "perfdata/sample.h"

#define MAX_CANDIDATES 64
#define ENOUGH_RECORDS 100000
#define RAW_SIZE       28 /* 24 bytes, padded */
#define MAX_ERRNO      4095

/* What the samples seen so far say about which event a tracepoint id could be. */
struct candidate {
	uint64_t id;
	bool has_flags, has_result, is_neither;
};

static void weigh(struct candidate *candidate, struct bytes raw)
{
	const struct event_format format = perf_usual_format(candidate->id);
	int32_t value = (int32_t)bytes_number_at(raw, format.value.offset, format.value.size);

	candidate->has_flags |= value > 0;
	candidate->has_result |= value < 0;
	candidate->is_neither |=
		raw.left != RAW_SIZE || value > LOCK_FLAGS || value < -MAX_ERRNO ||
		!(bytes_number_at(raw, format.lock.offset, format.lock.size) >> 63);
}

static void choose(struct perf_header *header, const struct candidate *candidates, size_t nr)
{
	struct event_format formats[EVENT_END + 1];
	unsigned int found[EVENT_END + 1] = {};

	for (const struct candidate *each = candidates; each < candidates + nr; each++) {
		enum lock_event event = each->has_flags ? EVENT_BEGIN : EVENT_END;

		if (each->is_neither || (each->has_flags && each->has_result))
			continue;
		formats[event] = perf_usual_format(each->id);
		found[event]++;
	}
	if (found[EVENT_BEGIN] == 1 && found[EVENT_END] == 1)
		memcpy(header->formats, formats, sizeof(formats));
}

int perf_salvage_formats(struct perf_records *records)
{
	struct candidate candidates[MAX_CANDIDATES] = {};
	struct record record;
	struct sample sample;
	size_t nr = 0;
	int found = 0;

	for (int left = ENOUGH_RECORDS;
	     left-- && (found = perf_records_next(records, &record)) > 0;) {
		size_t i = 0;
		uint64_t id;

		if (record.type != PERF_RECORD_SAMPLE ||
		    !perf_sample_read(records->header, record.body, &sample) || !sample.raw.left)
			continue;
		id = bytes_number_at(sample.raw, 0, sizeof(uint16_t));
		while (i < nr && candidates[i].id != id)
			i++;
		if (i == MAX_CANDIDATES)
			continue;
		nr += i == nr;
		candidates[i].id = id;
		weigh(&candidates[i], sample.raw);
	}
	choose(records->header, candidates, nr);
	return found < 0 ? found : perf_records_rewind(records);
}
