// SPDX-License-Identifier: BSD-2-Clause
#include "sources/budget/idle_sites.h"

#include <sys/param.h>

#include "base/units.h"
#include "naming/open_sleeps.h"
#include "sources/sleeps/early.h"

/* The time between rounds of samples starts at FIRST_PERIOD, and doubles up to LAST_PERIOD. */
#define FIRST_PERIOD (10 * NS_PER_MS)
#define LAST_PERIOD  NS_PER_SEC
/* A round delays the next by at least this much for each task listed and each stack to read. */
#define DELAY_PER_TASK	(200 * NS_PER_US)
#define DELAY_PER_STACK (5 * NS_PER_MS)
/* A managed runtime's stacks take longer, so the delay is also at least this many times their cost. */
#define COST_FACTOR 100
/* The longest run of sampling, since the collector has other buffers to drain. */
#define MAX_SLICE NS_PER_MS

/* Further rows lose their task and their site. */
#define MAX_ACTIVITY_ROWS 131072

/* Which of a thread's measured times a sleep is a part of. */
enum timing {
	TIMED_AS_IDLE,
	TIMED_AS_UNSEEN,
	TIMED_ON_CONDITION,
	TIMED_AS_PAUSE,
};

struct sample {
	const struct stack *site;	 /* may be NULL */
	const struct activity *activity; /* NULL for plain idling */
	enum timing timing;
	uint64_t weight; /* the sum of the times since the previous sample */
	bool is_old;	 /* from an earlier interval; used until there is a new sample */
};

struct samples {
	struct sample *items;
	size_t nr, room;
};

struct sampled_thread {
	uint32_t id;
	uint64_t birth;
	uint64_t sampled_at, switches; /* at the last sample */
	size_t last;		       /* that sample's index; SIZE_MAX if it found a traced wait */
	struct samples samples;
};

struct due_thread {
	struct sampled_thread *thread;
	struct task_name name;
};

struct idle_sites {
	struct capture_context *context;
	struct map by_id;
	vec(struct sampled_thread *) threads;
	vec(struct due_thread) due; /* the threads whose stacks this round has yet to read */
	uint64_t next_round, period;
	uint64_t paid_until;	/* this round's start, plus the delay for its cost so far */
	struct map row_indexes; /* in the profile, by subject */

	/* Samples pooled by comm, for the threads that exit before they are sampled. */
	struct map by_name;
	vec(struct samples *) pools;
};

struct idle_sites *idle_sites_new(struct capture_context *context)
{
	struct idle_sites *sites = xcalloc(1, sizeof(*sites));

	sites->context = context;
	sites->period = FIRST_PERIOD;
	return sites;
}

static void free_thread(struct sampled_thread *thread)
{
	vec_free(&thread->samples);
	free(thread);
}

static void free_pools(struct idle_sites *sites)
{
	vec_for_each(pool, &sites->pools) {
		vec_free(*pool);
		free(*pool);
	}
	vec_free(&sites->pools);
	map_free(&sites->by_name);
}

void idle_sites_resume(struct idle_sites *sites, bool is_new)
{
	map_free(&sites->row_indexes);
	if (!is_new)
		return;
	free_pools(sites);
	vec_for_each(thread, &sites->threads)
		free_thread(*thread);
	vec_free(&sites->threads);
	vec_free(&sites->due);
	map_free(&sites->by_id);
	sites->next_round = 0;
}

void idle_sites_free(struct idle_sites *sites)
{
	idle_sites_resume(sites, true);
	free(sites);
}

static struct sampled_thread *find_thread(struct idle_sites *sites, const struct task_name *name)
{
	struct sampled_thread **thread =
		(struct sampled_thread **)map_at_pair(&sites->by_id, name->id, name->birth);

	if (!*thread) {
		*thread = xcalloc(1, sizeof(**thread));
		**thread = (struct sampled_thread){
			.id = name->id,
			.birth = name->birth,
			.sampled_at = MAX(name->birth, sites->context->start),
			.switches = ANY_SLEEP,
			.last = SIZE_MAX,
		};
		vec_push(&sites->threads, *thread);
	}
	return *thread;
}

