// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/finding.h"

#include <fnmatch.h>
#include <stdio.h>

#include "analysis/evidence.h"
#include "base/units.h"

/* A thousand such holds fill a second. Below it, the number of holds is more to blame than any one. */
#define LONG_HOLD NS_PER_MS

#define IN_RECLAIM \
	"shrink_node* shrink_lruvec shrink_slab* try_to_free_* *reclaim* mem_cgroup_handle_over_high try_to_compact_pages"
#define IN_IO                                                                                                       \
	"*io_schedule* folio_wait_* wait_on_page* wait_on_buffer submit_bio_wait bio_await* blk_* jbd2_log_wait_* " \
	"*iomap_dio_rw balance_dirty_pages* *fsync* *write_and_wait* filemap_fault filemap_get_pages *swapin* "     \
	"rq_qos_wait xlog_wait* rpc_wait_bit* fuse_*request*"

bool name_matches(const char *name, const char *patterns)
{
	char pattern[96];

	for (const char *at = patterns; name && *at; at += strspn(at, " ")) {
		int length = (int)strcspn(at, " ");

		snprintf(pattern, sizeof(pattern), "%.*s", length, at);
		if (!fnmatch(pattern, name + strspn(name, "_"), 0))
			return true;
		at += length;
	}
	return false;
}

/* A compiler's suffix, such as ".isra.0", does not count. */
static bool function_matches(const struct frame *frame, const char *patterns)
{
	char plain[128];

	if (!frame->function)
		return false;
	snprintf(plain, sizeof(plain), "%.*s", (int)strcspn(frame->function, "."), frame->function);
	return name_matches(plain, patterns);
}

bool stack_has_function(const struct stack *stack, const char *patterns)
{
	for (uint32_t i = 0; stack && i < stack->nr; i++)
		if (function_matches(stack->frames[i], patterns))
			return true;
	return false;
}

static bool has_kernel_function(const struct stack *stack, const char *patterns)
{
	for (uint32_t i = 0; stack && i < stack->nr && !stack->frames[i]->file; i++)
		if (function_matches(stack->frames[i], patterns))
			return true;
	return false;
}

static bool is_share(uint64_t part, uint64_t whole, unsigned int percent)
{
	return part && (double)part * 100 >= (double)whole * percent;
}

static uint64_t all_states(const struct evidence *evidence)
{
	uint64_t sum = 0;

	for (int state = 0; state < NR_STATES; state++)
		sum += evidence->states[state];
	return sum;
}

/*
 * How long the holders slept in the kernel's functions of @patterns. A sleep that began before anyone
 * waited has no stack. Such sleeps are taken to be like the others, if those are a fifth or more.
 */
static uint64_t time_asleep_in(const struct evidence *evidence, const char *patterns)
{
	uint64_t asleep = evidence->states[STATE_ASLEEP], known = 0, sum = 0;

	vec_for_each(entry, &evidence->tallies[BY_SLEEP_STACK].entries) {
		known += entry->key ? entry->time : 0;
		sum += has_kernel_function(entry->key, patterns) ? entry->time : 0;
	}
	if (known >= asleep || !is_share(known, asleep, 20))
		return sum;
	return (uint64_t)((double)sum * (double)asleep / (double)known);
}

static bool was_throttled(const struct profile *profile, const struct holder *holder)
{
	size_t index = holder ? (size_t)map_get_number(&profile->budget.indexes,
						       (uintptr_t)holder->thread) :
				0;
	const uint64_t *values = index ? profile->budget.rows.items[index - 1].values : NULL;

	return values && is_share(values[BUDGET_THROTTLED], values[BUDGET_RUNNABLE], 50);
}

/* A process that does most of the holding, and little of the waiting. */
static bool has_outsider(const struct evidence *evidence)
{
	const struct tally *holding = &evidence->tallies[BY_HOLDING_PROCESS],
			   *waiting = &evidence->tallies[BY_WAITING_PROCESS];
	const struct tally_entry top = tally_top(holding);

	return is_share(top.time, holding->time, 60) && waiting->time &&
	       !is_share(tally_time(waiting, top.key), waiting->time, 30);
}

static enum cause cause_by_state(const struct finding *finding, const struct evidence *evidence,
				 const struct profile *profile)
{
	uint64_t held = all_states(evidence) - evidence->states[STATE_HANDOVER];

	if (is_share(evidence->in_convoy, held, 30))
		return CAUSE_CONVOY;
	if (is_share(evidence->states[STATE_RUNNABLE], held, 50))
		return was_throttled(profile, finding->holders->holder) ? CAUSE_THROTTLED :
									  CAUSE_PREEMPTED;
	if (is_share(time_asleep_in(evidence, IN_RECLAIM), held, 40))
		return CAUSE_RECLAIM;
	if (is_share(time_asleep_in(evidence, IN_IO), held, 40))
		return CAUSE_IO;
	if (has_outsider(evidence))
		return CAUSE_OUTSIDER;
	return is_share(evidence->states[STATE_ASLEEP], held, 50) ? CAUSE_SLEEPING : CAUSE_UNKNOWN;
}

