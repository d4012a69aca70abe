// SPDX-License-Identifier: BSD-2-Clause
#include "naming/user_locks.h"

#include <stdio.h>

#include "base/text.h"
#include "locks/instances.h"
#include "locks/other_waits.h"
#include "profile/label.h"
#include "profile/user_caller.h"
#include "symbols/user/elf_file.h"

/* A stack cut this soon after its locking frames may lack the frames that identify a lock. */
#define ENOUGH_FRAMES 2

void user_locks_declare(struct hooks *hooks)
{
	hooks_add_table(hooks, "sleep_infos", 1 + hooks->settings.nr_stacks,
			sizeof(struct sleep_info));
	if (hooks->settings.user_locks)
		hooks_add_table(hooks, "idle_calls", NR_IDLE_CALLS, sizeof(__u64));
	hooks_add_variable(hooks, "pending_stacks", NR_PENDING_STACKS * sizeof(__u32));
}

void user_locks_init(struct user_locks *locks, struct hooks *hooks, struct user_stacks *stacks)
{
	locks->hooks = hooks;
	locks->infos = hooks_table(hooks, "sleep_infos");
	locks->pending = hooks_table(hooks, "pending_stacks");
	locks->idle_calls = hooks_table(hooks, "idle_calls");
	locks->stacks = stacks;
}

static bool is_cut_short(const struct stack *stack)
{
	const struct frame *marker = stack_marker(stack);
	uint32_t beyond;

	if (!marker)
		return false;
	beyond = stack->nr - nr_locking_frames(stack);
	return !beyond || (beyond <= ENOUGH_FRAMES && marker->gap == GAP_NO_ROOM);
}

/* Finds the file that has the locking code. Returns false if it cannot be read. */
static bool find_program(const struct user_locks *locks, const struct stack *stack, uint32_t caller,
			 struct program *program)
{
	struct elf_file *file = user_code_file_of(user_stacks_code(locks->stacks),
						  stack->frames[caller ? caller - 1 : 0]);

	if (file)
		*program = elf_file_as_program(file);
	return file;
}

/* Replaces what the hooks have guessed from the bytes around a sample. */
static void examine_loop(const struct user_locks *locks, struct sleep_call *call)
{
	const struct frame *const *frames = call->stack->frames;
	bool yields = function_matches(frames[0]->function, "sched_yield") && call->stack->nr > 1;
	enum loop_kind kind = user_code_loop_at(user_stacks_code(locks->stacks), frames[yields]);

	if (kind == LOOP_TESTS_AND_SETS)
		call->signature |= TESTS_AND_SETS;
	if (kind == LOOP_MAY_LOCK)
		call->signature = (call->signature & ~AT_SPIN_HINT) | MAY_TRY_LOCK;
	else if (kind > LOOP_OF_WORK)
		call->signature |= AT_SPIN_HINT;
	else if (kind == LOOP_OF_WORK && !yields)
		call->signature = (call->signature & ~AT_SPIN_HINT) | IS_NOT_WAITING;
}

static bool leads_to_call(void *stacks, const struct frame *frame, const char *callee)
{
	return user_code_leads_to_call(user_stacks_code(stacks), frame, callee);
}

static uint8_t find_rule(const struct user_locks *locks, struct sleep_call *call)
{
	uint32_t nr = nr_locking_frames(call->stack);
	uintptr_t turns = (uintptr_t)map_get_number(&locks->promoted, (uintptr_t)call->stack);

	if (turns)
		call->signature = turns;
	if (nr && (call->signature & CALL_SPIN))
		examine_loop(locks, call);
	for (uint32_t i = 1; i < nr; i++)
		call->callees[i] =
			user_code_callee(user_stacks_code(locks->stacks), call->stack->frames[i]);
	return sleep_rule_find(call);
}

