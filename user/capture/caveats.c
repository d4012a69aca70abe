// SPDX-License-Identifier: BSD-2-Clause
#include "capture/caveats.h"

#include <unistd.h>

#include "base/units.h"
#include "capture/spinlocks.h"
#include "kernel/cpu_times.h"

/* No correct kernel code holds a spinlock this long. */
#define LONG_SPIN NS_PER_MS

/* Percent of all CPU time. Short traces are not checked: start-up and exit dominate their cost. */
#define MAX_QUIET_COST	  2
#define MAX_ROUTINE_COST  10
#define MIN_COST_DURATION (500 * NS_PER_MS)

static enum spinlock_flavour find_flavour(struct kernel *kernel, const struct symtab *table)
{
	uint64_t flavour =
		event_log_number(kernel->log, RECORD_SPINLOCKS, 0, spinlock_flavour(kernel, table));

	return flavour <= SPINLOCKS_NATIVE_OR_VIRT ? flavour : SPINLOCKS_UNKNOWN;
}

void caveats_start(struct caveats *caveats, struct kernel *kernel, struct naming *naming,
		   const struct capture_config *config)
{
	const struct symtab *table = symbols_table(naming->symbols);
	const struct spinlock_info *spinlocks = spinlock_info(find_flavour(kernel, table));
	const struct hooks *hooks = naming->hooks;
	struct profile *profile = naming->profile;

	caveats->steal_time = read_cpu_times(kernel, STEAL_FOR_CAVEATS).steal;
	caveats->filters_by_name = config->filters_locks && !config->locks.nr;
	if (spinlocks->may_hide_all)
		profile_note(profile, NOTE_LIMIT, "%s", spinlocks->unseen);
	if ((profile->keys & LOCK_KEYS) &&
	    !event_log_number(kernel->log, RECORD_PAGE_ORIGIN, 0, hooks->control->pages.origin))
		profile_note(
			profile, NOTE_LIMIT,
			"this kernel's pages could not be found, so locks in slab objects have no names");
	if (config->spin_sample_hz && !hooks->settings.sample_spinning)
		profile_note(profile, NOTE_HINT,
			     "untraced spinning%s is not sampled with -L or --min-wait",
			     hooks->settings.sample_user_spinning ? " in the kernel" : "");
	if (!table->symbols.nr)
		profile_note(
			profile, NOTE_LIMIT,
			"without kernel symbols, untraced spinning and tasks that were blocked before tracing cannot be found");
	if (!hooks->settings.kernel.hardirq_shift)
		profile_note(
			profile, NOTE_LIMIT,
			"this kernel's preempt count cannot be read: softirqs show as [irq], and waits in an interrupt of user space are charged to its task");
	if (kernel_feature(kernel, FEATURE_LOCKDEP_MUTEXES) &&
	    (config->types & WAIT_KIND_BIT(WAIT_MUTEX)))
		profile_note(profile, NOTE_LIMIT, LOCKDEP_CAVEAT);
	if (!kernel_feature(kernel, FEATURE_RUN_DELAY) &&
	    !kernel_feature(kernel, FEATURE_PREEMPT_RT))
		profile_note(profile, NOTE_LIMIT, RUN_DELAY_CAVEAT);
}

static uint64_t longest_spinlock_wait(const struct profile *profile)
{
	uint64_t longest = 0;

	for_each_row_in(row, &profile->rows, VIEW_WAITS)
		if (wait_kind_spins(row->subject.type) && row->stats.max > longest)
			longest = row->stats.max;
	return longest;
}

static void check_own_cost(struct event_log *log, struct profile *profile)
{
	uint64_t nr_cpus =
		event_log_number(log, RECORD_ONLINE_CPUS, 0, sysconf(_SC_NPROCESSORS_ONLN));
	uint64_t machine = profile->duration * nr_cpus;
	uint64_t own = profile->costs[COST_OWN_TIME];

	if (profile->duration >= MIN_COST_DURATION && own * 100 > machine * MAX_QUIET_COST)
		profile_note_on(
			profile, "own-cost",
			own * 100 > machine * MAX_ROUTINE_COST ? NOTE_PASSING : NOTE_ROUTINE,
			"lockstat itself took about %.0f%% of this machine's CPU time, which may have changed what it measured. Tracing fewer tasks or types of lock is cheaper%s",
			100.0 * (double)own / (double)machine,
			profile->keys & HOLDER_KEYS ? ", and so is leaving out the holders" : "");
}

static void note_estimates(struct profile *profile)
{
	bool has_sampled_holders = false;

	if (rows_were_throttled(&profile->rows))
		profile_note(
			profile, NOTE_ROUTINE,
			"to stay within --max-overhead, waits under 1 ms for busy user locks were sampled, so their counts and times are estimates. Longer waits were not sampled for that");
	if (rows_have_estimates(&profile->rows, GROUP_KERNEL))
		profile_note(
			profile, NOTE_ROUTINE,
			"to stay within --max-overhead, the user stacks of waits under 1 ms for busy kernel locks were sampled. The counts and times of those locks are exact");
	for (int group = 0; group < NR_WAIT_GROUPS; group++)
		has_sampled_holders |= rows_have_estimates(&profile->blame, group);
	if (has_sampled_holders)
		profile_note(
			profile, NOTE_ROUTINE,
			"the holders of busy locks were sampled, so their shares and counts are estimates");
}

void caveats_check(struct caveats *caveats, struct naming *naming)
{
	uint64_t longest = longest_spinlock_wait(naming->profile), before = caveats->steal_time;

	/* Less than a tick of steal time need not show in /proc/stat. */
	if (before || longest >= LONG_SPIN)
		caveats->steal_time =
			read_cpu_times(naming->hooks->kernel, STEAL_FOR_CAVEATS).steal;
	if (longest >= LONG_SPIN && caveats->steal_time &&
	    (caveats->steal_time > before || longest < clock_tick()))
		profile_note(
			naming->profile, NOTE_HINT,
			"this guest has steal time, so a spinlock wait of a millisecond or more may only mean that the hypervisor had stopped the CPU of the holder or of a waiter. See st in vmstat");
	check_own_cost(naming->hooks->log, naming->profile);
	note_estimates(naming->profile);
	if (caveats->filters_by_name && naming->profile->failures[FAILURE_DATA])
		profile_note(
			naming->profile, NOTE_HINT,
			"[overflow] may hold other locks than those of -L, as a name needs a row for every lock. Raise -M, add -Y, or give an address");
	if (hooks_counter(naming->hooks, COUNT_SOLE_WRITER))
		profile_note(
			naming->profile, NOTE_HINT,
			"some pcpu-sem:W waits met no other writer: before Linux 6.9 every write is traced. Their time is an RCU grace period and the wait for any readers, and need not be contention");
}
