// SPDX-License-Identifier: BSD-2-Clause
/* The source of the budget: the differences between readings of each thread's counters. */
#include <sys/param.h>

#include "base/units.h"
#include "kernel/cpu_times.h"
#include "sources/budget/idle_sites.h"
#include "sources/budget/pending.h"
#include "sources/sleeps/early.h"
#include "sources/source.h"
#include "sources/waits/polled.h"

/* An exited thread keeps its slot for up to this long. */
#define DRAIN_INTERVAL (50 * NS_PER_MS)

struct account {
	uint64_t birth;
	struct thread_times last;
	uint64_t switches; /* see switches_if_awake() */
	uint64_t late_pauses;
};

struct accounts {
	struct capture_context *context;
	struct map by_id;     /* of struct account */
	struct map exited;    /* by id: the birth of a thread that a snapshot may still show */
	struct map throttled; /* by CPU group: its counter at the last snapshot */
	vec(uint32_t) ids;    /* the keys of @by_id */
	struct late_times late;
	struct idle_sites *idle_sites;
	struct map affinities; /* by program: the union of its threads' */
	struct cpu_times cpu_times;
	uint64_t last_drain;
	uint64_t nr_without_room; /* by the end of the last interval */
};

static int budget_declare(struct hooks *hooks, const struct capture_config *config)
{
	uint32_t nr = hooks->settings.nr_budget_slots;

	if (!nr)
		return 0;
	hooks_add_table(hooks, "budget_keys", nr / BUDGET_BUCKET, BUDGET_BUCKET * sizeof(__u32));
	hooks_add_table(hooks, "budget_slots", nr, sizeof(struct budget_slot));
	hooks_add_table(hooks, "pending_sleeps", NR_PENDING_SLEEPS, sizeof(struct pending_sleeps));
	hooks_add_program(hooks, "lockstat_settle", 0);
	return 0;
}

static void *budget_open(struct capture_context *context)
{
	struct accounts *accounts;

	if (!context->hooks->settings.nr_budget_slots)
		return NULL;
	accounts = xcalloc(1, sizeof(*accounts));
	accounts->context = context;
	accounts->idle_sites = idle_sites_new(context);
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
	map_free(&accounts->affinities);
	late_times_free(&accounts->late);
}

static void budget_close(void *source)
{
	struct accounts *accounts = source;

	forget_accounts(accounts);
	idle_sites_free(accounts->idle_sites);
	free(accounts);
}

static void keep_account(struct accounts *accounts, uint32_t id, const struct account *account)
{
	struct account *copy = xcalloc(1, sizeof(*copy));

	*copy = *account;
	*map_at_number(&accounts->by_id, id) = copy;
	vec_push(&accounts->ids, id);
	*map_at_number(&accounts->throttled, account->last.cpu_group) =
		(void *)account->last.values[BUDGET_THROTTLED];
}

/*
 * A sleep is counted as a switch when it begins, so an unchanged count proves that a thread has not
 * slept only if the thread was awake at the first reading.
 */
static uint64_t switches_if_awake(const struct task_record *task)
{
	return task->asleep ? UINT64_MAX : task->switches;
}

/* A server may pin each worker to a CPU. So go by all processes of one name and CPU group. */
static uint64_t join_affinity(struct accounts *accounts, const struct task_name *process,
			      const struct thread_times *times)
{
	struct {
		uint64_t group;
		char comm[COMM_LEN];
	} program = { .group = times->cpu_group };
	void **affinity;

	memcpy(program.comm, process->comm, strnlen(process->comm, COMM_LEN));
	affinity = map_at(&accounts->affinities, &program, sizeof(program));
	*affinity = (void *)(uintptr_t)((uintptr_t)*affinity | times->affinity);
	return (uintptr_t)*affinity;
}

static void join_affinities(struct accounts *accounts, const struct snapshot *snapshot)
{
	vec_for_each(task, snapshot)
		if (task->selected)
			join_affinity(accounts, &task->process, &task->times);
}

