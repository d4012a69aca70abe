// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/explain.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "analysis/evidence.h"
#include "analysis/stall.h"
#include "base/units.h"

/* In percent of the time that was not idle. */
#define MAJOR	   20
#define MINOR	   2
#define NOTEWORTHY 1

/* In percent of one thread's time. Below it, shares of the time that was not idle mean nothing. */
#define LEAST_BUSY 10

#define MAX_FINDINGS 10

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return order_of(b->is_stall, a->is_stall)					?:
		       order_of(b->cause == CAUSE_DEADLOCK, a->cause == CAUSE_DEADLOCK) ?:
		       order_of(b->time, a->time);
}

/* The verdict is about a deadlock in any case. */
static const struct slow *stall_of(const struct result *result)
{
	return result->stall && !is_deadlocked(result, &result->stall->wait) ?
		       &result->stall->wait :
		       NULL;
}

static void add_single_wait(struct profile *profile, const struct slow *wait, bool with_holder)
{
	struct subject subject = wait->subject;
	struct stats stats = {};

	subject.lost = subject.lock ? 0 : LOCK_KEYS;
	stats_add_wait(&stats, &(struct span){ .total = wait->length });
	profile_add(profile, &subject, &stats);
	if (!with_holder)
		return;
	stats = (struct stats){ .total = wait->length, .holds = { 1, wait->reason.time } };
	reasons_add(&stats.reasons, &wait->reason);
	profile_add_blame(profile, &subject, &stats);
}

/* Drops the finding of the stall's lock if that has nothing else to tell of. */
static void absorb_finding(struct explanation *explanation, struct finding *stall)
{
	vec_for_each(finding, &explanation->findings) {
		if (finding->subject.lock == stall->subject.lock && finding->nr_waits <= 1 &&
		    !finding->sampled && finding->cause != CAUSE_DEADLOCK) {
			stall->outer = stall->outer ?: finding->outer;
			*finding = explanation->findings.items[--explanation->findings.nr];
			return;
		}
	}
}

/* From a profile of only that wait, and of those in its chain, which tell where their locks were taken. */
static void add_stall_finding(struct explanation *explanation, const struct result *result,
			      uint64_t whole)
{
	struct profile *alone = profile_new(result->profile->keys & (SLOW_KEYS | HOLDER_KEYS));
	const struct slow *wait = stall_of(result);
	const struct evidence *root;
	struct all_evidence all;
	struct finding finding;

	add_single_wait(alone, wait, true);
	vec_for_each(other, &result->profile->slowest)
		if (is_in_chain(wait, other))
			add_single_wait(alone, other, false);
	evidence_gather(&all, alone, &(struct filter){});
	root = all.classes.items[0];
	vec_for_each(evidence, &all.classes)
		root = (*evidence)->tallies[BY_OUTER_LOCK].time ? *evidence : root;
	finding_draw(&finding, root, result->profile);
	finding.time = wait->length;
	finding.percent = percent_of(wait->length, MAX(whole, wait->length));
	finding.is_stall = true;
	absorb_finding(explanation, &finding);
	vec_push(&explanation->findings, finding);
	evidence_free(&all);
	profile_free(alone);
}

static void add_findings(struct explanation *explanation, const struct result *result)
{
	uint64_t whole = budget_busy(&result->budget.all), waited = 0;
	struct all_evidence all;

	evidence_gather(&all, result->profile, &result->query.filter);
	vec_for_each(evidence, &all.classes)
		waited += (*evidence)->time;
	whole = whole > waited ? whole : waited;
	vec_for_each(evidence, &all.classes) {
		struct finding finding;

		if (percent_of((*evidence)->time, whole) < NOTEWORTHY && !(*evidence)->deadlock)
			continue;
		finding_draw(&finding, *evidence, result->profile);
		finding.percent = percent_of(finding.time, whole);
		vec_push(&explanation->findings, finding);
	}
	if (stall_of(result))
		add_stall_finding(explanation, result, whole);
	vec_sort(&explanation->findings, compare_findings);
	if (explanation->findings.nr > MAX_FINDINGS)
		explanation->findings.nr = MAX_FINDINGS;
	evidence_free(&all);
}

static const char *main_use(const struct budget_row *all)
{
	const uint64_t *values = all->values;
	enum budget_value largest = BUDGET_RUNNING;

	for (enum budget_value part = BUDGET_IO; part < BUDGET_IDLE; part++)
		largest = values[part] > values[largest] ? part : largest;
	switch (largest) {
	case BUDGET_IO:
		return "Most of the rest went to waiting for I/O";
	case BUDGET_UNCLASSIFIED:
		return "Most of the rest went to sleeps in the kernel of no known kind, whose stacks --budget shows";
	case BUDGET_RUNNABLE:
		return 2 * values[BUDGET_THROTTLED] > values[BUDGET_RUNNABLE] ?
			       "Most of the rest went to throttling by a cgroup's CPU limit" :
			       "Most of the rest went to waiting for a CPU, on the run queue";
	default:
		return "Most of the rest went to running, which a CPU profiler can break down";
	}
}