static enum cause find_cause(const struct finding *finding, const struct evidence *evidence,
			     const struct profile *profile)
{
	uint64_t known = evidence->tallies[BY_HOLDING_THREAD].time;
	bool has_holders = is_share(
		known, all_states(evidence) - evidence->states[STATE_HANDOVER] - evidence->sampled,
		30);
	enum cause cause = has_holders ? cause_by_state(finding, evidence, profile) : CAUSE_UNKNOWN;

	if (evidence->deadlock)
		return CAUSE_DEADLOCK;
	if (finding->subject.type == WAIT_RCU)
		return CAUSE_GRACE_PERIOD;
	if (cause)
		return cause;
	if (has_holders && (finding->hold >= LONG_HOLD || !finding->holders_are_waiters))
		return CAUSE_LONG_HOLDER;
	/* No hold that is waited for can be much longer than the waits. */
	if (has_holders || (evidence->waits.count &&
			    evidence->waits.total / evidence->waits.count < LONG_HOLD / 10))
		return CAUSE_SHORT_HOLDS;
	return CAUSE_UNKNOWN;
}

static int compare_entries(const void *a, const void *b)
{
	return order_of(((const struct tally_entry *)b)->time,
			((const struct tally_entry *)a)->time);
}

/* Without threads among a profile's keys, it is enough that no holder stands out. */
static bool holders_are_waiters(const struct tally *holding, const struct tally *waiting)
{
	const struct tally_entry top = tally_top(holding);
	uint64_t shared = 0;

	vec_for_each(entry, &holding->entries)
		shared += !waiting->time || is_share(tally_time(waiting, entry->key), entry->time,
						     25) ?
				  entry->time :
				  0;
	return is_share(shared, holding->time, 60) && !is_share(top.time, holding->time, 80);
}

/* An unfair lock can favour one of its equals for a while. */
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

static void describe_holders(struct finding *finding, const struct evidence *evidence)
{
	const struct tally *holding = &evidence->tallies[BY_HOLDING_THREAD];
	vec(struct tally_entry) sorted = {};

	vec_copy(&sorted, &holding->entries);
	vec_sort(&sorted, compare_entries);
	for (size_t i = 0; i < sorted.nr && i < MAX_NAMED_HOLDERS; i++)
		finding->holders[i] =
			(struct finding_holder){ sorted.items[i].example,
						 100.0 * (double)sorted.items[i].time /
							 (double)holding->time };
	finding->nr_holders = sorted.nr;
	vec_free(&sorted);

	for (int state = STATE_RUNNING; state <= STATE_ASLEEP; state++)
		if (evidence->states[state] > evidence->states[finding->state])
			finding->state = state;
	finding->sleep = finding->state == STATE_ASLEEP ?
				 tally_top(&evidence->tallies[BY_SLEEP_STACK]).key :
				 NULL;
	finding->site = tally_top(&evidence->tallies[BY_SITE]).example;
	finding->hold = evidence->hold_weight ?
				(uint64_t)(evidence->hold_sum / (double)evidence->hold_weight) :
				0;
	finding->holders_are_waiters =
		holders_are_waiters(holding, &evidence->tallies[BY_WAITING_THREAD]) ||
		(finding->nr_holders > 1 && finding->hold < LONG_HOLD &&
		 run_the_same_code(finding));
}

void finding_draw(struct finding *finding, const struct evidence *evidence,
		  const struct profile *profile)
{
	const struct tally *locks = &evidence->tallies[BY_LOCK];
	const struct tally_entry lock = tally_top(locks),
				 outer = tally_top(&evidence->tallies[BY_OUTER_LOCK]);
	const struct subject *waiter =
		tally_top(&evidence->tallies[BY_CALLER]).example ?: lock.example;

	*finding = (struct finding){ evidence->time,
				     evidence->sampled,
				     .nr_waits = evidence->waits.count,
				     .p99 = stats_percentile(&evidence->waits, 99),
				     .subject = waiter ? *waiter : (struct subject){},
				     .nr_locks = locks->entries.nr,
				     .is_one_lock = is_share(lock.time, locks->time, 80),
				     .outer = is_share(outer.time, evidence->time, 20) ?
						      outer.example :
						      NULL };
	finding->subject.lock = lock.key;
	finding->has_stacks = profile->keys & KEY_BIT(KEY_STACK);
	describe_holders(finding, evidence);
	finding->cause = find_cause(finding, evidence, profile);
	finding->queued_writer = finding->cause == CAUSE_CONVOY ? evidence->queued_writer : NULL;
}
