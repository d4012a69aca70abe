// SPDX-License-Identifier: BSD-2-Clause
#include "files/perf_data.h"

#include <inttypes.h>
#include <sys/param.h>

#include "files/event_queue.h"
#include "files/perf_events.h"
#include "files/perf_features.h"
#include "files/perf_salvage.h"
#include "files/perf_symbols.h"
#include "files/replay.h"

/* perf ends a round after each pass over its buffers, so this many wait only if those are huge. */
#define MAX_QUEUED     (1 << 21)
#define PROGRESS_EVERY (1 << 16) /* records */
#define MAX_BPF_NAMES  65536

struct reader {
	const struct reading *reading;
	struct profile *profile;
	struct perf_header header;
	struct perf_records records;
	struct kernel_layout layout;
	struct decoder decoder;
	struct replay *replay; /* from when the first event of a lock is due */
	vec(struct symbol) bpf_symbols;
	size_t nr_bpf_added;

	struct event_queue queue;
	struct arena arena;
	uint64_t latest, safe; /* times: of any event so far, and of any before the last round */
	uint64_t lost_samples;
};

/* The keys for which the recording has the data. */
static int find_keys(struct reader *reader)
{
	const struct perf_header *header = &reader->header;
	enum lock_event first =
		perf_header_has(header, EVENT_BEGIN) ? EVENT_BEGIN : EVENT_CONTENDED;
	const char *name = reader->records.input->name;
	uint32_t keys = WAITER_KEYS | HOLDER_KEYS;

	if (!perf_header_has(header, first) || !perf_header_has(header, first + 1))
		return fail(
			-EINVAL,
			header->is_cut_short ?
				"%s is cut short, before any wait that can be made out. Copy or record it again" :
				"%s has no lock events, or only one of a pair. Record with perf lock record, or with -g -e lock:contention_begin -e lock:contention_end",
			name);
	vec_for_each(each, &header->attrs) {
		const struct perf_event_attr *attr = *each;
		uint64_t type = attr->sample_type;
		bool is_first = attr->config == header->formats[first].id;

		if (attr->type != PERF_TYPE_TRACEPOINT ||
		    (!is_first && attr->config != header->formats[first + 1].id))
			continue;
		if (!(type & PERF_SAMPLE_RAW) || !(type & PERF_SAMPLE_TIME))
			return fail(
				-EINVAL,
				"%s has lock events without their times or their data. Record with -R and -T",
				name);
		if (attr->freq || attr->sample_period > 1)
			profile_note(
				reader->profile, NOTE_LIMIT,
				"the recording has only a sample of the events, so most waits cannot be paired. Record with -c 1");
		if (is_first && !(type & PERF_SAMPLE_CALLCHAIN) &&
		    (reader->reading->keys & STACK_KEYS))
			profile_note(
				reader->profile, NOTE_LIMIT,
				"the recording has no stacks. Record with -g, or group it with -t or -l");
		if (!(type & PERF_SAMPLE_TID))
			keys &= ~(KEY_BIT(KEY_PROCESS) | KEY_BIT(KEY_HOLDER_PROCESS));
		if (!(type & PERF_SAMPLE_CPU))
			keys &= ~(KEY_BIT(KEY_CPU) | KEY_BIT(KEY_NODE));
		if (!(type & PERF_SAMPLE_CGROUP))
			keys &= ~(KEY_BIT(KEY_CGROUP) | KEY_BIT(KEY_HOLDER_CGROUP));
	}
	if (!header->nodes.nr)
		keys &= ~KEY_BIT(KEY_NODE);
	reader->profile->keys = (keys & reader->reading->keys) | ALWAYS_KEYS;
	return 0;
}

/* By the first sample, a pipe too has told all about its events and its kernel. */
static int start_replay(struct reader *reader)
{
	struct replay_source *source = &reader->decoder.source;
	struct perf_header *header = &reader->header;
	int err = find_keys(reader);

	if (err)
		return err;
	source->symbols = perf_symbols_find(&reader->layout, header, &reader->reading->symbols,
					    reader->profile);
	if (!source->symbols)
		return -EINVAL;
	for (size_t i = 0; i < MIN(header->bpf_functions.nr, MAX_BPF_NAMES); i++) {
		const struct bpf_function *function = &header->bpf_functions.items[i];

		symbols_add(source->symbols, &(struct symbol){ function->address,
							       bpf_function_name(header, function),
							       BPF_MODULE, function->size, true });
	}
	reader->replay = replay_new(reader->profile, source, reader->reading);
	return 0;
}

static void replay_until(struct reader *reader, uint64_t time, size_t keep)
{
	const struct event *event;

	if (!reader->replay)
		return;
	while (reader->nr_bpf_added < reader->bpf_symbols.nr)
		symbols_add(reader->decoder.source.symbols,
			    &reader->bpf_symbols.items[reader->nr_bpf_added++]);
	while (reader->queue.nr > keep && (event = event_queue_pop(&reader->queue, time)))
		replay_event(reader->replay, event);
}

