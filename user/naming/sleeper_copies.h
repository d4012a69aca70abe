/* SPDX-License-Identifier: BSD-2-Clause */
/* Copying and unwinding the user stack of a task while it sleeps. */
#pragma once

#include "bpf/abi/event_log.h"
#include "naming/copies.h"

/* The lock object of an interpreter that a sleeper waits for. */
struct script_lock {
	struct managed_process *process;
	uint64_t address; /* 0 if there is none */
};

void sleeper_copies_declare(struct hooks *hooks);

/* Runs the iterator on task @pid, which answers @request. Returns NULL if the task has run or exited. */
struct user_copy *copy_sleeper(struct copy_unwinder *unwinder, int pid,
			       struct sleeper_request *request);

/* If the sleeper of @copy runs a script, unwinds it again with those frames. Returns false if it has run. */
bool add_sleepers_script(struct copy_unwinder *unwinder, struct user_copy *copy,
			 struct sleeper_request *answer, struct stack_entry *entry,
			 struct script_lock *lock);

/* Leaves @seen->is_asleep false if @task has run, or is gone. */
void unwind_sleeper(struct copy_unwinder *unwinder, const struct sleeping_task *task,
		    struct logged_sleeper *seen, struct script_lock *lock);
