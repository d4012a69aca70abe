// SPDX-License-Identifier: BSD-2-Clause
#include "sources/waits/counters.h"

#include "base/units.h"
#include "sources/holders/ring.h"

struct counters counters_read(const struct hooks *hooks)
{
	struct hook_usage begin = hooks_usage(hooks, HOOK_BEGIN);
	struct hook_usage end = hooks_usage(hooks, HOOK_END);

	return (struct counters){
		.failures[FAILURE_TASK] = hooks_counter(hooks, COUNT_NO_TASK),
		.failures[FAILURE_TIME] = hooks_counter(hooks, COUNT_BAD_TIME),
		.failures[FAILURE_CONTENDED] = hooks_counter(hooks, COUNT_LOST_END),
		.failures[FAILURE_ACQUIRED] = hooks_counter(hooks, COUNT_LOST_BEGIN),
		.diagnostics[DIAG_EARLY] = hooks_counter(hooks, COUNT_EARLY),
		.diagnostics[DIAG_SHORT] = hooks_counter(hooks, COUNT_SHORT),
		.diagnostics[DIAG_NO_HISTOGRAM] = hooks_counter(hooks, COUNT_NO_CELL),
		.diagnostics[DIAG_SKIPPED_BEGIN] = begin.recursion_misses,
		.diagnostics[DIAG_SKIPPED_END] = end.recursion_misses,
		.diagnostics[DIAG_SKIPPED_HOLDER] = hooks_holder_misses(hooks),
		.diagnostics[DIAG_CACHE_MISMATCH] = hooks_counter(hooks, COUNT_CACHE_MISMATCHES),
		.diagnostics[DIAG_LOST_SAMPLES] = hooks_counter(hooks, COUNT_LOST_SAMPLE),
		.diagnostics[DIAG_LOST_SLEEPS] = hooks_counter(hooks, COUNT_LOST_SLEEP) +
						 hooks_counter(hooks, COUNT_LOST_SLEEP_END),
		.diagnostics[DIAG_USER_NO_ROOM] = hooks_counter(hooks, COUNT_NO_USER_STACK),
		.diagnostics[DIAG_NOT_IN_BUDGET] = hooks_counter(hooks, COUNT_NO_BUDGET_SLOT),
		.diagnostics[DIAG_LOST_HOLDER_EVENTS] = rings_dropped(hooks),
		.costs[COST_WAITS] = hooks_counter(hooks, COUNT_ENDS),
		.costs[COST_CACHE_HITS] = hooks_counter(hooks, COUNT_CACHE_HITS),
		.costs[COST_CACHE_MISSES] = hooks_counter(hooks, COUNT_CACHE_MISSES),
		.costs[COST_CACHE_CHECKS] = hooks_counter(hooks, COUNT_CACHE_CHECKS),
		.costs[COST_OWN_TIME] =
			event_log_number(hooks->log, RECORD_OWN_CPU_TIME, 0, process_cpu_ns()) +
			hooks_counter(hooks, COUNT_HOOKS_NS),
		.costs[COST_BPF_TIME] = begin.run_time + end.run_time,
		.costs[COST_TIMED_WAITS] = end.runs,
	};
}

void counters_report(const struct hooks *hooks, struct counters *before, struct profile *profile)
{
	const struct counters now = counters_read(hooks);

	for (int i = 0; i < NR_FAILURES; i++)
		profile->failures[i] += now.failures[i] - before->failures[i];
	for (int i = 0; i < NR_DIAGNOSTICS; i++)
		profile->diagnostics[i] += now.diagnostics[i] - before->diagnostics[i];
	for (int i = 0; i < NR_COSTS; i++)
		profile->costs[i] += now.costs[i] - before->costs[i];
	if (now.diagnostics[DIAG_USER_NO_ROOM] != before->diagnostics[DIAG_USER_NO_ROOM])
		profile_note(
			profile, NOTE_LIMIT,
			"the table of stacks was full, so some waits have no user stack, and some for user locks count as unclassified. Raise -M");
	*before = now;
}
