// SPDX-License-Identifier: BSD-2-Clause
#include "sources/sleeps/stuck.h"

#include <unistd.h>

#include "locks/other_waits.h"
#include "naming/sleepers.h"

#define EXITED "[exited]"

static const struct holder *name_exited_owner(struct naming *naming, uint32_t id)
{
	const struct task *gone =
		profile_task(naming->profile, id, UINT64_MAX,
			     &(struct task){ .pid = (int32_t)id, .comm = EXITED });

	return profile_holder(naming->profile, &(struct holder){ .thread = gone, .process = gone });
}

static const struct holder *name_owner(struct naming *naming, const struct sleeper_request *answer)
{
	const struct futex_call *call = &answer->call;

	if (call->owner)
		return profile_holder(
			naming->profile,
			&(struct holder){ .thread = name_task(naming, &answer->owner),
					  .process = name_task(naming, &answer->owners_process) });
	/* A process-shared lock's owner may not have exited, but be in another pid namespace. */
	if (!call->owner_id || answer->facts.kind != OBJECT_PRIVATE_MEMORY)
		return NULL;
	return name_exited_owner(naming, call->owner_id);
}

static void find_hidden_owner(struct naming *naming, struct stuck_thread *stuck,
			      const struct sleeper_stack *sleeper)
{
	int pid = user_stacks_find_owner(naming->user_stacks, &sleeper->script_lock,
					 stuck->task.thread.pid);
	struct task_record owner;

	if (!snapshot_take_one(&owner, naming->hooks, pid))
		return;
	stuck->owner = owner.thread.id;
	stuck->subject.holder = profile_holder(
		naming->profile, &(struct holder){ .thread = name_task(naming, &owner.thread),
						   .process = name_task(naming, &owner.process) });
}

/* The outermost locking function that has a name. */
static const char *lock_function(const struct stack *stack)
{
	for (uint32_t i = stack->caller; i-- > 0;)
		if (stack->frames[i]->function)
			return stack->frames[i]->function;
	return "futex";
}

static const struct symbol *kernel_lock_function(const struct naming *naming,
						 const struct task_record *task)
{
	return sleeper_lock_function(naming->hooks->kernel, symbols_table(naming->symbols), task);
}

/* The stack does not show which lock it is. A woken waiter may sleep again in the same wait. */
static enum stuck_state examine_on_kernel_lock(struct naming *naming, struct stuck_thread *stuck,
					       const struct snapshot *now)
{
	const struct task_record *task = snapshot_find(now, stuck->task.thread.id);

	stuck->subject = name_sleeping_task(naming, &stuck->task, stuck->function);
	if (!now->is_valid)
		return SLEEPS_UNREAD;
	if (!task || !kernel_lock_function(naming, task))
		return HAS_RUN;
	/* With -L the hooks could have missed the end of that wait. */
	if (task->switches != stuck->task.switches && naming->hooks->settings.nr_locks)
		return HAS_RUN;
	return WAITS_FOR_LOCK;
}

/* A file lock belongs to a process, so its owning thread is known only if there is just one. */
static enum stuck_state examine_in_kernel(struct naming *naming, struct stuck_thread *stuck,
					  const struct snapshot *now)
{
	const struct task_record *task = snapshot_find(now, stuck->task.thread.id);
	struct subject *subject = &stuck->subject;

	if (!task || task->switches != stuck->task.switches ||
	    task->other.info.word != stuck->task.other.info.word)
		return HAS_RUN;
	stuck->subject = name_sleeping_task(naming, task, other_wait_function(task->other.info));
	subject->type = task->other.info.kind;
	if (task->other.info.class == SLEEP_UNCLASSIFIED)
		return SLEEPS_UNCLASSIFIED;
	if (task->other.info.class != SLEEP_LOCK)
		return task->other.info.class == SLEEP_IO ? WAITS_FOR_IO : IDLES;
	subject->lock = other_wait_lock(naming->profile, task->other.info, &task->other.facts);
	if (task->other.owner.birth) {
		const struct task *owner = name_task(naming, &task->other.owner);
		const struct holder holder = { .thread = owner, .process = owner };

		subject->holder = profile_holder(naming->profile, &holder);
	} else if (task->other.owner.id) {
		subject->holder = name_exited_owner(naming, task->other.owner.id);
	}
	/* Waiting for its own flock is no deadlock: a child may have inherited the lock. */
	if (task->other.is_owner_alone && subject->type == WAIT_FILE_LOCK &&
	    task->other.owner.id != task->thread.id)
		stuck->owner = task->other.owner.id;
	else
		stuck->owner = 0;
	return WAITS_FOR_LOCK;
}

