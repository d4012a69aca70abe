// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/explain.h"

#include <sys/param.h>

#include "analysis/advice.h"
#include "analysis/lock_totals.h"
#include "analysis/stall.h"
#include "analysis/verdict.h"
#include "base/units.h"

#define MAX_FINDINGS 10

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (a->is_stall != b->is_stall)
		return a->is_stall ? -1 : 1;
	if ((a->cause == CAUSE_DEADLOCK) != (b->cause == CAUSE_DEADLOCK))
		return a->cause == CAUSE_DEADLOCK ? -1 : 1;
	if (finding_is_hang(a) != finding_is_hang(b))
		return finding_is_hang(a) ? -1 : 1;
	if (a->is_services_worst != b->is_services_worst)
		return a->is_services_worst ? -1 : 1;
	return order_of(b->time, a->time);
}

static void add_single_wait(struct profile *profile, const struct slow *wait, bool with_holder)
{
	const struct span span = { .total = wait->length };
	struct subject subject = wait->subject;
	struct stats stats = {};

	subject.origin = ORIGIN_TRACED;
	subject.lost = subject.lock ? 0 : LOCK_KEYS;
	if (wait->unfinished)
		stats_add_unfinished(&stats, &span);
	else
		stats_add_wait(&stats, &span);
	profile_add(profile, &subject, &stats);
	if (!with_holder)
		return;
	stats = (struct stats){ .total = wait->length,
				.holds = { .count = 1, .total = wait->reason.time } };
	reasons_add(&stats.reasons, &wait->reason);
	profile_add_blame(profile, &subject, &stats);
}

static bool is_same_finding(const struct finding *a, const struct finding *b)
{
	return a->subject.lock == b->subject.lock &&
	       (a->subject.lock || a->subject.stack == b->subject.stack);
}

/* Drops the ordinary finding for the stall's lock if it would only repeat the stall. */
static void absorb_finding(struct explanation *explanation, struct finding *stall)
{
	vec_for_each(finding, &explanation->findings) {
		if (is_same_finding(finding, stall) && finding->nr_waits <= 1 &&
		    !finding->sampled && finding->cause != CAUSE_DEADLOCK) {
			if (!stall->outer)
				stall->outer = finding->outer;
			*finding = explanation->findings.items[--explanation->findings.nr];
			return;
		}
	}
}

/*
 * Builds the finding from a temporary profile with only the stall's wait and the waits in its chain.
 * The latter show where the chain's locks were taken.
 */
static void add_stall_finding(struct explanation *explanation, const struct result *result,
			      uint64_t whole)
{
	struct profile *alone = profile_new(result->profile->keys & (SLOW_KEYS | HOLDER_KEYS));
	const struct slow *wait = stall_of(result);
	const struct lock_totals *root;
	struct all_lock_totals all;
	struct finding finding;

	add_single_wait(alone, wait, true);
	vec_for_each(other, &result->profile->slowest)
		if (is_in_chain(wait, other))
			add_single_wait(alone, other, false);
	lock_totals_gather(&all, alone, &(struct filter){}, 0);
	root = all.list.items[0];
	vec_for_each(totals, &all.list)
		if ((*totals)->tallies[BY_OUTER_LOCK].time)
			root = *totals;
	finding_init(&finding, root, result->profile);
	finding.time = wait->length;
	finding.waiters[0] = (struct finding_waiter){
		.process = wait->subject.process,
		.service = service_name(wait->subject.cgroup, wait->subject.process),
		.percent = 100,
	};
	finding.nr_processes = finding.nr_threads = !!wait->subject.process;
	finding.percent = percent_of(wait->length, MAX(whole, wait->length));
	finding.is_stall = true;
	absorb_finding(explanation, &finding);
	vec_push(&explanation->findings, finding);
	lock_totals_free(&all);
	profile_free(alone);
}

/* In a leader/followers pool, the followers' lock waits are really idle time. Moves them there. */
static void count_as_idle(struct explanation *explanation, const struct finding *finding)
{
	enum wait_kind type = finding->subject.type;
	uint64_t *values = explanation->budget.values;
	uint64_t *part = &values[wait_group_part(wait_kind_group(type))];
	uint64_t time = MIN(finding->time, *part);

	*part -= time;
	values[BUDGET_IDLE] += time;
	activity_sites_clear(&explanation->sites, finding->subject.stack, &activity_turns);
	activity_sites_add(&explanation->sites,
			   &(struct activity_site){ .stack = finding->subject.stack,
						    .process = finding->waiters->process,
						    .activity = &activity_idle,
						    .threads = finding->nr_threads,
						    .time = finding->time });
}

