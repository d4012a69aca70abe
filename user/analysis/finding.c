// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/finding.h"

#include <sys/param.h>

#include "analysis/lock_totals.h"
#include "base/pattern.h"
#include "base/units.h"
#include "profile/user_caller.h"
#include "runtimes/runtimes.h"

/* However few threads hold a lock, holds below this are short. */
#define SHORT_HOLD (LONG_HOLD / 10)

/* The most frames from a leader's call of epoll_wait() out to the function that takes the lock. */
#define LEADER_DEPTH 4

/* A sleep that began before anyone waited has no stack. From this percentage on, the others stand for all. */
#define LEAST_KNOWN_SLEEP 20

#define IN_RECLAIM                                                                            \
	ANY_OF("shrink_node*", "shrink_lruvec", "shrink_slab*", "try_to_free_*", "*reclaim*", \
	       "mem_cgroup_handle_over_high", "try_to_compact_pages")

#define IN_IO                                                                                 \
	ANY_OF("*io_schedule*", "folio_wait_*", "wait_on_page*", "wait_on_buffer",            \
	       "submit_bio_wait", "bio_await*", "blk_*", "jbd2_log_wait_*", "*iomap_dio_rw",  \
	       "balance_dirty_pages*", "*fsync*", "*write_and_wait*", "filemap_fault",        \
	       "filemap_get_pages", "*swapin*", "rq_qos_wait", "xlog_wait*", "rpc_wait_bit*", \
	       "fuse_*request*")

#define IN_EVENT_WAIT \
	ANY_OF("ep_poll", "do_epoll_wait", "*_accept", "inet_csk_wait_for_connect", "*sys_accept*")

#define IN_READ_OR_POLL                                                                          \
	ANY_OF("*pipe_read", "unix_stream_read*", "unix_stream_data_wait", "skb_wait_for_more*", \
	       "sk_wait_data", "n_tty_read", "eventfd_read", "signalfd_read", "inotify_read",    \
	       "do_poll", "do_sys_poll", "do_select")

static bool has_kernel_function(const struct stack *stack, const char *const *patterns)
{
	for (uint32_t i = 0; stack && i < stack->nr && !frame_is_user(stack->frames[i]); i++)
		if (function_is_one_of(stack->frames[i]->function, patterns))
			return true;
	return false;
}

static bool is_share(uint64_t part, uint64_t whole, unsigned int percent)
{
	return part && (double)part * 100 >= (double)whole * percent;
}

static bool is_pool(const struct finding *finding)
{
	return finding->subject.lock && name_matches(finding->subject.lock->name, POOL_AT "*");
}

/* The waiting during which someone held the lock. */
static uint64_t time_held(const struct lock_totals *totals)
{
	uint64_t sum = 0;

	for (int state = 0; state < NR_STATES; state++)
		if (state != STATE_HANDOVER)
			sum += totals->states[state];
	return sum;
}

/* How long the holders slept in kernel functions that match @patterns, with those whose stacks are unknown. */
static uint64_t time_asleep_in(const struct lock_totals *totals, const char *const *patterns)
{
	uint64_t asleep = totals->states[STATE_ASLEEP], known = 0, sum = 0;

	vec_for_each(entry, &totals->tallies[BY_SLEEP_STACK].entries) {
		known += entry->time;
		if (has_kernel_function(entry->key, patterns))
			sum += entry->time;
	}
	if (known >= asleep || !is_share(known, asleep, LEAST_KNOWN_SLEEP))
		return sum;
	return (uint64_t)((double)sum * (double)asleep / (double)known);
}

static bool was_throttled(const struct finding *finding, const struct profile *profile)
{
	const struct holder *holder = finding->holders->holder;
	const struct budget_row *row;
	size_t index;

	if (!holder)
		return false;
	index = (size_t)map_get_number(&profile->budget.indexes, (uintptr_t)holder->thread);
	if (!index)
		return false;
	row = &profile->budget.rows.items[index - 1];
	/* An outsider's row counts only the intervals in which it was mostly throttled. */
	if (budget_is_of_outsider(row))
		return is_share(row->values[BUDGET_THROTTLED],
				finding->time / MAX(finding->nr_threads, 1), 25);
	return is_share(row->values[BUDGET_THROTTLED], row->values[BUDGET_RUNNABLE], 50);
}

static bool knows_holders(const struct lock_totals *totals)
{
	return is_share(totals->tallies[BY_HOLDING_THREAD].time,
			time_held(totals) - totals->sampled, 30);
}