static void set_cpu_limit(struct accounts *accounts, struct budget_row *row,
			  const struct task_name *process, const struct thread_times *times)
{
	uint32_t nr_cpus = __builtin_popcountll(join_affinity(accounts, process, times));
	uint64_t limit = (uint64_t)MAX(nr_cpus, times->nr_cpus_allowed) * QUOTA_UNIT;

	if (times->quota)
		limit = MIN(limit, times->quota);
	row->values[BUDGET_CPU_LIMIT] = scale(budget_total(row), limit, QUOTA_UNIT);
}

static void budget_start(void *source, const struct snapshot *snapshot)
{
	struct accounts *accounts = source;

	accounts->cpu_times = read_cpu_times(accounts->context->kernel, STEAL_FOR_BUDGET);
	join_affinities(accounts, snapshot);
	vec_for_each(task, snapshot) {
		struct account account = { .birth = task->thread.birth,
					   .last = task->times,
					   .switches = switches_if_awake(task) };
		const struct early_sleep early =
			early_sleep_of(accounts->context->early_sleeps, task->thread.id, false);

		/* A large snapshot takes a while, and this thread slept all through it. */
		if (task->in_futex || early.part != BUDGET_IDLE)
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

/* Advances @account to the reading @now, and splits the time in between into @values. */
static void settle(struct accounts *accounts, struct account *account, uint32_t id,
		   const struct thread_times *now, bool has_exited,
		   uint64_t values[NR_BUDGET_VALUES])
{
	const struct capture_context *context = accounts->context;
	const struct late_time late = late_times_take(&accounts->late, id);
	const struct early_sleep early = early_sleep_of(context->early_sleeps, id, has_exited);
	struct thread_times *last = &account->last;
	uint64_t since = last->time, left = advance(&last->time, now->time), sampled;
	uint32_t hz = context->naming.profile->sampling.hz;

	for (int i = 0; i < BUDGET_THREADS; i++)
		values[i] = advance(&last->values[i], now->values[i]);
	values[BUDGET_USER_LOCKS] += late.user_locks;
	if (context->polled_waits)
		values[BUDGET_USER_LOCKS] += polled_waits_take_time(context->polled_waits, id);
	values[BUDGET_UNSEEN] += late.unseen;
	account->late_pauses = late.paused;
	if (early.part != BUDGET_IDLE) {
		uint64_t until = early.end ? MIN(early.end, now->time) : now->time;

		values[early.part] += until - MIN(until, MAX(since, early.start));
	}
	take_from(&values[BUDGET_RUNNABLE],
		  advance(&last->runnable_in_waits, now->runnable_in_waits) + late.runnable);
	take_from(&values[BUDGET_RUNNING],
		  advance(&last->running_in_waits, now->running_in_waits) + late.running);
	sampled = hz ? values[BUDGET_SAMPLED] * NS_PER_SEC / hz : 0;
	values[BUDGET_SAMPLED] = take_from(&values[BUDGET_RUNNING], sampled);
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
	struct account account = { .birth = thread->birth,
				   .last.time = thread->birth,
				   .switches = UINT64_MAX };

	if (known && known->birth == thread->birth)
		account = *known;
	else if (thread->birth < accounts->context->start)
		account.last = *now;
	follow_cpu_group(accounts, &account, now->cpu_group);
	return account;
}

static struct account teardown_account(const struct budget_slot *slot)
{
	struct account account = { .last.time = slot->teardown.time };

	account.last.values[BUDGET_RUNNING] = slot->teardown.running;
	account.last.values[BUDGET_RUNNABLE] = slot->teardown.runnable;
	account.last.values[BUDGET_THROTTLED] = slot->times.values[BUDGET_THROTTLED];
	return account;
}

/*
 * Workers wake each other now and then. Count that as taking turns only if it is over half of
 * the thread's time on condition variables and semaphores.
 */
static uint64_t time_for_turns(struct thread_times *last, const struct thread_times *now)
{
	uint64_t all = advance(&last->on_conditions, now->on_conditions);
	uint64_t turns = advance(&last->for_turns, now->for_turns);

	return 2 * turns > all ? turns : 0;
}

static struct budget_row name_thread(struct naming *naming, const struct task_name *thread,
				     const struct task_name *process, uint64_t cgroup)
{
	return (struct budget_row){ .thread = name_task(naming, thread),
				    .process = name_task(naming, process),
				    .cgroup = name_cgroup(naming, cgroup) };
}

/* @row has the parts that settle() has given for the reading @now. */
static void add_row(struct accounts *accounts, struct budget_row *row, struct account *account,
		    const struct task_name *process, const struct thread_times *now)
{
	set_cpu_limit(accounts, row, process, now);
	idle_sites_divide(accounts->idle_sites, row, time_for_turns(&account->last, now),
			  advance(&account->last.paused, now->paused) +
				  take_from(&account->late_pauses, UINT64_MAX));
	budget_add(&accounts->context->naming.profile->budget, row);
}

static void settle_exit(struct accounts *accounts, const struct budget_slot *slot)
{
	struct budget_row row = {};
	struct account account;

	if (slot->teardown.time)
		account = teardown_account(slot);
	else
		account = account_of(accounts, &slot->thread, &slot->times);
	event_log_write(accounts->context->hooks->log, RECORD_EXIT, slot);
	if (slot->selected)
		row = name_thread(&accounts->context->naming, &slot->thread, &slot->process,
				  slot->cgroup);
	settle(accounts, &account, slot->thread.id, &slot->times, true, row.values);
	row.values[BUDGET_THREADS] = !slot->teardown.time;
	if (row.thread)
		add_row(accounts, &row, &account, &slot->process, &slot->times);
	*map_at_number(&accounts->exited, slot->thread.id) = (void *)slot->thread.birth;
}

/*
 * A thread's pending sleeps are published before its exit, so drain them after finding the exits.
 * Settle teardowns last, so that those sleeps are not charged to them.
 */
static void settle_exits(struct accounts *accounts)
{
	struct hooks *hooks = accounts->context->hooks;
	struct budget_slot *slots = hooks_table(hooks, "budget_slots");
	__u32 *keys = hooks_table(hooks, "budget_keys");
	vec(uint32_t) exited = {};

	for (uint32_t i = 0; i < hooks->settings.nr_budget_slots; i++)
		if (__atomic_load_n(&keys[i], __ATOMIC_ACQUIRE) & KEY_EXITED)
			vec_push(&exited, i);
	late_times_drain(&accounts->late, &accounts->context->naming);
	vec_for_each(i, &exited)
		if (!slots[*i].teardown.time)
			settle_exit(accounts, &slots[*i]);
	vec_for_each(i, &exited) {
		if (slots[*i].teardown.time)
			settle_exit(accounts, &slots[*i]);
		memset(&slots[*i], 0, sizeof(struct budget_slot));
		/* Pairs with the compare-and-swap in budget_claim(). */
		__atomic_store_n(&keys[*i], 0, __ATOMIC_RELEASE);
	}
	vec_free(&exited);
}

static uint64_t budget_drain(void *source, uint64_t now)
{
	struct accounts *accounts = source;

	idle_sites_sample(accounts->idle_sites, now);
	if (now - accounts->last_drain >= DRAIN_INTERVAL) {
		settle_exits(accounts);
		accounts->last_drain = now;
	}
	return DRAIN_INTERVAL;
}

static uint32_t budget_prepare(void *source, const struct interval_end *interval)
{
	return NEEDS_ALL_TASKS;
}

static void add_throttled_outsider(struct accounts *accounts, const struct task_record *task,
				   uint64_t time)
{
	struct naming *naming = &accounts->context->naming;
	struct budget_row row = name_thread(naming, &task->thread, &task->process, task->cgroup);

	row.values[BUDGET_THROTTLED] = time;
	budget_add(&naming->profile->budget, &row);
}

static void settle_task(struct accounts *accounts, struct accounts *next,
			const struct task_record *task, uint64_t until)
{
	struct thread_times now = task->times;
	struct account account = account_of(accounts, &task->thread, &task->times);
	struct budget_row row = {};

	if (map_get_number(&accounts->exited, task->thread.id) == (void *)task->thread.birth) {
		*map_at_number(&next->exited, task->thread.id) = (void *)task->thread.birth;
		return;
	}
	if (task->selected && !task->has_exited)
		row = name_thread(&accounts->context->naming, &task->thread, &task->process,
				  task->cgroup);
	now.time = MIN(now.time, until);
	settle(accounts, &account, task->thread.id, &now, false, row.values);
	/* If the thread never slept, the rest is interrupt and steal time, not idling. */
	if (task->switches == account.switches && !task->asleep)
		row.values[BUDGET_RUNNING] += take_from(&row.values[BUDGET_IDLE], UINT64_MAX);
	account.switches = switches_if_awake(task);
	if (row.thread)
		add_row(accounts, &row, &account, &task->process, &now);
	else if (!task->selected && 2 * row.values[BUDGET_THROTTLED] > row.values[BUDGET_RUNNABLE])
		add_throttled_outsider(accounts, task, row.values[BUDGET_THROTTLED]);
	keep_account(next, task->thread.id, &account);
}

static uint64_t count_without_room(const struct hooks *hooks)
{
	return hooks_counter(hooks, COUNT_NO_TASK) + hooks_counter(hooks, COUNT_LOST_SLEEP) +
	       hooks_counter(hooks, COUNT_NO_BUDGET_SLOT);
}

/* The sums fall when a CPU goes offline. */
static void set_cpu_times(struct budget *budget, const struct cpu_times *last,
			  const struct cpu_times *now)
{
	budget->steal = now->steal - MIN(now->steal, last->steal);
	budget->cpu_time = now->total - MIN(now->total, last->total);
	budget->free_cpu_time = now->idle - MIN(now->idle, last->idle);
}

static void budget_report(void *source, const struct interval_end *interval)
{
	struct accounts *accounts = source;
	struct accounts next = { .context = accounts->context,
				 .idle_sites = accounts->idle_sites,
				 .cpu_times = read_cpu_times(accounts->context->kernel,
							     STEAL_FOR_BUDGET) };
	struct rows *rows = &accounts->context->naming.profile->rows;

	settle_exits(accounts);
	if (!interval->snapshot.is_valid) {
		vec_push(rows, activity_row(&(struct subject){}, &activity_unlisted, 0));
		return;
	}
	if (interval->is_last)
		idle_sites_complete(accounts->idle_sites, &interval->snapshot);
	join_affinities(accounts, &interval->snapshot);
	vec_for_each(task, &interval->snapshot)
		settle_task(accounts, &next, task, interval->is_last ? interval->end : UINT64_MAX);
	idle_sites_carry(accounts->idle_sites, &interval->snapshot);
	set_cpu_times(&accounts->context->naming.profile->budget, &accounts->cpu_times,
		      &next.cpu_times);
	next.nr_without_room = count_without_room(accounts->context->hooks);
	if (next.nr_without_room > accounts->nr_without_room)
		vec_push(rows, activity_row(&(struct subject){}, &activity_overflow, 0));
	forget_accounts(accounts);
	*accounts = next;
}

static void budget_resume(void *source, bool is_new)
{
	struct accounts *accounts = source;

	idle_sites_resume(accounts->idle_sites, is_new);
}

const struct source_ops budget_source = {
	.declare = budget_declare,
	.open = budget_open,
	.start = budget_start,
	.drain = budget_drain,
	.prepare = budget_prepare,
	.report = budget_report,
	.resume = budget_resume,
	.close = budget_close,
};
