// SPDX-License-Identifier: BSD-2-Clause
#include "capture/naming.h"

#include <string.h>

#define COARSE_KEYS (STACK_KEYS | KEY_BIT(KEY_TYPE) | KEY_BIT(KEY_CONTEXT))

void naming_free(struct naming *naming)
{
	map_free(&naming->stacks);
}

void naming_expire(struct naming *naming)
{
	symbols_expire(naming->symbols);
	if (naming->locks)
		landmarks_expire(naming->locks->landmarks);
	if (naming->cgroups)
		cgroups_expire(naming->cgroups);
}

static const struct stack *name_stack(struct naming *naming, uint32_t id)
{
	const struct stack_entry *entry = hooks_stack(naming->hooks, id);
	void **stack = map_at_number(&naming->stacks, id);

	if (!*stack && id != NO_STACK)
		*stack = (void *)symbols_name_stack(naming->symbols, naming->profile, entry->frames,
						    entry->nr_frames, &naming->shape);
	return *stack;
}

static const struct task *name_task(struct naming *naming, const struct task_name *name)
{
	char comm[COMM_LEN + 1] = {};

	memcpy(comm, name->comm, COMM_LEN);
	return profile_task(naming->profile, name->id, name->birth,
			    &(struct task){ name->pid, name->id ? comm : "swapper" });
}

static void name_details(struct naming *naming, const struct row_entry *row,
			 const struct lock_facts *facts, struct subject *subject)
{
	uint32_t keys = naming->profile->keys & ~subject->lost;

	subject->cpu = row->cpu;
	subject->node = row->node;
	if (keys & LOCK_KEYS)
		subject->lock =
			name_lock(naming->locks, naming->profile, row->lock, subject->type, facts);
	if (row->context != CONTEXT_TASK)
		return;
	if (keys & KEY_BIT(KEY_THREAD))
		subject->thread = name_task(naming, &row->thread);
	if (keys & KEY_BIT(KEY_PROCESS))
		subject->process = name_task(naming, &row->process);
	if (keys & KEY_BIT(KEY_CGROUP))
		subject->cgroup =
			profile_string(naming->profile, cgroups_name(naming->cgroups, row->cgroup));
}

struct subject name_row(struct naming *naming, uint32_t id)
{
	const struct row_entry *row = &naming->hooks->rows[id];
	struct subject subject = { .type = row->type, .context = row->context };

	if (id == OVERFLOW_ROW)
		return (struct subject){ .lost = ALL_KEYS };
	subject.stack = name_stack(naming, row->stack);
	if (id > naming->hooks->settings.nr_rows)
		subject.lost = ALL_KEYS & ~COARSE_KEYS;
	name_details(
		naming, row,
		&naming->hooks
			 ->lock_facts[!subject.lost && (naming->profile->keys & LOCK_KEYS) ? id :
											     0],
		&subject);
	return subject;
}

struct subject name_wait(struct naming *naming, const struct wait *wait,
			 const struct task_survey *task)
{
	struct subject subject = { .type = wait->type, .context = wait->context };
	struct row_entry row = {
		.lock = wait->lock,
		.cpu = wait->cpu,
		.node = wait->node,
		.context = wait->context,
	};

	if (task) {
		row.thread = task->thread;
		row.process = task->process;
		row.cgroup = task->cgroup;
		subject.stack = symbols_name_stack(naming->symbols, naming->profile, task->frames,
						   task->nr_frames, &naming->shape);
	} else {
		subject.lost = TASK_KEYS;
	}
	name_details(naming, &row, &(struct lock_facts){}, &subject);
	return subject;
}

struct blocked name_blocked(struct naming *naming, const struct task_survey *task,
			    const char *function)
{
	const struct stack_shape shape = { naming->shape.max_frames, false };

	return (struct blocked){
		.thread = name_task(naming, &task->thread),
		.function = profile_string(naming->profile, function),
		.stack = symbols_name_stack(naming->symbols, naming->profile, task->frames,
					    task->nr_frames, &shape),
	};
}
