// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/verdict.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "analysis/advice.h"
#include "analysis/stall.h"
#include "base/text.h"
#include "base/units.h"

/* In percent of one thread's time. Below it, shares of the time that was not idle mean nothing. */
#define LEAST_BUSY 10
/* Less sampled spinning than this may be chance. */
#define LEAST_SPINNING (50 * NS_PER_MS)

#define WHERE_SIZE 96

/* The unseen time, by what the threads were doing. */
struct unseen {
	struct activity_sites totals;	  /* of all activities, largest first */
	const struct activity_site *main; /* the largest unseen one, or NULL */
	uint64_t total, stopped;
	uint64_t asleep; /* the part of @total that the budget has as idle */
};

static struct unseen find_unseen(const struct explanation *explanation)
{
	const struct activity_site in_kernel = {
		.activity = &activity_kernel,
		.time = explanation->budget.values[BUDGET_UNCLASSIFIED],
	};
	struct unseen unseen = { .totals = activity_sites_total(&explanation->sites) };

	vec_push(&unseen.totals, in_kernel);
	activity_sites_sort(&unseen.totals);
	vec_for_each(total, &unseen.totals) {
		bool is_spinning = total->activity == &activity_spinning;

		if (total->activity == &activity_stopped)
			unseen.stopped = total->time;
		if (!activity_is_unseen(total->activity) || !total->time ||
		    (is_spinning && total->time < LEAST_SPINNING))
			continue;
		if (!unseen.main)
			unseen.main = total;
		unseen.total += total->time;
		if (!is_spinning && total->activity != &activity_kernel)
			unseen.asleep += total->time;
	}
	return unseen;
}

static enum level level_of(uint64_t locks, uint64_t busy, uint64_t duration)
{
	double share = percent_of(locks, busy);

	if (percent_of(busy, duration) < LEAST_BUSY || share < MINOR_SHARE)
		return LEVEL_NONE;
	if (share < MAJOR_SHARE || percent_of(locks, duration) < LEAST_BUSY)
		return LEVEL_MINOR;
	return LEVEL_MAJOR;
}

/* The activity that could raise @level if its time were waiting for locks, or NULL. */
static const struct activity_site *find_doubt(const struct budget_row *budget,
					      const struct unseen *unseen, enum level level,
					      uint64_t duration)
{
	if (level_of(budget_locks(budget) + unseen->total, budget_busy(budget) + unseen->asleep,
		     duration) > level)
		return unseen->main;
	vec_for_each(total, &unseen->totals)
		if (total->activity->is_unbounded)
			return total;
	return NULL;
}

/* Adds a sentence to the verdict. */
__printf(2, 3) static void say(struct explanation *explanation, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text_add_sentence(explanation->verdict, VERDICT_SIZE, format, args);
	va_end(args);
}

/* Rounding must not carry the figure over a threshold. */
static void say_share(struct explanation *explanation, const char *subject)
{
	double share = explanation->lock_percent;

	if (share < MINOR_SHARE)
		say(explanation, "%s took %.1f%% of the time that was not idle.", subject,
		    MIN(share, MINOR_SHARE - 0.1));
	else
		say(explanation, "%s took %.0f%% of the time that was not idle.", subject,
		    share < MAJOR_SHARE ? MIN(share, MAJOR_SHARE - 1) : share);
}

static const char *main_use(const struct budget_row *all)
{
	const uint64_t *values = all->values;
	enum budget_value largest = BUDGET_RUNNING;

	for (enum budget_value part = BUDGET_IO; part < BUDGET_IDLE; part++)
		if (values[part] > values[largest])
			largest = part;
	switch (largest) {
	case BUDGET_IO:
		return "Most of the rest went to waiting for I/O";
	case BUDGET_UNCLASSIFIED:
		return "Most of the rest went to sleeps in the kernel of no known kind, whose stacks --budget shows";
	case BUDGET_RUNNABLE:
		if (2 * values[BUDGET_THROTTLED] > values[BUDGET_RUNNABLE])
			return "Most of the rest went to throttling by a cgroup's CPU limit";
		return "Most of the rest went to waiting for a CPU, on the run queue";
	default:
		return "Most of the rest went to running, which a CPU profiler can break down";
	}
}

static void describe_stall(struct explanation *explanation, const struct slow *wait)
{
	char text[STALL_TEXT_SIZE], date[DATE_TEXT_SIZE];

	format_date(date, wait->start);
	say(explanation, "A stall began on %.10s at %.12s: %s.", date, strchr(date, 'T') + 1,
	    stall_text(wait, text));
}

