/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * A collector moves objects, and a lock must not become another one by that. So when a thread waits
 * for an object at a new address, the last few of its class, or of its monitor, are checked for proof that they have moved
 * there. Without proof it is taken for a new lock.
 */
#pragma once

#include "bpf/user_stacks/managed.h"
#include "bpf/waits/task_states.h"

#define NR_OBJECT_SETS	128
#define OBJECTS_PER_SET 8

struct recent_object recent_objects[NR_OBJECT_SETS][OBJECTS_PER_SET] __line_aligned;
struct moved_object moved_objects[NR_MOVED_OBJECTS] __line_aligned;

static __always_inline struct recent_object *recent_object_at(__u64 set, __u64 index)
{
	return &recent_objects[set % NR_OBJECT_SETS][index % OBJECTS_PER_SET];
}

static __always_inline __u32 checksum_of(const struct recent_object *object, __u64 set)
{
	return hash_mix(hash_mix(set, object->address), object->thread + object->tid);
}

/* If @found->recent has become the object of @found->wait, returns its first address. Else 0. */
__noinline __u64 prove_move(struct falling_asleep *found, __u32 file)
{
	const struct managed_view view = view_of(file);
	const struct task_state *state;

	if (!settings.user_locks || !found || !view.layout)
		return 0;
	/* The old copy says where it went, until its memory is used again. */
	found->other_wait.address = found->recent.address;
	found->other_wait.class = found->wait.class;
	if (read_word(view, found->recent.address) == (found->wait.object | HEADER_FORWARDS))
		return first_address(moved_objects, file, &found->other_wait);

	/* Or a thread has slept through the move. */
	state = sleeping_task(found->recent.tid);
	if (!state)
		return 0;
	/* A monitor keeps its object while it has waiters, one of which times out now and then. */
	if (found->wait.monitor)
		return state->sleep->word.address == found->wait.monitor &&
				       (!state->sleep->woken || state->sleep->has_no_waker) ?
			       state->sleep->word.object :
			       0;
	if (state->sleep->woken || state->sleep->resumed)
		return 0;
	if (!managed_wait_find(view, &found->other_wait, found->recent.thread) ||
	    found->other_wait.address != found->wait.address)
		return 0;
	return READ_ONCE(state->sleep->woken) ? 0 : state->sleep->word.object;
}

static __always_inline void set_first_address(__u64 key, __u64 first)
{
	moved_objects[key % NR_MOVED_OBJECTS] =
		(struct moved_object){ .first = first, .checksum = hash_mix(key, first) };
}

/* The next object at the old address must not pass for this one. */
static __always_inline void note_move(const struct falling_asleep *found, __u32 file, __u64 first)
{
	__u64 old = found->recent.address, reuse = bpf_get_prandom_u32() | 1;

	set_first_address(object_key(file, found->wait.class, old), reuse << REUSE_SHIFT | old);
	set_first_address(object_key(file, found->wait.class, found->wait.address), first);
}

/* Returns the index of the entry that the object of @found->wait is to have. */
static __always_inline __u32 place_object(struct falling_asleep *found, __u32 file, __u64 set)
{
	__u32 place = bpf_get_prandom_u32();

	for (__u32 i = 0; i < OBJECTS_PER_SET; i++)
		if (recent_object_at(set, i)->address == found->wait.address)
			return i;
	for (__u32 i = 0; i < OBJECTS_PER_SET; i++) {
		__u64 first;

		found->recent = *recent_object_at(set, i);
		if (!found->recent.address)
			place = i;
		if (found->recent.checksum != checksum_of(&found->recent, set))
			continue;
		first = prove_move(found, file);
		if (first) {
			note_move(found, file, first);
			return i;
		}
	}
	return place;
}

/* The current task falls asleep for the object of @found->wait. Returns its first address. */
__noinline __u64 follow_object(struct falling_asleep *found, __u32 file)
{
	__u64 set;
	__u32 place;

	if (!settings.user_locks || !found || !found->wait.address)
		return 0;
	set = object_key(file, found->wait.class, found->wait.monitor);
	place = place_object(found, file, set);
	found->recent = (struct recent_object){ .address = found->wait.address,
						.thread = found->wait.thread,
						.tid = bpf_get_current_pid_tgid() };
	found->recent.checksum = checksum_of(&found->recent, set);
	*recent_object_at(set, place) = found->recent;
	return first_address(moved_objects, file, &found->wait);
}
