// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/gain.h"

#include <math.h>
#include <sys/param.h>

#include "analysis/lock_totals.h"
#include "base/pattern.h"
#include "base/units.h"

/* The CPU time of a sleep that lies outside its wait: the calls of the sleeper and of the waker. */
#define SLEEP_COST (3 * NS_PER_US)

/* Between shorter holds, the handover takes too much of the time for their sum to mean anything. */
#define TIMED_HOLD (100 * NS_PER_US)

/* Below this factor, threads that are mostly idle have a light load. */
#define LIGHT_GAIN 1.25

#define TIMED_SLEEPS \
	ANY_OF("*nanosleep*", "usleep", "sleep", "java.lang.Thread.sleep*", "time_sleep", "pysleep")

/* The threads that wait for a lock. All figures are averages over time, in threads or in CPUs. */
struct waiters {
	struct map threads;
	double span; /* how long they existed, in ns */
	double alive, idle, busy;
	double waiting;	 /* for this lock */
	double running;	 /* outside all waits */
	double sleeping; /* for a fixed time, or with the lock held: a part of their work */
	double cpu_limit;
	bool has_unknown_demand;
};

/* A thread that has hardly waited does other work. Fibers share all threads of their process. */
static bool is_waiter(const struct lock_totals *totals, const struct budget_row *row,
		      bool are_fibers)
{
	const struct tally *threads = &totals->tallies[BY_WAITING_THREAD];
	uint64_t time = tally_time(threads, row->thread);

	if (are_fibers)
		return tally_time(&totals->tallies[BY_WAITING_PROCESS], row->process);
	return time && time * 10 >= threads->time / threads->entries.nr;
}

static uint64_t time_in_timed_sleeps(const struct waiters *waiters, const struct profile *profile)
{
	uint64_t sum = 0;

	for_each_row_in(row, &profile->rows, VIEW_ACTIVITIES)
		if (map_get_number(&waiters->threads, (uintptr_t)row->subject.thread) &&
		    stack_has_function(row->subject.stack, TIMED_SLEEPS))
			sum += row->stats.total;
	return sum;
}

/* The share of the waiting behind known holders for which those are waiters too. */
static double held_by_waiters(const struct waiters *waiters, const struct lock_totals *totals)
{
	const struct tally *holding = &totals->tallies[BY_HOLDING_THREAD];
	uint64_t sum = 0;

	vec_for_each(entry, &holding->entries)
		if (map_get_number(&waiters->threads, (uintptr_t)entry->key))
			sum += entry->time;
	return (double)sum / (double)MAX(holding->time, 1);
}

/* The share of the time in which the lock had a queue, or 0 if its holds do not tell. */
static double time_queued(const struct lock_totals *totals, double span)
{
	uint64_t known = totals->tallies[BY_HOLDING_THREAD].time;

	if (totals->holds_are_sampled || !totals->holds.count ||
	    totals->holds.total / totals->holds.count < TIMED_HOLD || known < totals->time / 5 * 4)
		return 0;
	return (double)totals->holds.total / span * (double)totals->time / (double)known;
}

/* The budget has such a sleep as idle time, but a fix only moves it out of the lock. */
static double asleep_as_holders(const struct waiters *waiters, const struct lock_totals *totals)
{
	double queued = time_queued(totals, waiters->span) ?: MIN(waiters->waiting, 1);

	return queued * held_by_waiters(waiters, totals) * (double)totals->states[STATE_ASLEEP] /
	       (double)totals->time;
}

/* The threads of one program and cgroup share their limit. @limits has it, times QUOTA_UNIT. */
static void add_cpu_limit(struct waiters *waiters, struct map *limits, const struct budget_row *row)
{
	uintptr_t limit = scale(row->values[BUDGET_CPU_LIMIT], QUOTA_UNIT, budget_total(row));
	void **known = map_at_pair(limits, (uintptr_t)row->cgroup,
				   row->process ? (uintptr_t)row->process->comm : 0);

	if (limit <= (uintptr_t)*known)
		return;
	waiters->cpu_limit += (double)(limit - (uintptr_t)*known) / QUOTA_UNIT;
	*known = (void *)limit;
}

static void find_waiters(struct waiters *waiters, const struct lock_totals *totals,
			 const struct profile *profile, bool is_inferred)
{
	const struct tally *threads = &totals->tallies[BY_WAITING_THREAD];
	uint64_t alive = 0, busy = 0, running = 0, waiting = 0, sampled = 0, longest = 0;
	bool are_fibers = task_is_fibers(tally_top(threads).key);
	struct map limits = {};
	double span;

	*waiters = (struct waiters){};
	vec_for_each(row, &profile->budget.rows) {
		uint64_t life = budget_total(row);

		if (!life || !is_waiter(totals, row, are_fibers))
			continue;
		*map_at_number(&waiters->threads, (uintptr_t)row->thread) = (void *)row;
		alive += life;
		busy += budget_busy(row);
		running += row->values[BUDGET_RUNNING];
		waiting += MIN(tally_time(threads, row->thread), budget_locks(row));
		sampled += row->values[BUDGET_SAMPLED];
		longest = MAX(longest, life);
		add_cpu_limit(waiters, &limits, row);
	}
	map_free(&limits);
	/* Samples of the kernel's spinning have no thread in the rows, but have one in the budget. */
	waiting += MIN(sampled, totals->time - threads->time);
	/* A command's workers start late. But many brief ones follow each other all through the trace. */
	span = (double)(longest < profile->duration / 4 ? profile->duration :
							  MIN(longest, profile->duration));
	waiters->span = span;
	waiters->alive = (double)alive / span;
	waiters->busy = (double)busy / span;
	waiters->idle = waiters->alive - waiters->busy;
	waiters->running = (double)running / span;
	waiters->waiting = (double)waiting / span;
	waiters->sleeping = MAX((double)time_in_timed_sleeps(waiters, profile) / span,
				asleep_as_holders(waiters, totals));
	if (!are_fibers)
		waiters->sleeping = MIN(waiters->sleeping, waiters->idle);
	waiters->has_unknown_demand = waiters->idle - waiters->sleeping > 0.2 * waiters->alive;
	/*
	 * Threads that are seldom idle are no spare workers: they pause within their work. But at an
	 * inferred lock, that time may be their waiting from before it was inferred.
	 */
	if (!waiters->has_unknown_demand && !is_inferred)
		waiters->sleeping = MAX(waiters->sleeping, waiters->idle);
}

