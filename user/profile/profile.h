/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A profile: rows of waits with all names resolved, and counters of what was lost. Every source
 * fills one, and every output reads only that.
 *
 * The profile owns everything that its rows point to. Those objects are interned, so they compare
 * by pointer.
 */
#pragma once

#include "base/map.h"
#include "base/units.h"
#include "profile/budget.h"
#include "profile/key.h"
#include "profile/slowest.h"
#include "profile/stats.h"
#include "profile/row.h"

/* Each bad wait counts under one of these. */
enum failure {
	FAILURE_TASK,
	FAILURE_STACK,
	FAILURE_TIME,
	FAILURE_DATA,
	FAILURE_ACQUIRE,
	FAILURE_ACQUIRED,
	FAILURE_CONTENDED,
	FAILURE_RELEASE,
	NR_FAILURES,
};

/* Those before this are failure reasons; the rest are bad sequences of events. */
#define FIRST_BAD_SEQUENCE FAILURE_ACQUIRE

/* Diagnostic counters, which show how far the rows can be trusted. */
enum diagnostic {
	DIAG_SKIPPED_BEGIN, /* events for which the kernel did not run the hook */
	DIAG_SKIPPED_END,
	DIAG_EARLY,		 /* waits that began before tracing */
	DIAG_SHORT,		 /* waits below the minimum */
	DIAG_NO_HISTOGRAM,	 /* waits that are in their row but not in its histogram */
	DIAG_CACHE_MISMATCH,	 /* cached stacks that the unwinder contradicted */
	DIAG_LOST_SAMPLES,	 /* samples of spinning that found no room */
	DIAG_LOST_HOLDER_EVENTS, /* holder events that came faster than they were read */
	DIAG_LOST_RECORDS,	 /* records that perf lost while recording */
	DIAG_SKIPPED_HOLDER,	 /* releases, wake-ups and switches for which no hook ran */
	DIAG_MERGED_INTERVALS,	 /* intervals merged because their consumer fell behind */
	DIAG_USER_NO_RULE,	 /* this and the next four: waits whose user stack is incomplete */
	DIAG_USER_NO_FILE,
	DIAG_USER_UNREADABLE,
	DIAG_USER_TOO_DEEP,
	DIAG_USER_NO_ROOM,
	DIAG_LOST_SLEEPS,   /* sleeps that were lost, and not known to be on a lock */
	DIAG_NOT_IN_BUDGET, /* waits and exits of threads that found no room */
	NR_DIAGNOSTICS,
};

struct sampling {
	uint32_t hz; /* each sample stands for 1/hz seconds; 0 if there was no sampling */
	const char *event;
};

/* The overhead of tracing. */
enum cost {
	COST_WAITS, /* all waits that the source saw, including filtered ones */
	COST_CACHE_HITS,
	COST_CACHE_MISSES,
	COST_CACHE_CHECKS,
	COST_OWN_TIME, /* the CPU time of lockstat and, by estimate, of its hooks */
	COST_BPF_TIME, /* this and the next are 0 unless the kernel's BPF statistics were on */
	COST_TIMED_WAITS,
	NR_COSTS,
};

/* A sentence on what the source could not show. */
struct note {
	const char *text;
	enum note_kind {
		NOTE_LIMIT,
		NOTE_PASSING, /* a hint that is about one interval only */
		NOTE_HINT,    /* a result of the user's own options, so it needs no warning */
		NOTE_ROUTINE, /* like NOTE_PASSING, but most traces of holders have it */
	} kind;
	const char *topic; /* shared by notes that differ only in a figure; else NULL */
};

#define MAX_COMMAND_LINE 2048

/* Where and when the waits were traced. A string that is not known is empty. */
struct run {
	const char *host, *kernel, *build_id;
	const char *options; /* the command line */
	uint64_t start;	     /* nanoseconds since 1970, or 0 */
	uint64_t duration, min_wait;
};

/* A part of a run. A wait counts in the interval in which it ends, and is open until then. */
struct interval {
	/* Has a duration, rows, blame and a budget. Uses the whole profile's objects. */
	struct profile *part;
	uint32_t run;	/* an index in the profile's runs */
	uint64_t start; /* by the same clock as the starts of the slowest waits */
};

/* In order of run and start. See intervals.h for the operations. */
struct intervals {
	struct interval *items;
	size_t nr, room;
	size_t size, limit; /* in rows */
	bool are_brief;	    /* they have only rows, by type, class and caller */
};

/*
 * The flight recorder saves its profile this long after a wait has reached the trigger. After that
 * the stall counts as old.
 */
#define TIME_AFTER_STALL (5 * NS_PER_SEC)

/* The wait for which the flight recorder saved a profile. */
struct stall {
	uint64_t trigger; /* the value of --trigger, or 0 if there is no stall */
	struct slow wait; /* if it began before tracing, its subject is that of a blocked task */
};