static void describe_hang(struct explanation *explanation, const struct finding *finding)
{
	const char *name = finding->waited_for ? finding->waited_for->name : NULL;
	const char *doubt = finding_is_hang(finding) ? "" : ", unless this is waiting for work";
	const char *waiters = finding->fibers ?: "threads";
	const struct hang *hang = &finding->hang;
	char time[TIME_TEXT_SIZE];

	say(explanation, "There is a hang%s: %" PRIu64 " %.*s waited for %s for %s%s.", doubt,
	    hang->threads, (int)strlen(waiters) - (hang->threads == 1), waiters, name ?: "a lock",
	    format_time_short(time, hang->longest), hang->goes_on ? ", and never got it" : "");
}

/* Describes any stall, deadlock or hang, and returns true if there is one. These are always major. */
static bool describe_incident(struct explanation *explanation, const struct result *result)
{
	const struct finding *first = explanation->findings.nr ? explanation->findings.items : NULL;

	if (stall_of(result))
		describe_stall(explanation, stall_of(result));
	else if (result->deadlocks.nr)
		say(explanation, "There is a deadlock: threads wait for each other in a cycle.");
	else if (first && finding_is_hang(first))
		describe_hang(explanation, first);
	else
		return false;
	if (result->profile->budget.is_kept)
		say_share(explanation, "In all, locks");
	return true;
}

/* The names of the types that were traced and pass the filter, or NULL if none was left out. */
static const char *wanted_types(const struct result *result, char *text, size_t size)
{
	uint64_t left_out = result->profile->untraced_types | result->query.filter.rejected_types;

	*text = '\0';
	for (int kind = WAIT_UNKNOWN + 1; left_out && kind < NR_LOCK_TYPES; kind++)
		if (!(left_out & WAIT_KIND_BIT(kind)))
			text_join(text, size, ", ", wait_kind_name(kind));
	return *text ? text : NULL;
}

static bool has_filters(const struct result *result)
{
	const struct profile *profile = result->profile;

	return profile->is_narrowed || (profile->runs.nr && profile->runs.items->min_wait) ||
	       (filter_needs(&result->query.filter) & ~KEY_BIT(KEY_TYPE));
}

static void describe_without_budget(struct explanation *explanation, const struct result *result)
{
	char text[VERDICT_SIZE / 2];
	const char *types = wanted_types(result, text, sizeof(text));

	if (explanation->findings.nr)
		say(explanation,
		    "These locks were waited for most. Whether that matters takes a trace with --budget or --explain.");
	else if (explanation->sites.nr)
		say(explanation,
		    "The only waits that were seen are of a pool's idle threads, behind a leader that waits for work.");
	else if (has_filters(result))
		say(explanation, "No wait that passes the filters was seen.");
	else
		say(explanation, "No wait for a lock was seen.");
	if (types)
		say(explanation, "Only these types of lock were looked at: %s.", types);
}

/* The text starts with a space, unless it is empty. */
static const char *name_processes(char text[WHERE_SIZE], const struct activity_site *total)
{
	bool has_threads = total->time && total->activity != &activity_kernel;

	if (total->process)
		snprintf(text, WHERE_SIZE, " in %s (pid %d)%s", total->process->comm,
			 total->process->pid,
			 total->has_other_processes ? " and other processes" : "");
	else
		snprintf(text, WHERE_SIZE, "%s", has_threads ? " in unknown threads" : "");
	return text;
}

static void say_unseen(struct explanation *explanation, const struct activity_site *total)
{
	const struct activity *activity = total->activity;
	char time[TIME_TEXT_SIZE], where[WHERE_SIZE];

	name_processes(where, total);
	if (activity->is_unbounded)
		say(explanation, "Not seen%s: %s.", where, activity->what);
	else
		say(explanation, "Not seen%s: %s of %s.", where,
		    format_time_short(time, total->time), activity->what);
	say(explanation, "%s", activity->remedy);
}

/* Time that has no bound may matter more than @doubt does. */
static void say_doubts(struct explanation *explanation, const struct unseen *unseen,
		       const struct activity_site *doubt)
{
	say_unseen(explanation, doubt);
	vec_for_each(total, &unseen->totals) {
		if (total->activity->is_unbounded && !doubt->activity->is_unbounded) {
			say_unseen(explanation, total);
			return;
		}
	}
}

static const struct finding *find_possible_hang(const struct explanation *explanation)
{
	vec_for_each(finding, &explanation->findings)
		if (finding->is_hung)
			return finding;
	return NULL;
}

