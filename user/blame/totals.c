// SPDX-License-Identifier: BSD-2-Clause
#include "blame/totals.h"

#include <sys/param.h>

#include "profile/slowest.h"

/* What the journal has seen of one row. */
struct account {
	uint32_t row;
	uint64_t count, own_time;
	vec(struct debt *) debts;
};

struct debt {
	const struct holder *holder;
	struct stats stats;
};

struct ledger {
	struct profile *profile;
	struct ledger_names names;
	struct map accounts, debts, holders;
	struct arena arena;
	vec(struct account *) all;
	struct slowest slowest;
};

struct ledger *ledger_new(struct profile *profile, const struct ledger_names *names,
			  size_t nr_slowest)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));

	ledger->profile = profile;
	ledger->names = *names;
	ledger->slowest.limit = nr_slowest;
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	vec_for_each(account, &ledger->all) {
		vec_for_each(debt, &(*account)->debts)
			stats_free(&(*debt)->stats);
		vec_free(&(*account)->debts);
	}
	vec_free(&ledger->all);
	vec_free(&ledger->slowest);
	map_free(&ledger->accounts);
	map_free(&ledger->debts);
	map_free(&ledger->holders);
	arena_free(&ledger->arena);
	free(ledger);
}

static bool is_known(const struct actor *actor)
{
	return actor && (actor->is_named || (actor->id & ACTOR_ON_CPU));
}

static const struct holder *name_holder(struct ledger *ledger, const struct actor *actor,
					uint32_t site, enum site_kind kind)
{
	const struct ledger_names *names = &ledger->names;
	const struct task_name idle = {};
	struct holder holder = {};

	holder.site = site ? names->stack(names->context, site, kind) : NULL;
	holder.site_kind = holder.site ? kind : SITE_UNKNOWN;
	holder.context = actor->id & ACTOR_ON_CPU ? actor->id % NR_CONTEXTS : CONTEXT_TASK;
	if (holder.context == CONTEXT_TASK) {
		holder.thread =
			names->task(names->context, actor->is_named ? &actor->thread : &idle);
		holder.process =
			names->task(names->context, actor->is_named ? &actor->process : &idle);
		holder.cgroup =
			actor->is_named ? names->cgroup(names->context, actor->cgroup) : NULL;
	}
	return profile_holder(ledger->profile, &holder);
}

static const struct holder *find_holder(struct ledger *ledger, const struct actor *actor,
					uint32_t site, enum site_kind kind)
{
	void **holder;

	if (!is_known(actor))
		return NULL;
	holder = map_at_pair(&ledger->holders, (uint64_t)actor->id << 32 | site,
			     (uint64_t)actor->version << 32 | kind);
	return *holder = *holder ?: (void *)name_holder(ledger, actor, site, kind);
}

static const struct stack *sleep_stack(struct ledger *ledger, uint32_t id)
{
	return id ? ledger->names.stack(ledger->names.context, id, SITE_UNKNOWN) : NULL;
}

static const struct link *name_chain(struct ledger *ledger, const struct step *step)
{
	if (!step)
		return NULL;
	return profile_link(
		ledger->profile,
		&(struct link){
			.lock = ledger->names.lock(ledger->names.context, step->lock, step->type),
			.holder = find_holder(ledger, step->holder, NO_STACK, SITE_UNKNOWN),
			.stack = sleep_stack(ledger, step->stack),
			.next = name_chain(ledger, step->next),
			.type = step->type,
			.state = step->state,
			.observed = step->observed,
		});
}

static struct account *find_account(struct ledger *ledger, uint32_t row)
{
	void **account = map_at_number(&ledger->accounts, row);

	if (!*account) {
		*account = arena_alloc(&ledger->arena, sizeof(struct account));
		((struct account *)*account)->row = row;
		vec_push(&ledger->all, *account);
	}
	return *account;
}

static struct stats *find_debt(struct ledger *ledger, struct account *account,
			       const struct holder *holder)
{
	struct debt **debt =
		(struct debt **)map_at_pair(&ledger->debts, account->row, (uintptr_t)holder);

	if (!*debt) {
		*debt = arena_alloc(&ledger->arena, sizeof(**debt));
		(*debt)->holder = holder;
		vec_push(&account->debts, *debt);
	}
	return &(*debt)->stats;
}

