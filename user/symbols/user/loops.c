// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/loops.h"

#include "symbols/user/elf_internal.h"
#include "symbols/user/flow.h"
#include "symbols/user/x86_atomics.h"
#include "symbols/user/x86_effects.h"

#ifdef __x86_64__

/* In instructions. */
#define MAX_POLL_LENGTH 5
#define MAX_LOOP_LENGTH 20
#define MAX_WAY_TO_CALL 120

/* Bounds a search, however much the code branches. */
#define STEPS_PER_LENGTH 8

/* Another function may follow a call of one of these. */
#define NEVER_RETURNING                                                                         \
	ANY_OF("abort", "exit", "_exit", "__stack_chk_fail", "__assert_fail", "_Unwind_Resume", \
	       "*_bug*", "*_assertion_failed*")

struct step {
	uint64_t address, previous;
	unsigned int distance;
};

struct steps {
	struct step *items;
	size_t nr, room;
};

static const struct step *find_step(const struct steps *steps, uint64_t address)
{
	vec_for_each(step, steps)
		if (step->address == address)
			return step;
	return NULL;
}

static void add_successors(struct elf_file *file, struct steps *steps, struct step step)
{
	const struct flow flow = elf_file_flow(file, step.address);
	bool goes_on = flow.kind != FLOW_ENDS && flow.kind != FLOW_JUMPS;
	bool jumps = flow.kind == FLOW_JUMPS || flow.kind == FLOW_BRANCHES;

	if (flow.kind == FLOW_CALLS &&
	    name_is_one_of(elf_file_callee(file, flow.next), NEVER_RETURNING))
		return;
	if (goes_on && !find_step(steps, flow.next))
		vec_push(steps, (struct step){ flow.next, step.address, step.distance + 1 });
	if (jumps && !find_step(steps, flow.target))
		vec_push(steps, (struct step){ flow.target, step.address, step.distance + 1 });
}

/* The instructions that can follow the one at @address within @length steps. */
static struct steps reach_from(struct elf_file *file, uint64_t address, unsigned int length)
{
	struct steps steps = {};

	add_successors(file, &steps, (struct step){ .address = address });
	for (size_t i = 0; i < steps.nr && i < (size_t)STEPS_PER_LENGTH * length &&
			   steps.items[i].distance < length;
	     i++)
		add_successors(file, &steps, steps.items[i]);
	return steps;
}

static bool leads_to(struct elf_file *file, uint64_t from, uint64_t to, unsigned int length)
{
	struct steps steps = reach_from(file, from, length);
	bool is_reached = find_step(&steps, to);

	vec_free(&steps);
	return is_reached;
}

/* The shortest way from an instruction back to it. */
struct cycle {
	struct x86_fields others[MAX_LOOP_LENGTH]; /* those in between, in order */
	size_t nr;
};

static bool find_cycle(struct elf_file *file, uint64_t address, unsigned int length,
		       struct cycle *cycle)
{
	struct steps steps = reach_from(file, address, length);
	const struct step *step = find_step(&steps, address);
	bool is_found = step;

	cycle->nr = is_found ? step->distance - 1 : 0;
	for (size_t i = cycle->nr; i--;) {
		step = find_step(&steps, step->previous);
		x86_read_at(file, step->address, &cycle->others[i]);
	}
	vec_free(&steps);
	return is_found;
}

static bool cycle_has(const struct cycle *cycle, bool (*is_wanted)(const struct x86_fields *))
{
	for (size_t i = 0; i < cycle->nr; i++)
		if (is_wanted(&cycle->others[i]))
			return true;
	return false;
}

static bool stores(const struct x86_fields *fields)
{
	return x86_effects_of(fields).stores;
}

/* Updates the set of registers whose values change from round to round. */
static unsigned int after_instruction(unsigned int changing, const struct x86_fields *fields,
				      bool memory_changes)
{
	const struct x86_effects effects = x86_effects_of(fields);

	if ((effects.reads & changing) || (effects.loads && memory_changes))
		return changing | effects.writes;
	return changing & ~effects.writes;
}

/* The registers that may have another value each time that @first is reached. */
static unsigned int changing_registers(const struct x86_fields *first, const struct cycle *cycle,
				       bool memory_changes)
{
	unsigned int changing = x86_effects_of(first).writes;

	for (size_t i = 0; i < cycle->nr; i++)
		changing |= x86_effects_of(&cycle->others[i]).writes;
	changing = after_instruction(changing, first, memory_changes);
	for (size_t i = 0; i < cycle->nr; i++)
		changing = after_instruction(changing, &cycle->others[i], memory_changes);
	return changing;
}

