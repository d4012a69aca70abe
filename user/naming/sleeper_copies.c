// SPDX-License-Identifier: BSD-2-Clause
#include "naming/sleeper_copies.h"

#include <unistd.h>

#include "base/log.h"
#include "bpf/abi/managed_locks.h"
#include "hooks/logging.h"
#include "hooks/snapshot.h"
#include "naming/managed_waits.h"
#include "naming/scripts.h"

void sleeper_copies_declare(struct hooks *hooks)
{
	hooks_add_variable(hooks, "sleeper_request", sizeof(struct sleeper_request));
	hooks_add_program(hooks, "lockstat_copy", PROGRAM_ATTACHED_LATER);
}

struct user_copy *copy_sleeper(struct copy_unwinder *unwinder, int pid,
			       struct sleeper_request *request)
{
	struct sleeper_request *shared = hooks_table(unwinder->hooks, "sleeper_request");
	int iterator = open_task_iterator(unwinder->hooks, "lockstat_copy", pid);
	struct user_copy *copy =
		(struct user_copy *)hooks_table(unwinder->hooks, "stack_copies") + SLEEPER_COPY;
	char nothing;

	if (iterator < 0)
		return NULL;
	*shared = *request;
	copy->state = COPY_FREE;
	if (read(iterator, &nothing, sizeof(nothing)) < 0)
		log_debug("cannot copy the stack of task %d: %m", pid);
	close(iterator);
	*request = *shared;
	return copy->state == COPY_READY ? copy : NULL;
}

/* A second run of the iterator shows that the task has not run meanwhile. */
bool add_sleepers_script(struct copy_unwinder *unwinder, struct user_copy *copy,
			 struct sleeper_request *answer, struct stack_entry *entry,
			 struct script_lock *lock)
{
	struct managed_process *process = managed_processes_of(unwinder->processes, copy);

	if (!process || !process->ops->scripts)
		return true;
	lock->process = process;
	lock->address = read_sleepers_script(process, copy, &answer->call.word, entry);
	entry->user_status = unwind_copy(unwinder, copy, entry);
	if (answer->call.word.object)
		locate_object(&answer->facts, answer->call.word.object);
	return copy_sleeper(unwinder, copy->pid,
			    &(struct sleeper_request){ .switches = answer->switches });
}

/* A second run of the iterator describes the owner, and shows that the task has not run meanwhile. */
static bool add_managed_wait(struct copy_unwinder *unwinder, struct stack_entry *entry,
			     const struct user_copy *copy, struct logged_sleeper *seen)
{
	struct sleeping_wait wait;

	if (!managed_wait_read(&wait, unwinder->processes, entry, copy, &seen->answer))
		return true;
	seen->answer = (struct sleeper_request){ .switches = seen->answer.switches,
						 .owner_id = wait.owner_id };
	if (!copy_sleeper(unwinder, (int)seen->id, &seen->answer))
		return false;
	managed_wait_apply(&wait, entry, seen);
	return true;
}

void unwind_sleeper(struct copy_unwinder *unwinder, const struct sleeping_task *task,
		    struct logged_sleeper *seen, struct script_lock *lock)
{
	struct stack_entry *entry = hooks_stack(unwinder->hooks, NO_STACK);
	const struct managed_process *process;
	struct user_copy *copy;

	seen->answer.switches = task->switches;
	copy = copy_sleeper(unwinder, task->pid, &seen->answer);
	if (!copy)
		return;
	entry->nr_frames = 0;
	entry->user_status = unwind_copy(unwinder, copy, entry);
	process = managed_processes_of(unwinder->processes, copy);
	seen->copy_size = copy->size;
	seen->is_polled = process && process->ops->fibers && !process->is_left_out;
	seen->is_asleep =
		(!copy->size || add_sleepers_script(unwinder, copy, &seen->answer, entry, lock)) &&
		add_managed_wait(unwinder, entry, copy, seen);
	seen->stack = frames_of(entry);
}
