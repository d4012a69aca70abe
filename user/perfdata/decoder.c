// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/decoder.h"

#include <errno.h>
#include <sys/param.h>

#include "bpf/abi/maps.h"
#include "perfdata/user_chains.h"

/* In a tracepoint's common_flags. */
#define FLAG_HARDIRQ 0x08
#define FLAG_SOFTIRQ 0x10
#define FLAG_NMI     0x40

#define MAX_NAME 1024

void decoder_free(struct decoder *decoder)
{
	processes_free(&decoder->processes);
	map_free(&decoder->stacks);
	map_free(&decoder->with_user_parts);
	map_free(&decoder->source.cgroups);
	vec_free(&decoder->source.stacks);
	arena_free(&decoder->arena);
}

static const char *keep_name(struct decoder *decoder, struct bytes bytes)
{
	char name[MAX_NAME] = "";

	if (bytes.left)
		memcpy(name, bytes.at, MIN(bytes.left, sizeof(name) - 1));
	return profile_string(decoder->profile, name);
}

/* Uses the raw call chain, because --stack-skip removes these frames from a stack. */
static void note_site(struct trace_sites *sites, struct bytes chain)
{
	uint64_t frames[ARRAY_SIZE(*sites->frames)];

	if (sites->nr == ARRAY_SIZE(sites->frames) || bytes_u64(&chain) != PERF_CONTEXT_KERNEL)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = bytes_u64(&chain);
	for (size_t i = 0; i < sites->nr; i++)
		if (!memcmp(sites->frames[i], frames, sizeof(frames)))
			return;
	memcpy(sites->frames[sites->nr++], frames, sizeof(frames));
}

static struct raw_stack *new_stack(struct decoder *decoder, const __u64 *frames, uint32_t nr)
{
	struct raw_stack *stack =
		arena_alloc(&decoder->arena, sizeof(*stack) + nr * sizeof(*frames));

	vec_push(&decoder->source.stacks, stack);
	stack->id = decoder->source.stacks.nr;
	stack->nr = nr;
	memcpy(stack->frames, frames, nr * sizeof(*frames));
	return stack;
}

static bool wants_user_stacks(const struct decoder *decoder)
{
	return decoder->reading->keys & KEY_BIT(KEY_USER_CALLER);
}

/* A call chain has the kernel frames and then the user frames, each after a context marker. */
static struct raw_stack *keep_stack(struct decoder *decoder, struct bytes chain, bool begins_wait)
{
	int skip = decoder->reading->stack_skip;
	struct raw_stack **stack, **recent;
	__u64 frames[MAX_FRAMES];
	uint32_t nr = 0;

	for (size_t at = 0; at < chain.left && nr < MAX_FRAMES; at += sizeof(*frames)) {
		uint64_t address = load_number(chain.at + at, sizeof(*frames));

		if (address >= PERF_CONTEXT_MAX && address != PERF_CONTEXT_KERNEL)
			break;
		if (address < PERF_CONTEXT_MAX && skip-- <= 0)
			frames[nr++] = address;
	}
	if (!nr)
		return NULL;
	/* A contended lock is reached by the same few paths, so try a small cache first. */
	recent = &decoder->recent[frames[nr / 2] % ARRAY_SIZE(decoder->recent)];
	if (*recent && (*recent)->nr == nr &&
	    !memcmp((*recent)->frames, frames, nr * sizeof(*frames)))
		return *recent;
	stack = (struct raw_stack **)map_at(&decoder->stacks, frames, nr * sizeof(*frames));
	if (!*stack) {
		*stack = new_stack(decoder, frames, nr);
		if (begins_wait)
			note_site(&decoder->sites, chain);
	}
	*recent = *stack;
	return *stack;
}

static __always_inline uint64_t take_field(struct bytes *raw, struct raw_field field)
{
	raw->is_short |= (uint64_t)field.offset + field.size > raw->left;
	return bytes_number_at(*raw, field.offset, field.size);
}

static enum context context_of(uint64_t flags)
{
	if (flags & FLAG_NMI)
		return CONTEXT_NMI;
	if (flags & FLAG_HARDIRQ)
		return CONTEXT_IRQ;
	return flags & FLAG_SOFTIRQ ? CONTEXT_SOFTIRQ : CONTEXT_TASK;
}

static int decode_presence(const struct sample *sample, uint8_t kind, struct event *event)
{
	*event = (struct event){
		.time = sample->time, .tid = sample->tid, .cpu = sample->cpu, .kind = kind
	};
	return sample->time && sample->tid >= 0 && sample->cpu < MAX_CPUS;
}

