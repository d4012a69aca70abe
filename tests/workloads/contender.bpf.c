// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* A BPF function that waits for a lock: each run updates one entry of a hash map. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, __u32);
} entries SEC(".maps");

__noinline int contend_for_a_bucket(void)
{
	__u32 zero = 0;

	return bpf_map_update_elem(&entries, &zero, &zero, BPF_ANY) != 0;
}

SEC("socket")
int contender(void *ctx)
{
	return contend_for_a_bucket();
}
