// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/features.h"

#include <bpf/btf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/types.h"

#ifdef __x86_64__
#define IS_X86 true
#else
#define IS_X86 false
#endif

struct probe {
	long (*run)(const struct btf *btf, const struct probe *probe);
	const char *name, *member; /* the BTF type and member that @run looks for */
	const char *off_switch;	   /* "--debug NAME" turns the feature off */
	bool needs_no_btf;
};

static long has_function(const struct btf *btf, const struct probe *probe)
{
	return btf__find_by_name_kind(btf, probe->name, BTF_KIND_FUNC) > 0;
}

static long has_member(const struct btf *btf, const struct probe *probe)
{
	return type_member_offset(btf, probe->name, probe->member) >= 0;
}

/* 0 if there is no such tracepoint. */
static int count_arguments(const struct btf *btf, const char *tracepoint)
{
	int id = btf__find_by_name_kind(btf, tracepoint, BTF_KIND_TYPEDEF);
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;

	while (type && !btf_is_func_proto(type))
		type = btf__type_by_id(btf, type->type);
	return type ? btf_vlen(type) - 1 : 0;
}

static long has_tracepoint(const struct btf *btf, const struct probe *probe)
{
	return count_arguments(btf, probe->name) > 0;
}

/* The "success" argument is the last. Until 6.14 a cgroup's path came before it. */
static long find_success_argument(const struct btf *btf, const struct probe *probe)
{
	int nr = count_arguments(btf, probe->name);

	return nr == 3 || nr == 4 ? nr - 1 : 0;
}

/* On PREEMPT_RT a mutex is traced as an rt-mutex, which has a fast path even with lockdep. */
static long has_lockdep_mutexes(const struct btf *btf, const struct probe *probe)
{
	return has_member(btf, probe) && !feature_probe(FEATURE_PREEMPT_RT, btf);
}

long preempt_count_offset(const struct btf *btf)
{
	long count = type_percpu_offset(btf, "__preempt_count");
	long queue = type_percpu_offset(btf, "runqueues");
	long hot = count < 0 ? type_percpu_offset(btf, "pcpu_hot") : -1;

	/* From 6.2 to 6.14, x86 kept the preempt count in struct pcpu_hot. */
	if (hot >= 0)
		count = hot + type_member_offset(btf, "pcpu_hot", "preempt_count");
	if (count < 0 || queue < 0 || type_member_offset(btf, "cfs_rq", "rq") < 0)
		return 0;
	return count - queue;
}

static long find_hardirq_shift(const struct btf *btf, const struct probe *probe)
{
	if (!has_member(btf, probe) && !preempt_count_offset(btf))
		return 0;
	/* Kernels that count local_interrupt_disable() put that byte below the hardirq count. */
	return type_percpu_offset(btf, "local_interrupt_disable_state") >= 0 ? 24 : 16;
}

static long is_x86(const struct btf *btf, const struct probe *probe)
{
	return IS_X86;
}

static bool can_open_event(uint32_t type, uint64_t config, pid_t pid, int cpu)
{
	struct perf_event_attr attr = { .type = type, .size = sizeof(attr), .config = config };
	long fd = syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd >= 0 && !close((int)fd);
}

static long allows_perf_events(const struct btf *btf, const struct probe *probe)
{
	return can_open_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, -1, sched_getcpu());
}

static long has_pmu(const struct btf *btf, const struct probe *probe)
{
	return can_open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0, -1);
}

/* clang-format off */
static const struct probe probes[NR_FEATURES] = {
	/* 5.19 */
	[FEATURE_LOCK_TRACEPOINTS] = { .run = has_tracepoint, .name = "btf_trace_contention_begin", .off_switch = "no-lock-tracepoints" },
	/* 6.2, a35b9af4ec2c ("bpf: Add a kfunc for generic type cast") */
	[FEATURE_DIRECT_READS] = { .run = has_function, .name = "bpf_rdonly_cast", .off_switch = "no-direct-reads" },
	/* 6.13, a992d7a39791 ("mm/bpf: Add bpf_get_kmem_cache() kfunc") */
	[FEATURE_SLAB_KFUNC] = { .run = has_function, .name = "bpf_get_kmem_cache", .off_switch = "no-slab-kfunc" },
	/* CONFIG_MODULES */
	[FEATURE_MODULES] = { .run = has_tracepoint, .name = "btf_trace_module_load" },
	/* CONFIG_PREEMPT_RT */
	[FEATURE_PREEMPT_RT] = { .run = has_member, .name = "spinlock", .member = "lock" },
	/* CONFIG_SCHED_INFO */
	[FEATURE_RUN_DELAY] = { .run = has_member, .name = "sched_info", .member = "run_delay" },
	/* CONFIG_DEBUG_LOCK_ALLOC */
	[FEATURE_LOCKDEP_MUTEXES] = { .run = has_lockdep_mutexes, .name = "mutex", .member = "dep_map" },
	/* arm64 keeps the preempt count in struct thread_info. */
	[FEATURE_PREEMPT_COUNT] = { .run = find_hardirq_shift, .name = "thread_info", .member = "preempt",
		.off_switch = "no-preempt-count" },
	/* 7.2 */
	[FEATURE_RELEASE_TRACEPOINT] = { .run = has_tracepoint, .name = "btf_trace_contended_release",
		.off_switch = "no-release" },
	/* 5.11, 2b5067a8143e ("mm: mmap_lock: add tracepoints around lock acquisition") */
	[FEATURE_MMAP_TRACEPOINTS] = { .run = find_success_argument, .name = "btf_trace_mmap_lock_acquire_returned",
		.off_switch = "no-mmap-events" },
	/* 6.10, c82389947d90 ("tracing: Add sched_prepare_exec tracepoint") */
	[FEATURE_EXEC_TRACEPOINT] = { .run = has_tracepoint, .name = "btf_trace_sched_prepare_exec" },
	/* 6.15, 26f80681a09b ("sched: Add sched tracepoints for RV task model") */
	[FEATURE_RESUME_TRACEPOINT] = { .run = has_tracepoint, .name = "btf_trace_sched_exit_tp",
		.off_switch = "no-resume" },
	[FEATURE_SYSCALL_TRACEPOINTS] = { .run = has_tracepoint, .name = "btf_trace_sys_exit" },
	/*
	 * Relies on a call pushing its return address just above the callee's frame, without a
	 * pointer authentication signature.
	 */
	[FEATURE_STACK_CACHE] = { .run = is_x86, .needs_no_btf = true },
	[FEATURE_PERF_EVENTS] = { .run = allows_perf_events, .needs_no_btf = true },
	[FEATURE_PMU] = { .run = has_pmu, .off_switch = "no-pmu", .needs_no_btf = true },
	/* arm64's pseudo-NMIs cannot be detected from user space. */
	[FEATURE_PMU_NMIS] = { .run = is_x86, .needs_no_btf = true },
};
/* clang-format on */

int feature_switched_off_by(const char *name)
{
	for (int feature = 0; feature < NR_FEATURES; feature++)
		if (probes[feature].off_switch && !strcmp(probes[feature].off_switch, name))
			return feature;
	return -1;
}

bool feature_needs_btf(enum feature feature)
{
	return !probes[feature].needs_no_btf;
}

long feature_probe(enum feature feature, const struct btf *btf)
{
	return probes[feature].run(btf, &probes[feature]);
}