static void describe_stall(struct explanation *explanation, const struct result *result)
{
	char text[STALL_TEXT_SIZE], date[DATE_TEXT_SIZE], share[96] = "";
	const struct slow *wait = stall_of(result);

	if (result->profile->budget.is_kept)
		snprintf(share, sizeof(share),
			 " In all, locks took %.0f%% of the time that was not idle.",
			 explanation->lock_percent);
	format_date(date, wait->start);
	snprintf(explanation->verdict, VERDICT_SIZE, "A stall began on %.10s at %.12s: %s.%s", date,
		 strchr(date, 'T') + 1, stall_text(wait, text), share);
}

static void judge(struct explanation *explanation, const struct result *result)
{
	const struct budget_row *all = &result->budget.all;
	double share = explanation->lock_percent = percent_of(budget_locks(all), budget_busy(all));
	char *text = explanation->verdict, time[TIME_TEXT_SIZE];

	explanation->level = share >= MAJOR ? LEVEL_MAJOR :
			     share >= MINOR ? LEVEL_MINOR :
					      LEVEL_NONE;
	if (explanation->level == LEVEL_MAJOR &&
	    percent_of(budget_locks(all), result->profile->duration) < LEAST_BUSY)
		explanation->level = LEVEL_MINOR;
	if (stall_of(result)) {
		explanation->level = LEVEL_MAJOR;
		describe_stall(explanation, result);
	} else if (result->deadlocks.nr) {
		explanation->level = LEVEL_MAJOR;
		snprintf(text, VERDICT_SIZE,
			 "There is a deadlock: threads wait for each other in a cycle.");
	} else if (!result->profile->budget.is_kept) {
		explanation->level = LEVEL_UNKNOWN;
		snprintf(
			text, VERDICT_SIZE,
			explanation->findings.nr ?
				"These locks were waited for most. Whether that matters takes a trace with --budget or --explain." :
				"No lock was waited for.");
	} else if (percent_of(budget_busy(all), result->profile->duration) < LEAST_BUSY) {
		explanation->level = LEVEL_NONE;
		explanation->findings.nr = 0;
		snprintf(
			text, VERDICT_SIZE,
			"Locks are not the problem. The threads were idle for all but %s: they wait for work, a timer or a peer.",
			format_time_short(time, budget_busy(all)));
	} else if (explanation->level == LEVEL_MAJOR) {
		snprintf(text, VERDICT_SIZE,
			 "Locks are %s bottleneck. They took %.0f%% of the time that was not idle.",
			 share >= 50 ? "the" : "a", share);
	} else {
		snprintf(text, VERDICT_SIZE,
			 "Locks are %s. They took %.*f%% of the time that was not idle. %s.",
			 explanation->level == LEVEL_MINOR ? "a minor cost" : "not the problem",
			 share < MINOR, share, main_use(all));
	}
}

__printf(2, 3) static void add_caveat(struct explanation *explanation, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	vec_push(&explanation->caveats, must(vasprintf(&text, format, args) < 0 ? NULL : text));
	va_end(args);
}

static void add_caveats(struct explanation *explanation, const struct result *result)
{
	const struct profile *profile = result->profile;
	uint64_t unclassified = result->all_unclassified[ON_FUTEX].time;
	char time[TIME_TEXT_SIZE];

	if (percent_of(profile_bad(profile), profile_total(profile)) >= NOTEWORTHY)
		add_caveat(explanation,
			   "unsure: %.0f%% of the waits were lost or not fully recorded. Raise -M",
			   percent_of(profile_bad(profile), profile_total(profile)));
	if (profile->diagnostics[DIAG_NOT_IN_BUDGET] || profile->diagnostics[DIAG_LOST_SLEEPS])
		add_caveat(
			explanation,
			"unsure: some threads or sleeps found no room, and count as idle. Raise -M");
	if (profile->diagnostics[DIAG_LOST_HOLDER_EVENTS])
		add_caveat(explanation,
			   "unsure: holders changed faster than they could be followed");
	if (!(profile->keys & HOLDER_KEYS) && explanation->findings.nr)
		add_caveat(explanation,
			   "not seen: holders, which take -o or --explain when tracing");
	if (!profile->has_user_locks || !profile->has_other_waits)
		add_caveat(explanation, "not seen: %s",
			   profile->has_user_locks ?
				   "the kernel's other waits" :
			   profile->has_other_waits ?
				   "locks of user space" :
				   "locks of user space, and the kernel's other waits");
	if (explanation->level != LEVEL_MAJOR &&
	    percent_of(unclassified, budget_busy(&result->budget.all) ?: 1) >= MAJOR)
		add_caveat(
			explanation,
			"unsure: %s of futex sleeps count as idle, but may be locks. -uv shows their stacks",
			format_time_short(time, unclassified));
	if (explanation->level != LEVEL_MAJOR && profile->has_user_locks &&
	    percent_of(result->budget.all.values[BUDGET_RUNNING],
		       budget_busy(&result->budget.all)) >= MAJOR)
		add_caveat(explanation,
			   "not seen: spinning in user space, which counts as running");
}

struct explanation *explain(const struct result *result)
{
	struct explanation *explanation = xcalloc(1, sizeof(*explanation));

	add_findings(explanation, result);
	judge(explanation, result);
	add_caveats(explanation, result);
	return explanation;
}

void explanation_free(struct explanation *explanation)
{
	vec_for_each(caveat, &explanation->caveats)
		free(*caveat);
	vec_free(&explanation->caveats);
	vec_free(&explanation->findings);
	free(explanation);
}

const char *level_name(enum level level)
{
	static const char *const names[] = { NULL, "none", "minor", "major" };

	return names[level];
}
