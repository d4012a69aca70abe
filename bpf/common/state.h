/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The settings and the per-CPU state that every part of the hooks uses. */
#pragma once

#include "bpf/abi/maps.h"
#include "bpf/common/kernel.h"

/*
 * Every map is a preallocated array: a hook may run under a raw spinlock with interrupts off, so it
 * must neither lock nor allocate. User space sets the sizes, and reads the maps through mmap.
 * Unless a table is full, waits on different locks write no cache line that all CPUs share.
 */
#define ARRAY_MAP(name, value_type)                     \
	struct {                                        \
		__uint(type, BPF_MAP_TYPE_ARRAY);       \
		__uint(map_flags, BPF_F_MMAPABLE);      \
		__uint(max_entries, 1);                 \
		__uint(key_size, sizeof(__u32));        \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

/* In .rodata, so it shares no cache line with anything that the hooks write. */
const volatile struct settings settings;
struct control control;
struct usage usage;

ARRAY_MAP(cpus, struct cpu_state);

static __always_inline void *array_at(void *map, __u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline __u8 wait_kind_of(__u32 flags)
{
	return settings.kinds_by_flags[flags & LOCK_FLAGS];
}

static __always_inline bool kind_is_in(__u32 kind, __u64 set)
{
	return set >> kind % MAX_WAIT_KINDS & 1;
}

/* Whether this kind of wait is seen only as a sleep; see bpf/abi/sleeps.h. */
static __always_inline bool is_sleep(__u32 kind)
{
	return traces_sleeps(&settings) &&
	       kind_is_in(kind, settings.kinds.user | settings.kinds.other);
}

static __always_inline bool tracks_holders(void)
{
	return settings.holders.nr_entries;
}

/* Atomic, since one hook can interrupt the other. */
static __always_inline void count(struct cpu_state *cpu, enum counter counter, __u64 n)
{
	if (unlikely(n))
		__sync_fetch_and_add(&cpu->counters[counter], n);
}
