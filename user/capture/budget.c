// SPDX-License-Identifier: BSD-2-Clause
/* The source of the budget: the differences between readings of each thread's counters. */
#include <sys/param.h>

#include "base/units.h"
#include "capture/caveats.h"
#include "capture/sleepers.h"
#include "capture/source.h"

/* A thread that exits keeps its slot for so long. */
#define DRAIN_INTERVAL (50 * NS_PER_MS)

struct account {
	uint64_t birth;
	struct thread_times last;
	enum budget_value
		first_part; /* of the sleep that it was in at first, until that has ended */
	uint64_t switches;
};

struct accounts {
	struct capture_context *context;
	struct map by_id;     /* of struct account */
	struct map exited;    /* by id: the birth of a thread that a snapshot may still show */
	struct map throttled; /* by CPU group: its counter at the last snapshot */
	vec(uint32_t) ids;    /* all that may be in @by_id */
	uint64_t last_drain, steal_time;
};

static void *budget_open(struct capture_context *context)
{
	struct accounts *accounts;

	if (!context->hooks->settings.nr_budget_slots)
		return NULL;
	accounts = xcalloc(1, sizeof(*accounts));
	accounts->context = context;
	accounts->steal_time = read_steal_time();
	return accounts;
}

static void forget_accounts(struct accounts *accounts)
{
	vec_for_each(id, &accounts->ids)
		free(map_get_number(&accounts->by_id, *id));
	vec_free(&accounts->ids);
	map_free(&accounts->by_id);
	map_free(&accounts->exited);
	map_free(&accounts->throttled);
}

static void budget_close(void *source)
{
	forget_accounts(source);
	free(source);
}

static void keep_account(struct accounts *accounts, uint32_t id, const struct account *account)
{
	struct account *copy = *map_at_number(&accounts->by_id, id) = xcalloc(1, sizeof(*copy));

	*copy = *account;
	vec_push(&accounts->ids, id);
	*map_at_number(&accounts->throttled, account->last.cpu_group) =
		(void *)account->last.values[BUDGET_THROTTLED];
}

/* A futex sleep is classified only later. */
static enum budget_value first_part_of(struct capture_context *context,
				       const struct task_record *task)
{
	const struct hooks *hooks = context->hooks;

	if (!task->selected || hooks_task(hooks, task->thread.id) ||
	    hooks_sleeper(hooks, task->thread.id))
		return BUDGET_IDLE;
	if (task->in_futex)
		return BUDGET_USER_LOCKS;
	if (sleeper_lock_function(context->kernel, symbols_table(context->naming.symbols), task))
		return BUDGET_KERNEL_LOCKS;
	switch (task->other.verdict.class) {
	case SLEEP_LOCK:
		return BUDGET_OTHER_WAITS;
	case SLEEP_IO:
		return BUDGET_IO;
	case SLEEP_UNCLASSIFIED:
		return BUDGET_UNCLASSIFIED;
	default:
		return BUDGET_IDLE;
	}
}

static void budget_start(void *source, const struct snapshot *snapshot)
{
	struct accounts *accounts = source;

	vec_for_each(task, snapshot) {
		struct account account = { task->thread.birth, task->times,
					   first_part_of(accounts->context, task), task->switches };

		/* A snapshot of thousands of threads takes a while, through which this one has slept. */
		if (account.first_part != BUDGET_IDLE)
			account.last.time = accounts->context->start;
		keep_account(accounts, task->thread.id, &account);
	}
}

/* A counter can fall for a moment, if a wait ends while it is read. */
static uint64_t advance(__u64 *last, uint64_t now)
{
	uint64_t rise = now - MIN(now, *last);

	*last += rise;
	return rise;
}

static uint64_t take_from(uint64_t *value, uint64_t amount)
{
	amount = MIN(amount, *value);
	*value -= amount;
	return amount;
}

/*
 * When the sleep that a thread was in at first has ended, or 0. The scheduler's hook does not watch
 * those that are interruptible and on a kernel lock, but the lock's end event shows.
 */
static uint64_t first_run_of(const struct hooks *hooks, const struct account *account, uint32_t id,
			     const struct thread_times *now)
{
	const struct task_state *state = hooks_task(hooks, id);

	if (now->first_run || now->values[BUDGET_RUNNING] == account->last.values[BUDGET_RUNNING])
		return now->first_run;
	return state && account->first_part == BUDGET_KERNEL_LOCKS ? state->first_seen :
								     account->last.time;
}

/* Moves the account on to the reading @now, and gives the parts of the time in between. */
static void settle(struct capture_context *context, struct account *account, uint32_t id,
		   const struct thread_times *now, uint64_t values[NR_BUDGET_VALUES])
{
	struct thread_times *last = &account->last;
	uint64_t first_run = first_run_of(context->hooks, account, id, now);
	uint64_t since = last->time, left = advance(&last->time, now->time);
	uint32_t hz = context->config->spin_sample_hz;

	for (int i = 0; i < BUDGET_THREADS; i++)
		values[i] = advance(&last->values[i], now->values[i]);
	if (account->first_part != BUDGET_IDLE && (account->first_part != BUDGET_USER_LOCKS ||
						   map_get_number(&context->early_user_waits, id)))
		values[account->first_part] += MAX(first_run ?: now->time, since) - since;
	if (first_run)
		account->first_part = BUDGET_IDLE;

	take_from(&values[BUDGET_RUNNABLE],
		  advance(&last->runnable_in_waits, now->runnable_in_waits));
	take_from(&values[BUDGET_RUNNING], advance(&last->running_in_waits, now->running_in_waits));
	values[BUDGET_SAMPLED] = take_from(&values[BUDGET_RUNNING],
					   hz ? values[BUDGET_SAMPLED] * NS_PER_SEC / hz : 0);
	values[BUDGET_KERNEL_LOCKS] += values[BUDGET_SAMPLED];

	/* A wait includes the CPU time of falling asleep and of waking up, so the waits go first. */
	for (int i = 0; i < BUDGET_IDLE; i++)
		values[i] = take_from(&left, values[i]);
	values[BUDGET_IDLE] = left;
	values[BUDGET_THROTTLED] = MIN(values[BUDGET_THROTTLED], values[BUDGET_RUNNABLE]);
	values[BUDGET_THREADS] = 1;
}

