/* SPDX-License-Identifier: BSD-2-Clause */
/* Threads that stay asleep, and the deadlocks among them. */
#pragma once

#include "hooks/snapshot.h"
#include "naming/naming.h"

struct stuck_thread {
	struct task_record task;
	enum wait_group group;
	const char *function; /* the one that it sleeps in, for a kernel lock */
	uint32_t event;	      /* the wait event that a hook has read, or 0; see struct futex_word */
	const char *thread_name; /* as in struct sleeper_stack */
	bool was_notified;	 /* likewise */
	bool is_partial; /* a busy read may have cost it frames or names, so a later look may see more */
	uint64_t object; /* as in struct futex_word */
	const struct stack
		*condition;	/* all its frames, if it sleeps on a condition or a semaphore */
	struct subject subject; /* its holder is NULL if the lock names none */
	uint32_t owner;		/* by its id in the initial pid namespace, or 0 */
};

struct stuck_threads {
	struct stuck_thread *items;
	size_t nr, room;
};

enum stuck_state {
	HAS_RUN,
	WAITS_FOR_LOCK,
	SLEEPS_UNCLASSIFIED, /* only the stack is set */
	SLEEPS_UNREAD,	     /* its stack cannot be copied just now, and nothing is set */
	WAITS_FOR_IO,
	IDLES,
};

/* Initialises @stuck for @task. Returns false if the task is in no sleep that may be a wait. */
bool stuck_recognise(struct naming *naming, struct stuck_thread *stuck,
		     const struct task_record *task);

/* Examines the thread as it is @now, and fills in the rest. A futex sleep needs no snapshot. */
enum stuck_state stuck_examine(struct naming *naming, struct stuck_thread *stuck,
			       const struct snapshot *now);

/*
 * A monitor's waiter wakes now and then. If @stuck has run and waits for @object again, sets it to that
 * sleep and returns true.
 */
bool stuck_catch_up(struct naming *naming, struct stuck_thread *stuck, uint64_t object);

/* Long enough for a thread that a signal or a timeout has woken to fall asleep again. */
#define RETRY_PAUSE_US 2000
/* On a busy machine it first waits for a CPU. The end of a trace allows so many pauses for that. */
#define MAX_RETRY_PAUSES 100

/* Renews @task until its thread sleeps. Returns false if that keeps running, or pauses run out. */
bool stuck_await_sleep(struct hooks *hooks, struct task_record *task, int *pauses_left);

/* What the holder of a lock is doing. @owner is NULL if it is not known. */
struct reason stuck_owner_reason(struct naming *naming, const struct task_record *owner);

/* Thread @pid as the holder of a lock. All zeroes if it is gone. @known keeps the answers. */
struct hold stuck_look_at_owner(struct naming *naming, struct map *known, int pid);

/*
 * Adds the cycles among @threads to @deadlocks, and adds a note to the profile for each lock whose
 * owner has exited. Returns false if a cycle was dropped because one of its threads has run since.
 */
bool stuck_find_deadlocks(struct naming *naming, struct stuck_threads *threads,
			  struct rows *deadlocks);
