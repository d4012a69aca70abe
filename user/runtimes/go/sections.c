// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/go/sections.h"

#include "runtimes/go/operands.h"

/* The fast paths are inlined, but each leaves a branch to a call of its slow path. */
#define READERS_WAIT  "sync.runtime_SemacquireMutex", "sync.runtime_SemacquireRWMutexR"
#define SLOW_TAKING   "*sync.(*Mutex).lockSlow", READERS_WAIT
#define SLOW_RELEASES "*sync.(*Mutex).unlockSlow", "sync.(*RWMutex).rUnlockSlow"
#define TAKING                                                             \
	ANY_OF(SLOW_TAKING, "*sync.(*Mutex).Lock", "sync.(*RWMutex).Lock", \
	       "sync.(*RWMutex).RLock", "internal/poll.(*fdMutex).rwlock")
#define READING ANY_OF(READERS_WAIT, "sync.(*RWMutex).RLock")
#define RELEASING                                                                \
	ANY_OF(SLOW_RELEASES, "*sync.(*Mutex).Unlock", "sync.(*RWMutex).Unlock", \
	       "sync.(*RWMutex).RUnlock")
#define NEVER_RETURNING \
	ANY_OF("runtime.*panic*", "runtime.goPanic*", "runtime.throw", "runtime.morestack*")

/* In instructions. */
#define MAX_SLOW_PATH_LENGTH 16
#define MAX_FOLLOWED	     50000 /* for all sections of a function */

struct ranges {
	struct address_range *items;
	size_t nr, room;
};

/* The code that runs with a lock held, from one call that takes it. All addresses are the file's. */
struct section {
	uint64_t site;	   /* that call's return address */
	uint64_t variable; /* the last one whose address is taken before the call */
	struct address_range *ranges;
	size_t nr_ranges;
	bool is_for_reading;
};

/* Of one function. */
struct sections {
	size_t nr;
	struct section items[];
};

struct path {
	uint64_t address;
	unsigned int nr_inner_locks;
};

struct search {
	const struct program *program;
	struct address_range function;
	size_t nr_followed;
	vec(struct path) open;
	struct map visited;
	struct ranges ranges;
};

static bool leads_to_slow_path(const struct program *program, uint64_t address)
{
	for (int i = 0; i < MAX_SLOW_PATH_LENGTH; i++) {
		struct flow flow = program->flow_at(program->file, address);

		if (flow.kind == FLOW_CALLS)
			return name_is_one_of(function_starting_at(program, flow.target),
					      ANY_OF(SLOW_TAKING, SLOW_RELEASES));
		if (flow.kind != FLOW_GOES_ON && flow.kind != FLOW_JUMPS)
			break;
		address = flow.kind == FLOW_JUMPS ? flow.target : flow.next;
	}
	return false;
}

/* Returns false if the section ends with this call. A release is taken to be of the innermost lock. */
static bool pass_call(const struct program *program, struct path *path, uint64_t target)
{
	const char *callee = function_starting_at(program, target);

	if (name_is_one_of(callee, RELEASING))
		return path->nr_inner_locks--;
	path->nr_inner_locks += name_is_one_of(callee, TAKING);
	return !name_is_one_of(callee, NEVER_RETURNING);
}

/* A fast path has the effect of its slow path, so only that is followed. */
static uint64_t pass_branch(struct search *search, struct path path, struct flow flow)
{
	if (leads_to_slow_path(search->program, flow.target))
		return flow.target;
	path.address = flow.target;
	if (!leads_to_slow_path(search->program, flow.next))
		vec_push(&search->open, path);
	return flow.next;
}

static void add_instruction(struct ranges *ranges, uint64_t start, uint64_t end)
{
	if (ranges->nr && ranges->items[ranges->nr - 1].end == start)
		ranges->items[ranges->nr - 1].end = end;
	else
		vec_push(ranges, (struct address_range){ start, end });
}

static void follow(struct search *search, struct path path)
{
	while (path.address >= search->function.start && path.address < search->function.end &&
	       search->nr_followed++ < MAX_FOLLOWED) {
		struct flow flow = search->program->flow_at(search->program->file, path.address);
		void **is_visited = map_at_number(&search->visited, path.address);

		if (*is_visited || flow.kind == FLOW_ENDS ||
		    (flow.kind == FLOW_CALLS && !pass_call(search->program, &path, flow.target)))
			return;
		*is_visited = search;
		add_instruction(&search->ranges, path.address, flow.next);
		if (flow.kind == FLOW_BRANCHES)
			path.address = pass_branch(search, path, flow);
		else
			path.address = flow.kind == FLOW_JUMPS ? flow.target : flow.next;
	}
}

