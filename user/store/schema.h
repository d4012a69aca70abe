/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A saved profile: one SQLite database. docs/files.md describes it.
 *
 * A reader identifies tables, columns, keys, lock types and states by name, and ignores those that
 * it does not know. So adding any of them needs no new version. Changing the meaning of one does,
 * along with code to read all earlier versions. Contexts, failure reasons, site kinds and buckets
 * are identified by number.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STORE_APPLICATION_ID 0x4c4b5354 /* "LKST" */
#define STORE_VERSION	     2

/* A table refers only to those before it, and `links` also to its own earlier rows. */
enum store_table {
	TABLE_LOCK_TYPES,
	TABLE_CONTEXTS,
	TABLE_FAILURE_REASONS,
	TABLE_STATES,
	TABLE_SITE_KINDS,
	TABLE_BUCKETS,
	TABLE_KEYS,
	TABLE_RUNS,
	TABLE_INTERVALS,
	TABLE_FAILURES,
	TABLE_COUNTERS,
	TABLE_NOTES,
	TABLE_HOSTS,
	TABLE_CGROUPS,
	TABLE_FILES,
	TABLE_FRAMES,
	TABLE_SOURCE_LINES,
	TABLE_STACKS,
	TABLE_STACK_FRAMES,
	TABLE_LOCKS,
	TABLE_TASKS,
	TABLE_HOLDERS,
	TABLE_LINKS,
	TABLE_SUBJECTS,
	TABLE_ATTRIBUTES,
	TABLE_WAITS,
	TABLE_BLAME,
	TABLE_HISTOGRAMS,
	TABLE_REASONS,
	TABLE_SLOWEST,
	TABLE_BLOCKED,
	TABLE_SAMPLER,
	TABLE_SPINNING,
	TABLE_DEADLOCKS,
	TABLE_UNCLASSIFIED,
	TABLE_BUDGET,
	TABLE_ACTIVITIES,
	TABLE_STALL,
	TABLE_INTERVAL_WAITS,
	TABLE_INTERVAL_BLAME,
	TABLE_INTERVAL_SPINNING,
	TABLE_INTERVAL_UNCLASSIFIED,
	TABLE_INTERVAL_BUDGET,
	TABLE_INTERVAL_ACTIVITIES,
	TABLE_CHECKSUMS,
	NR_TABLES,
};

struct store_table_info {
	const char *name;
	const char *columns; /* as SQL defines them */
	const char *added;   /* later columns, which older files lack; may be NULL */
	bool is_optional;    /* older files lack the whole table */
};

extern const struct store_table_info store_tables[NR_TABLES];

/* For users' own queries; lockstat reads none of these views. */
extern const char store_views[];

/* Rows of `counters`, in addition to the diagnostics and the costs. */
#define COUNTER_SLOWEST	    "slowest_limit"
#define COUNTER_USER_LOCKS  "has_user_locks"
#define COUNTER_OTHER_WAITS "has_other_waits"
#define COUNTER_BUDGET	    "has_budget"
#define COUNTER_UNSEEN	    "has_unseen_time"
#define COUNTER_UNTRACED    "untraced_types" /* a bit for each id in lock_types */
#define COUNTER_NO_BLOCKED  "lacks_blocked"
#define COUNTER_NARROWED    "is_narrowed"
#define COUNTER_STEAL	    "steal_ns"
#define COUNTER_CPU_TIME    "cpu_time_ns"
#define COUNTER_FREE_CPU    "free_cpu_time_ns"
#define COUNTER_ALL_TASKS   "has_all_tasks"
#define COUNTER_BRIEF	    "intervals_are_brief"
#define COUNTER_SPIN_BOUND  "spin_is_upper_bound"

#define MAX_ADDED_COLUMNS 16

/* The number of columns in @definition, which may be NULL. */
int columns_count(const char *definition);

/* The name of column @index. It is not NUL-terminated; @length is set to its length. */
const char *columns_name(const char *definition, int index, int *length);

/*
 * A table's first checksum covers its original columns. Each added column has one of its own, named
 * "table.column", so that a reader can check whichever columns it knows.
 */
struct checksums {
	uint64_t sums[1 + MAX_ADDED_COLUMNS];
};

static inline uint64_t *checksum_of(struct checksums *checksums, int nr_original, int column)
{
	return &checksums->sums[column < nr_original ? 0 : 1 + column - nr_original];
}

#define CHECKSUM_NAME_SIZE 64

const char *checksum_name(enum store_table table, int index, char buffer[CHECKSUM_NAME_SIZE]);

/* SQLite does not detect a corrupted value. These add a value to a checksum. @text may be NULL. */
uint64_t checksum_number(uint64_t sum, uint64_t number);
uint64_t checksum_text(uint64_t sum, const char *text);
