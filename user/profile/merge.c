// SPDX-License-Identifier: BSD-2-Clause
#include "profile/merge.h"

#include <string.h>
#include <sys/param.h>

#include "bpf/abi/maps.h"

struct merger {
	struct profile *sum;
	size_t exact_slowest;
	struct map frames;		   /* by name */
	struct map rows, blame;		   /* by subject: the index in the sum, plus 1 */
	struct map spins;		   /* by stack and type: likewise */
	struct map stacks;		   /* the current part's stacks to their copies */
	struct rows open_rows, open_blame; /* the waits that the last interval shows as open */
	size_t limit;
};

struct merger *merger_new(uint32_t keys)
{
	struct merger *merger = xcalloc(1, sizeof(*merger));

	merger->sum = profile_new(keys);
	merger->exact_slowest = merger->limit = SIZE_MAX;
	return merger;
}

void merger_set_limit(struct merger *merger, size_t limit)
{
	merger->limit = limit;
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

/* KASLR moves functions on each boot, so a frame keeps its address only if all parts agree. */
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

/* Drops the lock and the task keys before the caller, as the hooks do when rows run out. */
static uint32_t keys_to_drop(const struct merger *merger)
{
	size_t size = merger_size(merger) + profile_nr_names(merger->sum);

	if (size < merger->limit)
		return 0;
	return WAITER_KEYS & ~(ALWAYS_KEYS | (size / 2 < merger->limit ? STACK_KEYS : 0));
}

static void add_row(struct merger *merger, const struct row *row, bool is_blame)
{
	struct profile *sum = merger->sum;
	uint32_t lost = keys_to_drop(merger);
	struct stats plain = row->stats, *stats;
	struct subject subject = row->subject;

	if (lost) {
		if (!is_blame && profile_failure_of(sum, &subject) == NR_FAILURES &&
		    (lost & sum->keys))
			sum->failures[FAILURE_DATA] += plain.count;
		subject.lost |= lost;
		subject.holder = NULL;
	}
	subject = copy_subject(merger, &subject,
			       sum->keys & ~lost & (lost ? WAITER_KEYS : UINT32_MAX));
	if (plain.open) {
		struct rows *open = is_blame ? &merger->open_blame : &merger->open_rows;

		vec_push(open, (struct row){ subject });
		stats = &open->items[open->nr - 1].stats;
	} else {
		stats = rows_at_subject(is_blame ? &sum->blame : &sum->rows,
					is_blame ? &merger->blame : &merger->rows, &subject);
	}
	plain.reasons = (struct reasons){};
	stats_merge(stats, &plain);
	vec_for_each(reason, &row->stats.reasons) {
		const struct reason copy = lost ? (struct reason){ .time = reason->time } :
						  copy_reason(merger, reason);

		reasons_add(&stats->reasons, &copy);
	}
}

static void add_spin(struct merger *merger, const struct spin *spin)
{
	const struct stack *stack = copy_stack(merger, spin->stack);
	void **slot = map_at_pair(&merger->spins, (uintptr_t)stack, spin->type);
	struct spinning *spinning = &merger->sum->spinning;

	if (!*slot) {
		vec_push(&spinning->spins, (struct spin){ stack, .type = spin->type });
		*slot = (void *)spinning->spins.nr;
	}
	spinning->spins.items[(size_t)*slot - 1].samples += spin->samples;
	spinning->spins.items[(size_t)*slot - 1].time += spin->time;
}

static void add_sections(struct merger *merger, const struct profile *part)
{
	struct profile *sum = merger->sum;

	/* A full list may have dropped waits, so the sum is exact only up to its length. */
	if (part->slowest.nr >= part->slowest.limit)
		merger->exact_slowest = MIN(merger->exact_slowest, part->slowest.limit);
	sum->slowest.limit = MIN(MAX(sum->slowest.limit, MIN(part->slowest.limit, MAX_SLOWEST)),
				 merger->exact_slowest);
	sum->slowest.nr = MIN(sum->slowest.nr, sum->slowest.limit);
	vec_for_each(slow, &part->slowest) {
		struct slow copy = *slow;

		if (slow->length <= slowest_floor(&sum->slowest))
			continue;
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
	vec_for_each(step, &part->deadlocks)
		vec_push(&sum->deadlocks,
			 (struct deadlock_step){ copy_subject(merger, &step->subject, WAITER_KEYS),
						 step->is_first });
	for (int place = 0; place < NR_SLEEP_PLACES; place++)
		vec_for_each(sleeps, &part->unclassified[place])
			unclassified_add(&sum->unclassified[place],
					 &(struct unclassified){ copy_stack(merger, sleeps->stack),
								 sleeps->count, sleeps->time });
	vec_for_each(row, &part->budget.rows) {
		struct budget_row copy = *row;

		copy.thread = copy_task(merger, row->thread);
		copy.process = copy_task(merger, row->process);
		copy.cgroup = profile_string(sum, row->cgroup);
		budget_add(&sum->budget, &copy);
	}

	sum->spinning.hz = sum->spinning.hz ?: part->spinning.hz;
	sum->spinning.event = sum->spinning.event ?: profile_string(sum, part->spinning.event);
	vec_for_each(spin, &part->spinning.spins)
		add_spin(merger, spin);
}

static void add_counters(struct profile *sum, const struct profile *part)
{
	sum->duration += part->duration;
	sum->has_user_locks |= part->has_user_locks;
	sum->has_other_waits |= part->has_other_waits;
	sum->budget.is_kept |= part->budget.is_kept;
	sum->budget.steal += part->budget.steal;
	sum->spin_is_upper_bound |= part->spin_is_upper_bound;
	if (sum->is_interval && sum->runs.nr)
		sum->runs.items[sum->runs.nr - 1].duration += part->duration;
	else
		vec_for_each(run, &part->runs)
			profile_add_run(sum, run);
	sum->is_interval = part->is_interval;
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
 * Drops the previous interval's open waits and blocked tasks: the next interval either shows them
 * again or counts them as finished.
 */
static void drop_unfinished(struct merger *merger)
{
	struct profile *sum = merger->sum;
	size_t kept = 0;

	vec_for_each(blocked, &sum->blocked)
		if (blocked->ended)
			sum->blocked.items[kept++] = *blocked;
	sum->blocked.nr = kept;
	sum->deadlocks.nr = 0;
	kept = 0;
	vec_for_each(slow, &sum->slowest)
		if (!slow->unfinished)
			sum->slowest.items[kept++] = *slow;
	sum->slowest.nr = kept;
	rows_free(&merger->open_rows);
	rows_free(&merger->open_blame);
}

void merger_add(struct merger *merger, const struct profile *part)
{
	struct profile *sum = merger->sum;

	sum->keys &= part->keys;
	if (sum->is_interval)
		drop_unfinished(merger);
	vec_for_each(row, &part->rows)
		add_row(merger, row, false);
	if (sum->keys & HOLDER_KEYS)
		vec_for_each(row, &part->blame)
			add_row(merger, row, true);
	add_sections(merger, part);
	add_counters(sum, part);
	map_free(&merger->stacks);
}

static void move_rows(struct rows *to, struct rows *from)
{
	vec_for_each(row, from)
		vec_push(to, *row);
	vec_free(from);
}

struct profile *merger_finish(struct merger *merger)
{
	struct profile *sum = merger->sum;

	move_rows(&sum->rows, &merger->open_rows);
	move_rows(&sum->blame, &merger->open_blame);
	if (!(sum->keys & HOLDER_KEYS))
		rows_free(&sum->blame);
	map_free(&merger->frames);
	map_free(&merger->rows);
	map_free(&merger->blame);
	map_free(&merger->spins);
	free(merger);
	return sum;
}

struct profile *profile_copy(const struct profile *profile)
{
	struct merger *merger = merger_new(profile->keys);

	merger_add(merger, profile);
	return merger_finish(merger);
}

size_t merger_size(const struct merger *merger)
{
	return merger->sum->rows.nr + merger->sum->blame.nr;
}
