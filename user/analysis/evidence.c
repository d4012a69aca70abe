// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/evidence.h"

#include <sys/param.h>

static const char *class_name(const struct lock *lock)
{
	return lock ? (lock->class ?: lock)->name : NULL;
}

/* A lock without a name is known by its caller. */
static struct evidence *evidence_of(struct all_evidence *all, const struct subject *subject)
{
	const void *name = class_name(subject->lock) ?: (const void *)subject_caller(subject);
	void **slot = map_at_pair(&all->by_class, (uintptr_t)name, wait_kind_lock(subject->type));

	if (!*slot) {
		*slot = arena_alloc(&all->arena, sizeof(struct evidence));
		vec_push(&all->classes, *slot);
	}
	return *slot;
}

static void add_waiter(struct all_evidence *all, struct evidence *evidence,
		       const struct subject *subject, uint64_t time)
{
	const void *callers[] = { subject_caller(subject),
				  subject->stack ? subject->stack->user_caller : NULL };

	evidence->time += time;
	tally_add(&evidence->tallies[BY_LOCK], subject->lock, subject, time);
	tally_add(&evidence->tallies[BY_CALLER],
		  map_intern(&all->callers, callers, sizeof(callers)), subject, time);
	tally_add(&evidence->tallies[BY_WAITING_THREAD], subject->thread, NULL, time);
	tally_add(&evidence->tallies[BY_WAITING_PROCESS], subject->process, NULL, time);
}

static void add_holder(struct evidence *evidence, const struct holder *holder,
		       enum holder_state state, const struct stack *sleep, uint64_t time)
{
	evidence->states[holder_is_handover(holder) ? STATE_HANDOVER : state] += time;
	if (!holder)
		return;
	tally_add(&evidence->tallies[BY_HOLDING_THREAD], holder->thread, holder, time);
	tally_add(&evidence->tallies[BY_HOLDING_PROCESS], holder->process, holder, time);
	tally_add(&evidence->tallies[BY_SITE], holder->site, holder, time);
	tally_add(&evidence->tallies[BY_SLEEP_STACK], state == STATE_ASLEEP ? sleep : NULL, NULL,
		  time);
}

static void add_wait_row(struct all_evidence *all, const struct row *row)
{
	struct evidence *evidence = evidence_of(all, &row->subject);
	const struct frame *caller = subject_caller(&row->subject);
	void **by_function =
		map_at_pair(&all->by_function, caller ? (uintptr_t)caller->function : 0,
			    wait_kind_lock(row->subject.type));
	const struct lock *lock = row->subject.lock;

	add_waiter(all, evidence, &row->subject, stats_own_time(&row->stats) + row->stats.open);
	stats_merge(&evidence->waits, &row->stats);
	*by_function = *by_function ?: evidence;
	if (lock && !lock->address_space)
		*map_at_number(&all->by_address, lock->address) = evidence;
}

/* A kernel lock in a chain is named by its address alone, so its own rows may know it better. */
static struct evidence *evidence_of_link(struct all_evidence *all, const struct link *link)
{
	struct evidence *known = link->lock->address_space ?
					 NULL :
					 map_get_number(&all->by_address, link->lock->address);
	struct subject *subject;

	if (known)
		return known;
	subject = arena_alloc(&all->arena, sizeof(*subject));
	*subject = (struct subject){ .lock = link->lock, .type = link->type };
	known = evidence_of(all, subject);
	tally_add(&known->tallies[BY_LOCK], link->lock, subject, 1);
	return known;
}

/* Waiting behind a holder that waits itself goes to the lock at the end of the chain. */
static void add_reason(struct all_evidence *all, const struct subject *subject,
		       const struct reason *reason)
{
	struct evidence *own = evidence_of(all, subject), *root;
	const struct link *last = NULL;

	for (const struct link *link = reason->chain; link; link = link->next) {
		if (link->state != STATE_QUEUED) {
			last = link->lock ? link : last;
		} else if (!last) {
			own->in_convoy += reason->time;
			own->queued_writer = link->holder ? link->holder->thread : NULL;
		}
	}
	root = last ? evidence_of_link(all, last) : own;
	if (root == own) {
		add_holder(own, subject->holder, reason->state, reason->stack, reason->time);
		return;
	}
	root->time += MIN(own->time, reason->time);
	own->time -= MIN(own->time, reason->time);
	add_holder(root, last->holder, last->state, last->stack, reason->time);
	tally_add(&root->tallies[BY_OUTER_LOCK], own, subject->lock, reason->time);
}