static void repeat_last_sample(struct sampled_thread *thread, uint64_t now)
{
	if (thread->last != SIZE_MAX) {
		struct sample *last = &thread->samples.items[thread->last];

		vec_for_each(sample, &thread->samples) {
			if (sample->is_old && sample->timing == last->timing) {
				sample->is_old = false;
				sample->weight = 0;
			}
		}
		last->weight += now - MIN(now, thread->sampled_at) + 1;
	}
	thread->sampled_at = now;
}

/* Appends @sample if there is no equal one yet. */
static size_t index_of(struct samples *samples, struct sample sample)
{
	vec_for_each(known, samples)
		if (known->site == sample.site && known->activity == sample.activity &&
		    known->timing == sample.timing)
			return known - samples->items;
	vec_push(samples, sample);
	return samples->nr - 1;
}

static void add_sample(struct sampled_thread *thread, struct sample sample, uint64_t now)
{
	thread->last = index_of(&thread->samples, sample);
	repeat_last_sample(thread, now);
}

/* A pool drops the sites of plain idling, or each short-lived thread would add a row per site. */
static void add_to_pool(struct idle_sites *sites, const char *comm, struct sample sample)
{
	struct samples **pool =
		(struct samples **)map_at(&sites->by_name, comm, strnlen(comm, COMM_LEN));
	size_t index;

	if (!*pool) {
		*pool = xcalloc(1, sizeof(**pool));
		vec_push(&sites->pools, *pool);
	}
	if (!sample.activity)
		sample.site = NULL;
	index = index_of(*pool, sample);
	(*pool)->items[index].weight++;
}

/*
 * Whether the budget counts the thread's current sleep as unseen time. That was decided when the
 * sleep or the trace began, perhaps from fewer frames than a sample has.
 */
static bool is_timed_as_unseen(struct capture_context *context, uint32_t id)
{
	const struct early_sleep early = early_sleep_of(context->early_sleeps, id, false);
	enum sleep_class class;

	if (open_sleep_class(&context->naming, id, &class))
		return class == SLEEP_UNCLASSIFIED;
	return early.part == BUDGET_UNSEEN && !early.end;
}

static void read_stack(struct idle_sites *sites, const struct due_thread *due)
{
	struct capture_context *context = sites->context;
	struct naming *naming = &context->naming;
	const struct sleeping_task task = { .switches = ANY_SLEEP, .pid = due->name.pid };
	const struct sleeper_stack sleeper =
		user_stacks_of_sleeper(naming->user_stacks, naming->profile, &task);
	const struct sleeper_request *answer = &sleeper.answer;
	const struct stack *stack = sleeper.stack;
	uint32_t signature = answer->call.word.signature;
	struct sleep_info info = { .class = SLEEP_LOCK };
	const struct sleep_rule *rule;
	struct sample sample;

	/* The stack cannot be copied while mmap_lock is busy. The next round tries again. */
	if (!stack || !sleeper.is_copied)
		return;
	due->thread->switches = answer->switches;
	if (!answer->waits_in_kernel)
		info = user_locks_classify(&naming->user_locks, naming->profile,
					   signature ?: (CALL_SLEEP | EXPECTS_OTHER), stack,
					   sleeper.object);
	if (info.class == SLEEP_LOCK) {
		due->thread->last = SIZE_MAX;
		due->thread->sampled_at = kernel_now(context->kernel);
		return;
	}
	rule = sleep_rule_at(info.rule);
	sample = (struct sample){ .site = user_locks_trim(naming->profile, rule, stack),
				  .activity = rule->activity };
	/* Where a thread waits for a fiber to run says nothing about the program. */
	if (rule->runs_fibers && sleeper.is_polled)
		sample = (struct sample){};
	if (info.class == SLEEP_UNCLASSIFIED && !sample.activity)
		sample.activity = &activity_futex;
	if (signature && is_timed_as_unseen(context, due->thread->id))
		sample.timing = TIMED_AS_UNSEEN;
	else if (info.traits & SLEEP_ON_CONDITION)
		sample.timing = TIMED_ON_CONDITION;
	else if (info.traits & SLEEP_IS_PAUSE)
		sample.timing = TIMED_AS_PAUSE;
	add_sample(due->thread, sample, kernel_now(context->kernel));
	add_to_pool(sites, due->name.comm, sample);
}

