// SPDX-License-Identifier: BSD-2-Clause
#include "naming/naming.h"

#include <string.h>
#include <sys/syscall.h>

#include "bpf/abi/hash.h"
#include "hooks/attributes.h"
#include "locks/other_waits.h"
#include "naming/logged_names.h"
#include "profile/import.h"
#include "profile/label.h"
#include "symbols/user/frames.h"

#define SLEEPER_STACK (1U << 31)

#define COARSE_KEYS \
	(STACK_KEYS | KEY_BIT(KEY_USER_CALLER) | KEY_BIT(KEY_TYPE) | KEY_BIT(KEY_CONTEXT))

void naming_free(struct naming *naming)
{
	map_free(&naming->stacks);
	map_free(&naming->bare_locks);
	map_free(&naming->locks_by_row);
	map_free(&naming->locks_by_handle);
	map_free(&naming->full_names);
	map_free(&naming->user_locks.promoted);
	vec_free(&naming->kept_stacks);
}

static struct map copy_kept_stacks(const struct naming *naming, struct profile *into)
{
	struct importer importer = { .into = into };
	struct map stacks = {};

	vec_for_each(id, &naming->kept_stacks)
		*map_at_number(&stacks, *id) =
			(void *)import_stack(&importer, map_get_number(&naming->stacks, *id));
	importer_free(&importer);
	return stacks;
}

void naming_start_over(struct naming *naming)
{
	struct profile *old = naming->profile, *fresh = profile_new(old->keys);
	struct map stacks = copy_kept_stacks(naming, fresh);

	fresh->untraced_types = old->untraced_types;
	fresh->is_narrowed = old->is_narrowed;
	fresh->has_all_tasks = old->has_all_tasks;
	fresh->has_user_locks = old->has_user_locks;
	fresh->has_other_waits = old->has_other_waits;
	fresh->budget.is_kept = old->budget.is_kept;
	fresh->slowest.limit = old->slowest.limit;
	fresh->slowest.least = old->slowest.least;
	fresh->sampling.hz = old->sampling.hz;
	fresh->sampling.event = old->sampling.event;
	vec_for_each(note, &old->notes)
		profile_add_note(fresh, note);
	naming->profile = fresh;
	profile_free(old);
	naming_free(naming);
	naming->stacks = stacks;
	naming->nr_start_overs++;
	if (naming->user_stacks)
		user_stacks_expire(naming->user_stacks, true);
	naming_expire(naming);
}

void naming_expire(struct naming *naming)
{
	symbols_expire(naming->symbols);
	if (naming->user_stacks)
		user_stacks_expire(naming->user_stacks, false);
	if (naming->locks)
		lock_namer_expire(naming->locks);
	if (naming->cgroups)
		cgroups_expire(naming->cgroups);
}

static const struct stack *add_user_part(struct naming *naming, const struct stack *kernel_part,
					 uint32_t id)
{
	if (!naming->user_stacks)
		return kernel_part;
	return user_stack_join(naming->profile, kernel_part,
			       user_stacks_name(naming->user_stacks, naming->profile, id));
}

static const struct stack *add_sleepers_part(struct naming *naming, const struct stack *kernel_part,
					     const struct sleeping_task *task)
{
	if (!naming->user_stacks || !kernel_part)
		return kernel_part;
	return user_stack_join(
		naming->profile, kernel_part,
		user_stacks_of_sleeper(naming->user_stacks, naming->profile, task).stack);
}

/* Names a stack from a snapshot. It gets user frames only if the task has not run since. */
static const struct stack *name_task_stack(struct naming *naming, const struct task_record *task,
					   const struct stack_shape *shape)
{
	const struct sleeping_task sleeper = { .switches = task->switches,
					       .pid = task->thread.pid };
	const struct stack *kernel_part = symbols_name_stack(naming->symbols, naming->profile,
							     task->frames, task->nr_frames, shape);

	return add_sleepers_part(naming, kernel_part, &sleeper);
}

