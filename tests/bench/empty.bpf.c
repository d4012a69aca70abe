// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* The floor: what the kernel's statistics report for programs that do nothing. */
#include <linux/types.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

SEC("tp_btf/contention_begin")
int empty_begin(void *ctx)
{
	return 0;
}

SEC("tp_btf/contention_end")
int empty_end(void *ctx)
{
	return 0;
}

SEC("tp_btf/sched_switch")
int empty_switch(void *ctx)
{
	return 0;
}

SEC("tp_btf/sched_waking")
int empty_waking(void *ctx)
{
	return 0;
}