/* Describes any reason why the true level may be higher, and returns true if there is one. */
static bool describe_any_doubt(struct explanation *explanation, const struct result *result,
			       const struct unseen *unseen)
{
	const struct profile *profile = result->profile;
	const struct activity_site *doubt =
		find_doubt(&explanation->budget, unseen, explanation->level, profile->duration);
	const struct finding *hang = find_possible_hang(explanation);
	uint64_t total = budget_total(&explanation->budget);
	bool is_stopped = 2 * unseen->stopped > total;

	if (!doubt && !hang && !is_stopped && total)
		return false;
	say(explanation, "Cannot tell whether locks are the problem.");
	if (!total)
		say(explanation, "No thread was selected. Check the target and the filters.");
	else if (is_stopped)
		say(explanation,
		    "The threads were stopped, by a signal, a debugger or a frozen cgroup. Continue them, and trace again.");
	else if (doubt)
		say_doubts(explanation, unseen, doubt);
	if (hang)
		describe_hang(explanation, hang);
	if (explanation->level == LEVEL_MINOR)
		say_share(explanation, "The locks that were seen");
	return true;
}

static void describe_major(struct explanation *explanation, const struct unseen *unseen)
{
	const struct finding *first = explanation->findings.nr ? explanation->findings.items : NULL;
	const char *subject = "They";

	if (first && (first->idling == MAY_BE_IDLE || advice_for(first).is_inferred) &&
	    explanation->lock_percent - first->percent < MAJOR_SHARE) {
		say(explanation,
		    "Locks are the bottleneck, unless their waiters are only waiting for work.");
	} else if (first && first->cause == CAUSE_POOL_EXHAUSTED &&
		   2 * first->percent > explanation->lock_percent) {
		say(explanation, "An exhausted pool is %s bottleneck.",
		    first->percent >= 50 ? "the" : "a");
		subject = "Pools and locks";
	} else {
		say(explanation, "Locks are %s bottleneck.",
		    explanation->lock_percent >= 50 ? "the" : "a");
	}
	say_share(explanation, subject);
	/* With more unseen time than lock time, the findings may miss the worst lock. */
	if (unseen->total > budget_locks(&explanation->budget))
		say_unseen(explanation, unseen->main);
}

static void describe_level(struct explanation *explanation, const struct unseen *unseen,
			   uint64_t duration)
{
	const struct budget_row *budget = &explanation->budget;
	bool has_stopped = percent_of(unseen->stopped, duration) >= LEAST_BUSY;
	char time[TIME_TEXT_SIZE], where[WHERE_SIZE];

	if (percent_of(budget_busy(budget), duration) < LEAST_BUSY) {
		say(explanation,
		    "Locks are not the problem. The threads%s were idle for all but %s: they wait for work, a timer or a peer.",
		    has_stopped ? " that could run" : "",
		    format_time_short(time, budget_busy(budget) + unseen->asleep));
	} else if (explanation->level == LEVEL_MAJOR) {
		describe_major(explanation, unseen);
	} else if (explanation->is_system_wide &&
		   explanation->services.items->level == LEVEL_MAJOR) {
		say(explanation, "Locks are a bottleneck for a part of the machine.");
		say_share(explanation, "In all, they");
	} else if (explanation->lock_percent >= MAJOR_SHARE) {
		say(explanation,
		    "Locks are a minor cost. The threads were mostly idle, and waited for locks for only %s.",
		    format_time_short(time, budget_locks(budget)));
	} else {
		say(explanation, "Locks are %s.",
		    explanation->level == LEVEL_MINOR ? "a minor cost" : "not the problem");
		say_share(explanation, "They");
		say(explanation, "%s.", main_use(budget));
	}
	if (has_stopped && explanation->level != LEVEL_MAJOR)
		say(explanation, "Threads%s were stopped, and cannot be judged.",
		    name_processes(where, activity_sites_find(&unseen->totals, &activity_stopped)));
}

static void judge(struct explanation *explanation, const struct result *result,
		  const struct unseen *unseen)
{
	const struct budget_row *budget = &explanation->budget;
	uint64_t duration = result->profile->duration;

	explanation->lock_percent = percent_of(budget_locks(budget), budget_busy(budget));
	explanation->level = level_of(budget_locks(budget), budget_busy(budget), duration);
	if (describe_incident(explanation, result)) {
		explanation->level = LEVEL_MAJOR;
		return;
	}
	if (!result->profile->budget.is_kept) {
		explanation->level = LEVEL_UNKNOWN;
		describe_without_budget(explanation, result);
		return;
	}
	if (percent_of(budget_busy(budget), duration) < LEAST_BUSY)
		explanation->findings.nr = 0;
	if (explanation->level != LEVEL_MAJOR && describe_any_doubt(explanation, result, unseen))
		explanation->level = LEVEL_UNKNOWN;
	else
		describe_level(explanation, unseen, duration);
}

