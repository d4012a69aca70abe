// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/lock_totals.h"

#include <sys/param.h>

#include "profile/lock_id.h"

/* Above this many threads, two locks of one pool may have few waiters in common: compare processes. */
#define CROWD 16

static struct lock_totals *totals_of(struct all_lock_totals *all, const struct subject *subject)
{
	const struct group_key key = lock_groups_key(&all->groups, subject);
	struct lock_totals **totals =
		(struct lock_totals **)map_at(&all->by_key, &key, sizeof(key));

	if (!*totals) {
		*totals = arena_alloc(&all->arena, sizeof(**totals));
		(*totals)->key = key;
		vec_push(&all->list, *totals);
	}
	return *totals;
}

static void add_waiter(struct all_lock_totals *all, struct lock_totals *totals,
		       const struct subject *subject, uint64_t time)
{
	const void *callers[] = { subject_caller(subject),
				  subject->stack ? subject->stack->user_caller : NULL };

	totals->time += time;
	tally_add(&totals->tallies[BY_LOCK], subject->lock, subject, time);
	tally_add(&totals->tallies[BY_CALLER], map_intern(&all->callers, callers, sizeof(callers)),
		  subject, time);
	tally_add(&totals->tallies[BY_WAITING_THREAD], subject->thread, NULL, time);
	tally_add(&totals->tallies[BY_WAITING_PROCESS], subject->process, subject, time);
}

static void add_holder(struct lock_totals *totals, const struct holder *holder,
		       enum holder_state state, const struct stack *sleep, uint64_t time)
{
	totals->states[holder_is_handover(holder) ? STATE_HANDOVER : state] += time;
	if (!holder)
		return;
	tally_add(&totals->tallies[BY_HOLDING_THREAD], holder->thread, holder, time);
	tally_add(&totals->tallies[BY_HOLDING_PROCESS], holder->process, holder, time);
	tally_add(&totals->tallies[BY_SITE], holder->site, holder, time);
	if (state == STATE_ASLEEP)
		tally_add(&totals->tallies[BY_SLEEP_STACK], sleep, NULL, time);
}

static void add_wait_row(struct all_lock_totals *all, const struct row *row)
{
	struct lock_totals *totals = totals_of(all, &row->subject);
	const struct frame *caller = subject_caller(&row->subject);
	void **by_function =
		map_at_pair(&all->by_function, caller ? (uintptr_t)caller->function : 0,
			    wait_kind_lock(row->subject.type));
	const struct lock *lock = row->subject.lock;

	add_waiter(all, totals, &row->subject, stats_own_time(&row->stats) + row->stats.open);
	stats_merge(&totals->waits, &row->stats);
	hang_add(&totals->hang, hang_of_row(all->waits->profile, row));
	if (!*by_function)
		*by_function = totals;
	if (lock && !lock->address_space)
		*map_at_lock(&all->by_address, lock_id_by_address(lock)) = totals;
}

/* A chain has only a kernel lock's address, so prefer the group found from that lock's own waits. */
static struct lock_totals *totals_of_link(struct all_lock_totals *all, const struct link *link)
{
	struct lock_totals *known = map_get_lock(&all->by_address, lock_id_by_address(link->lock));
	struct subject *subject;

	if (known)
		return known;
	subject = arena_alloc(&all->arena, sizeof(*subject));
	*subject = (struct subject){ .lock = link->lock, .type = link->type };
	known = totals_of(all, subject);
	tally_add(&known->tallies[BY_LOCK], link->lock, subject, 1);
	return known;
}

/* If the holder was itself waiting, the time is charged to the lock at the end of the chain. */
static void add_reason(struct all_lock_totals *all, const struct subject *subject,
		       const struct reason *reason)
{
	struct lock_totals *own = totals_of(all, subject), *root;
	const struct link *last = NULL;

	for (const struct link *link = reason->chain; link; link = link->next) {
		if (link->state != STATE_QUEUED) {
			if (link->lock)
				last = link;
		} else if (!last) {
			own->in_convoy += reason->time;
			own->queued_writer = link->holder ? link->holder->thread : NULL;
		}
	}
	root = last ? totals_of_link(all, last) : own;
	if (root == own) {
		add_holder(own, subject->holder, reason->state, reason->stack, reason->time);
		return;
	}
	root->time += MIN(own->time, reason->time);
	own->time -= MIN(own->time, reason->time);
	add_holder(root, last->holder, last->state, last->stack, reason->time);
	tally_add(&root->tallies[BY_OUTER_LOCK], own, subject->lock, reason->time);
}

