/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The lock behind the futex call of a managed process's thread, and its owner. */
#pragma once

#include "bpf/futexes/moves.h"
#include "bpf/futexes/owners.h"
#include "bpf/holders/lockers.h"
#include "bpf/user_stacks/managed.h"

/* The search runs with the run queue locked. An owner that it misses is still seen as it releases. */
#define MAX_SEARCHED_THREADS 512
#define NR_OWNER_HINTS	     4096

ARRAY_MAP(falling_asleep, struct falling_asleep); /* for each CPU */

/* By what a monitor has as its owner: the thread that this has last stood for. */
__u64 owner_hints[NR_OWNER_HINTS] __line_aligned;

static __always_inline __u64 *owner_hint(__u32 file, __u64 owner)
{
	return &owner_hints[(owner + file * 257ULL) % NR_OWNER_HINTS];
}

__noinline int is_candidate_owner(const struct falling_asleep *found, __u32 file)
{
	const struct managed_view view = view_of(file);

	return found && view.layout && found->candidate &&
	       managed_thread_owns(view, &found->wait, found->candidate);
}

static long try_next_thread(__u32 index, const __u32 *file)
{
	struct falling_asleep *found = array_at(&falling_asleep, bpf_get_smp_processor_id());
	const struct managed_view view = view_of(*file);

	if (!found || !view.layout)
		return 1;
	found->candidate = managed_thread_at(view, index, found->candidate);
	return !found->candidate || is_candidate_owner(found, *file);
}

static __always_inline __u64 search_owner(struct managed_view view, struct falling_asleep *found,
					  __u32 file)
{
	__u64 *hint = owner_hint(file, found->wait.owner);
	__u64 own_id = read_field(view, found->wait.thread, view.layout->threads.owner_id);

	/* A waiter is likely to be the owner soon. */
	if (own_id)
		WRITE_IF_CHANGED(*owner_hint(file, own_id), found->wait.thread);
	found->candidate = READ_ONCE(*hint);
	if (is_candidate_owner(found, file))
		return found->candidate;
	bpf_loop(MAX_SEARCHED_THREADS, try_next_thread, &file, 0);
	if (!is_candidate_owner(found, file))
		return 0;
	WRITE_ONCE(*hint, found->candidate);
	return found->candidate;
}

/* If the current task waits for an object, makes @found's call describe that, with its owner's id. */
__noinline int read_managed_wait(struct falling_asleep *found)
{
	__u32 file = found ? find_managed_wait(&found->wait) : 0;
	const struct managed_view view = view_of(file);
	__u64 owner;

	if (!settings.user_locks || !found || !view.layout)
		return 0;
	managed_wait_describe(&found->wait, follow_object(found, file), &found->call.word);
	owner = managed_wait_owner(view, &found->wait);
	if (!owner && found->wait.owner && tracks_holders())
		owner = search_owner(view, found, file);
	found->call.owner_id = managed_thread_id(view, owner);
	return 0;
}