static const struct task *find_outsider(const struct lock_totals *totals)
{
	const struct tally *holding = &totals->tallies[BY_HOLDING_PROCESS];
	const struct tally *waiting = &totals->tallies[BY_WAITING_PROCESS];
	const struct tally_entry top = tally_top(holding);

	if (!knows_holders(totals) || !is_share(top.time, holding->time, 60) || !waiting->time ||
	    is_share(tally_time(waiting, top.key), waiting->time, 30))
		return NULL;
	return top.key;
}

static enum cause cause_by_state(const struct finding *finding, const struct lock_totals *totals,
				 const struct profile *profile)
{
	uint64_t held = time_held(totals);

	if (is_share(totals->in_convoy, held, 30))
		return CAUSE_CONVOY;
	if (is_share(totals->states[STATE_RUNNABLE], held, 50))
		return was_throttled(finding, profile) ? CAUSE_THROTTLED : CAUSE_PREEMPTED;
	if (is_share(time_asleep_in(totals, IN_RECLAIM), held, 40))
		return CAUSE_RECLAIM;
	if (is_share(time_asleep_in(totals, IN_IO), held, 40))
		return CAUSE_IO;
	if (finding->outsider)
		return CAUSE_OUTSIDER;
	return is_share(totals->states[STATE_ASLEEP], held, 50) ? CAUSE_SLEEPING : CAUSE_UNKNOWN;
}

/* If the filter left out this lock's own waiters, uses those of the outer lock in the chain. */
static const struct lock_totals *totals_of_waiters(const struct lock_totals *totals)
{
	const struct lock_totals *outer = tally_top(&totals->tallies[BY_OUTER_LOCK]).key;

	return outer && !totals->tallies[BY_CALLER].time ? outer : totals;
}

/* If one thread starves while others take turns at the lock, the lock is not hung. */
static bool is_hung(const struct finding *finding, const struct lock_totals *totals)
{
	const struct tally *holding = &totals->tallies[BY_HOLDING_THREAD];
	uint64_t waited = totals_of_waiters(totals)->tallies[BY_CALLER].time;

	if (finding->nr_locks == 1 && hang_is_queue(&finding->hang))
		return false;
	return finding->hang.threads && !totals->is_in_cycle &&
	       is_share(finding->hang.time, waited, 50) &&
	       is_share(totals->time, finding->hang.longest, 50) &&
	       (finding->nr_locks > 1 || !holding->time ||
		is_share(tally_top(holding).time, holding->time, 75));
}

static enum cause cause_by_holds(const struct finding *finding, const struct profile *profile)
{
	if (finding->state == STATE_RUNNABLE)
		return was_throttled(finding, profile) ? CAUSE_THROTTLED : CAUSE_PREEMPTED;
	if (finding->hold >= LONG_HOLD)
		return CAUSE_LONG_HOLDER;
	if (finding->holders_are_waiters || (finding->hold && finding->hold < SHORT_HOLD))
		return CAUSE_SHORT_HOLDS;
	return CAUSE_LONG_HOLDER;
}

static bool has_name(const struct lock_advice *known, const void *lock)
{
	return lock && name_is_one_of(((const struct lock *)lock)->name, known->locks);
}

/* The CPU time that the processes which wait for the lock have had for anything else. */
static uint64_t other_cpu_time(const struct lock_totals *totals, const struct profile *profile)
{
	uint64_t sum = 0;

	vec_for_each(row, &profile->budget.rows)
		if (tally_time(&totals->tallies[BY_WAITING_PROCESS], row->process))
			sum += row->values[BUDGET_RUNNING];
	return sum;
}

/*
 * A spinlock names no holder. But the holder competes for the same CPUs as the spinners, and is
 * preempted if they are. And while it runs, it can keep only so many others spinning.
 */
static enum cause cause_of_spinning(const struct finding *finding, const struct lock_totals *totals,
				    const struct profile *profile)
{
	const struct lock_advice *known = runtimes_find_advice(has_name, finding->subject.lock);
	const struct stats *waits = &totals->waits;

	if (known && known->is_barrier)
		return CAUSE_OVERSUBSCRIBED;
	if (known && known->hides_holder)
		return CAUSE_UNKNOWN;
	if (is_share(waits->uncounted - MIN(waits->uncounted, waits->spin), waits->uncounted, 40))
		return CAUSE_PREEMPTED;
	if (!profile->budget.is_kept || !finding->nr_threads)
		return CAUSE_UNKNOWN;
	return waits->spin > 2 * MAX(finding->nr_threads - 1, 1) * other_cpu_time(totals, profile) ?
		       CAUSE_SLEEPING :
		       CAUSE_SHORT_HOLDS;
}

