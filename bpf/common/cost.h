/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The hooks time a sample of their own runs, and raise the throttle if they cost too much. The
 * kernel's BPF statistics would time every run, which costs more than many of the hooks themselves.
 */
#pragma once

#include "bpf/common/throttle.h"

/* Any longer, and the run was interrupted. A run that copies a user stack can take much longer. */
#define MAX_TIMED_RUN (settings.user.nr_frames ? 200000 : 20000)

/* The nanoseconds by which a CPU may exceed its allowance in a burst. */
#define MAX_DEBT 2000000

/* Returns the time if this run is to be timed, and else 0. */
static __always_inline __u64 cost_start(void)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());

	if (!cpu || likely(++cpu->untimed_runs < settings.throttle.timed_run_period))
		return 0;
	cpu->untimed_runs = 0;
	return bpf_ktime_get_ns();
}

static __always_inline __u64 next_debt(__u64 debt, __u64 cost, __u64 elapsed, __u32 share)
{
	__u64 allowed = (elapsed >> SHARE_SHIFT / 2) * share >> SHARE_SHIFT / 2;

	if (debt + cost < allowed)
		return 0;
	debt += cost - allowed;
	return debt < MAX_DEBT ? debt : MAX_DEBT;
}

/*
 * Each CPU decides by itself, so that a program that runs on two CPUs of many is not slowed by more
 * than the limit. User space could not do it in time: it may be reading symbols, or lack a CPU.
 */
static __always_inline void settle_account(struct cpu_state *cpu, __u64 cost, __u64 now)
{
	__u64 details = cpu->counters[COUNT_DETAILS_NS], elapsed = now - cpu->account.settled_at;
	struct cost_account *account = &cpu->account;
	__u32 level = throttle();

	account->debt = next_debt(account->debt, cost, elapsed, READ_ONCE(control.allowance));
	account->details_debt = next_debt(account->details_debt, details - account->details_then,
					  elapsed, settings.throttle.limit / DETAILS_DIVISOR);
	account->settled_at = now;
	account->details_then = details;
	/* Whichever CPU has raised the level, the new one gets some time to show its effect. */
	if (level > account->level && account->details_debt > MAX_DEBT / 2)
		account->details_debt = MAX_DEBT / 2;
	account->level = level;
	if (account->debt < MAX_DEBT || account->details_debt < MAX_DEBT || level >= MAX_THROTTLE)
		return;
	__sync_val_compare_and_swap(&control.throttle, level, level + 1);
}

__noinline int cost_add(__u64 start)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	__u64 now = bpf_ktime_get_ns(), cost = now - start;

	if (!cpu)
		return 0;
	cost = (cost < MAX_TIMED_RUN ? cost : MAX_TIMED_RUN) * settings.throttle.timed_run_period;
	cpu->counters[COUNT_HOOKS_NS] += cost;
	if (settings.throttle.limit)
		settle_account(cpu, cost, now);
	return 0;
}

/* Defines a program on a tracepoint. Its body follows, and has the context as @ctx. */
#define TIMED_HOOK(name, tracepoint)                        \
	static __always_inline void name##_run(__u64 *ctx); \
	SEC("tp_btf/" tracepoint) int name(__u64 *ctx)      \
	{                                                   \
		__u64 start = cost_start();                 \
                                                            \
		name##_run(ctx);                            \
		if (unlikely(start))                        \
			cost_add(start);                    \
		return 0;                                   \
	}                                                   \
	static __always_inline void name##_run(__u64 *ctx)
