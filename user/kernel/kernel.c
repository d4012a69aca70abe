// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "inspect.skel.h"
#include "kernel/distributions.h"
#include "kernel/privileges.h"
#include "kernel/types.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	if (level == LIBBPF_DEBUG || !log_enabled(LOG_DEBUG))
		return 0;
	return vfprintf(stderr, format, args);
}

/* Lockdown disables the helpers that read kernel memory, and the verifier then returns EINVAL. */
static bool is_locked_down(void)
{
	const struct bpf_insn read_nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual BSD/GPL", read_nothing,
			       ARRAY_SIZE(read_nothing), NULL);

	if (fd >= 0)
		close(fd);
	return fd == -EINVAL;
}

const char *kernel_remedy(int err)
{
	switch (err) {
	case -EMFILE:
	case -ENFILE:
		return "Raise the hard limit on open files (ulimit -Hn)";
	case -EPERM:
		return "The capabilities are there, so a user namespace, seccomp, lockdown or a security module forbids it. Run as root on the host";
	case -ENOMEM:
	case -E2BIG:
		return "Use a smaller -M or --max-stack, or raise the memory limit";
	case -ENOSYS:
		return "Use a kernel with CONFIG_BPF_SYSCALL=y";
	default:
		return "Run with -vv for libbpf's and the verifier's account";
	}
}

int kernel_refused(int err, const char *what)
{
	if (err != -EMFILE && err != -ENFILE && !privileges_allow_tracing())
		return fail(
			err,
			"cannot %s: not permitted. Run as root, or grant CAP_BPF and CAP_PERFMON (and CAP_SYSLOG for names)",
			what);
	if (err == -EINVAL && is_locked_down())
		return fail(
			err,
			"cannot %s: kernel lockdown forbids reading kernel memory. Boot with lockdown=integrity in place of confidentiality",
			what);
	return fail(err, "cannot %s: %s. %s", what, strerror(-err), kernel_remedy(err));
}

const struct btf *kernel_types(struct kernel *kernel)
{
	if (!kernel->btf)
		kernel->btf = btf__parse_raw(KERNEL_BTF);
	if (!kernel->btf)
		error_raise(
			-errno,
			"cannot read the kernel's BTF from " KERNEL_BTF
			": %m. Mount /sys, and use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
	return kernel->btf;
}

void kernel_drop_types(struct kernel *kernel)
{
	if (kernel->types_in_use)
		return;
	btf__free(kernel->btf);
	kernel->btf = NULL;
	malloc_trim(0);
}

static void probe(struct kernel *kernel, enum feature feature)
{
	const struct btf *btf = feature_needs_btf(feature) ? kernel_types(kernel) : NULL;

	if (btf || !feature_needs_btf(feature))
		kernel->features[feature] = feature_probe(feature, btf);
	kernel->probed |= FEATURE_BIT(feature);
}

long kernel_feature(struct kernel *kernel, enum feature feature)
{
	if (!(kernel->probed & FEATURE_BIT(feature)))
		probe(kernel, feature);
	return (long)event_log_number(kernel->log, RECORD_FEATURE, feature,
				      kernel->features[feature]);
}

static int read_btf(struct kernel *kernel)
{
	/* These are needed while tracing, when the BTF may have been dropped. */
	static const enum feature early[] = { FEATURE_MODULES, FEATURE_PREEMPT_RT,
					      FEATURE_RUN_DELAY, FEATURE_LOCKDEP_MUTEXES };

	if (!kernel_types(kernel))
		return -ENOENT;
	if (!kernel_feature(kernel, FEATURE_LOCK_TRACEPOINTS))
		return fail(
			-ENOENT,
			"this kernel has no lock:contention_begin tracepoint, which came with Linux 5.19. %s",
			newer_kernel_remedy());
	for (size_t i = 0; i < ARRAY_SIZE(early); i++)
		kernel_feature(kernel, early[i]);
	return 0;
}

static int run_program(const struct bpf_program *program, __u64 argument)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));

	return bpf_prog_test_run_opts(bpf_program__fd(program), &run);
}

static uint64_t peek_member(struct kernel *kernel, uint64_t address, struct type structure,
			    const char *member)
{
	return kernel_peek(kernel, address + type_member(structure, member, NULL));
}

static struct type member_type(struct type structure, const char *member)
{
	type_member(structure, member, &structure);
	return structure;
}