struct sleep_info user_locks_classify(const struct user_locks *locks, struct profile *profile,
				      uint32_t signature, const struct stack *stack,
				      struct waited_object object)
{
	struct sleep_call call = { .signature = signature,
				   .object = object,
				   .stack = stack,
				   .leads_to_call = leads_to_call,
				   .context = locks->stacks };
	struct sleep_info info = { .kind = WAIT_FUTEX_SLEEP, .rule = find_rule(locks, &call) };
	const struct sleep_rule *rule = sleep_rule_at(info.rule);
	struct program program;

	info.class = rule->class;
	/* The stack of a thread that schedules fibers ends where it left the last one. */
	if (rule->class == SLEEP_IGNORED && !(signature & (CALL_POLL | CALL_SLEEP | CALL_SPIN)) &&
	    !rule->runs_fibers && is_cut_short(stack))
		info.class = SLEEP_UNCLASSIFIED;
	if (rule->class == SLEEP_LOCK &&
	    !(locks->hooks->settings.kinds.wanted & WAIT_KIND_BIT(rule->type)))
		info.class = SLEEP_IGNORED;
	if (info.class == SLEEP_LOCK)
		info.kind = rule->type;
	if (info.class == rule->class)
		info.traits = rule->traits;
	if (rule->events && stack &&
	    find_program(locks, stack, sleep_rule_caller(rule, stack), &program))
		info.event_at = rule->events->find(&program);
	if (!profile->budget.is_kept && rule->activity && rule->activity->note &&
	    !rule->runs_fibers)
		profile_note(profile, NOTE_HINT, "%s", rule->activity->note);
	return info;
}

struct sleep_info user_locks_info(const struct user_locks *locks, struct profile *profile,
				  uint32_t stack)
{
	struct sleep_info *stored = &locks->infos[stack], info = *stored;
	uint32_t signature = hooks_stack(locks->hooks, stack)->signature;
	uint64_t nr_busy_reads;

	if (info.class != SLEEP_PENDING || !locks->stacks)
		return info;
	nr_busy_reads = user_stacks_nr_busy_reads(locks->stacks);
	info = user_locks_classify(locks, profile, stack ? signature : 0,
				   user_stacks_name(locks->stacks, profile, stack),
				   user_stacks_object(locks->stacks, profile, stack));
	if (user_stacks_nr_busy_reads(locks->stacks) == nr_busy_reads)
		__atomic_store_n(&stored->word, info.word, __ATOMIC_RELAXED);
	return info;
}

const struct stack *user_locks_condition(const struct user_locks *locks, struct profile *profile,
					 uint32_t id)
{
	if (id > locks->hooks->settings.nr_stacks ||
	    !(user_locks_info(locks, profile, id).traits & SLEEP_ON_CONDITION))
		return NULL;
	return user_stacks_name(locks->stacks, profile, id);
}

/* Several ids can have the same frames. The hooks examine an idle call again only now and then. */
void user_locks_infer(struct user_locks *locks, struct profile *profile, const struct stack *stack,
		      enum inference inference)
{
	static const uintptr_t signatures[NR_INFERENCES] = {
		[IS_NO_LOCK] = 0,
		[IS_LOCK] = CALL_TURNS | EXPECTS_OTHER,
		[IS_LED] = CALL_TURNS | EXPECTS_OTHER,
		[IS_POOL] = CALL_TURNS | EXPECTS_OTHER | HAS_SEVERAL_HOLDERS,
	};

	*map_at_number(&locks->promoted, (uintptr_t)stack) = (void *)signatures[inference];
	for (uint32_t other = 1; other <= locks->hooks->settings.nr_stacks; other++) {
		if ((locks->infos[other].traits & SLEEP_ON_CONDITION) &&
		    user_stacks_name(locks->stacks, profile, other) == stack) {
			user_locks_forget(locks, other);
			user_locks_info(locks, profile, other);
		}
	}
	memset(locks->idle_calls, 0, NR_IDLE_CALLS * sizeof(*locks->idle_calls));
}

