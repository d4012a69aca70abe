// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* Waits, from the kernel's two contention tracepoints. */
#include "bpf/waits/begin.h"
#include "bpf/waits/end.h"

SEC("tp_btf/contention_begin")
int lockstat_begin(__u64 *ctx)
{
	return begin_wait(ctx);
}

SEC("tp_btf/contention_end")
int lockstat_end(__u64 *ctx)
{
	return end_wait(ctx);
}

/* Empties the stack cache: the module may reuse text addresses, with different frame sizes. */
SEC("tp_btf/module_load")
int lockstat_module(__u64 *ctx)
{
	__sync_fetch_and_add(&stack_cache.generation, 1);
	return 0;
}