struct sleep_info stack_sleep_info(struct naming *naming, uint32_t id)
{
	return user_locks_info(&naming->user_locks, naming->profile, id);
}

static const struct stack *name_futex_stack(struct naming *naming, uint32_t id)
{
	bool is_release = hooks_stack(naming->hooks, id)->signature == CALL_WAKE;

	return user_locks_trim(naming->profile,
			       is_release ? NULL : sleep_rule_at(stack_sleep_info(naming, id).rule),
			       user_stacks_name(naming->user_stacks, naming->profile, id));
}

const struct stack *name_stack(struct naming *naming, uint32_t id, enum site_kind kind)
{
	struct stack_shape shape = { .max_frames = naming->shape.max_frames,
				     .keep_all = naming->shape.keep_all && kind == SITE_TAKEN,
				     .of_release = kind == SITE_RELEASED };
	const struct stack_entry *entry = hooks_stack(naming->hooks, id);
	const struct stack *stack = map_get_number(&naming->stacks, id);
	uint64_t nr_busy_reads;

	if (stack || id == NO_STACK || id > naming->hooks->settings.nr_stacks)
		return stack;
	nr_busy_reads = user_stacks_nr_busy_reads(naming->user_stacks);
	shape.of_sleep = naming->hooks->settings.other_waits &&
			 wait_kind_group(naming->user_locks.infos[id].kind) == GROUP_OTHER;
	if (entry->signature)
		stack = name_futex_stack(naming, id);
	else if (entry->user_status)
		stack = add_user_part(naming, name_stack(naming, entry->kernel_part, kind), id);
	else
		stack = symbols_name_stack(naming->symbols, naming->profile, entry->frames,
					   entry->nr_frames, &shape);
	if (user_stacks_nr_busy_reads(naming->user_stacks) == nr_busy_reads)
		*map_at_number(&naming->stacks, id) = (void *)stack;
	return stack;
}

uint32_t name_sleeper_stack(struct naming *naming, uint32_t kernel_part,
			    const struct sleeping_task *task)
{
	const struct stack *stack =
		add_sleepers_part(naming, name_stack(naming, kernel_part, SITE_UNKNOWN), task);
	/* Stacks are interned, so hash the address. SLEEPER_STACK avoids the hooks' own ids. */
	uint64_t key = (uintptr_t)stack ^ naming->nr_start_overs << 48;
	uint32_t id = SLEEPER_STACK | key * HASH_MULTIPLIER >> 33;

	*map_at_number(&naming->stacks, id) = (void *)stack;
	return id;
}

void naming_keep_stack(struct naming *naming, uint32_t id)
{
	if (id & SLEEPER_STACK)
		vec_push(&naming->kept_stacks, id);
}

const struct task *name_task(struct naming *naming, const struct task_name *name)
{
	const char *full = map_get_pair(&naming->full_names, name->id, name->birth);
	char comm[COMM_LEN + 1] = "swapper";

	if (name->id)
		memcpy(comm, name->comm, COMM_LEN);
	return profile_task(naming->profile, name->id, name->birth,
			    &(struct task){ .pid = name->pid, .comm = full ?: comm });
}

void name_task_in_full(struct naming *naming, const struct task_name *name, const char *full)
{
	*map_at_pair(&naming->full_names, name->id, name->birth) = (void *)full;
	name_task(naming, name);
}

static const struct cgroup *look_up_cgroup(struct naming *naming, uint64_t id)
{
	struct event_log *log = naming->hooks->log;
	struct cgroup cgroup = {};

	if (naming->cgroups)
		cgroup = *cgroups_name(naming->cgroups, id);
	cgroup.path = event_log_name(log, RECORD_CGROUP, id, cgroup.path) ?: "/";
	cgroup.container = event_log_name(log, RECORD_CONTAINER, id, cgroup.container);
	cgroup.pod = event_log_name(log, RECORD_POD, id, cgroup.pod);
	return profile_cgroup(naming->profile, &cgroup);
}

