/* SPDX-License-Identifier: BSD-2-Clause */
/* What to trace, and the capacity of the tables. */
#pragma once

#include "hooks/debug_switches.h"
#include "profile/filter.h"

#define DEFAULT_ROWS	  16384
#define FULL_KEY_ROWS	  131072 /* for a profile that can be regrouped by any key */
#define FULL_KEY_STACKS	  32768
#define DEFAULT_SAMPLE_HZ 99
#define DEFAULT_OVERHEAD  2

enum cache_mode {
	CACHE_ON,
	CACHE_OFF,
	CACHE_CHECK, /* compare every hit with the unwinder */
};

struct injection {
	const char *lock; /* as the user gave it */
	uint64_t address, ns;
};

struct capture_config {
	uint32_t keys; /* KEY_BIT()s: the keys that distinguish rows */
	const char *command_line;
	uint32_t nr_rows, nr_stacks;
	bool fits_machine; /* those two are the most, and a small machine gets less */
	bool starts_command;
	uint32_t max_stack;
	int stack_skip; /* -1 to skip tracing and locking functions instead of a fixed count */
	enum cache_mode stack_cache;
	uint32_t spin_sample_hz; /* 0 for none */
	double max_overhead;	 /* in percent */
	uint32_t nr_slowest;
	uint64_t least_slow;	    /* shorter waits are not among the slowest */
	uint64_t trigger;	    /* the flight recorder's threshold in ns, or 0 */
	bool samples_holders_early; /* only the holders of long waits are wanted */
	bool by_second;		    /* without intervals: also keep each second's sums */
	bool has_intervals, user_locks, other_waits, budget;
	bool with_lines; /* read source lines of user frames while their files can be opened */
	vec(struct injection) injections;

	/* A filter passes any value in its list. An empty list passes everything. */
	struct number_list pids, tids, cpus;
	struct string_list names; /* of processes */
	bool with_children;	  /* also trace descendants that already exist */
	bool log_has_tasks;	  /* the replayed trace had one of those lists */
	struct range_list locks;
	bool filters_locks; /* by address in @locks, or by name in the query */
	struct string_list cgroups;
	uint64_t types; /* WAIT_KIND_BIT()s */
	uint64_t min_wait;

	struct capture_debug debug;
};

static inline bool config_has_sleeps(const struct capture_config *config)
{
	return config->user_locks || config->other_waits;
}

static inline bool config_has_tasks(const struct capture_config *config)
{
	return config->pids.nr || config->tids.nr || config->names.nr;
}
