/* SPDX-License-Identifier: BSD-2-Clause */
/* Unwinding the hooks' stack copies, and giving the hooks the rules that this takes. */
#pragma once

#include "naming/managed_processes.h"

struct copy_unwinder {
	struct hooks *hooks;
	struct rule_entry *rules;
	struct user_files *files;
	struct managed_processes *processes;
	size_t nr_rules;
	bool lacks_files; /* some rule is UNWIND_NO_FILE */
};

/* Adds the frames of @copy to @entry, and returns how the stack ends. */
enum user_status unwind_copy(struct copy_unwinder *unwinder, const struct user_copy *copy,
			     struct stack_entry *entry);

/* Forgets the rules in files that could not be read and, if @is_sweep, in those that are unlisted. */
void forget_rules_without_files(struct copy_unwinder *unwinder, bool is_sweep);
