// SPDX-License-Identifier: BSD-2-Clause
#include "naming/fibers.h"

#include "base/units.h"
#include "hooks/snapshot.h"
#include "naming/managed_processes.h"

#define CHECK_PERIOD NS_PER_SEC

/* Fibers move among the threads and the CPUs, so only a whole process can be selected. */
static bool is_selected(struct hooks *hooks, struct managed_process *process)
{
	struct task_record task;

	if (monotonic_ns() - process->checked_at >= CHECK_PERIOD) {
		process->checked_at = monotonic_ns();
		process->is_left_out =
			snapshot_take_one(&task, hooks, process->pid) && !task.selected;
	}
	return !process->is_left_out;
}

static uint64_t word_of(const struct managed_process *process, uint64_t frame)
{
	const struct user_regs regs = { .pc = frame & USER_ADDRESS_MASK,
					.is_exact = frame & FRAME_IS_EXACT };

	return user_frame(&process->code, &regs);
}

static struct logged_frames words_of(const struct managed_process *process,
				     const struct fiber_stack *stack)
{
	struct logged_frames words = { .nr_frames = stack->nr, .user_status = stack->status };

	for (uint32_t i = 0; i < stack->nr; i++)
		words.frames[i] = word_of(process, stack->frames[i]);
	return words;
}

static void add_waits(struct user_stacks *stacks, const struct managed_process *process,
		      const struct fiber_waits *waits, bool is_surveyed, struct fiber_round *round)
{
	vec_for_each(wait, waits)
		vec_push(&round->waits,
			 (struct logged_fiber_wait){
				 .id = round->waits.nr,
				 .queue = wait->queue,
				 .lock = wait->lock,
				 .variable = user_code_variable_at(user_stacks_code(stacks),
								   process, wait->lock),
				 .number = wait->number,
				 .first_sleep = wait->first_sleep,
				 .kind = wait->kind,
				 .stack = words_of(process, &wait->stack),
				 .holder_state = is_surveyed ? wait->hold.state : NR_STATES,
				 .site_depth = wait->hold.depth,
				 .site = wait->hold.site ? word_of(process, wait->hold.site) : 0,
				 .holder = words_of(process, &wait->hold.stack),
			 });
}

static void read_process(struct user_stacks *stacks, struct managed_process *process,
			 enum survey_need need, struct fiber_round *round)
{
	const struct fiber_ops *ops = process->ops->fibers;
	struct logged_fibers found = { .id = round->processes.nr,
				       .pid = process->pid,
				       .space = process->reader.space };
	struct fiber_waits waits = {};
	bool is_surveyed;

	if (!ops->find_waits(process->vm, &waits))
		return;
	is_surveyed = need > SURVEY_IF_WAITING || (need == SURVEY_IF_WAITING && waits.nr);
	if (is_surveyed) {
		uint64_t start = monotonic_ns();

		process->nr_runnable = ops->survey(process->vm, &waits, need == SURVEY_THOROUGHLY);
		round->survey_cost += monotonic_ns() - start;
	}
	/* What was read while the process exited is incomplete. */
	if (!process->reader.is_gone) {
		found.nr_waiters = waits.nr;
		found.nr_runnable = process->nr_runnable;
		set_logged_text(found.name, ops->name);
		vec_push(&round->processes, found);
		add_waits(stacks, process, &waits, is_surveyed, round);
	}
	vec_free(&waits);
}

void fibers_find(struct user_stacks *stacks, struct hooks *hooks, enum survey_need need,
		 struct fiber_round *round)
{
	for (size_t i = 0; i < NR_MANAGED_LAYOUTS; i++) {
		struct managed_process *process =
			managed_processes_at(user_stacks_processes(stacks), i);

		if (process && process->ops->fibers && is_selected(hooks, process))
			read_process(stacks, process, need, round);
	}
}