const struct cgroup *name_cgroup(struct naming *naming, uint64_t id)
{
	return naming->has_cgroups && id ? look_up_cgroup(naming, id) : NULL;
}

static struct sleep_info classify_traced_wait(struct naming *naming, const struct row_entry *row)
{
	return (struct sleep_info){ .class = SLEEP_LOCK, .kind = row->type };
}

/* The hooks may have made the row before its stack was classified. */
static struct sleep_info classify_futex_sleep(struct naming *naming, const struct row_entry *row)
{
	return stack_sleep_info(naming, row->stack);
}

static struct sleep_info classify_kernel_sleep(struct naming *naming, const struct row_entry *row)
{
	if (row->type == WAIT_KERNEL_SLEEP)
		return (struct sleep_info){ .class = SLEEP_UNCLASSIFIED, .kind = row->type };
	return stack_sleep_info(naming, row->stack);
}

static const struct lock *look_up_lock(struct naming *naming, const struct lock_query *query,
				       const struct lock_facts *facts, const struct stack *stack)
{
	const struct lock *lock = NULL;

	if (naming->locks)
		lock = name_lock(naming->locks, naming->profile, query->address, query->type, facts,
				 stack);
	return logged_lock(naming->hooks->log, naming->profile, query, lock);
}

static const struct lock *name_kernel_lock(struct naming *naming, const struct row_entry *row,
					   const struct lock_facts *facts,
					   const struct stack *stack)
{
	const struct lock_query query = { .kind = RECORD_LOCK,
					  .address = row->lock,
					  .incarnation = facts->incarnation,
					  .type = row->type };

	return look_up_lock(naming, &query, facts, stack);
}

static const struct lock *name_user_lock(struct naming *naming, const struct row_entry *row,
					 const struct lock_facts *facts, const struct stack *stack)
{
	const struct sleep_rule *rule = sleep_rule_at(stack_sleep_info(naming, row->stack).rule);

	return user_locks_name(
		&naming->user_locks, naming->profile, rule, facts, stack,
		user_stacks_object(naming->user_stacks, naming->profile, row->stack));
}

static const struct lock *name_other_lock(struct naming *naming, const struct row_entry *row,
					  const struct lock_facts *facts, const struct stack *stack)
{
	return other_wait_lock(naming->profile, stack_sleep_info(naming, row->stack), facts);
}

/* The operations that differ between the groups of waits. */
struct group_ops {
	struct sleep_info (*classify)(struct naming *naming, const struct row_entry *row);
	const struct lock *(*name_lock)(struct naming *naming, const struct row_entry *row,
					const struct lock_facts *facts, const struct stack *stack);
	/*
	 * True for sleeps. They are classified by stack, so their rows always have a full one.
	 * Their locks have handles instead of addresses, and can be named only from a row.
	 */
	bool is_known_by_row;
};

static const struct group_ops *ops_of(enum wait_kind kind)
{
	static const struct group_ops ops[NR_WAIT_GROUPS] = {
		[GROUP_KERNEL] = { .classify = classify_traced_wait,
				   .name_lock = name_kernel_lock },
		[GROUP_USER] = { .classify = classify_futex_sleep,
				 .name_lock = name_user_lock,
				 .is_known_by_row = true },
		[GROUP_OTHER] = { .classify = classify_kernel_sleep,
				  .name_lock = name_other_lock,
				  .is_known_by_row = true },
	};

	return &ops[wait_kind_group(kind)];
}

struct sleep_info row_sleep_info(struct naming *naming, uint32_t id)
{
	if (id >= hooks_nr_rows(naming->hooks))
		return (struct sleep_info){ .class = SLEEP_LOCK };
	return classify_row(naming, &naming->hooks->rows[id]);
}

bool row_awaits_class(const struct naming *naming, uint32_t id)
{
	uint32_t stack = naming->hooks->rows[id].stack;

	return (hooks_stack(naming->hooks, stack)->signature & ON_OBJECT) &&
	       naming->user_locks.infos[stack].class == SLEEP_PENDING;
}