static bool is_same_hold(const struct share *a, const struct share *b)
{
	return a->holder == b->holder && a->site == b->site && a->site_kind == b->site_kind;
}

/* Charges the shares of one holder and site, which start at @first. Returns where they end. */
static const struct share *charge(struct ledger *ledger, struct account *account,
				  const struct journal_entry *end, const struct share *first,
				  const struct share *last)
{
	const struct holder *holder =
		find_holder(ledger, first->holder, first->site, first->site_kind);
	struct stats *stats = find_debt(ledger, account, holder);
	const struct share *share = first;
	struct span span = {};

	for (; share < last && is_same_hold(share, first); share++) {
		span.total += share->time;
		stats->observed += holder && share->observed ? share->time : 0;
		reasons_add(&stats->reasons, &(struct reason){ sleep_stack(ledger, share->stack),
							       name_chain(ledger, share->chain),
							       share->time, share->state });
	}
	if (end->flags & ENTRY_GOES_ON)
		stats->open += span.total;
	else
		stats_add_wait(stats, &span);
	stats->unfinished += !!(end->flags & ENTRY_UNFINISHED);
	stats->failed += (end->flags & (ENTRY_FAILED | ENTRY_UNFINISHED)) == ENTRY_FAILED;
	return share;
}

static void remember_if_slow(struct ledger *ledger, const struct journal_entry *end,
			     const struct shares *shares)
{
	struct slow slow = { .start = end->start, .length = end->time - end->start };
	const struct share *main;

	if (slow.length <= slowest_floor(&ledger->slowest))
		return;
	main = shares_main(shares);
	slow.subject.holder = find_holder(ledger, main->holder, main->site, main->site_kind);
	slow.reason = (struct reason){ sleep_stack(ledger, main->stack),
				       name_chain(ledger, main->chain), 0, main->state };
	vec_for_each(share, shares) {
		if (share->holder == main->holder) {
			slow.reason.time += share->time;
			slow.observed += share->observed ? share->time : 0;
		}
	}
	slowest_add(&ledger->slowest, &slow);
}

void ledger_receive(void *context, const struct journal_entry *end, const struct shares *shares)
{
	const struct share *share = shares->items, *last = share + shares->nr;
	struct ledger *ledger = context;
	struct account *account = find_account(ledger, end->row);
	uint64_t length = end->time - end->start;

	account->count++;
	account->own_time += length - MIN(length, end->overlap);
	remember_if_slow(ledger, end, shares);
	/* The outer wait's holder is charged for this time, and it counts once. */
	while (share < last && !(end->flags & ENTRY_NESTED))
		share = charge(ledger, account, end, share, last);
}

void ledger_close_row(struct ledger *ledger, uint32_t row, const struct subject *subject,
		      const struct stats *waits)
{
	struct account *account = find_account(ledger, row);
	struct subject blamed = *subject;

	if (waits && waits->count > account->count) {
		uint64_t count = waits->count - account->count;
		uint64_t time =
			stats_own_time(waits) - MIN(stats_own_time(waits), account->own_time);
		struct stats *unknown = find_debt(ledger, account, NULL);

		/* Of such waits only the sum is known. */
		stats_merge(unknown, &(struct stats){ count, time, time / count, time / count });
		reasons_add(&unknown->reasons, &(struct reason){ .time = time });
	}
	vec_for_each(debt, &account->debts) {
		blamed.holder = (*debt)->holder;
		profile_add_blame(ledger->profile, &blamed, &(*debt)->stats);
	}
}

void ledger_explain_slowest(const struct ledger *ledger)
{
	vec_for_each(slow, &ledger->profile->slowest) {
		vec_for_each(seen, &ledger->slowest) {
			if (seen->start != slow->start || seen->length != slow->length)
				continue;
			slow->subject.holder = seen->subject.holder;
			slow->reason = seen->reason;
			slow->observed = seen->observed;
		}
	}
}

bool ledger_nth_row(const struct ledger *ledger, size_t n, uint32_t *row)
{
	if (n < ledger->all.nr)
		*row = ledger->all.items[n]->row;
	return n < ledger->all.nr;
}