static int decode_sample(struct decoder *decoder, const struct sample *sample, struct event *event)
{
	const struct perf_header *header = decoder->source.header;
	const struct event_format *format = header->formats;
	struct bytes raw = sample->raw;
	uint64_t id = bytes_number_at(raw, 0, sizeof(uint16_t));

	while (format < header->formats + NR_LOCK_EVENTS && !(format->is_known && format->id == id))
		format++;
	if (!raw.left || format == header->formats + NR_LOCK_EVENTS)
		return decode_presence(sample, EVENT_ON_CPU, event);

	*event = (struct event){ .time = sample->time,
				 .cgroup = sample->cgroup,
				 .pid = sample->pid,
				 .tid = sample->tid,
				 .cpu = sample->cpu,
				 .kind = format - header->formats };
	event->lock = take_field(&raw, format->lock);
	event->id = take_field(&raw, format->pid);
	event->value = take_field(&raw, format->value);
	event->context = context_of(take_field(&raw, format->context));
	if (!(sample->attr->sample_type & PERF_SAMPLE_TID))
		event->tid = (int32_t)event->id;
	if (event->kind == EVENT_CONTENDED) {
		/* A __data_loc field: the string's offset, with its length in the upper 16 bits. */
		uint64_t data_loc = take_field(&raw, format->name);
		struct bytes rest = raw;

		bytes_take(&rest, (uint16_t)data_loc);
		event->name = keep_name(decoder, bytes_take(&rest, (uint16_t)(data_loc >> 16)));
	}
	if (event->kind == EVENT_BEGIN || event->kind == EVENT_CONTENDED ||
	    event->kind == EVENT_CONTENDED_RELEASE)
		event->stack =
			keep_stack(decoder, sample->chain, event->kind != EVENT_CONTENDED_RELEASE);
	if (raw.is_short || !event->lock || event->cpu + 1 > MAX_CPUS)
		return -EINVAL;
	if (wants_user_stacks(decoder) && event->stack && event->context == CONTEXT_TASK)
		event->user_chain = user_chain_new(sample);
	return 1;
}

int decode_event(struct decoder *decoder, const struct record *record, const struct sample *sample,
		 struct event *event)
{
	struct bytes body = record->body;
	void **path;

	if (record->type == PERF_RECORD_SAMPLE)
		return decode_sample(decoder, sample, event);
	*event = (struct event){ .time = sample->time, .cpu = sample->cpu };
	switch (record->type) {
	case PERF_RECORD_COMM:
		event->kind = EVENT_COMM;
		event->pid = (int32_t)bytes_u32(&body);
		event->tid = (int32_t)bytes_u32(&body);
		event->name = keep_name(decoder, bytes_take(&body, MIN(body.left, COMM_LEN)));
		event->value = record->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
		event->kind = EVENT_FORK;
		event->pid = (int32_t)bytes_u32(&body);
		event->id = bytes_u32(&body);
		event->tid = (int32_t)bytes_u32(&body);
		event->value = bytes_u32(&body);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return wants_user_stacks(decoder) &&
		       processes_decode_mapping(&decoder->processes, record, event);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return (record->misc & PERF_RECORD_MISC_SWITCH_OUT) &&
		       decode_presence(sample, EVENT_SWITCH_OUT, event);
	case PERF_RECORD_CGROUP:
		path = map_at_number(&decoder->source.cgroups, bytes_u64(&body));
		*path = (void *)keep_name(decoder, body);
		return 0;
	default:
		return 0;
	}
	return body.is_short ? -EINVAL : 1;
}

struct event decoder_complete(struct decoder *decoder, const struct event *event)
{
	struct event whole = *event;
	const struct stack *user_part;
	struct raw_stack **stack;

	if (event->kind >= NR_LOCK_EVENTS && wants_user_stacks(decoder))
		processes_follow(&decoder->processes, event);
	if (event->kind >= NR_LOCK_EVENTS || !event->user_chain)
		return whole;
	user_part = user_chain_name(event->user_chain, &decoder->processes, decoder->profile);
	free(event->user_chain);
	stack = (struct raw_stack **)map_at_pair(&decoder->with_user_parts, event->stack->id,
						 (uintptr_t)user_part);
	if (!*stack)
		*stack = new_stack(decoder, event->stack->frames, event->stack->nr);
	(*stack)->user_part = user_part;
	whole.stack = *stack;
	whole.user_chain = NULL;
	return whole;
}