static void add_blame_row(struct all_evidence *all, const struct row *row)
{
	struct evidence *evidence = evidence_of(all, &row->subject);
	const struct holds *holds = &row->stats.holds;
	uint64_t time = stats_time(&row->stats), left = time;

	vec_for_each(reason, &row->stats.reasons) {
		add_reason(all, &row->subject, reason);
		left -= MIN(left, reason->time);
	}
	add_holder(evidence, row->subject.holder, STATE_UNKNOWN, NULL, left);
	if (holds->count && row->subject.holder && row->subject.holder->thread) {
		evidence->hold_weight += time;
		evidence->hold_sum += (double)time * (double)holds->total / (double)holds->count;
	}
}

static void add_spin(struct all_evidence *all, const struct spin *spin)
{
	const struct frame *caller = stack_caller(spin->stack);
	struct evidence *evidence =
		caller && caller->function ?
			map_get_pair(&all->by_function, (uintptr_t)caller->function,
				     wait_kind_lock(spin->type)) :
			NULL;
	struct subject *subject = arena_alloc(&all->arena, sizeof(*subject));

	*subject = (struct subject){ spin->stack, .type = spin->type };
	evidence = evidence ?: evidence_of(all, subject);
	evidence->sampled += spin->time;
	evidence->states[STATE_RUNNING] += spin->time; /* or nobody would spin */
	add_waiter(all, evidence, subject, spin->time);
}

static struct result *query_by(struct profile *profile, const struct filter *filter, uint32_t keys)
{
	struct query query = { .sort = { { FIELD_WAIT_TOTAL }, 1 },
			       .shows_handover = true,
			       .filter = *filter };

	for_each_key_in(key, (keys | KEY_BIT(KEY_TYPE) | KEY_BIT(KEY_LOCK)) & profile->keys)
		key_list_add(&query.by, key);
	return query_run(&query, profile);
}

void evidence_gather(struct all_evidence *all, struct profile *profile, const struct filter *filter)
{
	*all = (struct all_evidence){};
	all->waits =
		query_by(profile, filter, STACK_KEYS | KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS));
	vec_for_each(row, &all->waits->rows)
		add_wait_row(all, row);
	vec_for_each(spin, &all->waits->spins)
		add_spin(all, spin);
	vec_for_each(blocked, &all->waits->blocked) {
		struct evidence *evidence = evidence_of(all, &blocked->subject);
		/* The profile may be a part of the trace. */
		uint64_t time = MIN(blocked->at_least, profile->duration);

		add_waiter(all, evidence, &blocked->subject, time);
		add_holder(evidence, blocked->subject.holder, STATE_UNKNOWN, NULL, time);
		stats_add_wait(&evidence->waits, &(struct span){ .total = time });
	}
	vec_for_each(step, &all->waits->deadlocks)
		if (step->is_first)
			evidence_of(all, &step->subject)->deadlock = step;
	if (!(profile->keys & KEY_BIT(KEY_HOLDER)))
		return;
	all->blame =
		query_by(profile, filter,
			 KEY_BIT(KEY_HOLDER) | SITE_KEYS |
				 (profile->keys & KEY_BIT(KEY_LOCK) ? 0 : KEY_BIT(KEY_CALLER)));
	vec_for_each(row, &all->blame->rows)
		add_blame_row(all, row);
}

void evidence_free(struct all_evidence *all)
{
	vec_for_each(evidence, &all->classes) {
		stats_free(&(*evidence)->waits);
		for (int i = 0; i < NR_TALLIES; i++)
			tally_free(&(*evidence)->tallies[i]);
	}
	vec_free(&all->classes);
	result_free(all->waits);
	result_free(all->blame);
	map_free(&all->by_class);
	map_free(&all->by_function);
	map_free(&all->by_address);
	map_free(&all->callers);
	arena_free(&all->arena);
}
