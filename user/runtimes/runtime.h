/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The description of a runtime: a C library, a language's runtime, or a server with its own locks.
 * Each has a file or a folder here, and a line in runtimes.c.
 *
 * A pattern (see base/pattern.h) matches a frame's function, or after an "@" the name of its file.
 */
#pragma once

#include <stdint.h>

#include "base/macros.h"
#include "base/pattern.h"
#include "bpf/abi/futexes.h"
#include "bpf/abi/kinds.h"
#include "bpf/abi/sleeps.h"
#include "bpf/abi/user_stacks.h"
#include "runtimes/activity.h"

/* A place in a program's source. The strings last as long as its file. */
struct program_line {
	const char *function, *file;
	int line;
};

#define MAX_PROGRAM_LINES 16

/* Where an instruction leads. */
struct flow {
	enum {
		FLOW_ENDS, /* a return, a jump to a computed address, or an unknown instruction */
		FLOW_GOES_ON,
		FLOW_CALLS,
		FLOW_JUMPS,
		FLOW_BRANCHES,
	} kind;
	uint64_t next;
	uint64_t target; /* 0 for a call of a computed address */
};

/* A traced program's ELF file, which is untrusted. Addresses are the file's, before relocation. */
struct program {
	void *file;
	const char *name; /* without its folder; may be NULL */
	uint64_t code_start;
	bool (*find_variable)(void *file, const char *name, uint64_t *address, uint64_t *size);
	/* The address of a pointer to the string constant @text, or 0. */
	uint64_t (*find_pointer)(void *file, const char *text);
	/* Reads the string that the pointer at address @pointer points to. */
	bool (*read_text)(void *file, uint64_t pointer, char *text, size_t size);

	bool (*read)(void *file, uint64_t address, void *bytes, size_t size);
	uint64_t (*find_section)(void *file, const char *name); /* its address, or 0 */
	struct unwind_rule (*rule_at)(void *file, uint64_t next, bool is_exact);
	struct flow (*flow_at)(void *file, uint64_t address);

	/* These need no symbols, but the table of functions that some compilers leave in a program. */
	bool (*find_function)(void *file, const char *name, struct address_range *code);
	const char *(*function_at)(void *file, uint64_t address, struct address_range *code);
	/* Fills in the innermost inlined function first, and returns how many there are. */
	size_t (*lines_at)(void *file, uint64_t address,
			   struct program_line lines[MAX_PROGRAM_LINES]);
};

/* For a program that publishes what it is waiting for in a word of its memory: its wait event. */
struct wait_events {
	/* The offset, from the start of the code, of a pointer to that word. 0 if there is none. */
	uint32_t (*find)(const struct program *program);
	/* Fails if @event is not a lock wait. @program is NULL if its file cannot be read. */
	bool (*name)(const struct program *program, uint32_t event, char *name, size_t size);
};

/* For the objects of a sleep_rule: one whose class has no name that could be read. */
#define UNNAMED_CLASS "[unnamed]"

/* Classifies a sleep by its system call's arguments and its user frames. The first match applies. */
struct sleep_rule {
	enum sleep_class class; /* SLEEP_IGNORED for idling */
	enum wait_kind type;	/* of a lock */

	/* Conditions on the call's enum futex_signature. */
	uint32_t calls;	 /* one of these bits must be set; 0 for any futex call */
	uint32_t values; /* one of these bits must be set; 0 for any value */
	uint32_t flags;	 /* all of these bits must be set */

	/* Conditions on the frames up to the application's first, and on the functions they called. */
	const char *const *frames, *const *and_frames; /* each list must match some frame */
	const char *const *unless;		       /* must match no frame */
	const char *const *innermost; /* must match the frame that makes the system call */
	const char *const *within;    /* must match some frame anywhere in the stack */
	const char *const *unless_within;
	const char *const *called_from;	       /* must match the first frame in another file */
	const char *const *unless_called_from; /* must not match that */
	const char *const *objects; /* must match the class of the object that is waited for */
	/* Tells a stripped function: after the wait, it or its caller goes on to call this one. */
	const char *leads_to_call;
	bool has_unnamed_caller;
	bool needs_caller; /* the rule relies on frames being absent, so the stack must reach the caller */

	/* The lock. Without a name it is named after its variable or its monitor's class, or else its caller. */
	const char *name;
	/* POOL_CLASS, or a word that ends with "Lock". It takes the place of "lock" in "lock@CALLER". */
	const char *class_name;
	uint8_t traits;		  /* enum sleep_trait */
	uint8_t offset;		  /* from the lock's start to the futex, rounded down to 8 */
	bool has_several_futexes; /* a process has one such lock, and its address is not known */
	bool hides_frame; /* skip an unnamed caller, which may be the runtime's own locking function */
	bool is_taken_by_method; /* its caller is a managed frame, whatever native code comes first */
	bool has_hidden_owner;	 /* see find_owner() in struct script_ops */
	const struct wait_events *events; /* may be NULL */
	struct lock_probe probe;

