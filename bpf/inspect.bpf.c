// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* Programs that are attached to nothing. User space runs them to ask the kernel a question. */
#include "memory.h"
#include "shared.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Only its operations are looked at. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} any_array SEC(".maps");

struct kernel_facts facts;
__u64 array_lookup_address;
__u64 answer;

SEC("raw_tp")
int lockstat_facts(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct bpf_map *map = (void *)as_scalar(&any_array, &answer);
	struct upid *upid;

	facts.stack_top = as_scalar((void *)bpf_task_pt_regs(task), &answer) -
			  (__u64)BPF_CORE_READ(task, stack);
	facts.pid_level = BPF_CORE_READ(pid, level);
	upid = (void *)pid + kernel_offset(struct pid, numbers) +
	       (__u64)facts.pid_level * bpf_core_type_size(struct upid);
	facts.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	/* The address of a known function tells how far KASLR has moved the kernel. */
	array_lookup_address = (__u64)BPF_CORE_READ(map, ops, map_lookup_elem);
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
