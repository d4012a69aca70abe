/* SPDX-License-Identifier: BSD-2-Clause */
/* What a sleeping thread of a managed process waits for: bpf/futexes/managed.h, done from user space. */
#pragma once

#include "bpf/abi/event_log.h"
#include "naming/managed_processes.h"

struct sleeping_wait {
	const struct managed_process *process;
	struct managed_wait wait;
	uint64_t address;  /* see first_address() */
	uint32_t owner_id; /* in the process's own pid namespace, or 0 */
};

/* For the thread that has the stack @entry, from @copy. Returns false if it waits for no object. */
bool managed_wait_read(struct sleeping_wait *sleeping, const struct managed_processes *processes,
		       const struct stack_entry *entry, const struct user_copy *copy,
		       const struct sleeper_request *answer);

/* Makes @entry and @seen what the hooks would have recorded of that wait. */
void managed_wait_apply(const struct sleeping_wait *sleeping, struct stack_entry *entry,
			struct logged_sleeper *seen);
