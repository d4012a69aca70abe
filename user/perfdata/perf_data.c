// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/perf_data.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/error.h"
#include "perfdata/decoder.h"
#include "perfdata/directory.h"
#include "perfdata/header_reader.h"
#include "perfdata/keys.h"
#include "perfdata/replay.h"
#include "perfdata/rings.h"
#include "perfdata/salvage.h"
#include "perfdata/sections.h"
#include "perfdata/symbols.h"

/* perf ends a round after each pass over its buffers, so only huge buffers reach this limit. */
#define MAX_QUEUED     (1 << 21)
#define PROGRESS_EVERY (1 << 16) /* records */
#define MERGE_EVERY    1024	 /* records */
#define MAX_BPF_NAMES  65536
#define MAX_LAST_NAMES (1 << 20)

struct reader {
	const struct reading *reading;
	struct profile *profile;
	struct perf_header header;
	struct perf_records records;
	struct perf_directory directory;
	struct perf_rings rings;
	struct kernel_layout layout;
	struct decoder decoder;
	struct replay *replay; /* NULL until the first lock event */
	vec(struct symbol) bpf_symbols;
	size_t nr_bpf_added;

	struct event_queue queue;
	struct arena arena;
	uint64_t latest, safe; /* the latest timestamp so far, and as of the last round */
	uint64_t lost_samples, nr_records;
	uint64_t skipped_until;	      /* the time of the latest event dropped from the queue */
	bool has_looked_ahead;	      /* look_ahead() has read the metadata records */
	bool is_past_start;	      /* later synthesized records describe the recording's end */
	vec(struct event) last_names; /* the tasks' names when the recording ended */
};

/* Starts only once. By the first sample, even a pipe has described its events and kernel. */
static int start_replay(struct reader *reader)
{
	struct replay_source *source = &reader->decoder.source;
	struct perf_header *header = &reader->header;
	int err;

	if (reader->replay)
		return 0;
	err = perf_keys_find(reader->profile, header, reader->reading->keys,
			     reader->records.input->name);
	if (err)
		return err;
	source->symbols = perf_symbols_find(&reader->layout, header, &reader->reading->symbols,
					    reader->profile);
	if (!source->symbols)
		return -EINVAL;
	for (size_t i = 0; i < MIN(header->bpf_functions.nr, MAX_BPF_NAMES); i++) {
		const struct bpf_function *function = &header->bpf_functions.items[i];

		symbols_add(source->symbols,
			    &(struct symbol){ .address = function->address,
					      .name = bpf_function_name(header, function),
					      .module = BPF_MODULE,
					      .size = function->size,
					      .is_text = true });
	}
	reader->replay = replay_new(reader->profile, source, reader->reading);
	return 0;
}

/* Replays events up to @time while more than @keep are queued. Returns the last time, or 0. */
static uint64_t replay_until(struct reader *reader, uint64_t time, size_t keep)
{
	const struct event *event;
	uint64_t last = 0;

	if (!reader->replay)
		return 0;
	while (reader->nr_bpf_added < reader->bpf_symbols.nr)
		symbols_add(reader->decoder.source.symbols,
			    &reader->bpf_symbols.items[reader->nr_bpf_added++]);
	while (reader->queue.nr > keep && (event = event_queue_pop(&reader->queue, time))) {
		const struct event whole = decoder_complete(&reader->decoder, event);

		replay_event(reader->replay, &whole);
		last = event->time;
	}
	return last;
}

static void replay_unsorted_gap(struct reader *reader, uint8_t kind, uint64_t time)
{
	replay_event(reader->replay, &(struct event){ .time = time,
						      .lock = UNSEEN_RING,
						      .value = GAP_UNSORTED,
						      .kind = kind });
}

static int limit_queue(struct reader *reader)
{
	uint64_t horizon;
	int err;

	if (reader->queue.nr <= MAX_QUEUED)
		return 0;
	err = start_replay(reader);
	if (err)
		return err;
	/*
	 * Overwrite rings are read backwards, so nothing can be replayed early. Drop the oldest
	 * events.
	 */
	while (reader->header.overwrites && reader->queue.nr > MAX_QUEUED) {
		const struct event oldest = decoder_complete(
			&reader->decoder, event_queue_pop(&reader->queue, UINT64_MAX));

		reader->skipped_until = MAX(reader->skipped_until, oldest.time);
		replay_skip(reader->replay, &oldest);
	}
	if (reader->header.overwrites)
		return 0;
	if (reader->header.is_directory)
		horizon = perf_directory_horizon(&reader->directory);
	else
		horizon = perf_rings_horizon(&reader->rings);
	replay_until(reader, horizon, MAX_QUEUED / 2);
	if (reader->queue.nr > MAX_QUEUED / 2) {
		replay_unsorted_gap(reader, EVENT_GAP_BEGIN, horizon + 1);
		replay_unsorted_gap(reader, EVENT_GAP_END,
				    replay_until(reader, UINT64_MAX, MAX_QUEUED / 2));
	}
	return 0;
}