/* Among busy services, a stalled one may have too small a share to get a finding. */
static void add_services_worst(struct explanation *explanation, const struct finding *worst,
			       uint64_t whole)
{
	struct finding copy = *worst;

	vec_for_each(finding, &explanation->findings) {
		if (is_same_finding(finding, worst)) {
			finding->is_services_worst = true;
			return;
		}
	}
	copy.percent = percent_of(copy.time, whole);
	copy.is_services_worst = true;
	vec_push(&explanation->findings, copy);
}

/* A hang has no throughput to multiply, and waiting for work costs none. */
static bool has_gain(const struct finding *finding)
{
	return !finding->is_hung && finding->cause != CAUSE_DEADLOCK && finding->idling == NOT_IDLE;
}

static void add_findings(struct explanation *explanation, const struct result *result)
{
	uint64_t least = budget_busy(&explanation->budget) / 100 * NOTEWORTHY_SHARE;
	/* An estimate reads all rows, and of a service only the largest finding is shown. */
	uint64_t least_for_gain = result->query.filter.service ? 10 * least : least;
	uint64_t whole, waited = 0;
	struct all_lock_totals all;
	size_t kept = 0;

	lock_totals_gather(&all, result->profile, &result->query.filter, least);
	vec_for_each(totals, &all.list) {
		struct finding finding;

		finding_init(&finding, *totals, result->profile);
		if (finding.idling == IS_IDLE) {
			count_as_idle(explanation, &finding);
		} else {
			waited += finding.time;
			if (has_gain(&finding) && finding.time >= least_for_gain)
				finding.gain = gain_estimate(*totals, &all,
							     advice_for(&finding).is_inferred);
			vec_push(&explanation->findings, finding);
		}
	}
	lock_totals_free(&all);
	whole = MAX(budget_busy(&explanation->budget), waited);
	vec_for_each(finding, &explanation->findings) {
		finding->percent = percent_of(finding->time, whole);
		if (finding->percent >= NOTEWORTHY_SHARE || finding->begins_cycle ||
		    finding->is_hung)
			explanation->findings.items[kept++] = *finding;
	}
	explanation->findings.nr = kept;
	/* If locks are the machine's bottleneck too, no service's finding outranks its largest. */
	vec_sort(&explanation->findings, compare_findings);
	if (kept && explanation->is_system_wide &&
	    percent_of(budget_locks(&explanation->budget), whole) >= MAJOR_SHARE)
		explanation->findings.items->is_services_worst = true;
	vec_for_each(service, &explanation->services)
		if (explanation->is_system_wide && service->worst.time && !service->worst.is_stall)
			add_services_worst(explanation, &service->worst, whole);
	if (stall_of(result))
		add_stall_finding(explanation, result, whole);
	vec_for_each(finding, &explanation->findings)
		finding->is_among_services = explanation->is_system_wide;
	vec_sort(&explanation->findings, compare_findings);
	explanation->findings.nr = MIN(explanation->findings.nr, MAX_FINDINGS);
}

static void conclude(struct explanation *explanation, const struct result *result)
{
	explanation->budget = result->budget.all;
	activity_sites_gather(&explanation->sites, result);
	add_findings(explanation, result);
	activity_sites_sort(&explanation->sites);
	verdict_reach(explanation, result);
}

static void judge_service(struct service *service, const struct result *whole)
{
	struct explanation *alone = xcalloc(1, sizeof(*alone));
	struct query query = { .filter = whole->query.filter };
	struct result *result;

	query.filter.service = service->name;
	key_list_add(&query.by, KEY_TYPE);
	result = query_run(&query, whole->profile);
	conclude(alone, result);
	service->level = alone->level;
	service->lock_percent = alone->lock_percent;
	service->lock_time = budget_locks(&alone->budget);
	if (alone->level == LEVEL_MAJOR && alone->findings.nr)
		service->worst = alone->findings.items[0];
	explanation_free(alone);
	result_free(result);
}

struct explanation *explain(const struct result *result)
{
	struct explanation *explanation = xcalloc(1, sizeof(*explanation));
	const struct filter *filter = &result->query.filter;

	services_find(&explanation->services, result);
	vec_for_each(service, &explanation->services)
		judge_service(service, result);
	services_sort(&explanation->services);
	explanation->is_system_wide = explanation->services.nr > 1 &&
				      result->profile->has_all_tasks && !filter->pids.nr &&
				      !filter->tids.nr && !filter->names.nr;
	conclude(explanation, result);
	return explanation;
}

void explanation_free(struct explanation *explanation)
{
	vec_for_each(caveat, &explanation->caveats)
		free(*caveat);
	vec_free(&explanation->caveats);
	vec_free(&explanation->findings);
	vec_free(&explanation->sites);
	vec_free(&explanation->services);
	free(explanation);
}

const char *level_name(enum level level)
{
	static const char *const names[] = { NULL, "none", "minor", "major" };

	return names[level];
}