__printf(2, 3) static void add_caveat(struct explanation *explanation, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	vec_push(&explanation->caveats, must(vasprintf(&text, format, args) < 0 ? NULL : text));
	va_end(args);
}

static void add_caveats(struct explanation *explanation, const struct result *result,
			const struct unseen *unseen)
{
	const struct profile *profile = result->profile;
	const struct budget_row *budget = &explanation->budget;
	uint64_t wanted_cpu = budget->values[BUDGET_RUNNING] + budget->values[BUDGET_RUNNABLE];
	double bad = percent_of(profile_bad(profile), profile_total(profile));

	if (profile->budget.is_kept &&
	    filter_needs(&result->query.filter) & ~(TASK_KEYS | CGROUP_KEYS))
		add_caveat(
			explanation,
			"note: the filters narrow only the findings. The verdict counts all locks");
	if (bad >= NOTEWORTHY_SHARE)
		add_caveat(explanation,
			   "unsure: %.0f%% of the waits were lost or not fully recorded. Raise -M",
			   bad);
	if (explanation->level == LEVEL_MAJOR &&
	    activity_sites_find(&unseen->totals, &activity_overflow))
		add_caveat(explanation, "not seen: %s. Raise -M", activity_overflow.what);
	if (profile->diagnostics[DIAG_LOST_HOLDER_EVENTS])
		add_caveat(explanation,
			   "unsure: holders changed faster than they could be followed");
	if (!(profile->keys & HOLDER_KEYS) && explanation->findings.nr)
		add_caveat(explanation,
			   "not seen: holders, which take -o or --explain when tracing");
	if (!profile->has_user_locks && !profile->has_other_waits)
		add_caveat(explanation,
			   "not seen: locks of user space, and the kernel's other waits");
	else if (!profile->has_user_locks)
		add_caveat(explanation, "not seen: locks of user space");
	else if (!profile->has_other_waits)
		add_caveat(explanation, "not seen: the kernel's other waits");
	if (profile->has_user_locks && !profile->sampling.hz && explanation->level != LEVEL_MAJOR &&
	    percent_of(wanted_cpu, profile->duration) >= LEAST_BUSY &&
	    percent_of(wanted_cpu, budget_busy(budget)) >= MAJOR_SHARE)
		add_caveat(
			explanation,
			"not seen: spinning, which was not sampled, and counts as running or runnable");
}

static void describe_pauses(struct explanation *explanation, const struct unseen *unseen,
			    uint64_t duration)
{
	const struct activity_site *pauses = activity_sites_find(&unseen->totals, &activity_paused);
	char time[TIME_TEXT_SIZE], where[WHERE_SIZE];

	explanation->paused = pauses ? pauses->time : 0;
	if (pauses && percent_of(pauses->time, MAX(budget_busy(&explanation->budget), duration)) >=
			      MINOR_SHARE)
		say(explanation, "Threads%s were also paused for %s %s.",
		    name_processes(where, pauses), format_time_short(time, pauses->time),
		    PAUSED_BY);
}

static void describe_fibers(struct explanation *explanation, const struct result *result)
{
	const struct profile *profile = result->profile;
	const char *name = NULL;
	uint64_t waited = 0;

	vec_for_each(row, &profile->budget.rows) {
		if (task_is_fibers(row->thread) &&
		    thread_is_wanted(&result->query.filter, row->thread, row->process,
				     row->cgroup)) {
			name = row->thread->comm;
			waited += budget_busy(row);
		}
	}
	if (name && percent_of(waited, MAX(budget_busy(&explanation->budget), profile->duration)) >=
			    MINOR_SHARE)
		say(explanation,
		    "The time of %s counts like that of threads, and any number of them can wait at once.",
		    name);
}

void verdict_reach(struct explanation *explanation, const struct result *result)
{
	struct unseen unseen = find_unseen(explanation);

	explanation->unseen = unseen.total;
	judge(explanation, result, &unseen);
	describe_fibers(explanation, result);
	describe_pauses(explanation, &unseen, result->profile->duration);
	add_caveats(explanation, result, &unseen);
	vec_free(&unseen.totals);
}