/* A cgroup's counter did not begin at 0 when a thread joined it. */
static void follow_cpu_group(const struct accounts *accounts, struct account *account,
			     uint64_t group)
{
	if (account->last.cpu_group == group)
		return;
	account->last.cpu_group = group;
	account->last.values[BUDGET_THROTTLED] =
		(uintptr_t)map_get_number(&accounts->throttled, group);
}

/* A thread that has no account is new, and its counters began at 0. */
static struct account account_of(struct accounts *accounts, const struct task_name *thread,
				 const struct thread_times *now)
{
	const struct account *known = map_get_number(&accounts->by_id, thread->id);
	struct account account = {
		thread->birth, { .time = thread->birth }, BUDGET_IDLE, UINT64_MAX
	};

	if (known && known->birth == thread->birth)
		account = *known;
	else if (thread->birth < accounts->context->start)
		account.last = *now;
	follow_cpu_group(accounts, &account, now->cpu_group);
	return account;
}

static struct account teardown_account(const struct budget_slot *slot)
{
	struct account account = { .last.time = slot->teardown.time, .first_part = BUDGET_IDLE };

	account.last.values[BUDGET_RUNNING] = slot->teardown.running;
	account.last.values[BUDGET_RUNNABLE] = slot->teardown.runnable;
	account.last.values[BUDGET_THROTTLED] = slot->times.values[BUDGET_THROTTLED];
	return account;
}

static void add_row(struct naming *naming, struct budget_row *row, const struct task_name *thread,
		    const struct task_name *process, uint64_t cgroup)
{
	row->thread = name_task(naming, thread);
	row->process = name_task(naming, process);
	row->cgroup = name_cgroup(naming, cgroup);
	budget_add(&naming->profile->budget, row);
}

static void settle_exits(struct accounts *accounts)
{
	struct hooks *hooks = accounts->context->hooks;

	for (uint32_t i = 0; i < hooks->settings.nr_budget_slots; i++) {
		struct budget_slot *slot = &hooks->budget_slots[i];
		struct account account;
		struct budget_row row;

		if (!(__atomic_load_n(&hooks->budget_keys[i], __ATOMIC_ACQUIRE) & KEY_EXITED))
			continue;
		account = slot->teardown.time ? teardown_account(slot) :
						account_of(accounts, &slot->thread, &slot->times);
		settle(accounts->context, &account, slot->thread.id, &slot->times, row.values);
		row.values[BUDGET_THREADS] = !slot->teardown.time;
		if (slot->selected)
			add_row(&accounts->context->naming, &row, &slot->thread, &slot->process,
				slot->cgroup);
		*map_at_number(&accounts->exited, slot->thread.id) = (void *)slot->thread.birth;
		memset(slot, 0, sizeof(*slot));
		__atomic_store_n(&hooks->budget_keys[i], 0, __ATOMIC_RELEASE);
	}
}

static uint64_t budget_drain(void *source)
{
	struct accounts *accounts = source;

	if (monotonic_ns() - accounts->last_drain >= DRAIN_INTERVAL) {
		settle_exits(accounts);
		accounts->last_drain = monotonic_ns();
	}
	return DRAIN_INTERVAL;
}

static uint32_t budget_prepare(void *source, const struct interval_end *interval)
{
	return NEEDS_ALL_TASKS;
}

static void settle_task(struct accounts *accounts, struct accounts *next,
			const struct task_record *task, uint64_t until)
{
	struct thread_times now = task->times;
	struct account account = account_of(accounts, &task->thread, &task->times);
	struct budget_row row;

	if (map_get_number(&accounts->exited, task->thread.id) == (void *)task->thread.birth) {
		*map_at_number(&next->exited, task->thread.id) = (void *)task->thread.birth;
		return;
	}
	now.time = MIN(now.time, until);
	settle(accounts->context, &account, task->thread.id, &now, row.values);
	/* One that has never slept was not idle: the scheduler leaves out interrupts and steal time. */
	if (task->switches == account.switches && !task->asleep)
		row.values[BUDGET_RUNNING] += take_from(&row.values[BUDGET_IDLE], UINT64_MAX);
	account.switches = task->switches;
	if (task->selected && !task->has_exited)
		add_row(&accounts->context->naming, &row, &task->thread, &task->process,
			task->cgroup);
	keep_account(next, task->thread.id, &account);
}

static void budget_report(void *source, const struct interval_end *interval)
{
	struct accounts *accounts = source,
			next = { accounts->context, .steal_time = read_steal_time() };

	settle_exits(accounts);
	if (!interval->snapshot.is_valid)
		return;
	vec_for_each(task, &interval->snapshot)
		settle_task(accounts, &next, task, interval->is_last ? interval->end : UINT64_MAX);
	accounts->context->naming.profile->budget.steal =
		next.steal_time - MIN(next.steal_time, accounts->steal_time);
	forget_accounts(accounts);
	*accounts = next;
}

const struct source_ops budget_source = {
	.open = budget_open,
	.start = budget_start,
	.drain = budget_drain,
	.prepare = budget_prepare,
	.report = budget_report,
	.close = budget_close,
};
