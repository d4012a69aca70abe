/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * What a thread of a managed process waits for, and who holds that. Such a thread sleeps on a futex
 * of its own, which says neither. Compiles for BPF and the host.
 */
#pragma once

#include "bpf/abi/managed.h"

/* The low bits of an object's header. */
#define HEADER_STATE	   3
#define HEADER_HAS_MONITOR 2
#define HEADER_FORWARDS	   3 /* the rest is the address that the object was copied to */

/* In place of a monitor's owner: it is the thread that has the object among its locked ones. */
#define UNNAMED_OWNER 1

#define MAX_LOCKED_OBJECTS 8

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define COLOR_SHIFT(reference) 16
#else
/* One of the bits 12 to 15 is set, and the address starts right above it. */
#define COLOR_SHIFT(reference) \
	((reference)&0x1000 ? 13 : (reference)&0x2000 ? 14 : (reference)&0x4000 ? 15 : 16)
#endif

/* A thread parks on a condition variable of the C library. */
static inline bool may_be_parked(__u32 signature)
{
	return (signature & IS_PRIVATE) && (signature & (CALL_WAIT | CALL_WAIT_BITSET));
}

/* A concurrent collector keeps its state in a reference's low bits. The object may since have moved. */
static __always_inline __u64 remove_color(const struct managed_objects *objects, __u64 reference)
{
	return objects->has_color_shift ? reference >> COLOR_SHIFT(reference) : reference;
}

/* The object that a field of another object refers to. */
static __always_inline __u64 read_reference(struct managed_view view, __u64 object,
					    struct managed_field field)
{
	const struct managed_objects *objects = &view.layout->objects;
	__u64 value = remove_color(objects, read_field(view, object, field));

	return value ? objects->reference_base + (value << objects->reference_shift) : 0;
}

/* The object that a field of a native structure refers to. */
static __always_inline __u64 read_root(struct managed_view view, __u64 base,
				       struct managed_field field)
{
	__u64 value = read_field(view, base, field);

	if (value && view.layout->objects.has_handles)
		value = read_word(view, value);
	return remove_color(&view.layout->objects, value);
}

static __always_inline __u64 read_class(struct managed_view view, __u64 object)
{
	const struct managed_objects *objects = &view.layout->objects;
	__u64 value = read_field(view, object, objects->object_class) >> objects->class_first_bit;

	return value ? objects->class_base + (value << objects->class_shift) : 0;
}

/* Returns @thread if that is the structure of a thread that can run managed code, and else 0. */
static __always_inline __u64 checked_thread(struct managed_view view, __u64 thread)
{
	return thread && read_word(view, thread) == view.layout->threads.vtable ? thread : 0;
}

static __always_inline __u64 managed_thread_of(struct managed_view view, __u64 thread_pointer)
{
	return checked_thread(view, read_word(view, thread_pointer + view.layout->threads.slot));
}

/* In the process's own pid namespace. */
static __always_inline __u32 managed_thread_id(struct managed_view view, __u64 thread)
{
	const struct managed_threads *threads = &view.layout->threads;

	return read_field(view, read_field(view, thread, threads->os_thread), threads->tid);
}

/* The thread at @index in the list of all, or 0. @previous is the one before. */
static __always_inline __u64 managed_thread_at(struct managed_view view, __u32 index,
					       __u64 previous)
{
	const struct managed_threads *threads = &view.layout->threads;
	__u64 list;

	if (threads->next.size && index)
		return read_field(view, previous, threads->next);
	list = read_word(view, threads->list);
	if (threads->next.size)
		return list;
	if (index >= read_field(view, list, threads->list_length))
		return 0;
	return read_word(view, read_field(view, list, threads->list_items) + index * sizeof(__u64));
}

/* The monitor that the thread has to take back, since it has been notified. */
static __always_inline __u64 monitor_to_reenter(struct managed_view view, __u64 thread)
{
	const struct managed_threads *threads = &view.layout->threads;
	__u64 monitor = read_field(view, thread, threads->waiting_monitor), object, status;

	if (!monitor)
		return 0;
	/* A reference can be stale until a concurrent collector has mended it. */
	object = read_root(view, thread, threads->object);
	if (read_field(view, object, threads->native_thread) != thread)
		return 0;
	if (threads->status_holder.size)
		object = read_reference(view, object, threads->status_holder);
	if (threads->status_holder.size && read_class(view, object) != threads->holder_class)
		return 0;
	status = read_field(view, object, threads->status);
	return status == threads->statuses_of_waiters[0] ||
			       status == threads->statuses_of_waiters[1] ?
		       monitor :
		       0;
}

/* The header shows whether the object is still there. */
static __always_inline __u64 monitors_object(struct managed_view view, __u64 monitor)
{
	const struct managed_objects *objects = &view.layout->objects;
	__u64 object = read_root(view, monitor, objects->monitor_object);
	__u64 header = read_word(view, object);

	if (objects->header_has_monitor)
		return header == (monitor | HEADER_HAS_MONITOR) ? object : 0;
	return (header & HEADER_STATE) == HEADER_HAS_MONITOR ? object : 0;
}

