/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a runtime says of itself: a C library, a language's runtime, or a server with locks of its own.
 * Each has a file in this folder, and a line in runtimes.c.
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
#include "runtimes/activity.h"

/* A program's file, which is untrusted. Addresses are the file's own. */
struct program {
	void *file;
	uint64_t code_start;
	bool (*find_variable)(void *file, const char *name, uint64_t *address, uint64_t *size);
	/* The address of a pointer to the constant @text, or 0; and the text that a pointer leads to. */
	uint64_t (*find_pointer)(void *file, const char *text);
	bool (*read_text)(void *file, uint64_t pointer, char *text, size_t size);
};

/* For a program that keeps a word up to date with what it waits for. */
struct wait_events {
	/* How far a pointer to that word lies past the start of the code, or 0 if there is none. */
	uint32_t (*find)(const struct program *program);
	/* Fails if @event is no wait for a lock. @program is NULL if its file cannot be read. */
	bool (*name)(const struct program *program, uint32_t event, char *name, size_t size);
};

/* Says what a sleep is, by the arguments of its system call and its user frames. The first rule that fits counts. */
struct sleep_rule {
	enum sleep_class class; /* SLEEP_IGNORED for idling */
	enum wait_kind type;	/* of a lock */

	/* Conditions on the call's enum futex_signature. */
	uint32_t calls;	 /* it has one of these; 0 for any futex call */
	uint32_t values; /* and one of these; 0 for any */
	uint32_t flags;	 /* and all of these */

	/* Conditions on the frames up to the application's first, and on the functions that they have called. */
	const char *const *frames, *const *and_frames; /* each list has a match */
	const char *const *unless;		       /* this one has none */
	const char *const *innermost; /* it matches the frame that makes the call */
	const char *const *within;    /* it matches anywhere in the stack */
	bool has_unnamed_caller;
	bool needs_caller; /* the rule goes by what is not in the stack, so that must reach the caller */

	/* The lock. Without a name it is named after its variable, or else after its caller. */
	const char *name;
	uint8_t traits;		  /* enum sleep_trait */
	uint8_t offset;		  /* of the futex's 8 bytes in the lock */
	bool is_second_futex;	  /* of two that follow each other */
	bool has_several_futexes; /* a process has one such lock, and its address is not known */
	bool hides_frame; /* the lock's own function may be in the program, without a name */
	const struct wait_events *events; /* may be NULL */
	struct lock_probe probe;

	/* Set if a thread that sleeps there may be hiding a wait for a lock. */
	const struct activity *activity;
};

/* Each rule starts with one of these. */
#define LOCK(kind)   .class = SLEEP_LOCK, .type = (kind)
#define IDLE	     .class = SLEEP_IGNORED
#define UNCLASSIFIED .class = SLEEP_UNCLASSIFIED

/* What --explain says of a lock. The first that fits counts. */
struct lock_advice {
	const char *const *locks;		      /* patterns for its name */
	const char *const *taken_in, *const *held_in; /* for function_is_one_of(); NULL for any */
	const char *text, *remedy;
};

/* Any member may be NULL. The rules end with one that has no class, and the advice with one that has no locks. */
struct runtime {
	const char *const *plumbing; /* frames that are never the application's */
	const char *const *entries;  /* likewise, and neither is any frame that they call */
	const char *const
		*hosts; /* of those, the ones that mostly have an application's closure inlined */
	const char *const *sources; /* patterns for the paths of its source files */
	const struct sleep_rule *rules;
	const struct lock_advice *advice;
	void (*configure)(
		struct runtime_settings *settings); /* what the hooks need before any rule fits */
};