static void queue_thread(struct idle_sites *sites, const struct task_record *task)
{
	struct sampled_thread *thread;

	if (!task->selected || task->is_kernel_thread || task->thread.pid <= 0)
		return;
	thread = find_thread(sites, &task->thread);
	if (task->is_stopped) {
		add_sample(thread, (struct sample){ .activity = &activity_stopped },
			   task->times.time);
		/* A frozen sleeper is thawed without running. */
		thread->switches = ANY_SLEEP;
	} else if (!task->asleep || task->switches != thread->switches) {
		vec_push(&sites->due,
			 (struct due_thread){ .thread = thread, .name = task->thread });
	} else {
		repeat_last_sample(thread, task->times.time);
	}
}

static void begin_round(struct idle_sites *sites, uint64_t now)
{
	struct snapshot snapshot;
	uint64_t delay;

	snapshot_take(&snapshot, sites->context->hooks, SNAPSHOT_NAMES);
	vec_for_each(task, &snapshot)
		queue_thread(sites, task);
	delay = snapshot.nr * DELAY_PER_TASK + sites->due.nr * DELAY_PER_STACK;
	sites->next_round = now + MAX(sites->period, delay);
	sites->paid_until = now;
	sites->period = MIN(2 * sites->period, LAST_PERIOD);
	free(snapshot.items);
}

/* Returns when it has last looked at the clock. */
static uint64_t read_stacks(struct idle_sites *sites, uint64_t deadline)
{
	uint64_t now = 0;

	while (sites->due.nr && (now = kernel_now(sites->context->kernel)) < deadline)
		read_stack(sites, &sites->due.items[--sites->due.nr]);
	return now;
}

void idle_sites_sample(struct idle_sites *sites, uint64_t now)
{
	uint64_t start, cost;

	/* At the very start, a command still waits in lockstat's code to be released. */
	if (!sites->due.nr && now >= MAX(sites->next_round, sites->context->start + FIRST_PERIOD))
		begin_round(sites, now);
	if (!sites->due.nr)
		return;
	start = kernel_now(sites->context->kernel);
	cost = read_stacks(sites, start + MAX_SLICE) - start;
	sites->paid_until += MIN(cost, MAX_SLICE) * COST_FACTOR;
	sites->next_round = MAX(sites->next_round, sites->paid_until);
}

void idle_sites_complete(struct idle_sites *sites, const struct snapshot *snapshot)
{
	sites->due.nr = 0;
	vec_for_each(task, snapshot)
		queue_thread(sites, task);
	read_stacks(sites, UINT64_MAX);
}

/* A part of a thread's idle time, and the samples that tell where it was spent. */
struct portion {
	uint64_t time;
	uint32_t timings;		     /* a bit for each enum timing */
	const struct activity *if_idle;	     /* for the samples that show only idling */
	const struct activity *if_unsampled; /* NULL if that time needs no row */
};

static void add_activity(struct idle_sites *sites, const struct budget_row *thread,
			 const struct stack *site, const struct activity *activity, uint64_t time)
{
	struct subject subject = {};
	struct row row;

	if (sites->row_indexes.nr < MAX_ACTIVITY_ROWS)
		subject = (struct subject){ .stack = site,
					    .thread = thread->thread,
					    .process = thread->process,
					    .cgroup = thread->cgroup };
	row = activity_row(&subject, activity, time);
	stats_merge(rows_at_subject(&sites->context->naming.profile->rows, &sites->row_indexes,
				    &row.subject),
		    &row.stats);
}

