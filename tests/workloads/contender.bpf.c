// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/*
 * A BPF function that waits for a lock. It does not use a hash map's bucket lock, which since 6.15
 * fires no tracepoint with only two CPUs contending.
 */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct counter {
	struct bpf_spin_lock lock;
	__u32 runs;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct counter);
} counters SEC(".maps");

__noinline int contend_for_a_counter(void)
{
	struct counter *counter = bpf_map_lookup_elem(&counters, &(__u32){ 0 });

	if (!counter)
		return 0;
	bpf_spin_lock(&counter->lock);
	counter->runs++;
	bpf_spin_unlock(&counter->lock);
	return 0;
}

SEC("tc")
int contender(void *ctx)
{
	return contend_for_a_counter();
}