/* Finds types through members where it can, because each search by name scans most of the BTF. */
static void follow_roots(struct kernel *kernel)
{
	const struct inspect_bpf__bss *roots = kernel->inspect->bss;
	const struct type task = type_named(kernel->btf, "task_struct");
	const struct type pid = type_pointee(member_type(task, "thread_pid"));
	const struct type map = type_named(kernel->btf, "bpf_map");
	const struct type map_ops = type_pointee(member_type(map, "ops"));
	const long upid_size = type_size(member_type(pid, "numbers[]"));
	uint64_t own_pid = peek_member(kernel, roots->own_task, task, "thread_pid");
	struct kernel_facts *facts = &kernel->facts;
	uint64_t ops;

	kernel->pid_offset = type_member(task, "pid", NULL);
	kernel->exit_state_offset = type_member(task, "exit_state", NULL);
	facts->stack_top =
		roots->own_registers - peek_member(kernel, roots->own_task, task, "stack");
	facts->pid_level = peek_member(kernel, own_pid, pid, "level");
	facts->pid_namespace =
		peek_member(kernel, own_pid + facts->pid_level * upid_size, pid, "numbers[].ns");
	ops = peek_member(kernel, roots->array_map, map, "ops");
	kernel->identity.anchor = peek_member(kernel, ops, map_ops, "map_lookup_elem");
}

int kernel_inspect(struct kernel *kernel)
{
	int err, nr_cpus = libbpf_num_possible_cpus();

	if (nr_cpus < 0)
		return fail(nr_cpus, "cannot count the CPUs: %s. Mount /sys", strerror(-nr_cpus));
	kernel->nr_cpus = nr_cpus;

	kernel->inspect = inspect_bpf__open_and_load();
	err = kernel->inspect ? run_program(kernel->inspect->progs.lockstat_roots, 0) : -errno;
	if (err)
		return kernel_refused(err, "load BPF programs");
	follow_roots(kernel);
	kernel->facts.hardirq_shift = kernel_feature(kernel, FEATURE_PREEMPT_COUNT);
	kernel->facts.preempt_count = preempt_count_offset(kernel->btf);
	kernel->facts.range_type = type_named(kernel->btf, "range").id;
	kernel->identity.build_id = running_build_id(NULL);
	return 0;
}

struct kernel *kernel_new(uint32_t off)
{
	struct kernel *kernel = xcalloc(1, sizeof(*kernel));

	kernel->probed = off;
	libbpf_set_print(print_libbpf);
	if (read_btf(kernel)) {
		kernel_free(kernel);
		return NULL;
	}
	return kernel;
}

struct kernel *kernel_replayed(struct event_log *log)
{
	struct kernel *kernel = xcalloc(1, sizeof(*kernel));

	kernel->probed = UINT32_MAX;
	kernel->log = log;
	return kernel;
}

void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	event_log_free(kernel->log);
	inspect_bpf__destroy(kernel->inspect);
	btf__free(kernel->btf);
	free(kernel);
}

/* 0 if the program fails. */
static uint64_t answer_of(const struct kernel *kernel, const struct bpf_program *program,
			  __u64 argument)
{
	return run_program(program, argument) ? 0 : kernel->inspect->bss->answer;
}

uint64_t kernel_now(struct kernel *kernel)
{
	const struct inspect_bpf *inspect = kernel->inspect;

	return event_log_clock(kernel->log,
			       inspect ? answer_of(kernel, inspect->progs.lockstat_now, 0) : 0);
}

/* Reads for naming locks are not logged, because an event log stores the resulting names. */
static uint64_t view_peek(void *context, uint64_t address)
{
	const struct kernel *kernel = context;

	return answer_of(kernel, kernel->inspect->progs.lockstat_peek, address);
}

uint64_t kernel_peek(struct kernel *kernel, uint64_t address)
{
	return event_log_number(kernel->log, RECORD_KERNEL_WORD, address,
				kernel->inspect ? view_peek(kernel, address) : 0);
}

bool kernel_task_is_alive(struct kernel *kernel, uint64_t address, uint32_t tid)
{
	return (uint32_t)kernel_peek(kernel, address + kernel->pid_offset) == tid &&
	       !(uint32_t)kernel_peek(kernel, address + kernel->exit_state_offset);
}

uint64_t kernel_callee(struct kernel *kernel, uint64_t return_address)
{
#ifdef __aarch64__
	uint32_t instruction = kernel_peek(kernel, return_address - 4);

	if (instruction >> 26 != 0x25) /* bl */
		return 0;
	return return_address - 4 + (int32_t)(instruction << 6) / 16;
#else
	uint64_t bytes = kernel_peek(kernel, return_address - 5);

	if ((uint8_t)bytes != 0xe8) /* call rel32 */
		return 0;
	return return_address + (int32_t)(bytes >> 8);
#endif
}

static uint64_t view_percpu(void *context, unsigned int cpu)
{
	const struct kernel *kernel = context;

	return answer_of(kernel, kernel->inspect->progs.lockstat_percpu, cpu);
}

int kernel_view(struct kernel *kernel, struct memory_view *view)
{
	kernel->types_in_use = true;
	*view = (struct memory_view){
		.peek = view_peek,
		.percpu = view_percpu,
		.context = kernel,
		.btf = kernel_types(kernel),
		.task = kernel->inspect->bss->own_task,
		.nr_cpus = kernel->nr_cpus,
	};
	return view->btf ? 0 : -ENOENT;
}