/* Returns the part of the portion that is unseen. */
static uint64_t divide(struct idle_sites *sites, const struct budget_row *row,
		       const struct samples *samples, struct portion portion)
{
	uint64_t weight = 0, unseen = 0;

	vec_for_each(sample, samples)
		if (portion.timings >> sample->timing & 1)
			weight += sample->weight;
	if (!weight && portion.if_unsampled && portion.time) {
		add_activity(sites, row, NULL, portion.if_unsampled, portion.time);
		return activity_is_unseen(portion.if_unsampled) ? portion.time : 0;
	}
	vec_for_each(sample, samples) {
		const struct activity *activity = sample->activity ?: portion.if_idle;
		uint64_t time;

		if (!(portion.timings >> sample->timing & 1) || !sample->weight || !portion.time)
			continue;
		time = scale(portion.time, sample->weight, weight);
		if (sample->site || activity != &activity_idle)
			add_activity(sites, row, sample->site, activity, time);
		if (activity_is_unseen(activity))
			unseen += time;
		portion.time -= time;
		weight -= sample->weight;
	}
	return unseen;
}

static const struct samples *samples_of(const struct idle_sites *sites, const struct task *task)
{
	static const struct samples none;
	const struct sampled_thread *thread = map_get_pair(&sites->by_id, task->id, task->birth);

	if (thread && thread->samples.nr)
		return &thread->samples;
	return map_get(&sites->by_name, task->comm, strlen(task->comm)) ?: &none;
}

void idle_sites_divide(struct idle_sites *sites, struct budget_row *row, uint64_t for_turns,
		       uint64_t in_pauses)
{
	const struct samples *samples = samples_of(sites, row->thread);
	uint64_t idle = row->values[BUDGET_IDLE];
	uint64_t unclassified = MIN(row->values[BUDGET_UNSEEN], idle);
	uint64_t turns = MIN(for_turns, idle - unclassified);
	uint64_t paused = MIN(in_pauses, idle - unclassified - turns);
	const struct portion portions[] = {
		{ .time = unclassified,
		  .timings = 1 << TIMED_AS_UNSEEN,
		  .if_idle = &activity_idle,
		  .if_unsampled = &activity_futex },
		{ .time = turns,
		  .timings = 1 << TIMED_ON_CONDITION,
		  .if_idle = &activity_turns,
		  .if_unsampled = &activity_turns },
		{ .time = paused,
		  .timings = 1 << TIMED_AS_PAUSE,
		  .if_idle = &activity_paused,
		  .if_unsampled = &activity_paused },
		{ .time = idle - unclassified - turns - paused,
		  .timings = 1 << TIMED_AS_IDLE | !turns << TIMED_ON_CONDITION,
		  .if_idle = &activity_idle },
	};

	row->values[BUDGET_UNSEEN] = 0;
	for (size_t i = 0; i < ARRAY_SIZE(portions); i++)
		row->values[BUDGET_UNSEEN] += divide(sites, row, samples, portions[i]);
}

void idle_sites_carry(struct idle_sites *sites, const struct snapshot *snapshot)
{
	size_t kept = 0;

	vec_for_each(due, &sites->due)
		if (snapshot_find(snapshot, due->thread->id))
			sites->due.items[kept++] = *due;
	sites->due.nr = kept;
	kept = 0;
	free_pools(sites);
	map_free(&sites->by_id);
	vec_for_each(each, &sites->threads) {
		struct sampled_thread *thread = *each;

		if (!snapshot_find(snapshot, thread->id)) {
			free_thread(thread);
			continue;
		}
		vec_for_each(sample, &thread->samples)
			sample->is_old = true;
		*map_at_pair(&sites->by_id, thread->id, thread->birth) = thread;
		sites->threads.items[kept++] = thread;
	}
	sites->threads.nr = kept;
}