void user_locks_drain(const struct user_locks *locks, struct profile *profile)
{
	if (!locks->hooks->settings.user_locks)
		return;
	user_locks_info(locks, profile, NO_STACK);
	for (size_t i = 0; i < NR_PENDING_STACKS; i++)
		if (__atomic_load_n(&locks->pending[i], __ATOMIC_RELAXED))
			user_locks_info(
				locks, profile,
				__atomic_exchange_n(&locks->pending[i], 0, __ATOMIC_ACQUIRE));
}

void user_locks_forget(const struct user_locks *locks, uint32_t stack)
{
	if (locks->hooks)
		__atomic_store_n(&locks->infos[stack].word, 0, __ATOMIC_RELAXED);
}

const struct stack *user_locks_trim(struct profile *profile, const struct sleep_rule *rule,
				    const struct stack *stack)
{
	uint32_t caller, shown;

	if (!stack)
		return NULL;
	shown = find_lock_caller(stack->frames, stack->nr);
	caller = rule ? sleep_rule_caller(rule, stack) : shown;
	if (rule && rule->class != SLEEP_LOCK)
		shown = 0;
	else if (!frame_is_method(stack->frames[caller]))
		shown = caller;
	return profile_stack(profile, stack->frames, stack->nr, shown, caller);
}

static const char *name_by_rule(const struct user_locks *locks, const struct sleep_rule *rule,
				const struct lock_facts *facts, const struct stack *stack,
				char name[LABEL_SIZE])
{
	struct program program;
	const char *event;
	char buffer[64];
	bool has_program;

	if (!rule->events)
		return rule->name;
	has_program = find_program(locks, stack, stack->caller, &program);
	if (!rule->events->name(has_program ? &program : NULL, facts->event, buffer,
				sizeof(buffer)))
		return rule->name;
	event = event_log_name(locks->hooks->log, RECORD_WAIT_EVENT, facts->event, buffer);
	snprintf(name, LABEL_SIZE, "%s:%s", rule->name, event ?: buffer);
	return name;
}

/* The offset of the futex at @address within its lock. */
static uint64_t futex_offset(const struct sleep_rule *rule, uint64_t address)
{
	/* Only the C library's locks are known to be aligned to 8 bytes. */
	if (rule->traits & SLEEP_STORES_OWNER)
		return address % 8 + rule->offset;
	return rule->traits & SLEEP_ON_SECOND_FUTEX ? sizeof(uint32_t) : 0;
}

const struct lock *user_locks_name(const struct user_locks *locks, struct profile *profile,
				   const struct sleep_rule *rule, const struct lock_facts *facts,
				   const struct stack *stack, struct waited_object object)
{
	char name[LABEL_SIZE], instance[INSTANCE_SIZE];
	struct lock lock = { .name = name_by_rule(locks, rule, facts, stack, name),
			     .address_space = ANY_ADDRESS_SPACE };
	uint64_t distance = futex_offset(rule, facts->user.address);
	struct lock *named;

	if (!lock.name && object.is_monitor)
		lock.name = object.class;
	if (facts->kind == OBJECT_FILE_LOCK)
		return lock_of_facts(profile, lock.name, facts);
	if (!facts->kind || (rule->traits & SLEEP_ON_OWN_WORD)) {
		if (!lock.name)
			lock.name = typed_lock_at_label(rule->class_name ?: LOCK_AT,
							stack_caller(stack), name);
		return profile_lock(profile, &lock);
	}
	format_instance(facts, instance);
	lock.instance = *instance ? instance : NULL;
	lock.incarnation = lock.address_space = facts->user.space;
	lock.address = rule->has_several_futexes ? 0 : facts->user.address - distance;
	if (!lock.name && facts->user.variable)
		lock.name = user_code_name_variable(user_stacks_code(locks->stacks),
						    facts->user.variable - distance, name,
						    sizeof(name));
	named = (struct lock *)profile_lock(profile, &lock);
	/* The lock may have been named before its class could be read. */
	if (rule->class_name && (!named->name || starts_with(named->name, LOCK_AT)))
		named->name = profile_string(
			profile, typed_lock_at_label(rule->class_name, stack_caller(stack), name));
	return named;
}