static void add_blame_row(struct all_lock_totals *all, const struct row *row)
{
	struct lock_totals *totals = totals_of(all, &row->subject);
	const struct holds *holds = &row->stats.holds;
	uint64_t time = stats_time(&row->stats), left = time;

	vec_for_each(reason, &row->stats.reasons) {
		add_reason(all, &row->subject, reason);
		left -= MIN(left, reason->time);
	}
	add_holder(totals, row->subject.holder, STATE_UNKNOWN, NULL, left);
	totals->holds_are_sampled |= row->stats.estimated;
	if (holds->count && row->subject.holder && row->subject.holder->thread) {
		holds_merge(&totals->holds, holds);
		totals->hold_weight += time;
		totals->hold_sum += (double)time * (double)holds->total / (double)holds->count;
	}
}

/* Sampled spinning joins the group of the traced waits in the same function, if there are any. */
static void add_spin(struct all_lock_totals *all, const struct row *spin)
{
	const struct frame *caller = subject_caller(&spin->subject);
	struct lock_totals *totals = NULL;

	if (caller && caller->function)
		totals = map_get_pair(&all->by_function, (uintptr_t)caller->function,
				      wait_kind_lock(spin->subject.type));
	if (!totals)
		totals = totals_of(all, &spin->subject);
	totals->sampled += spin->stats.estimated;
	totals->states[STATE_RUNNING] += spin->stats.total; /* spinning implies a running holder */
	add_waiter(all, totals, &spin->subject, spin->stats.total);
}

static struct result *query_by(struct profile *profile, const struct filter *filter, uint32_t keys)
{
	struct query query = { .sort = { .fields = { FIELD_WAIT_TOTAL }, .nr = 1 },
			       .shows_handover = true,
			       .has_all_blocked = true,
			       .filter = *filter };

	for_each_key_in(key, (keys | KEY_BIT(KEY_TYPE) | KEY_BIT(KEY_LOCK)) & profile->keys)
		key_list_add(&query.by, key);
	return query_run(&query, profile);
}

static void add_blocked(struct all_lock_totals *all, const struct row *blocked)
{
	const struct profile *profile = all->waits->profile;
	struct lock_totals *totals = totals_of(all, &blocked->subject);
	const struct reason reason = row_reason(blocked);
	uint64_t time = blocked_time(profile, blocked);

	add_waiter(all, totals, &blocked->subject, time);
	add_holder(totals, blocked->subject.holder, reason.state, reason.stack, time);
	stats_add_wait(&totals->waits, &(struct span){ .total = time });
	hang_add(&totals->hang, hang_of_blocked(profile, blocked));
}

static void add_all(struct all_lock_totals *all)
{
	vec_for_each(row, &all->waits->rows)
		add_wait_row(all, row);
	vec_for_each(spin, &all->waits->spins)
		add_spin(all, spin);
	vec_for_each(blocked, &all->waits->blocked)
		add_blocked(all, blocked);
	vec_for_each(step, &all->waits->deadlocks)
		totals_of(all, &step->subject)->is_in_cycle = true;
	for_each_cycle(first, &all->waits->deadlocks)
		totals_of(all, &first->subject)->begins_cycle = true;
	if (all->blame)
		vec_for_each(row, &all->blame->rows)
			add_blame_row(all, row);
}

static void clear_all(struct all_lock_totals *all)
{
	vec_for_each(totals, &all->list) {
		stats_free(&(*totals)->waits);
		for (int i = 0; i < NR_TALLIES; i++)
			tally_free(&(*totals)->tallies[i]);
	}
	vec_free(&all->list);
	map_free(&all->by_key);
	map_free(&all->by_function);
	map_free(&all->by_address);
	map_free(&all->callers);
	arena_free(&all->arena);
}

/* Whether half of @tally's time is under keys in @first or @second. True if @first is empty. */
static bool is_mostly_in(const struct tally *tally, const struct tally *first,
			 const struct tally *second)
{
	uint64_t shared = 0;

	vec_for_each(entry, &tally->entries)
		if (tally_time(first, entry->key) || tally_time(second, entry->key))
			shared += entry->time;
	return !first->time || 2 * shared >= tally->time;
}