/* PAUSE, or a read in a short loop whose rounds are all the same until another thread writes. */
static bool polls(struct elf_file *file, uint64_t address, const struct x86_fields *fields)
{
	const struct x86_effects effects = x86_effects_of(fields);
	struct cycle cycle;

	if (x86_is_pause(fields))
		return true;
	return effects.loads && !effects.stores &&
	       find_cycle(file, address, MAX_POLL_LENGTH, &cycle) && !cycle_has(&cycle, stores) &&
	       !changing_registers(fields, &cycle, false);
}

/*
 * A loop that marks the nodes of a graph has the same instructions as a lock, but another address in
 * each round. A way back that passes another atomic instruction may lead through the critical section.
 */
static enum loop_kind loop_of_atomic(struct elf_file *file, uint64_t address,
				     const struct x86_fields *atomic)
{
	enum x86_attempt attempt = x86_attempt_at(file, address);
	unsigned int place = atomic->address_registers;
	struct cycle cycle;
	bool pauses;

	if (attempt == X86_NO_ATTEMPT)
		return LOOP_OF_WORK;
	if (!find_cycle(file, address, MAX_LOOP_LENGTH, &cycle) || cycle_has(&cycle, x86_is_atomic))
		return LOOP_MAY_LOCK;
	pauses = cycle_has(&cycle, x86_is_pause);
	if (!pauses && (changing_registers(atomic, &cycle, false) & place))
		return LOOP_OF_WORK;
	/* A lock-free update expects the value that it has last read. */
	if (attempt == X86_COMPARES && (changing_registers(atomic, &cycle, true) & X86_BIT(X86_AX)))
		return LOOP_OF_WORK;
	if (attempt != X86_SETS ||
	    (!pauses && (changing_registers(atomic, &cycle, cycle_has(&cycle, stores)) & place)))
		return LOOP_MAY_LOCK;
	return LOOP_TESTS_AND_SETS;
}

/* The atomic instruction that ends at @address, or 0. Only in a loop is its start known for sure. */
static uint64_t find_atomic_before(struct elf_file *file, const struct steps *steps,
				   uint64_t address, struct x86_fields *fields)
{
	vec_for_each(step, steps)
		if (step->address + x86_read_at(file, step->address, fields) == address)
			return x86_is_atomic(fields) ? step->address : 0;
	return x86_atomic_before(file, address, fields);
}

enum loop_kind elf_file_loop_at(struct elf_file *file, uint64_t address)
{
	struct steps steps = reach_from(file, address, MAX_LOOP_LENGTH);
	bool has_polling = false, has_lock = false;
	struct x86_fields fields;
	uint64_t atomic = find_atomic_before(file, &steps, address, &fields);
	enum loop_kind own = atomic ? loop_of_atomic(file, atomic, &fields) : LOOP_OF_WORK;

	vec_for_each(step, &steps) {
		bool is_poll, is_lock;

		x86_read_at(file, step->address, &fields);
		is_poll = polls(file, step->address, &fields);
		/* After an atomic instruction only that one counts, since it may be a release. */
		is_lock = !atomic && x86_is_atomic(&fields) &&
			  loop_of_atomic(file, step->address, &fields) == LOOP_TESTS_AND_SETS;
		if ((is_poll || is_lock) &&
		    leads_to(file, step->address, address, MAX_LOOP_LENGTH)) {
			has_polling |= is_poll;
			has_lock |= is_lock;
		}
	}
	vec_free(&steps);
	if (has_lock)
		return LOOP_TESTS_AND_SETS;
	return own == LOOP_OF_WORK && has_polling ? LOOP_POLLS : own;
}

bool elf_file_leads_to_call(struct elf_file *file, uint64_t address, const char *callee)
{
	struct steps steps = reach_from(file, address, MAX_WAY_TO_CALL);
	bool is_found = false;

	vec_for_each(step, &steps) {
		const struct flow flow = elf_file_flow(file, step->address);

		is_found |= flow.kind == FLOW_CALLS &&
			    name_matches(elf_file_callee(file, flow.next), callee);
	}
	vec_free(&steps);
	return is_found;
}

#else

enum loop_kind elf_file_loop_at(struct elf_file *file, uint64_t address)
{
	return LOOP_UNKNOWN;
}

bool elf_file_leads_to_call(struct elf_file *file, uint64_t address, const char *callee)
{
	return false;
}

#endif