static __always_inline void managed_wait_set_object(struct managed_view view,
						    struct managed_wait *wait, __u64 object)
{
	const struct managed_objects *objects = &view.layout->objects;

	wait->object = object;
	wait->address = object & objects->address_mask;
	/* Such a collector leaves no trace of a move, and a monitor at least outlasts most of them. */
	if (objects->has_color_shift && wait->monitor)
		wait->address = wait->monitor;
	wait->class = read_class(view, object);
	if (wait->class == objects->mirror_class)
		wait->class = read_field(view, object, objects->mirrored_class) | CLASS_IS_MIRRORED;
}

/* Returns false if @thread waits for no object. */
static __always_inline bool managed_wait_find(struct managed_view view, struct managed_wait *wait,
					      __u64 thread)
{
	const struct managed_threads *threads = &view.layout->threads;
	__u64 object;

	*wait = (struct managed_wait){ .thread = thread };
	wait->monitor = read_field(view, thread, threads->entering_monitor);
	if (!wait->monitor) {
		wait->monitor = monitor_to_reenter(view, thread);
		wait->was_notified = wait->monitor;
	}
	if (wait->monitor)
		object = monitors_object(view, wait->monitor);
	else
		object = read_reference(view, read_root(view, thread, threads->running_object),
					threads->blocker);
	managed_wait_set_object(view, wait, object);
	return wait->monitor || wait->object;
}

static __always_inline __u64 object_key(__u32 file, __u64 class, __u64 address)
{
	return hash_mix(hash_mix(file, class), address);
}

/* The address that stands for the object of @wait: where it was first seen, if it has moved since. */
static __always_inline __u64 first_address(const struct moved_object *moves, __u32 file,
					   const struct managed_wait *wait)
{
	__u64 key = object_key(file, wait->class, wait->address);
	const volatile struct moved_object *moved = &moves[key % NR_MOVED_OBJECTS];
	__u64 first = moved->first;

	return moved->checksum == hash_mix(key, first) ? first : wait->address;
}

/* Makes @word stand for the lock instead of the futex. @address is from first_address(). */
static __always_inline void managed_wait_describe(const struct managed_wait *wait, __u64 address,
						  struct futex_word *word)
{
	word->object = address;
	word->address = wait->monitor ?: word->object;
	word->object = word->object ?: wait->monitor;
	word->signature |= ON_OBJECT | (__u32)(wait->class * HASH_MULTIPLIER >> 32)
					       << CLASS_HASH_SHIFT;
}

static __always_inline void locate_object(struct lock_facts *facts, __u64 first)
{
	if (first >> REUSE_SHIFT)
		facts->user.space = hash_mix(facts->user.space, first >> REUSE_SHIFT);
	facts->user.address = first % (1ULL << REUSE_SHIFT);
	facts->user.variable = 0;
}

/* The two words that a stack starts with if its signature has ON_OBJECT. */
static __always_inline void managed_wait_encode(struct managed_view view,
						const struct managed_wait *wait, __u32 file,
						__u64 words[2])
{
	words[0] = managed_word(wait->monitor ? FORM_MONITOR : FORM_BLOCKER, file, wait->class);
	words[1] = tag_word(file, class_tag(view, wait->class & ~CLASS_IS_MIRRORED), 0);
}

/*
 * Returns the thread that the lock names as its owner. If that returns 0 but sets @wait->owner, the
 * owner is the thread for which managed_thread_owns() is true.
 */
static __always_inline __u64 managed_wait_owner(struct managed_view view, struct managed_wait *wait)
{
	const struct managed_threads *threads = &view.layout->threads;
	const struct managed_objects *objects = &view.layout->objects;
	__u64 owner;

	if (wait->monitor) {
		wait->owner = read_field(view, wait->monitor, objects->monitor_owner);
		return threads->owner_id.size ? 0 : checked_thread(view, wait->owner);
	}
	if (read_field(view, wait->class, objects->class_base_class) != objects->owned_class)
		return 0;
	owner = read_reference(view, wait->object, objects->owned_by);
	return checked_thread(view, read_field(view, owner, threads->native_thread));
}

/* A monitor that was made while its object was locked names its owner only by one of these. */
static __always_inline bool managed_thread_owns(struct managed_view view,
						const struct managed_wait *wait, __u64 thread)
{
	const struct managed_threads *threads = &view.layout->threads;
	__u64 top, offset = threads->locked_first.offset;

	if (wait->owner != UNNAMED_OWNER && threads->owner_id.size)
		return read_field(view, thread, threads->owner_id) == wait->owner;
	if (wait->owner != UNNAMED_OWNER)
		return read_field(view, thread, threads->stack_end) - wait->owner <
		       read_field(view, thread, threads->stack_size);
	top = wait->object ? read_field(view, thread, threads->locked_top) : 0;
	for (int i = 0; i < MAX_LOCKED_OBJECTS && offset < top; i++, offset += sizeof(__u64))
		if (read_word(view, thread + offset) == wait->object)
			return true;
	return false;
}