/* Each worker of a pre-forking server has its own copy of a lock, and takes it in the same methods. */
static bool is_of_like_worker(const struct tally *own, const struct tally *other)
{
	const struct task *process = tally_top(&own[BY_WAITING_PROCESS]).key;
	const struct task *others = tally_top(&other[BY_WAITING_PROCESS]).key;
	const struct subject *waiter = tally_top(&own[BY_CALLER]).example;

	return process && others && process != others && process->comm == others->comm && waiter &&
	       waiter->stack && frame_is_method(subject_caller(waiter)) &&
	       is_mostly_in(&own[BY_CALLER], &other[BY_CALLER], &other[BY_CALLER]);
}

static bool is_like(const struct lock_totals *totals, const struct lock_totals *larger)
{
	const struct tally *own = totals->tallies, *other = larger->tallies;
	bool is_crowd = own[BY_WAITING_THREAD].entries.nr > CROWD ||
			other[BY_WAITING_THREAD].entries.nr > CROWD;
	enum tally_kind waiters = is_crowd ? BY_WAITING_PROCESS : BY_WAITING_THREAD;
	enum tally_kind holders = is_crowd ? BY_HOLDING_PROCESS : BY_HOLDING_THREAD;

	if (!totals->hang.threads != !larger->hang.threads)
		return false;
	if (is_of_like_worker(own, other))
		return true;
	return is_mostly_in(&own[waiters], &other[waiters], &other[waiters]) &&
	       is_mostly_in(&own[holders], &other[holders], &other[waiters]) &&
	       (!is_crowd || is_mostly_in(&own[BY_CALLER], &other[BY_CALLER], &other[BY_CALLER]));
}

static int compare_classes(const struct lock_totals *a, const struct lock_totals *b)
{
	return memcmp(&a->key, &b->key, offsetof(struct group_key, group));
}

static int compare_in_class(const void *left, const void *right)
{
	const struct lock_totals *a = *(struct lock_totals *const *)left;
	const struct lock_totals *b = *(struct lock_totals *const *)right;
	int order = compare_classes(a, b);

	if (order)
		return order;
	return order_of(b->tallies[BY_CALLER].time, a->tallies[BY_CALLER].time);
}

/* Joins each group to the largest similar one of its class. Returns whether any was joined. */
static bool join_like_groups(struct all_lock_totals *all)
{
	vec(struct lock_totals *) sorted, apart = {};
	bool has_joined = false;

	vec_copy(&sorted, &all->list);
	vec_sort(&sorted, compare_in_class);
	vec_for_each(totals, &sorted) {
		const struct lock_totals *like = NULL;

		if (apart.nr && compare_classes(apart.items[0], *totals))
			apart.nr = 0;
		vec_for_each(larger, &apart)
			if (!like && is_like(*totals, *larger))
				like = *larger;
		if (like) {
			lock_groups_join(&all->groups, &(*totals)->key, &like->key);
			has_joined = true;
		} else {
			vec_push(&apart, *totals);
		}
	}
	vec_free(&sorted);
	vec_free(&apart);
	return has_joined;
}

void lock_totals_gather(struct all_lock_totals *all, struct profile *profile,
			const struct filter *filter, uint64_t least)
{
	uint32_t blame_keys = KEY_BIT(KEY_HOLDER) | SITE_KEYS | KEY_BIT(KEY_PROCESS);

	if (!(profile->keys & KEY_BIT(KEY_LOCK)))
		blame_keys |= KEY_BIT(KEY_CALLER);
	*all = (struct all_lock_totals){};
	all->waits =
		query_by(profile, filter, STACK_KEYS | KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS));
	if (profile->keys & KEY_BIT(KEY_HOLDER))
		all->blame = query_by(profile, filter, blame_keys);
	lock_groups_init(&all->groups, all->waits, least);
	add_all(all);
	if (join_like_groups(all)) {
		clear_all(all);
		add_all(all);
	}
}

void lock_totals_free(struct all_lock_totals *all)
{
	clear_all(all);
	lock_groups_free(&all->groups);
	result_free(all->waits);
	result_free(all->blame);
}
