// SPDX-License-Identifier: BSD-2-Clause
#include "profile/merge.h"

#include <string.h>
#include <sys/param.h>

#include "bpf/abi/maps.h"

struct merger {
	struct profile *sum;
	size_t sure_slowest;
	struct map frames;	/* by name */
	struct map rows, blame; /* by subject: the place in the sum, from 1 */
	struct map stacks;	/* from those of the present part */
};

struct merger *merger_new(uint32_t keys)
{
	struct merger *merger = xcalloc(1, sizeof(*merger));

	merger->sum = profile_new(keys);
	merger->sure_slowest = SIZE_MAX;
	return merger;
}

static const struct source *copy_source(struct profile *sum, const struct source *source)
{
	struct source *copy =
		arena_alloc(&sum->arena, sizeof(*copy) + source->nr * sizeof(*copy->lines));

	for (const struct source_line *line = source->lines; copy->nr < source->nr; line++)
		copy->lines[copy->nr++] =
			(struct source_line){ profile_string(sum, line->function),
					      profile_string(sum, line->file), line->line };
	return copy;
}

/* A function lies elsewhere after each boot. Its frame keeps an address only if all agree. */
static const struct frame *copy_frame(struct merger *merger, const struct frame *frame)
{
	struct profile *sum = merger->sum;
	struct frame named = { frame->function ? 0 : frame->address, frame->offset,
			       profile_string(sum, frame->function),
			       profile_string(sum, frame->module),
			       .file = profile_file(sum, frame->file) };
	struct frame **copy = (struct frame **)map_at(&merger->frames, &named, sizeof(named));

	if (!*copy) {
		*copy = arena_alloc(&sum->arena, sizeof(**copy));
		**copy = named;
		(*copy)->address = frame->address;
	}
	if ((*copy)->address != frame->address)
		(*copy)->address = 0;
	if (frame->source && !(*copy)->source)
		(*copy)->source = copy_source(sum, frame->source);
	return *copy;
}

static const struct stack *copy_stack(struct merger *merger, const struct stack *stack)
{
	void **copy = map_at_number(&merger->stacks, (uintptr_t)stack);
	const struct frame *frames[MAX_FRAMES];

	if (*copy || !stack)
		return *copy;
	for (uint32_t i = 0; i < stack->nr; i++)
		frames[i] = copy_frame(merger, stack->frames[i]);
	return *copy = (void *)profile_stack(merger->sum, frames, stack->nr, stack->shown,
					     stack->caller);
}

static const struct task *copy_task(struct merger *merger, const struct task *task)
{
	return task ? profile_task(merger->sum, task->id, task->birth, task) : NULL;
}

static const struct lock *copy_lock(struct merger *merger, const struct lock *lock)
{
	return lock ? profile_lock(merger->sum, lock) : NULL;
}

static const struct holder *copy_holder(struct merger *merger, const struct holder *holder)
{
	if (!holder)
		return NULL;
	return profile_holder(merger->sum, &(struct holder){
						   copy_task(merger, holder->thread),
						   copy_task(merger, holder->process),
						   profile_string(merger->sum, holder->cgroup),
						   copy_stack(merger, holder->site),
						   holder->site_kind,
						   holder->context,
					   });
}

static const struct link *copy_chain(struct merger *merger, const struct link *link)
{
	struct link copy;

	if (!link)
		return NULL;
	copy = *link;
	copy.lock = copy_lock(merger, link->lock);
	copy.holder = copy_holder(merger, link->holder);
	copy.stack = copy_stack(merger, link->stack);
	copy.next = copy_chain(merger, link->next);
	return profile_link(merger->sum, &copy);
}

static struct reason copy_reason(struct merger *merger, const struct reason *reason)
{
	return (struct reason){ copy_stack(merger, reason->stack),
				copy_chain(merger, reason->chain), reason->time, reason->state };
}

static struct subject copy_subject(struct merger *merger, const struct subject *subject,
				   uint32_t keys)
{
	struct profile *sum = merger->sum;
	uint32_t parts = keys_parts(keys);

	return (struct subject){
		.stack = parts & PART_STACK ? copy_stack(merger, subject->stack) : NULL,
		.lock = parts & PART_LOCK ? copy_lock(merger, subject->lock) : NULL,
		.thread = parts & PART_THREAD ? copy_task(merger, subject->thread) : NULL,
		.process = parts & PART_PROCESS ? copy_task(merger, subject->process) : NULL,
		.cgroup = parts & PART_CGROUP ? profile_string(sum, subject->cgroup) : NULL,
		.cpu = parts & PART_CPU ? subject->cpu : 0,
		.attributes = profile_attributes(sum, subject->attributes, keys),
		.holder = copy_holder(merger, subject->holder),
		.host = profile_string(sum, subject->host),
		.type = subject->type,
		.context = subject->context,
		.lost = subject->lost,
	};
}

