/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * A lock-free index from a 64-bit hash to a stack or row. A slot is one word that holds the upper
 * 40 bits of the hash and an id. The compare-and-swap in index_insert() publishes it after the
 * entry has been written; user space reads a row only once it has sums. Two CPUs may insert the
 * same key at once; user space merges the duplicates. Any CPU writes here, but only for a new key.
 */
#pragma once

#include "bpf/abi/hash.h"
#include "bpf/common/state.h"

#define INDEX_PROBES 64

ARRAY_MAP(index_slots, __u64);
ARRAY_MAP(free_ids, __u64); /* a circular free list per pool, filled by user space; 0 is empty */

static __always_inline __u64 *index_slot(__u64 hash, __u32 probe)
{
	return array_at(&index_slots, (hash + probe) & (settings.nr_index_slots - 1));
}

static __always_inline bool index_matches(__u64 word, __u64 hash)
{
	return !((word ^ hash) >> INDEX_ID_BITS);
}

__noinline int index_search(__u64 hash)
{
	for (__u32 i = 1; i < INDEX_PROBES; i++) {
		const __u64 *slot = index_slot(hash, i);
		__u64 word = slot ? READ_ONCE(*slot) : 0;

		if (!word || index_matches(word, hash))
			return word & INDEX_ID_MASK;
	}
	return 0;
}

/* Returns the id, or 0. */
static __always_inline __u32 index_find(__u64 hash)
{
	const __u64 *slot = index_slot(hash, 0);
	__u64 word = slot ? READ_ONCE(*slot) : 0;

	if (likely(index_matches(word, hash)) || !word)
		return word & INDEX_ID_MASK;
	return index_search(hash);
}

/*
 * Replaces any entry with the same hash. If no slot is free, @id is still valid for the current
 * wait, but later lookups will not find it.
 */
__noinline int index_insert(__u64 hash, __u32 id)
{
	for (__u32 i = 0; i < INDEX_PROBES; i++) {
		__u64 *slot = index_slot(hash, i);
		__u64 old = slot ? READ_ONCE(*slot) : 0;

		if (slot && (!old || index_matches(old, hash)) &&
		    __sync_val_compare_and_swap(slot, old, (hash & ~INDEX_ID_MASK) | id) == old)
			break;
	}
	return 0;
}

/*
 * Returns 0 if the free list is empty. The exchange pairs with the release in close_pool(), in
 * user/sources/waits/reclaim.c. An id is freed at least 900 ms after it has left the index, which
 * outlasts any hook that had already found it.
 */
static __always_inline __u32 take_free_id(enum id_pool pool)
{
	__u32 size = pool_size(&settings, pool), first = pool_start(&settings, pool);
	__u64 *free_id = array_at(&free_ids, first + READ_ONCE(usage.reused[pool]) % size);

	if (!free_id || !READ_ONCE(*free_id))
		return 0;
	free_id = array_at(&free_ids, first + __sync_fetch_and_add(&usage.reused[pool], 1) % size);
	return free_id ? __sync_lock_test_and_set(free_id, 0) : 0;
}

/*
 * Tries the free list first, so that user space maps and scans only as much of a table as was ever
 * in use at once. Returns 0 if no id is left. Once a table is full, its counters are only read.
 */
static __always_inline __u32 take_id(enum id_pool pool)
{
	__u32 size = pool_size(&settings, pool), id = settings.reuses_ids ? take_free_id(pool) : 0;

	if (id || READ_ONCE(usage.fresh[pool]) >= size)
		return id;
	id = __sync_fetch_and_add(&usage.fresh[pool], 1) + 1;
	return id <= size ? id : 0;
}