/* The CPU time that the waiters spend on contention outside their waits. */
static double wasted_cpu(const struct waiters *waiters, const struct lock_totals *totals)
{
	uint64_t sleeps = wait_kind_is_sleep(totals->key.type) ? totals->waits.count : 0;

	return MIN((double)(sleeps * SLEEP_COST) / waiters->span, waiters->running / 2);
}

/* They get what the other tasks leave, or else the share that a fair scheduler gives them. */
static double cpus_within_reach(const struct waiters *waiters, const struct lock_totals *totals,
				const struct profile *profile)
{
	const struct budget *budget = &profile->budget;
	double duration = (double)profile->duration;
	double nr_cpus = MAX(round((double)budget->cpu_time / duration), 1);
	double unused = nr_cpus * (double)budget->free_cpu_time / (double)budget->cpu_time;
	double own = waiters->running * waiters->span + (double)totals->waits.spin +
		     (double)totals->sampled + (double)profile->costs[COST_OWN_TIME];
	double others = MAX(nr_cpus - unused - own / duration, 0);

	return MAX(nr_cpus - others, nr_cpus * waiters->alive / (waiters->alive + others));
}

static void limit_to(struct gain *gain, double factor, enum gain_limit limit)
{
	if (factor < gain->at_most) {
		gain->at_most = MAX(factor, 1);
		gain->limit = limit;
	}
}

/* A lock that the same threads hold for half of the time allows them twice as much at most. */
static void limit_by_next_lock(struct gain *gain, const struct waiters *waiters,
			       const struct lock_totals *totals, const struct all_lock_totals *all)
{
	vec_for_each(other, &all->list) {
		const struct tally *locks = &(*other)->tallies[BY_LOCK];
		double before = gain->at_most, queued;

		if (*other == totals || locks->entries.nr != 1 || !(*other)->time)
			continue;
		queued = time_queued(*other, waiters->span) * held_by_waiters(waiters, *other);
		if (queued > 0)
			limit_to(gain, 1 / queued, LIMIT_LOCK);
		if (gain->at_most < before)
			gain->next = tally_top(locks).key;
	}
}

static void estimate(struct gain *gain, const struct waiters *waiters,
		     const struct lock_totals *totals, const struct all_lock_totals *all)
{
	const struct profile *profile = all->waits->profile;
	double wasted = wasted_cpu(waiters, totals), cycle = waiters->busy + waiters->sleeping;
	double reach = cpus_within_reach(waiters, totals, profile);
	double cpus = MIN(reach, waiters->cpu_limit);
	/* Holds that are still open have no length, but a queue lasts as long as anyone is in it. */
	double queued = MAX(time_queued(totals, waiters->span) ?: waiters->waiting,
			    waiters->waiting / waiters->alive);
	enum gain_limit rest = LIMIT_OTHER_WORK;

	if (waiters->has_unknown_demand)
		rest = LIMIT_DEMAND;
	else if (2 * asleep_as_holders(waiters, totals) > MIN(queued, 1))
		rest = LIMIT_HOLDER_SLEEP;
	gain->at_most = INFINITY;
	limit_to(gain, cycle / MAX(cycle - waiters->waiting - wasted, cycle / 1e6), rest);
	/* Nobody can save more time than there was a queue. */
	if (queued < 0.8)
		limit_to(gain, 1 / (1 - queued - MIN(wasted, 0.1)), rest);
	if (gain->at_most < LIGHT_GAIN && waiters->idle > waiters->busy &&
	    2 * waiters->running < cpus) {
		gain->at_most = 0;
		gain->limit = LIMIT_DEMAND;
		return;
	}
	gain->is_confined = waiters->cpu_limit < 0.99 * reach;
	limit_to(gain, cpus / (waiters->running - wasted), LIMIT_CPU);
	limit_by_next_lock(gain, waiters, totals, all);
}

struct gain gain_estimate(const struct lock_totals *totals, const struct all_lock_totals *all,
			  bool is_inferred)
{
	const struct profile *profile = all->waits->profile;
	const struct stats *waits = &totals->waits;
	struct waiters waiters;
	struct gain gain = {};

	if (!profile->budget.cpu_time || !profile->duration || profile->runs.nr != 1 ||
	    !totals->time)
		return gain;
	find_waiters(&waiters, totals, profile, is_inferred);
	/* If most of its time is that of other locks' waiters, too little is known of their threads. */
	if (waiters.cpu_limit > 0 && waiters.running > 0 &&
	    2 * waiters.waiting * waiters.span >= (double)totals->time)
		estimate(&gain, &waiters, totals, all);
	if (waits->count && !waits->uncounted) {
		gain.mean_wait = waits->total / waits->count;
		gain.longest_wait = waits->max;
	}
	map_free(&waiters.threads);
	return gain;
}

const char *gain_limit_name(enum gain_limit limit)
{
	static const char *const names[] = { NULL,     "cpu",	     "lock",
					     "demand", "other-work", "holder-sleep" };

	return names[limit];
}
