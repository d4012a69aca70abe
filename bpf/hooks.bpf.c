// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/*
 * These sources are one object, since they share their settings and most of their code, and since
 * libbpf reads the kernel's BTF again for each object that it loads.
 */
// NOLINTBEGIN(bugprone-suspicious-include)
#include "bpf/budget.bpf.c"
#include "bpf/holders.bpf.c"
#include "bpf/sampler.bpf.c"
#include "bpf/scheduler.bpf.c"
#include "bpf/tasks.bpf.c"
#include "bpf/user_stacks.bpf.c"
#include "bpf/waits.bpf.c"
// NOLINTEND(bugprone-suspicious-include)

char LICENSE[] SEC("license") = "Dual BSD/GPL";