static void add_row(struct merger *merger, struct rows *rows, struct map *places,
		    const struct row *row)
{
	const struct subject subject = copy_subject(merger, &row->subject, merger->sum->keys);
	struct stats plain = row->stats, *stats;

	/* Waits that go on keep rows of their own, so that they can be forgotten. */
	if (plain.open)
		vec_push(rows, (struct row){ subject });
	stats = plain.open ? &rows->items[rows->nr - 1].stats :
			     rows_at_subject(rows, places, &subject);
	plain.reasons = (struct reasons){};
	stats_merge(stats, &plain);
	vec_for_each(reason, &row->stats.reasons) {
		const struct reason copy = copy_reason(merger, reason);

		reasons_add(&stats->reasons, &copy);
	}
}

static void add_sections(struct merger *merger, const struct profile *part)
{
	struct profile *sum = merger->sum;

	/* Below the end of a list that is full, its part has waits that nobody has kept. */
	if (part->slowest.nr >= part->slowest.limit)
		merger->sure_slowest = MIN(merger->sure_slowest, part->slowest.limit);
	sum->slowest.limit = MIN(MAX(sum->slowest.limit, MIN(part->slowest.limit, MAX_SLOWEST)),
				 merger->sure_slowest);
	sum->slowest.nr = MIN(sum->slowest.nr, sum->slowest.limit);
	vec_for_each(slow, &part->slowest) {
		struct slow copy = *slow;

		copy.subject = copy_subject(merger, &slow->subject, WAITER_KEYS);
		copy.reason = copy_reason(merger, &slow->reason);
		slowest_add(&sum->slowest, &copy);
	}
	vec_for_each(blocked, &part->blocked) {
		struct blocked copy = *blocked;

		copy.subject = copy_subject(merger, &blocked->subject, WAITER_KEYS);
		copy.function = profile_string(sum, blocked->function);
		vec_push(&sum->blocked, copy);
	}
	sum->spinning.hz = sum->spinning.hz ?: part->spinning.hz;
	sum->spinning.event = sum->spinning.event ?: profile_string(sum, part->spinning.event);
	vec_for_each(spin, &part->spinning.spins)
		vec_push(&sum->spinning.spins,
			 (struct spin){ copy_stack(merger, spin->stack), spin->samples, spin->time,
					spin->type });
}

static void add_counters(struct profile *sum, const struct profile *part)
{
	sum->duration += part->duration;
	sum->is_interval = part->is_interval;
	sum->spin_is_upper_bound |= part->spin_is_upper_bound;
	vec_for_each(run, &part->runs)
		profile_add_run(sum, run);
	for (int i = 0; i < NR_FAILURES; i++)
		sum->failures[i] += part->failures[i];
	for (int i = 0; i < NR_DIAGNOSTICS; i++)
		sum->diagnostics[i] += part->diagnostics[i];
	for (int i = 0; i < NR_COSTS; i++)
		sum->costs[i] += part->costs[i];
	vec_for_each(note, &part->notes)
		profile_note(sum, note->kind, "%s", note->text);
}

/*
 * An interval shows all that is open or blocked at its end, so what the one before showed is stale.
 */
static void forget_what_went_on(struct merger *merger, const struct profile *part)
{
	struct profile *sum = merger->sum;
	size_t kept = 0;

	if (!part->is_interval)
		return;
	sum->blocked.nr = 0;
	vec_for_each(slow, &sum->slowest)
		if (!slow->unfinished)
			sum->slowest.items[kept++] = *slow;
	sum->slowest.nr = kept;
	for (int i = 0; i < 2; i++) {
		struct rows *rows = i ? &sum->blame : &sum->rows;

		vec_for_each(row, rows) {
			if (!row->stats.open)
				continue;
			stats_free(&row->stats);
			row->stats = (struct stats){};
		}
	}
}

void merger_add(struct merger *merger, const struct profile *part)
{
	struct profile *sum = merger->sum;

	sum->keys &= part->keys;
	forget_what_went_on(merger, part);
	vec_for_each(row, &part->rows)
		add_row(merger, &sum->rows, &merger->rows, row);
	if (sum->keys & HOLDER_KEYS)
		vec_for_each(row, &part->blame)
			add_row(merger, &sum->blame, &merger->blame, row);
	add_sections(merger, part);
	add_counters(sum, part);
	map_free(&merger->stacks);
}

struct profile *merger_finish(struct merger *merger)
{
	struct profile *sum = merger->sum;

	if (!(sum->keys & HOLDER_KEYS))
		rows_free(&sum->blame);
	map_free(&merger->frames);
	map_free(&merger->rows);
	map_free(&merger->blame);
	free(merger);
	return sum;
}

static void drop_empty(struct rows *rows)
{
	size_t kept = 0;

	vec_for_each(row, rows)
		if (row->stats.count || row->stats.open)
			rows->items[kept++] = *row;
	rows->nr = kept;
}

struct profile *merger_finish_as_one(struct merger *merger)
{
	struct profile *sum = merger_finish(merger);

	drop_empty(&sum->rows);
	drop_empty(&sum->blame);
	sum->runs.nr = MIN(sum->runs.nr, 1);
	vec_for_each(run, &sum->runs)
		run->duration = sum->duration;
	return sum;
}

size_t merger_size(const struct merger *merger)
{
	return merger->sum->rows.nr + merger->sum->blame.nr;
}
