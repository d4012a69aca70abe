// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/plumbing.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/text.h"

/* Names here are matched without leading underscores and without a compiler's suffix. */
static const char *const tracing[] = {
	"bpf_trace_run*",	  "bpf_trace_contention_*",
	"traceiter_contention_*", "trace_contention_*",
	"do_trace_contention_*",  "perf_trace_contention_*",
	"perf_trace_lock*",	  "traceiter_lock_*",
	"lock_contended",	  NULL,
};

/* The scheduler's text holds the sleeping locks, but also code that takes locks for itself. */
static const char *const in_scheduler_text[] = {
	"*mutex*", "*rwsem*", "rwbase_*", "*rtlock*",  "down*",		"up",
	"up_*",	   "ldsem_*", "percpu_*", "rt_*lock*", "remove_waiter", "mark_wakeup_next_waiter",
	NULL,
};

/* Locking code outside both sections, and wrappers that the compiler may leave out of line. */
static const char *const elsewhere[] = {
	"*queued_*_lock_slowpath",
	"do_raw_*_lock",
	"raw_spin_rq_lock*",
	"rq_lock",
	"rq_lock_irq*",
	"task_rq_lock",
	"double_rq_lock",
	"spin_lock",
	"spin_lock_irq*",
	"spin_lock_bh",
	"atomic_dec_and_*lock*",
	"refcount_dec_and_*lock*",
	"mmap_read_lock",
	"mmap_read_lock_killable",
	"mmap_write_lock*",
	"mmap_*_unlock",
	"inode_lock",
	"inode_lock_shared*",
	"inode_lock_nested",
	"inode_lock_killable",
	"percpu_down_read*",
	"percpu_rwsem_wait",
	"rwsem_down_*",
	"rwsem_wake",
	"rwsem_spin_on_owner",
	"rwsem_optimistic_spin",
	"osq_lock",
	"down_common",
	"up_read",
	"up_write",
	"downgrade_write",
	"rt_spin_*lock*",
	"rt_read_*lock",
	"rt_write_*lock",
	"rt_mutex_slowlock*",
	"rt_mutex_schedule",
	"rtlock_slowlock*",
	NULL,
};

/* A task that waits for a PI futex sleeps in the last two, but on a lock of user space. */
static const char *const not_waiting[] = { "*unlock*",		"up", "up_*", "*wake*", "*proxy*",
					   "rt_mutex_schedule", NULL };

static bool matches(const char *name, const char *const *patterns)
{
	char plain[128];

	snprintf(plain, sizeof(plain), "%.*s", (int)strcspn(name, "."), name);
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, plain + strspn(plain, "_"), 0))
			return true;
	return false;
}

/* A quick way past nearly all of the kernel's 100,000 functions. */
static bool may_be_listed(const char *name)
{
	static const char parts[][4] = { "lock", "down", "rwse", "rt_m",
					 "up_r", "up_w", "nten", "e_ru" };

	for (size_t left = strlen(name); left >= sizeof(*parts); left--, name++)
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			if (!memcmp(name, parts[i], sizeof(*parts)))
				return true;
	return false;
}

static enum role classify(const struct symtab *table, const struct symbol *symbol)
{
	if (!symbol->is_text || symbol->module)
		return ROLE_CALLER;
	if (symtab_within(table, MARK_LOCK_START, symbol->address))
		return ROLE_LOCKING;
	if (symtab_within(table, MARK_SCHED_START, symbol->address))
		return matches(symbol->name, in_scheduler_text) ? ROLE_LOCKING : ROLE_CALLER;
	if (!may_be_listed(symbol->name))
		return ROLE_CALLER;
	if (matches(symbol->name, tracing))
		return ROLE_TRACING;
	return matches(symbol->name, elsewhere) ? ROLE_LOCKING : ROLE_CALLER;
}

void plumbing_classify(struct symtab *table)
{
	vec_for_each(symbol, &table->symbols)
		symbol->role = classify(table, symbol);
}

bool waits_for_lock(const struct symtab *table, const struct symbol *symbol)
{
	return role_of(symbol) == ROLE_LOCKING && !matches(symbol->name, not_waiting) &&
	       !symtab_within(table, MARK_LOCK_START, symbol->address);
}

bool is_part_of_release(const char *function)
{
	static const char *const releasing[] = {
		"*trace*_contended_release",
		"*trace*_mmap_lock*",
		"mmap_lock_*trace_*",
		"*trace*_sched_wak*",
		"*queued_spin_release*",
		"*_unlock*",
		"percpu_up_*",
		"try_to_wake_up",
		"*wake_up*",
		"*_wake_function",
		"rwsem_*wake",
		NULL,
	};

	return function && matches(function, releasing);
}