static int queue_event(struct reader *reader, const struct record *record)
{
	struct event *event = event_queue_room(&reader->queue);
	int found = decode_event(&reader->decoder, record, event);

	if (found < 0)
		return perf_records_reject(&reader->records, "a record does not fit its event");
	if (!found)
		return 0;
	event_queue_push(&reader->queue);
	reader->latest = MAX(reader->latest, event->time);
	if (!reader->replay && event->kind < NR_LOCK_EVENTS)
		return start_replay(reader);
	if (reader->queue.nr > MAX_QUEUED)
		replay_until(reader, UINT64_MAX, MAX_QUEUED / 2);
	return 0;
}

static void note_bpf_symbol(struct reader *reader, struct bytes body)
{
	struct symbol symbol = { .module = BPF_MODULE, .is_text = true };
	uint16_t type, flags;

	symbol.address = bytes_u64(&body);
	symbol.size = bytes_u32(&body);
	type = bytes_u16(&body);
	flags = bytes_u16(&body);
	if (type != PERF_RECORD_KSYMBOL_TYPE_BPF ||
	    (flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) ||
	    reader->bpf_symbols.nr == MAX_BPF_NAMES)
		return;
	symbol.name = arena_printf(&reader->arena, "%.512s", bytes_string(&body));
	vec_push(&reader->bpf_symbols, symbol);
}

static int take_record(struct reader *reader, struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		kernel_layout_add(&reader->layout, &reader->header, record);
		return 0;
	case PERF_RECORD_KSYMBOL:
		note_bpf_symbol(reader, record->body);
		return 0;
	case PERF_RECORD_LOST_SAMPLES:
		reader->lost_samples += bytes_u64(&record->body);
		return 0;
	case RECORD_FINISHED_ROUND:
		/* Whatever had happened by the end of the round before has been written by now. */
		replay_until(reader, reader->safe, 0);
		reader->safe = reader->latest;
		return 0;
	default:
		return queue_event(reader, record);
	}
}

static int read_records(struct reader *reader)
{
	const struct input *input = reader->records.input;
	struct record record;
	int found;

	for (uint64_t nr = 1; (found = perf_records_next(&reader->records, &record)) > 0; nr++) {
		int err = take_record(reader, &record);

		if (err)
			return err;
		if (!(nr % PROGRESS_EVERY) && reader->reading->progress)
			reader->reading->progress(input->position, input->size);
	}
	return found ?: reader->replay ? 0 : start_replay(reader);
}

static int read_all(struct reader *reader, struct input *input)
{
	struct perf_header *header = &reader->header;
	struct profile *profile = reader->profile;
	uint64_t *lost = &profile->remarks[REMARK_LOST_RECORDS];
	int err = perf_header_read(header, input);

	if (!err && header->is_cut_short && !header->formats[EVENT_BEGIN].is_known &&
	    !header->formats[EVENT_CONTENDED].is_known) {
		err = perf_salvage_formats(&reader->records);
		profile_note(
			profile, NOTE_LIMIT,
			"the recording has lost its tracing data, so its events were told apart by their values");
	}
	err = err ?: read_records(reader);
	err = err   ?:
		      perf_symbols_check(reader->decoder.source.symbols, header,
					 &reader->reading->symbols, &reader->decoder.sites);
	if (err)
		return err;
	replay_until(reader, UINT64_MAX, 0);
	replay_finish(reader->replay);

	/* As it exits, perf sums up the same losses once more. */
	*lost = MAX(*lost, reader->lost_samples);
	if (*lost)
		profile_note(profile, NOTE_LIMIT,
			     "perf lost %" PRIu64
			     " records, so waits are missing. Record with a larger -m",
			     *lost);
	if (header->is_cut_short)
		profile_note(profile, NOTE_LIMIT, "%s is cut short. This is what it has",
			     input->name);
	return 0;
}

struct profile *perf_data_read(struct input *input, const struct reading *reading)
{
	struct reader reader = { .reading = reading, .profile = profile_new(0) };
	int err;

	reader.records = (struct perf_records){ &reader.header, input };
	reader.decoder = (struct decoder){ reader.profile, reading, { &reader.header } };
	err = read_all(&reader, input);

	replay_free(reader.replay);
	symbols_free(reader.decoder.source.symbols);
	decoder_free(&reader.decoder);
	kernel_layout_free(&reader.layout);
	perf_records_free(&reader.records);
	perf_header_free(&reader.header);
	vec_free(&reader.bpf_symbols);
	event_queue_free(&reader.queue);
	arena_free(&reader.arena);
	if (err)
		profile_free(reader.profile);
	return err ? NULL : reader.profile;
}
