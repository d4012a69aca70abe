// SPDX-License-Identifier: BSD-2-Clause
#include "capture/futexes/stuck.h"

#include "profile/label.h"

#define EXITED "[exited]"

static const struct holder *name_owner(struct naming *naming, const struct sleeper_request *answer)
{
	const struct futex_call *call = &answer->call;
	const struct task *gone;

	if (call->owner)
		return profile_holder(
			naming->profile,
			&(struct holder){ name_task(naming, &answer->owner),
					  name_task(naming, &answer->owners_process) });
	/* The owner of a shared lock may only be in another pid namespace. */
	if (!call->owner_id || answer->facts.kind != OBJECT_PRIVATE_MEMORY)
		return NULL;
	gone = profile_task(naming->profile, call->owner_id, UINT64_MAX,
			    &(struct task){ (int32_t)call->owner_id, EXITED });
	return profile_holder(naming->profile, &(struct holder){ gone, gone });
}

/* The outermost locking function that has a name. */
static const char *lock_function(const struct stack *stack)
{
	for (uint32_t i = stack->caller; i-- > 0;)
		if (stack->frames[i]->function)
			return stack->frames[i]->function;
	return "futex";
}

enum stuck_state stuck_examine(struct naming *naming, struct stuck_thread *stuck)
{
	const struct task_record *task = &stuck->task;
	const struct sleeper_request *answer = naming->hooks->sleeper;
	struct profile *profile = naming->profile;
	const struct stack *stack =
		user_stacks_of_sleeper(naming->user_stacks, profile,
				       &(struct sleeping_task){ task->switches, task->thread.pid });
	struct subject *subject = &stuck->blocked.subject;
	const struct futex_rule *rule;
	char label[LABEL_SIZE];
	struct verdict verdict;
	struct lock *lock;

	if (!stack || !answer->call.word.signature)
		return HAS_RUN;
	verdict = user_locks_classify(&naming->user_locks, profile, answer->call.word.signature,
				      stack);
	rule = futex_rule_at(verdict.rule);
	if (verdict.class == SLEEP_IGNORED)
		return IDLES;
	*subject = name_snapshot_task(naming, task);
	subject->stack = stack = user_locks_trim(profile, rule, stack);
	if (verdict.class == SLEEP_UNCLASSIFIED)
		return SLEEPS_UNCLASSIFIED;
	subject->lock = lock = (struct lock *)user_locks_name(&naming->user_locks, profile, rule,
							      &answer->facts, stack);
	lock->name =
		lock->name ?: profile_string(profile, lock_at_label(stack_caller(stack), label));
	subject->type = rule->type;
	subject->holder = rule->traits & SLEEP_STORES_OWNER ? name_owner(naming, answer) : NULL;
	stuck->blocked.function = profile_string(profile, lock_function(stack));
	stuck->owner = subject->holder ? answer->owner.id : 0;
	return WAITS_FOR_LOCK;
}

/* If no thread has run or seen another owner between two looks, all of them waited at one moment. */
static bool is_unchanged(struct naming *naming, const struct stuck_thread *stuck)
{
	struct stuck_thread again = { stuck->task };

	return stuck_examine(naming, &again) == WAITS_FOR_LOCK &&
	       again.blocked.subject.holder == stuck->blocked.subject.holder;
}

static void add_cycle(struct naming *naming, const struct map *by_id,
		      const struct stuck_thread *first)
{
	struct deadlocks *deadlocks = &naming->profile->deadlocks;
	const struct stuck_thread *stuck = first;
	size_t before = deadlocks->nr;

	do {
		if (!is_unchanged(naming, stuck)) {
			deadlocks->nr = before;
			return;
		}
		vec_push(deadlocks,
			 (struct deadlock_step){ stuck->blocked.subject, stuck == first });
		stuck = map_get_number(by_id, stuck->owner);
	} while (stuck != first);
}

static void note_abandoned_lock(struct naming *naming, const struct stuck_thread *stuck)
{
	const struct subject *subject = &stuck->blocked.subject;

	if (subject->holder && !stuck->owner && is_unchanged(naming, stuck))
		profile_note(
			naming->profile, NOTE_PASSING,
			"%s of %s (pid %d) will never be released: its owner, thread %d, has exited, or was left behind by fork()",
			subject->lock->name ?: "a lock", subject->process->comm,
			subject->process->pid, subject->holder->thread->pid);
}

/* A thread waits for at most one other, so a walk that meets its own trail has found a cycle. */
void stuck_find_deadlocks(struct naming *naming, struct stuck_threads *threads)
{
	struct map by_id = {}, walks = {}, abandoned = {};

	vec_for_each(stuck, threads)
		*map_at_number(&by_id, stuck->task.thread.id) = stuck;
	vec_for_each(start, threads) {
		void **is_noted = map_at_number(&abandoned, (uintptr_t)start->blocked.subject.lock);
		const struct stuck_thread *stuck = start;

		while (stuck && !map_get_number(&walks, stuck->task.thread.id)) {
			*map_at_number(&walks, stuck->task.thread.id) = start;
			stuck = map_get_number(&by_id, stuck->owner);
		}
		if (stuck && map_get_number(&walks, stuck->task.thread.id) == start)
			add_cycle(naming, &by_id, stuck);
		if (!*is_noted)
			note_abandoned_lock(naming, start);
		*is_noted = start;
	}
	map_free(&by_id);
	map_free(&walks);
	map_free(&abandoned);
}
