/* SPDX-License-Identifier: BSD-2-Clause */
/* Finishing the user stacks that a hook has copied because it lacked a rule. Their threads may have run since. */
#pragma once

#include "naming/copies.h"
#include "naming/managed_names.h"

struct postponed_copy {
	uint64_t deadline;  /* 0 if it is not postponed */
	uint32_t nr_frames; /* that the hook has unwound */
};

struct late_copies {
	struct copy_unwinder *unwinder;
	struct managed_names *names;
	struct user_copy *slots; /* shared with the hooks */
	struct postponed_copy postponed[NR_STACK_COPIES];
};

/* See user_stacks_drain(). */
bool late_copies_drain(struct late_copies *copies);
