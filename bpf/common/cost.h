/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The hooks time a sample of their own runs. The kernel's BPF statistics would time every run,
 * which costs more than many of the hooks themselves.
 */
#pragma once

#include "bpf/common/state.h"

/* Any longer, and the run was interrupted. */
#define MAX_TIMED_RUN 20000

/* Returns the time if this run is to be timed, and else 0. */
static __always_inline __u64 cost_start(void)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());

	if (!cpu || likely(++cpu->untimed_runs < TIMED_RUN_PERIOD))
		return 0;
	cpu->untimed_runs = 0;
	return bpf_ktime_get_ns();
}

__noinline int cost_add(__u64 start)
{
	__u64 time = bpf_ktime_get_ns() - start;
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());

	if (cpu)
		cpu->counters[COUNT_TIMED_NS] += time < MAX_TIMED_RUN ? time : MAX_TIMED_RUN;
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
