// SPDX-License-Identifier: BSD-2-Clause
#include "profile/lock_id.h"

#include "bpf/abi/hash.h"
#include "profile/wait_kind.h"

static uint64_t hash_text(uint64_t hash, const char *text)
{
	for (const char *at = text; at && *at; at++)
		hash = hash_mix(hash, (unsigned char)*at);
	return hash_mix(hash, text ? 1 : 2);
}

/*
 * An object can be renamed, so its instance is hashed only if there is no incarnation to tell it
 * from the next object at its address.
 */
uint64_t lock_object_hash(const struct lock *lock)
{
	uint64_t hash = hash_text(hash_text(0, lock->name), lock->caches);

	if (lock->incarnation)
		return hash_mix(hash, lock->incarnation);
	return hash_text(hash, lock->instance);
}

struct lock_id lock_id_of(const struct lock *lock, enum wait_kind kind, const struct task *process)
{
	struct lock_id id = { .kind = wait_kind_lock(kind) };

	if (!lock)
		return id;
	id.address_space = lock->address_space;
	id.address = lock->address;
	id.object = lock->object;
	if (process && !lock->address && lock_is_named_after_caller(lock))
		id.process = process->id;
	return id;
}

struct lock_id lock_id_by_address(const struct lock *lock)
{
	struct lock_id id = lock_id_of(lock, WAIT_UNKNOWN, NULL);

	if (id.address)
		id.object = 0;
	return id;
}

/* A method's address is only its line. */
static uint64_t frame_hash(const struct frame *frame)
{
	return frame_is_method(frame) ? hash_text(frame->address, frame->function) : frame->address;
}

struct lock_id lock_id_by_address_or_stack(const struct subject *subject)
{
	struct lock_id id = lock_id_by_address(subject->lock);
	const struct stack *stack = subject->stack;

	if (id.address)
		return id;
	/*
	 * A task that was blocked in the kernel before tracing has no known lock. It may wait for
	 * the same one as any other process, so its process is left out.
	 */
	if (subject->lock && subject->process)
		id.process = subject->process->id;
	for (uint32_t i = stack ? stack->caller : 0; stack && i < stack->nr; i++)
		id.object = hash_mix(id.object, frame_hash(stack->frames[i]));
	return id;
}
