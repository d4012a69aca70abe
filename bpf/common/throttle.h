/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The present level of the throttle, and what follows from it. See bpf/abi/throttle.h. */
#pragma once

#include "bpf/common/index.h"

/* A stack that takes longer was interrupted, or was copied for lack of rules, which soon stops. */
#define MAX_STACK_COST 20000

ARRAY_MAP(call_sites, struct call_site);

static __always_inline __u32 throttle(void)
{
	return READ_ONCE(control.throttle) & 31;
}

static __always_inline bool is_overloaded(void)
{
	return throttle() >= THROTTLE_OVERLOAD;
}

/* Whether user stacks are sampled just now. */
static __always_inline bool samples_stacks(void)
{
	return settings.throttle.limit && settings.user.nr_frames && throttle();
}

static __always_inline __u32 period_shift(void)
{
	return period_shift_at(throttle());
}

static __always_inline __u64 tick_after(__u64 time, __u32 shift)
{
	return next_tick(time, shift, settings.throttle.tick_seed);
}

/* NULL if there is no limit to keep. An interrupt can make the account lose an addition. */
static __always_inline struct cpu_state *accounting_cpu(void)
{
	return settings.throttle.limit ? array_at(&cpus, bpf_get_smp_processor_id()) : NULL;
}

static __always_inline void count_event(void)
{
	struct cpu_state *cpu = accounting_cpu();

	if (cpu)
		cpu->counters[COUNT_DETAILS_NS] += EVENT_COST;
}

/* The time to give to count_stack(). */
static __always_inline __u64 stack_start(void)
{
	return settings.throttle.limit ? bpf_ktime_get_ns() : 0;
}

/* Counts the time since @start as spent on a stack that a higher level could have saved. */
__noinline int count_stack(__u64 start)
{
	struct cpu_state *cpu = accounting_cpu();
	__u64 cost = cpu ? bpf_ktime_get_ns() - start : 0;

	if (!cpu)
		return 0;
	if (cost > MAX_STACK_COST)
		cost = MAX_STACK_COST;
	cpu->counters[COUNT_DETAILS_NS] += cost;
	cpu->account.stack_cost += cost / 16 - cpu->account.stack_cost / 16;
	return 0;
}

static __always_inline void count_saved_stack(void)
{
	struct cpu_state *cpu = accounting_cpu();

	if (cpu)
		cpu->counters[COUNT_SAVED_NS] += cpu->account.stack_cost;
}

static __always_inline struct call_site *call_site_at(__u32 index)
{
	return array_at(&call_sites,
			bpf_get_smp_processor_id() * NR_CALL_SITES + index % NR_CALL_SITES);
}

/* The waits of the busier of the present window and the one before. */
static __always_inline __u32 site_load(const struct call_site *site, __u32 window)
{
	if (site->window == window && site->last_count > site->count)
		return site->last_count;
	return window - site->window <= 1 ? site->count : 0;
}

/*
 * Counts a wait at the site that has @hash, and returns the site's index. It is one of two, and a
 * new site replaces the quieter one. A site that has had no waits for a window forgets its stack,
 * since user space may reuse the id.
 */
__noinline int call_site_count(__u64 hash, __u64 now)
{
	__u32 tag = hash >> 32, window = now >> QUOTA_WINDOW_SHIFT, index = hash % NR_CALL_SITES;
	struct call_site *site = call_site_at(index), *other = call_site_at(index ^ 1);

	if (!site || !other)
		return index;
	if (site->tag != tag &&
	    (other->tag == tag || site_load(other, window) < site_load(site, window))) {
		site = other;
		index ^= 1;
	}
	if (site->tag != tag || window - site->window > 1)
		*site = (struct call_site){ .tag = tag, .window = window };
	if (site->window != window) {
		site->window = window;
		site->last_count = site->count;
		site->count = 0;
	}
	site->count++;
	return index;
}

static __always_inline __u32 site_quota(void)
{
	return THROTTLED_QUOTA >> throttle();
}

static __always_inline bool site_is_busy(const struct call_site *site)
{
	return site->stack && site_load(site, site->window) > site_quota();
}
