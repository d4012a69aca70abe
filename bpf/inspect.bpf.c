// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/*
 * Programs that are never attached. User space runs them with BPF_PROG_TEST_RUN to query the
 * kernel. They avoid CO-RE, which would make libbpf read the kernel's BTF once more.
 */
#include "bpf/common/memory.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Only their addresses matter. */
#define ADDRESS_MAP(name, map_type)     \
	struct {                        \
		__uint(type, map_type); \
		__uint(max_entries, 1); \
		__type(key, __u32);     \
		__type(value, __u32);   \
	} name SEC(".maps")

ADDRESS_MAP(any_array, BPF_MAP_TYPE_ARRAY);
ADDRESS_MAP(any_percpu, BPF_MAP_TYPE_PERCPU_ARRAY);

__u64 answer, own_task, own_registers, array_map;

/* Kernel addresses from which user space starts to follow pointers. */
SEC("raw_tp")
int lockstat_roots(void *ctx)
{
	own_task = bpf_get_current_task();
	own_registers = bpf_task_pt_regs(bpf_get_current_task_btf());
	array_map = (__u64)&any_array;
	return 0;
}

/* The hooks' clock, which a time namespace does not shift. */
SEC("raw_tp")
int lockstat_now(void *ctx)
{
	answer = bpf_ktime_get_ns();
	return 0;
}

SEC("raw_tp")
int lockstat_peek(__u64 *ctx)
{
	answer = peek(ctx[0]);
	return 0;
}

/*
 * The address of one CPU's copy of a per-CPU value. The offset between two CPUs' copies is the same
 * for all such values.
 */
SEC("raw_tp")
int lockstat_percpu(__u64 *ctx)
{
	__u32 key = 0;

	answer = (__u64)bpf_map_lookup_percpu_elem(&any_percpu, &key, ctx[0]);
	return 0;
}