	/* Set if such a sleep may hide a wait for a lock. */
	const struct activity *activity;
	bool may_be_partial; /* the hooks may have missed the runtime's frames or the lock's object */
	bool runs_fibers;    /* and then it does only if those of its process cannot be read */
};

/* Each rule starts with one of these. */
#define LOCK(kind)   .class = SLEEP_LOCK, .type = (kind)
#define IDLE	     .class = SLEEP_IGNORED
#define PAUSE	     .class = SLEEP_IGNORED, .traits = SLEEP_IS_PAUSE
#define UNCLASSIFIED .class = SLEEP_UNCLASSIFIED

/* For samples: spinning on a lock, a lock's own CPU time, and what is neither. */
#define SPINNING       LOCK(WAIT_USER_SPINLOCK), .calls = CALL_SPIN
#define CPU_TIME(kind) LOCK(kind), .calls = CALL_SPIN
#define RUNNING	       IDLE, .calls = CALL_SPIN

/* For the sleeps between two tries at a lock that is not known. */
#define BACKING_OFF                  \
	LOCK(WAIT_USER_SPINLOCK),    \
		.calls = CALL_SLEEP, \
		.traits = SLEEP_RETRIES | SLEEP_ON_OWN_WORD | SLEEP_HAS_NO_HOLDER

/* For a wait on a condition variable or a semaphore that serves as a lock, or as a pool. */
#define RESOURCE LOCK(WAIT_USER_RESOURCE), .traits = SLEEP_ON_OWN_WORD
#define POOL	 RESOURCE, .class_name = POOL_CLASS

#define POOL_CLASS "pool"

/* What --explain advises for a lock. The first match applies. */
struct lock_advice {
	const char *const *locks;		      /* patterns for its name; NULL for any */
	const char *const *taken_in, *const *held_in; /* for function_is_one_of(); NULL for any */
	const char *const *within;   /* patterns for any of the waiter's frames; NULL for any */
	const char *const *taken_by; /* patterns for the lock's caller; NULL for any */
	enum wait_kind type;	     /* 0 for any */
	bool is_sampled;	     /* only if most of its time is CPU time; excludes @locks */
	bool is_monopolized;	     /* only if it is held by others than those that wait for it */
	bool is_held_asleep;	     /* only if its holder sleeps, or waits for I/O */
	bool suits_victims;	     /* its remedy also helps those who wait for another process */
	const char *text, *remedy;   /* the latter may be NULL */
	const char *query;	     /* if a transaction holds it: the SQL that shows which */
	bool is_inferred;	     /* it may yet be a queue whose workers give each other work */
	bool hides_holder;	     /* which may be in any process */
	bool is_barrier;	     /* no lock: its threads wait for each other */
};

/* For the spinning at a lock that goes on to sleep. */
#define SPINS_BEFORE_SLEEPING                                                                   \
	.type = WAIT_USER_SPINLOCK, .text = "Its waiters spin for a moment before they sleep.", \
	.remedy = "Take it less often, or split it so that threads use different locks."

/* What a sleep is for, if it has one of those frames. */
struct sleep_purpose {
	const char *const *frames;
	const char *what;
};

/* Functions in which each sample gets a stack. The patterns are for names that are not demangled. */
struct locking_code {
	const char *const *functions;
	bool keeps_lock_in_argument; /* its first one, for as long as it spins */
};

/* Any member may be NULL. @rules, @advice, @purposes and @locking_code each end with a zeroed entry. */
struct runtime {
	const char *const *plumbing;  /* frames that are never the application's */
	const char *const *libraries; /* likewise, but they can be the caller of their own locks */
	const char *const *machine;   /* likewise, but only if a stack has no other frames */
	const char *const *entries;   /* plumbing, like all frames that they call */
	const char *const *hosts;   /* never plumbing: an application's closure is inlined there */
	const char *const *sources; /* patterns for the paths of the runtime's source files */
	const char *const *foreign_sources; /* and for those among them that are not its own */
	const struct sleep_rule *rules;
	const struct lock_advice *advice;
	const struct sleep_purpose *purposes;
	const struct locking_code *locking_code;
	const struct managed_ops *managed;
	/* Sets what the hooks need to know before a sleep is classified. */
	void (*configure)(struct runtime_settings *settings);
};