/* A deferred release is in another function, and leaves the section open until the return. */
static void find_ranges(struct search *search, struct section *section, struct arena *arena)
{
	vec_push(&search->open, (struct path){ .address = section->site });
	while (search->open.nr)
		follow(search, search->open.items[--search->open.nr]);
	section->ranges = arena_alloc(arena, search->ranges.nr * sizeof(*section->ranges));
	vec_for_each(range, &search->ranges)
		section->ranges[section->nr_ranges++] = *range;
	vec_free(&search->open);
	vec_free(&search->ranges);
	map_free(&search->visited);
}

static struct sections *read_sections(struct go *go, struct address_range function)
{
	struct search search = { .program = &go->program, .function = function };
	struct operands operands = operands_of(&go->program, function);
	struct arena *arena = &go->sections.entries;
	vec(struct section) found = {};
	struct sections *sections;
	uint64_t variable = 0;

	vec_for_each(operand, &operands) {
		const char *callee = operand->use == OPERAND_CALLED ?
					     function_starting_at(&go->program, operand->address) :
					     NULL;

		if (name_is_one_of(callee, ANY_OF(READERS_WAIT)))
			variable -= READER_SEMAPHORE_AT;
		if (name_is_one_of(callee, TAKING))
			vec_push(&found, (struct section){ .site = operand->next,
							   .variable = variable,
							   .is_for_reading = name_is_one_of(
								   callee, READING) });
		if (callee || operand->use == OPERAND_TAKEN)
			variable = callee ? 0 : operand->address;
	}
	sections = arena_alloc(arena, sizeof(*sections) + found.nr * sizeof(*found.items));
	vec_for_each(section, &found) {
		find_ranges(&search, section, arena);
		sections->items[sections->nr++] = *section;
	}
	vec_free(&found);
	vec_free(&operands);
	return sections;
}

static const struct sections *sections_of(struct go *go, const struct place *place)
{
	void **sections = map_at_number(&go->sections, place->function.start);

	if (!*sections)
		*sections = read_sections(go, place->function);
	return *sections;
}

bool go_may_hold(struct go *go, const struct go_stack *stack)
{
	for (uint32_t i = stack->caller; i < stack->frames.nr; i++)
		if (sections_of(go, stack->places[i])->nr)
			return true;
	return false;
}

static bool is_in_section(const struct section *section, uint64_t address)
{
	for (size_t i = 0; i < section->nr_ranges; i++)
		if (address >= section->ranges[i].start && address < section->ranges[i].end)
			return true;
	return false;
}

static bool is_waited_at(uint64_t site, const struct fiber_wait *queue, size_t nr)
{
	for (size_t i = 0; i < nr; i++)
		if (queue[i].site == site)
			return true;
	return false;
}

static bool refers_to(struct go_stack *stack, uint32_t depth, const struct fiber_wait *wait)
{
	uint64_t start = stack->bounds[depth], end = stack->bounds[depth + 1] + ARGUMENTS_SIZE;

	return go_stack_largest(stack, start, end, wait->lock) == wait->lock ||
	       (wait->reference &&
		go_stack_largest(stack, start, end, wait->reference) == wait->reference);
}

/* A reader delays other readers only through a writer that waits for it. */
static bool can_delay(struct go *go, const struct section *section, const struct fiber_wait *queue)
{
	return !section->is_for_reading || queue->kind != WAIT_USER_READ ||
	       memory_number(go->memory, queue->lock + AWAITED_READERS_AT, sizeof(uint32_t));
}

/* In a function that takes several locks, the calls at which goroutines wait tell which is this one. */
static const struct section *find_section(struct go *go, struct go_stack *stack, uint32_t depth,
					  const struct fiber_wait *queue, size_t nr)
{
	const struct sections *sections = sections_of(go, stack->places[depth]);
	const struct section *last = NULL;
	uint64_t frame = stack->frames.frames[depth];
	uint64_t address = (frame & ~FRAME_IS_EXACT) - go->bias - !(frame & FRAME_IS_EXACT);
	bool has_waiters = false;

	for (const struct section *section = sections->items;
	     section < sections->items + sections->nr; section++) {
		bool is_its_call = is_waited_at(section->site + go->bias, queue, nr);

		has_waiters |= is_its_call;
		/* A loop that defers its releases leads back to the call, where a goroutine only waits. */
		if (!is_in_section(section, address) || section->site + go->bias == frame ||
		    !can_delay(go, section, queue))
			continue;
		if (section->variable + go->bias == queue->lock ||
		    (is_its_call && refers_to(stack, depth, queue)))
			return section;
		last = section;
	}
	return last && !has_waiters && refers_to(stack, depth, queue) ? last : NULL;
}

/* One that waits at a condition has released the lock of the function that called it. */
bool go_holds(struct go *go, struct go_stack *stack, const struct fiber_wait *queue, size_t nr,
	      struct fiber_hold *hold)
{
	for (uint32_t i = stack->caller + !!(stack->marks & IN_CONDITION); i < stack->frames.nr;
	     i++) {
		const struct section *section = find_section(go, stack, i, queue, nr);

		if (section) {
			hold->depth = i;
			hold->site = section->site + go->bias;
			return true;
		}
	}
	return false;
}