static enum stuck_state examine_on_futex(struct naming *naming, struct stuck_thread *stuck,
					 const struct snapshot *now)
{
	const struct task_record *task = &stuck->task;
	struct profile *profile = naming->profile;
	const struct sleeping_task asleep = { .switches = task->switches, .pid = task->thread.pid };
	const struct sleeper_stack sleeper =
		user_stacks_of_sleeper(naming->user_stacks, profile, &asleep);
	const struct sleeper_request *answer = &sleeper.answer;
	const struct stack *stack = sleeper.stack;
	struct lock_facts facts = answer->facts;
	struct subject *subject = &stuck->subject;
	const struct sleep_rule *rule;
	struct sleep_info info;

	if (!stack || !answer->call.word.signature)
		return HAS_RUN;
	info = user_locks_classify(&naming->user_locks, profile, answer->call.word.signature, stack,
				   sleeper.object);
	rule = sleep_rule_at(info.rule);
	stuck->condition = info.traits & SLEEP_ON_CONDITION ? stack : NULL;
	if (info.class == SLEEP_IGNORED)
		return IDLES;
	if (info.class == SLEEP_UNCLASSIFIED && !sleeper.is_copied)
		return SLEEPS_UNREAD;
	*subject = name_snapshot_task(naming, task);
	subject->stack = stack = user_locks_trim(profile, rule, stack);
	subject->type = info.kind;
	if (info.class == SLEEP_UNCLASSIFIED)
		return SLEEPS_UNCLASSIFIED;
	facts.event = stuck->event;
	subject->lock =
		user_locks_name(&naming->user_locks, profile, rule, &facts, stack, sleeper.object);
	stuck->thread_name = sleeper.thread_name;
	stuck->object = answer->call.word.object;
	stuck->was_notified = sleeper.was_notified;
	name_after_caller(naming, subject->lock, stack);
	subject->holder = rule->traits & SLEEP_STORES_OWNER ? name_owner(naming, answer) : NULL;
	subject->function = profile_string(profile, lock_function(stack));
	/* A shared lock's owner may have the waiter's id, but in another pid namespace. */
	if (answer->owner.id == task->thread.id && answer->facts.kind != OBJECT_PRIVATE_MEMORY)
		subject->holder = NULL;
	stuck->owner = subject->holder ? answer->owner.id : 0;
	if (rule->has_hidden_owner)
		find_hidden_owner(naming, stuck, &sleeper);
	return WAITS_FOR_LOCK;
}

bool stuck_recognise(struct naming *naming, struct stuck_thread *stuck,
		     const struct task_record *task)
{
	const struct symbol *function = task->in_futex ? NULL : kernel_lock_function(naming, task);
	enum sleep_class class = task->other.info.class;

	*stuck = (struct stuck_thread){ .task = *task, .group = GROUP_OTHER };
	if (task->in_futex)
		stuck->group = GROUP_USER;
	if (function) {
		stuck->group = GROUP_KERNEL;
		stuck->function = function->name;
	}
	return stuck->group != GROUP_OTHER || (class != SLEEP_PENDING && class != SLEEP_IGNORED);
}

enum stuck_state stuck_examine(struct naming *naming, struct stuck_thread *stuck,
			       const struct snapshot *now)
{
	static typeof(stuck_examine) *const examine[NR_WAIT_GROUPS] = {
		[GROUP_KERNEL] = examine_on_kernel_lock,
		[GROUP_USER] = examine_on_futex,
		[GROUP_OTHER] = examine_in_kernel,
	};
	uint64_t nr_busy_reads = user_stacks_nr_busy_reads(naming->user_stacks);
	enum stuck_state state = examine[stuck->group](naming, stuck, now);

	stuck->is_partial = user_stacks_nr_busy_reads(naming->user_stacks) != nr_busy_reads;
	return state;
}

bool stuck_catch_up(struct naming *naming, struct stuck_thread *stuck, uint64_t object)
{
	struct stuck_thread now = { .group = GROUP_USER };

	if (!object || !snapshot_take_one(&now.task, naming->hooks, stuck->task.thread.pid) ||
	    !now.task.in_futex || now.task.switches == stuck->task.switches ||
	    stuck_examine(naming, &now, NULL) != WAITS_FOR_LOCK || now.object != object)
		return false;
	*stuck = now;
	return true;
}

bool stuck_await_sleep(struct hooks *hooks, struct task_record *task, int *pauses_left)
{
	for (bool was_running = false; *pauses_left; --*pauses_left) {
		if (!snapshot_take_one(task, hooks, task->thread.pid) ||
		    (was_running && task->running))
			return false;
		if (task->asleep && !task->running)
			return true;
		was_running = task->running;
		usleep(RETRY_PAUSE_US);
	}
	return false;
}

struct reason stuck_owner_reason(struct naming *naming, const struct task_record *owner)
{
	if (!owner)
		return (struct reason){};
	if (owner->running || !owner->asleep)
		return (struct reason){ .state = owner->running ? STATE_RUNNING : STATE_RUNNABLE };
	return (struct reason){ .stack = name_sleeping_task(naming, owner, NULL).stack,
				.state = STATE_ASLEEP };
}

struct hold stuck_look_at_owner(struct naming *naming, struct map *known, int pid)
{
	struct hold **hold = (struct hold **)map_at_number(known, pid);
	struct task_record task;
	struct subject owner;

