/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * User stacks that are taken before they are needed: as a task gives up its memory, and as a likely
 * holder falls asleep. A task's user stack does not change while it is in the kernel.
 */
#pragma once

#include "bpf/abi/user_stacks.h"
#include "bpf/stacks/store.h"

#define LINK_SEED 0x4c494e4b4c494e4bULL

/* Added to the task's id, so that a sleep's stack is never mistaken for an exit's or an exec's. */
#define KEPT_ON_LEAVING MAX_PIDS

ARRAY_MAP(kept_stacks, struct kept_stack);

static __always_inline __u64 hash_user_stack(__u64 of_frames, __u32 kernel_part, __u32 signature)
{
	return hash_mix(of_frames, (__u64)signature << 32 | kernel_part);
}

/*
 * Tasks can share a slot, and four slots a cache line. The tid and the id are one word, so cannot
 * tear.
 */
static __always_inline void keep_user_stack(__u32 tid, __u32 id)
{
	struct kept_stack *kept = array_at(&kept_stacks, tid % NR_KEPT_STACKS);

	if (kept) {
		kept->time = bpf_ktime_get_ns();
		WRITE_ONCE(kept->tid_and_id, (__u64)tid << 32 | id);
	}
}

/* Like add_user_stack(), for the user stack that was kept for @tid no earlier than @since. */
__noinline int add_kept_stack(__u32 kernel_part, __u32 signature, __u32 tid, __u64 since)
{
	const struct kept_stack *kept = array_at(&kept_stacks, tid % NR_KEPT_STACKS);
	__u64 word = kept ? READ_ONCE(kept->tid_and_id) : 0, hash;
	struct stack_entry *entry;
	__u32 id;

	if (!settings.user.nr_frames || !kept || word >> 32 != tid || !(__u32)word ||
	    kept->time < since ||
	    (settings.reuses_ids && bpf_ktime_get_ns() - kept->time > KEPT_STACK_LIFETIME))
		return kernel_part;
	if (!kernel_part && !signature)
		return (__u32)word;
	hash = hash_user_stack(hash_mix(LINK_SEED, (__u32)word), kernel_part, signature);
	id = stack_find(hash);
	if (id)
		return id;
	id = take_id(POOL_STACKS);
	entry = array_at(&stacks, id);
	if (!id || !entry)
		return kernel_part;
	*entry = (struct stack_entry){ .nr_frames = 1,
				       .user_status = USER_LINK,
				       .signature = signature,
				       .kernel_part = kernel_part };
	entry->frames[0] = (__u32)word;
	index_insert(hash, INDEX_STACK | id);
	return id;
}