struct profile {
	uint32_t keys;		  /* what the source recorded */
	vec(struct run) runs;	  /* more than one after a merge */
	uint64_t duration;	  /* the sum over all runs */
	bool is_interval;	  /* tracing continued after this profile */
	bool spin_is_upper_bound; /* the source could not tell when a mutex's spinner had no CPU */
	struct rows rows;
	struct rows blame; /* with holder keys: the traced waits, split among their holders */
	struct slowest slowest;
	bool lacks_blocked; /* the source, such as perf.data, cannot list blocked tasks */
	bool has_user_locks, has_other_waits; /* they were traced */
	uint64_t untraced_types;	      /* WAIT_KIND_BIT()s: those that -Y left out */
	bool is_narrowed;		      /* waits were left out by their lock or their CPU */
	bool has_all_tasks;		      /* none was left out by its id or its name */
	struct budget budget;
	uint64_t failures[NR_FAILURES];
	uint64_t diagnostics[NR_DIAGNOSTICS];
	struct sampling sampling;
	uint64_t costs[NR_COSTS];
	vec(struct note) notes;
	struct intervals intervals; /* the same waiting again, over time; there may be none */
	struct stall stall;

	struct arena arena;
	struct map strings, frames, stacks, locks, tasks, holders, links, attributes, files,
		cgroups;
};

struct profile *profile_new(uint32_t keys);
void profile_free(struct profile *profile);

/* Drops the waits and the counters, but keeps the interned objects and the lasting notes. */
void profile_clear(struct profile *profile);

/* Adds the open waits to the counts and times, as if tracing had stopped. */
void profile_close_waits(struct profile *profile);

/* These return the profile's own copy. NULL stays NULL. */
const char *profile_string(struct profile *profile, const char *text);
const struct object_file *profile_file(struct profile *profile, const struct object_file *file);
const struct frame *profile_frame(struct profile *profile, const struct frame *frame);
const struct stack *profile_stack(struct profile *profile, const struct frame *const *frames,
				  uint32_t nr, uint32_t shown, uint32_t caller);
/* Takes the names that @cgroup lacks from its path. */
const struct cgroup *profile_cgroup(struct profile *profile, const struct cgroup *cgroup);
const struct lock *profile_lock(struct profile *profile, const struct lock *lock);
/* Only the comm of @holder->named is used. If @holder->named is NULL, the thread's comm is. */
const struct holder *profile_holder(struct profile *profile, const struct holder *holder);
const struct holder *profile_handover(struct profile *profile);
const struct link *profile_link(struct profile *profile, const struct link *link);

/* Likewise, with only the values of @keys. Returns NULL if that leaves none. */
const struct attributes *profile_attributes(struct profile *profile,
					    const struct attributes *attributes, uint32_t keys);

/* The number of interned objects. None is freed before profile_free(). */
size_t profile_nr_names(const struct profile *profile);

/* A measure of its memory: its rows and names, but not its intervals. */
size_t profile_size(const struct profile *profile);

/* @source must live as long as the profile that @frame belongs to. */
void profile_set_source(const struct frame *frame, const struct source *source);

/* Records the function that @frame has called. */
void profile_set_callee(struct profile *profile, const struct frame *frame, const char *callee);

/* Names a frame of @profile that had no name. */
void profile_set_function(struct profile *profile, const struct frame *frame, const char *function,
			  uint64_t offset);

/* Returns the task identified by @id and @birth. The comm from the latest call wins. */
const struct task *profile_task(struct profile *profile, uint32_t id, uint64_t birth,
				const struct task *task);

/* Copies the strings. */
void profile_add_run(struct profile *profile, const struct run *run);

/* Adds the note unless it is a duplicate. */
__printf(3, 4) void profile_note(struct profile *profile, enum note_kind kind, const char *format,
				 ...);

/* Keeps only the first note on each @topic, except that any other kind replaces a NOTE_ROUTINE. */
__printf(4, 5) void profile_note_on(struct profile *profile, const char *topic, enum note_kind kind,
				    const char *format, ...);

/* Copies a note, as of another profile, by the same rules. */
void profile_add_note(struct profile *profile, const struct note *note);

/* The failure that the waits of @subject count as for lacking keys, or NR_FAILURES if none. */
enum failure profile_failure_of(const struct profile *profile, const struct subject *subject);

/* Adds a row, which takes ownership of @stats. Several rows may have the same subject. */
void profile_add(struct profile *profile, const struct subject *subject, struct stats *stats);
void profile_add_blame(struct profile *profile, const struct subject *subject, struct stats *stats);

/* Names each unnamed lock after its main caller. Call it after all rows are added. */
void profile_name_locks(struct profile *profile);

const char *failure_name(enum failure failure);
const char *diagnostic_name(enum diagnostic diagnostic);
const char *cost_name(enum cost cost);

/* A blocked task's wait, capped at the duration of @profile, which may be a slice of a trace. */
static inline uint64_t blocked_time(const struct profile *profile, const struct row *blocked)
{
	return blocked->stats.total < profile->duration ? blocked->stats.total : profile->duration;
}

double profile_rate(const struct profile *profile, uint64_t amount); /* per second */
uint64_t profile_bad(const struct profile *profile);
uint64_t profile_total(const struct profile *profile); /* good and bad waits, each once */