static enum cause find_cause(const struct finding *finding, const struct lock_totals *totals,
			     const struct profile *profile)
{
	enum cause by_state =
		knows_holders(totals) ? cause_by_state(finding, totals, profile) : CAUSE_UNKNOWN;

	if (totals->is_in_cycle)
		return CAUSE_DEADLOCK;
	if (wait_kind_has(finding->subject.type, WAIT_IS_GRACE_PERIOD))
		return CAUSE_GRACE_PERIOD;
	/* If the hang has ended, reclaim or throttling of the holder is the better explanation. */
	if (finding->is_hung &&
	    (finding->hang.goes_on || (by_state != CAUSE_RECLAIM && by_state != CAUSE_THROTTLED)))
		return CAUSE_HUNG;
	if (is_pool(finding))
		return CAUSE_POOL_EXHAUSTED;
	if (finding->subject.type == WAIT_USER_SPINLOCK && totals->waits.spin &&
	    is_share(totals->waits.uncounted, totals->time, 50))
		return cause_of_spinning(finding, totals, profile);
	if (wait_kind_is_user(finding->subject.type) && is_share(totals->sampled, totals->time, 80))
		return CAUSE_SHORT_HOLDS;
	/* Samples do not show how long a hold is, but a lock that is often between holders has short ones. */
	if (stats_are_uncounted(&totals->waits) && by_state != CAUSE_SLEEPING &&
	    is_share(totals->states[STATE_HANDOVER], totals->time, 20))
		return CAUSE_SHORT_HOLDS;
	if (by_state != CAUSE_UNKNOWN)
		return by_state;
	if (knows_holders(totals))
		return cause_by_holds(finding, profile);
	/* The holders are unknown, but short waits imply short holds. */
	if (totals->waits.count && totals->waits.total / totals->waits.count < SHORT_HOLD)
		return CAUSE_SHORT_HOLDS;
	return CAUSE_UNKNOWN;
}

/* Whether the waiters, once they have the lock, would sleep just where its holder does. */
static bool follows_leader(const struct finding *finding)
{
	const struct stack *waiter = finding->subject.stack, *sleep = finding->sleep;
	const struct frame *taken_in = waiter ? stack_caller(waiter->user_caller) : NULL;
	uint32_t first;

	if (!taken_in || !taken_in->function || !sleep || !sleep->user_caller)
		return finding->holders_are_waiters;
	first = find_own_place(sleep).frame;
	for (uint32_t i = first; i < sleep->nr && i < first + LEADER_DEPTH; i++)
		if (sleep->frames[i]->function == taken_in->function)
			return true;
	return false;
}

static bool is_taken_by(const struct lock_advice *known, const void *caller)
{
	return caller && name_is_one_of(((const struct frame *)caller)->function, known->taken_by);
}

/* Nobody waits for work behind a library's well-known lock, whatever its holder reads. */
static enum idling find_idling(const struct finding *finding, const struct lock_totals *totals)
{
	uint64_t for_events = time_asleep_in(totals, IN_EVENT_WAIT);

	if (totals->is_in_cycle || is_pool(finding) ||
	    runtimes_find_advice(is_taken_by, subject_caller(&finding->subject)))
		return NOT_IDLE;
	if (is_share(for_events, time_held(totals), 50) && follows_leader(finding))
		return IS_IDLE;
	if (is_share(for_events + time_asleep_in(totals, IN_READ_OR_POLL), time_held(totals), 50) ||
	    wait_kind_has(finding->subject.type, WAIT_MAY_BE_FOR_WORK))
		return MAY_BE_IDLE;
	return NOT_IDLE;
}

/* If the profile has no waiting threads, it is enough that no holder dominates. */
static bool holders_are_waiters(const struct tally *holding, const struct tally *waiting)
{
	const struct tally_entry top = tally_top(holding);
	uint64_t shared = 0;

	vec_for_each(entry, &holding->entries)
		if (!waiting->time || is_share(tally_time(waiting, entry->key), entry->time, 25))
			shared += entry->time;
	return is_share(shared, holding->time, 60) && !is_share(top.time, holding->time, 80);
}

/* An unfair lock can favour one of several identical threads for a while, so compare their code. */
static bool run_the_same_code(const struct finding *finding)
{
	const struct stack *waiter = finding->subject.stack;
	const struct frame *waits_in = waiter ? stack_caller(waiter->user_caller) : NULL;
	const struct frame *holds_in =
		finding->site ? stack_caller(finding->site->site->user_caller) : NULL;

	return waits_in && holds_in && waits_in->function &&
	       waits_in->function == holds_in->function && finding->subject.thread &&
	       finding->subject.thread->comm == finding->holders->holder->thread->comm;
}

