// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* Waits, from the kernel's two contention tracepoints. */
#include "bpf/common/cost.h"
#include "bpf/waits/begin.h"
#include "bpf/waits/end.h"

TIMED_HOOK(lockstat_begin, "contention_begin")
{
	begin_wait(ctx);
}

TIMED_HOOK(lockstat_end, "contention_end")
{
	end_wait(ctx);
}

/* Empties the stack cache: the module may reuse text addresses, with different frame sizes. */
SEC("tp_btf/module_load")
int lockstat_module(__u64 *ctx)
{
	__sync_fetch_and_add(&stack_cache.generation, 1);
	return 0;
}