static int queue_event(struct reader *reader, const struct perf_records *records,
		       const struct record *record, const struct sample *sample)
{
	struct event *event = event_queue_room(&reader->queue);
	int found = decode_event(&reader->decoder, record, sample, event);

	if (found < 0)
		return perf_records_reject(records, "a record does not fit its event");
	if (!found)
		return 0;
	if (event->kind == EVENT_COMM && !event->time && reader->is_past_start &&
	    reader->last_names.nr < MAX_LAST_NAMES)
		vec_push(&reader->last_names, *event);
	event_queue_push(&reader->queue);
	reader->latest = MAX(reader->latest, event->time);
	return !reader->replay && event->kind < NR_LOCK_EVENTS ? start_replay(reader) : 0;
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

/* Handles a record that describes the kernel or the rings. Returns false for any other. */
static bool take_description(struct reader *reader, const struct record *record)
{
	bool is_new = !reader->has_looked_ahead;

	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if (is_new)
			kernel_layout_add(&reader->layout, &reader->header, record);
		return record_cpu_mode(record) != PERF_RECORD_MISC_USER;
	case PERF_RECORD_KSYMBOL:
		if (is_new)
			note_bpf_symbol(reader, record->body);
		return true;
	case RECORD_ID_INDEX:
		if (is_new)
			perf_rings_list(&reader->rings, record->body);
		return true;
	default:
		return false;
	}
}

/* If the records needed for symbols come after the samples, reads them in an extra pass. */
static int look_ahead(struct reader *reader)
{
	struct perf_records *records = &reader->records;
	int found = records->input->can_seek ? kernel_layout_comes_last(records) : 0;
	struct record record;

	if (found <= 0)
		return found;
	while ((found = perf_records_next(records, &record)) > 0)
		if (!take_description(reader, &record) && record.type == PERF_RECORD_CGROUP)
			decode_event(&reader->decoder, &record, &(struct sample){},
				     &(struct event){});
	reader->has_looked_ahead = true;
	if (!found && !reader->header.attrs.nr)
		return fail(
			-EINVAL,
			"%s is cut short: with --overwrite, a pipe describes its events at the end. Copy or record it again",
			records->input->name);
	if (found)
		return found;
	return perf_records_rewind(records);
}

static int take_record(void *context, struct perf_records *records, struct record *record,
		       const struct sample *sample)
{
	struct reader *reader = context;
	const struct perf_directory *directory = &reader->directory;
	int err;

	if (!(++reader->nr_records % PROGRESS_EVERY) && reader->reading->progress)
		reader->reading->progress(reader->records.input->position + directory->position,
					  reader->records.input->size + directory->size);
	if (directory->unread.nr && !reader->header.overwrites &&
	    !(reader->nr_records % MERGE_EVERY))
		replay_until(reader, perf_directory_horizon(directory), 0);
	reader->is_past_start |=
		record->type == PERF_RECORD_SAMPLE || record->type == RECORD_FINISHED_INIT;

	switch (record->type) {
	case PERF_RECORD_LOST_SAMPLES:
		reader->lost_samples += bytes_u64(&record->body);
		return 0;
	case RECORD_FINISHED_ROUND:
		/* Every event up to the end of the previous round has been written by now. */
		if (!reader->header.overwrites)
			replay_until(reader, reader->safe, 0);
		reader->safe = reader->latest;
		return 0;
	default:
		if (take_description(reader, record))
			return limit_queue(reader);
		err = queue_event(reader, records, record, sample);
		if (err)
			return err;
		return limit_queue(reader);
	}
}

static int read_records(struct reader *reader)
{
	struct record record;
	struct sample sample;
	int found;

	while ((found = perf_records_next(&reader->records, &record)) > 0) {
		int err = perf_sample_of(&reader->records, &record, &sample);

		if (err)
			return err;
		perf_rings_follow(&reader->rings, &record, &sample);
		err = take_record(reader, &reader->records, &record, &sample);
		if (err)
			return err;
	}
	return found;
}

static int scan_record(void *context, struct perf_records *records, struct record *record,
		       const struct sample *sample)
{
	struct reader *reader = context;

	perf_rings_follow(&reader->rings, record, sample);
	return limit_queue(reader);
}

static bool lacks_records(const struct reader *reader)
{
	vec_for_each(file, &reader->directory.files)
		if ((*file)->records.is_cut)
			return true;
	if (reader->header.is_pipe)
		return reader->records.is_cut || perf_rings_are_mid_pass(&reader->rings);
	return !reader->header.data_size;
}