struct sleep_info classify_row(struct naming *naming, const struct row_entry *row)
{
	return ops_of(row->type)->classify(naming, row);
}

void name_after_caller(struct naming *naming, const struct lock *lock, const struct stack *stack)
{
	char label[LABEL_SIZE];

	if (!lock->name)
		((struct lock *)lock)->name =
			profile_string(naming->profile, lock_at_label(stack_caller(stack), label));
}

static const struct lock *name_rows_lock(struct naming *naming, uint32_t id)
{
	const struct hooks *hooks = naming->hooks;
	const struct row_entry *row = &hooks->rows[id];
	const struct stack *stack = name_stack(naming, row->stack, SITE_TAKEN);
	bool has_facts = id <= hooks->settings.nr_rows;
	const struct lock_facts *facts = &hooks->lock_facts[has_facts ? id : 0];
	const struct lock *lock = ops_of(row->type)->name_lock(naming, row, facts, stack);

	name_after_caller(naming, lock, stack);
	return lock;
}

void name_lock_by_row(struct naming *naming, uint64_t handle, uint32_t row)
{
	const struct lock *lock = map_get_number(&naming->locks_by_row, row);

	if (!lock && row != OVERFLOW_ROW) {
		uint64_t nr_busy_reads = user_stacks_nr_busy_reads(naming->user_stacks);

		lock = name_rows_lock(naming, row);
		if (user_stacks_nr_busy_reads(naming->user_stacks) == nr_busy_reads)
			*map_at_number(&naming->locks_by_row, row) = (void *)lock;
	}
	*map_at_number(&naming->locks_by_handle, handle) = (void *)lock;
}

const struct lock *name_bare_lock(struct naming *naming, uint64_t address, uint8_t type)
{
	const struct lock_query query = { .kind = RECORD_BARE_LOCK,
					  .address = address,
					  .type = type };
	void **lock;

	if (ops_of(type)->is_known_by_row)
		return map_get_number(&naming->locks_by_handle, address);
	lock = map_at_pair(&naming->bare_locks, address, type);
	if (!*lock)
		*lock = (void *)look_up_lock(naming, &query, &(struct lock_facts){}, NULL);
	return *lock;
}

static void name_details(struct naming *naming, uint32_t keys, const struct row_entry *row,
			 const struct lock_facts *facts, struct subject *subject)
{
	struct sleep_info info = classify_row(naming, row);

	/* The budget keeps the waits that had ended when an inference was withdrawn, so the rows do too. */
	if (row->type == WAIT_USER_RESOURCE)
		info = (struct sleep_info){ .class = SLEEP_LOCK, .kind = row->type };
	keys &= ~subject->lost;
	subject->host = profile_string(naming->profile, naming->host);
	subject->cpu = row->cpu;
	subject->type = info.kind;
	if (info.class != SLEEP_LOCK)
		subject->class = info.class == SLEEP_UNCLASSIFIED ? ROW_UNKNOWN : ROW_IDLE;
	/* Nothing else shows the waits for a user's spinlock, so its samples make an ordinary row. */
	if (row->is_sample && info.kind != WAIT_USER_SPINLOCK && info.kind != WAIT_USER_RESOURCE)
		subject->origin = ORIGIN_SAMPLED;
	if ((keys & LOCK_KEYS) && subject_view(subject) == VIEW_WAITS)
		subject->lock = ops_of(row->type)->name_lock(naming, row, facts, subject->stack);

	if (row->context != CONTEXT_TASK)
		return;
	if (keys & KEY_BIT(KEY_THREAD))
		subject->thread = name_task(naming, &row->thread);
	if (keys & KEY_BIT(KEY_PROCESS))
		subject->process = name_task(naming, &row->process);
	if (keys & KEY_BIT(KEY_CGROUP))
		subject->cgroup = look_up_cgroup(naming, row->cgroup);
}

struct subject name_slow(struct naming *naming, const struct slow_entry *entry)
{
	struct subject subject = { .type = entry->row.type, .context = entry->row.context };
	struct row_entry row = entry->row;