	if (*hold)
		return **hold;
	*hold = arena_alloc(&known->entries, sizeof(**hold));
	if (!snapshot_take_one(&task, naming->hooks, pid))
		return **hold;
	owner = name_snapshot_task(naming, &task);
	(*hold)->holder =
		profile_holder(naming->profile, &(struct holder){ .thread = owner.thread,
								  .process = owner.process,
								  .cgroup = owner.cgroup });
	(*hold)->reason = stuck_owner_reason(naming, &task);
	return **hold;
}

struct second_look {
	struct naming *naming;
	struct snapshot snapshot; /* taken when it is first needed */
};

/* A holder also has the name that its thread had at the time, which can change. */
static const struct task *holding_thread(const struct stuck_thread *stuck)
{
	return stuck->subject.holder ? stuck->subject.holder->thread : NULL;
}

/* If no thread has run or seen another owner between two looks, all of them waited at one moment. */
static bool is_unchanged(struct second_look *look, const struct stuck_thread *stuck)
{
	struct stuck_thread again = { .task = stuck->task, .group = stuck->group };

	if (!stuck->task.in_futex && !look->snapshot.is_valid)
		snapshot_take(&look->snapshot, look->naming->hooks, SNAPSHOT_STACKS);
	return stuck_examine(look->naming, &again, &look->snapshot) == WAITS_FOR_LOCK &&
	       holding_thread(&again) == holding_thread(stuck);
}

/* The first look is long ago if a crowd has been examined since. Returns false if an owner has changed. */
static bool catch_up_cycle(struct naming *naming, const struct map *by_id, uint32_t first)
{
	uint32_t id = first;

	do {
		struct stuck_thread *stuck = map_get_number(by_id, id), now = *stuck;

		if (stuck_catch_up(naming, &now, stuck->object) && now.owner != stuck->owner)
			return false;
		*stuck = now;
		id = stuck->owner;
	} while (id != first);
	return true;
}

/* Returns false if the second look does not confirm it. */
static bool add_cycle(struct second_look *look, const struct map *by_id,
		      const struct stuck_thread *first, struct rows *deadlocks)
{
	const struct stuck_thread *stuck = first;
	size_t before = deadlocks->nr;

	do {
		const struct stuck_thread *next = map_get_number(by_id, stuck->owner);
		const struct holder holder = { .thread = next->subject.thread,
					       .process = next->subject.process };

		if (!is_unchanged(look, stuck)) {
			rows_truncate(deadlocks, before);
			return false;
		}
		if (next->thread_name)
			name_task_in_full(look->naming, &next->task.thread, next->thread_name);
		vec_push(deadlocks, deadlock_row(&stuck->subject,
						 profile_holder(look->naming->profile, &holder)));
		stuck = next;
	} while (stuck != first);
	return true;
}

static void note_abandoned_lock(struct second_look *look, const struct stuck_thread *stuck)
{
	const struct subject *subject = &stuck->subject;

	if (!subject->holder || subject->holder->thread->birth != UINT64_MAX ||
	    !is_unchanged(look, stuck))
		return;
	if (subject->type == WAIT_FILE_LOCK)
		profile_note(
			look->naming->profile, NOTE_PASSING,
			"process %d took the lock on %s and has exited, so a process that shares its open file holds it. Find that with fuser",
			subject->holder->thread->pid, subject->lock->path ?: "a file");
	else
		profile_note(
			look->naming->profile, NOTE_PASSING,
			"%s of %s (pid %d) will never be released: its owner, thread %d, has exited, or was left behind by fork()",
			subject->lock->name ?: "a lock", subject->process->comm,
			subject->process->pid, subject->holder->thread->pid);
}

/* A thread waits for at most one other, so a walk that meets its own trail has found a cycle. */
bool stuck_find_deadlocks(struct naming *naming, struct stuck_threads *threads,
			  struct rows *deadlocks)
{
	struct map by_id = {}, walks = {}, abandoned = {};
	struct second_look look = { .naming = naming };
	bool are_confirmed = true;

	vec_for_each(stuck, threads)
		*map_at_number(&by_id, stuck->task.thread.id) = stuck;
	vec_for_each(start, threads) {
		void **is_noted = map_at_number(&abandoned, (uintptr_t)start->subject.lock);
		const struct stuck_thread *stuck = start;

		while (stuck && !map_get_number(&walks, stuck->task.thread.id)) {
			*map_at_number(&walks, stuck->task.thread.id) = start;
			stuck = map_get_number(&by_id, stuck->owner);
		}
		if (stuck && map_get_number(&walks, stuck->task.thread.id) == start)
			are_confirmed &= catch_up_cycle(naming, &by_id, stuck->task.thread.id) &&
					 add_cycle(&look, &by_id, stuck, deadlocks);
		if (!*is_noted)
			note_abandoned_lock(&look, start);
		*is_noted = start;
	}
	free(look.snapshot.items);
	map_free(&by_id);
	map_free(&walks);
	map_free(&abandoned);
	return are_confirmed;
}