/* Adds the gaps that are known only when all records have been seen. */
static void close_rings(struct reader *reader)
{
	struct perf_rings *rings = &reader->rings;
	bool is_cut = lacks_records(reader);

	reader->header.is_cut_short |= is_cut;
	if (reader->header.overwrites) {
		if (perf_rings_wrap(rings, is_cut))
			profile_note(
				reader->profile, NOTE_LIMIT,
				"perf has overwritten its oldest records, so each CPU's events cover another span of time. Record with a larger -m");
		return;
	}
	if (is_cut && reader->header.is_directory)
		perf_rings_lose_tails(rings, GAP_CUT);
	else if (is_cut)
		perf_rings_cut(rings);
	/* On exit perf writes the total loss, including losses that no later record reported. */
	if (reader->lost_samples > rings->nr_lost)
		perf_rings_lose_tails(rings, GAP_LOST);
}

static int read_events(struct reader *reader)
{
	struct perf_directory *directory = &reader->directory;
	int err = look_ahead(reader);

	if (err)
		return err;
	err = read_records(reader);
	if (err)
		return err;
	err = perf_directory_scan(directory, scan_record, reader);
	if (err)
		return err;
	close_rings(reader);
	err = perf_directory_merge(directory, take_record, reader);
	if (err)
		return err;
	return start_replay(reader);
}

static void finish_replay(struct reader *reader)
{
	if (reader->skipped_until) {
		replay_unsorted_gap(reader, EVENT_GAP_BEGIN, 1);
		replay_unsorted_gap(reader, EVENT_GAP_END, reader->skipped_until);
	}
	replay_until(reader, UINT64_MAX, 0);
	/* The record of a task's last rename may have been overwritten. */
	vec_for_each(name, &reader->last_names)
		replay_event(reader->replay, name);
	replay_finish(reader->replay);
}

/* Reads the header, and opens the files that have the records. */
static int open_recording(struct reader *reader, struct input *input)
{
	struct perf_header *header = &reader->header;
	struct perf_records *records = &reader->records;
	int err = perf_header_read(header, input);

	if (err)
		return err;
	*records = (struct perf_records){ .header = header,
					  .input = input,
					  .start = header->data_offset,
					  .size = header->data_size };
	if (header->is_directory) {
		err = perf_directory_open(&reader->directory, header, input,
					  reader->reading->force);
		if (err)
			return err;
		records = perf_directory_largest(&reader->directory);
	}
	if (!header->is_cut_short || header->formats[EVENT_BEGIN].is_known ||
	    header->formats[EVENT_CONTENDED].is_known)
		return 0;
	err = perf_salvage_formats(records);
	profile_note(
		reader->profile, NOTE_LIMIT,
		"the recording has lost its tracing data, so its events were told apart by their values");
	return err;
}

static int read_all(struct reader *reader, struct input *input)
{
	struct perf_header *header = &reader->header;
	struct profile *profile = reader->profile;
	uint64_t *lost = &profile->diagnostics[DIAG_LOST_RECORDS];
	int err = open_recording(reader, input);

	if (err)
		return err;
	err = read_events(reader);
	if (err)
		return err;
	err = perf_symbols_check(reader->decoder.source.symbols, header, &reader->reading->symbols,
				 &reader->decoder.sites);
	if (err)
		return err;

	*lost = MAX(reader->rings.nr_lost, reader->lost_samples);
	if (*lost)
		profile_note(profile, NOTE_LIMIT,
			     "perf lost %" PRIu64
			     " records, so waits are missing. Record with a larger -m",
			     *lost);
	if (perf_header_lacks_cpus(header))
		profile_note(
			profile, NOTE_LIMIT,
			"the recording has only some CPUs, so a wait that ends on another can seem longer. Record without -C");
	finish_replay(reader);
	if (header->is_cut_short)
		profile_note(profile, NOTE_LIMIT, "%s is cut short. This is what it has",
			     input->name);
	return 0;
}

struct profile *perf_data_read(struct input *input, const struct reading *reading)
{
	struct reader reader = { .reading = reading, .profile = profile_new(0) };
	int err;

	reader.rings = (struct perf_rings){ .header = &reader.header, .queue = &reader.queue };
	reader.decoder = (struct decoder){ .profile = reader.profile,
					   .reading = reading,
					   .source = { .header = &reader.header },
					   .processes = { .header = &reader.header } };
	err = read_all(&reader, input);

	/* After an error, the events that are left still own their user stacks. */
	while (reader.queue.nr)
		decoder_complete(&reader.decoder, event_queue_pop(&reader.queue, UINT64_MAX));
	replay_free(reader.replay);
	symbols_free(reader.decoder.source.symbols);
	decoder_free(&reader.decoder);
	kernel_layout_free(&reader.layout);
	perf_records_free(&reader.records);
	perf_directory_free(&reader.directory);
	perf_rings_free(&reader.rings);
	vec_free(&reader.last_names);
	perf_header_free(&reader.header);
	vec_free(&reader.bpf_symbols);
	event_queue_free(&reader.queue);
	arena_free(&reader.arena);
	if (err) {
		profile_free(reader.profile);
		return NULL;
	}
	return reader.profile;
}