	if (ops_of(row.type)->is_known_by_row) {
		subject.stack = name_stack(naming, row.stack, SITE_TAKEN);
	} else {
		subject.stack =
			symbols_name_stack(naming->symbols, naming->profile, entry->stack.frames,
					   entry->stack.nr_frames, &naming->shape);
		subject.stack = add_user_part(naming, subject.stack, entry->user_stack);
	}
	name_details(naming, naming->profile->keys | SLOW_KEYS, &row, &entry->facts, &subject);
	return subject;
}

struct subject name_row(struct naming *naming, uint32_t id)
{
	const struct row_entry *row = &naming->hooks->rows[id];
	struct subject subject = { .type = row->type, .context = row->context };
	uint32_t keys = naming->profile->keys;
	bool has_facts;

	if (id == OVERFLOW_ROW)
		return (struct subject){ .host = profile_string(naming->profile, naming->host),
					 .lost = WAITER_KEYS };
	subject.stack = name_stack(naming, row->stack, row->is_sample ? SITE_UNKNOWN : SITE_TAKEN);
	if (id > naming->hooks->settings.nr_rows)
		subject.lost = WAITER_KEYS & ~COARSE_KEYS;
	else if (naming->hooks->settings.attributes)
		subject.attributes = name_attributes(naming->profile, naming->symbols,
						     &naming->hooks->row_attributes[id]);
	has_facts = !subject.lost && (keys & LOCK_KEYS);
	name_details(naming, keys, row, &naming->hooks->lock_facts[has_facts ? id : 0], &subject);
	return subject;
}

struct subject name_wait(struct naming *naming, const struct wait *wait,
			 const struct task_record *task, uint32_t keys)
{
	struct subject subject = { .type = wait->kind, .context = wait->context };
	struct row_entry row = {
		.lock = wait->lock,
		.cpu = wait->cpu,
		.type = subject.type,
		.context = wait->context,
	};

	if (ops_of(subject.type)->is_known_by_row) {
		row.stack = naming->hooks->rows[wait->row].stack;
		subject.stack = name_stack(naming, row.stack, SITE_TAKEN);
	}
	if (task) {
		row.thread = task->thread;
		row.process = task->process;
		row.cgroup = task->cgroup;
		if (!subject.stack)
			subject.stack = name_task_stack(naming, task, &naming->shape);
	} else {
		subject.lost = TASK_KEYS;
	}
	name_details(naming, keys, &row, &(struct lock_facts){}, &subject);
	return subject;
}

struct subject name_snapshot_task(struct naming *naming, const struct task_record *task)
{
	return (struct subject){
		.thread = name_task(naming, &task->thread),
		.process = name_task(naming, &task->process),
		.cgroup = name_cgroup(naming, task->cgroup),
		.host = profile_string(naming->profile, naming->host),
		.cpu = task->cpu,
	};
}

struct subject name_sleeping_task(struct naming *naming, const struct task_record *task,
				  const char *function)
{
	const struct stack_shape shape = { .max_frames = naming->shape.max_frames,
					   .of_sleep = task->other.info.class };
	struct subject subject = name_snapshot_task(naming, task);

	subject.stack = name_task_stack(naming, task, &shape);
	subject.function = profile_string(naming->profile, function);
	return subject;
}

void name_futex_attributes(struct naming *naming, struct subject *subject,
			   const struct task_record *task, const struct sleep *sleep)
{
	struct row_attributes attributes = {};

	attributes.values[ATTRIBUTE_NODE].words[0] = sleep ? sleep->node : 0;
	attributes.values[ATTRIBUTE_SYSCALL].syscall.number = sleep ? sleep->syscall : SYS_futex;
	memcpy(attributes.values[ATTRIBUTE_COMM].words, task->thread.comm, COMM_LEN);
	subject->attributes = name_attributes(naming->profile, naming->symbols, &attributes);
	if (!sleep)
		subject->attributes = profile_attributes(naming->profile, subject->attributes,
							 ~KEY_BIT(KEY_NODE));
}