static void describe_holders(struct finding *finding, const struct lock_totals *totals)
{
	const struct tally *holding = &totals->tallies[BY_HOLDING_THREAD];
	struct tally_entry top[MAX_NAMED_HOLDERS];

	for (size_t i = 0, nr = tally_largest(holding, top, ARRAY_SIZE(top)); i < nr; i++)
		finding->holders[i] = (struct finding_holder){
			.holder = top[i].example, .percent = percent_of(top[i].time, holding->time)
		};
	finding->nr_holders = holding->entries.nr;
	finding->outsider = find_outsider(totals);
	for (int state = STATE_RUNNING; state <= STATE_ASLEEP; state++)
		if (totals->states[state] > totals->states[finding->state])
			finding->state = state;
	if (finding->state == STATE_ASLEEP &&
	    is_share(totals->tallies[BY_SLEEP_STACK].time, totals->states[STATE_ASLEEP],
		     LEAST_KNOWN_SLEEP))
		finding->sleep = tally_top(&totals->tallies[BY_SLEEP_STACK]).key;
	finding->site = tally_top(&totals->tallies[BY_SITE]).example;
	/* Holds are timed from one release to the next, which takes a single holder. */
	if (totals->hold_weight && !is_pool(finding))
		finding->hold = (uint64_t)(totals->hold_sum / (double)totals->hold_weight);
	finding->holders_are_waiters =
		holders_are_waiters(holding, &totals->tallies[BY_WAITING_THREAD]) ||
		(finding->nr_holders > 1 && finding->hold < LONG_HOLD &&
		 run_the_same_code(finding));
}

static void describe_waiters(struct finding *finding, const struct lock_totals *totals)
{
	const struct tally *waiting = &totals->tallies[BY_WAITING_PROCESS];
	struct tally_entry top[MAX_NAMED_WAITERS];

	for (size_t i = 0, nr = tally_largest(waiting, top, ARRAY_SIZE(top)); i < nr; i++) {
		const struct subject *subject = top[i].example;

		finding->waiters[i] = (struct finding_waiter){
			.process = subject->process,
			.service = service_name(subject->cgroup, subject->process),
			.percent = percent_of(top[i].time, waiting->time),
		};
	}
	finding->nr_processes = waiting->entries.nr;
	finding->nr_threads = totals->tallies[BY_WAITING_THREAD].entries.nr;
	if (task_is_fibers(finding->subject.thread))
		finding->fibers = finding->subject.thread->comm;
	finding->hang = totals->hang;
	finding->waited_for = tally_top(&totals->tallies[BY_LOCK]).key;
}

/* The caller with the most waiting, but none whose stack breaks off before the application's code. */
static const struct subject *main_waiter(const struct tally *callers)
{
	struct tally_entry top = {};

	vec_for_each(entry, &callers->entries) {
		const struct stack *stack = ((const struct subject *)entry->example)->stack;
		const struct frame *caller = stack ? stack_caller(stack->user_caller) : NULL;

		if (entry->time > top.time && !(caller && frame_is_marker(caller)))
			top = *entry;
	}
	/* With too little of the waiting, it may not be typical. */
	return is_share(top.time, callers->time, 5) ? top.example : tally_top(callers).example;
}

void finding_init(struct finding *finding, const struct lock_totals *totals,
		  const struct profile *profile)
{
	uint64_t estimated = estimated_time(&totals->waits, totals->key.type, 0);
	const struct tally *locks = &totals->tallies[BY_LOCK];
	const struct tally_entry lock = tally_top(locks);
	const struct tally_entry outer = tally_top(&totals->tallies[BY_OUTER_LOCK]);
	const struct subject *waiter = main_waiter(&totals->tallies[BY_CALLER]) ?: lock.example;

	*finding = (struct finding){
		.time = totals->time,
		.sampled = totals->sampled,
		.estimated = MIN(estimated, totals->time - totals->sampled),
		.nr_waits = totals->waits.count,
		.p99 = stats_percentile(&totals->waits, 99),
		.subject = waiter ? *waiter : (struct subject){},
		.nr_locks = locks->entries.nr,
		.is_one_lock = is_share(lock.time, locks->time, 80),
		.outer = is_share(outer.time, totals->time, 20) ? outer.example : NULL,
		.mean_waiters = (double)totals->time / (double)MAX(profile->duration, 1),
		.begins_cycle = totals->begins_cycle,
		.has_stacks = profile->keys & KEY_BIT(KEY_STACK),
	};
	finding->subject.lock = lock.key;
	describe_waiters(finding, totals_of_waiters(totals));
	describe_holders(finding, totals);
	finding->idling = find_idling(finding, totals);
	finding->is_hung = is_hung(finding, totals);
	finding->cause = find_cause(finding, totals, profile);
	finding->queued_writer = finding->cause == CAUSE_CONVOY ? totals->queued_writer : NULL;
}
