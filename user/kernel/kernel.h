/* SPDX-License-Identifier: BSD-2-Clause */
/* The running kernel: its features, and queries that small BPF programs answer. */
#pragma once

#include "bpf/abi/maps.h"
#include "kernel/build_id.h"
#include "kernel/features.h"
#include "kernel/memory_view.h"
#include "eventlog/event_log.h"

struct btf;

struct kernel {
	struct btf *btf; /* see kernel_types() */
	bool types_in_use;
	struct kernel_facts facts; /* all but cgroup_subsys */
	struct kernel_identity identity;
	long features[NR_FEATURES];
	uint32_t probed;		    /* FEATURE_BIT()s */
	long pid_offset, exit_state_offset; /* in a task_struct */
	unsigned int nr_cpus;		    /* possible CPUs */
	struct inspect_bpf *inspect;	    /* NULL in a replay */
	struct event_log *log;		    /* owned; NULL unless one is written or replayed */
};

/*
 * Fails if this kernel cannot trace locks. Needs no privilege. The features in @off are treated as
 * missing.
 */
struct kernel *kernel_new(uint32_t off);
/* Replays the kernel on which @log was written, without its BTF. Takes ownership of @log. */
struct kernel *kernel_replayed(struct event_log *log);
void kernel_free(struct kernel *kernel);

/* The result of the feature's probe, cached. A first call after kernel_drop_types() is slow. */
long kernel_feature(struct kernel *kernel, enum feature feature);

/*
 * Fails if this user cannot load BPF programs. Call it before using kernel->facts, kernel->identity
 * or the queries below.
 */
int kernel_inspect(struct kernel *kernel);

/* The kernel's BTF, or NULL. It takes megabytes, so it can be dropped and read again on demand. */
const struct btf *kernel_types(struct kernel *kernel);
void kernel_drop_types(struct kernel *kernel);

/* Reports why the kernel refused to @what, and returns @err. */
int kernel_refused(int err, const char *what);

/* Advice on @err from bpf(), for a user who already has the capabilities. */
const char *kernel_remedy(int err);

/* The hooks' clock. */
uint64_t kernel_now(struct kernel *kernel);

/* The 8 bytes at a kernel address, or 0 if it cannot be read. */
uint64_t kernel_peek(struct kernel *kernel, uint64_t address);

/* Whether the task_struct at @address belongs to task @tid, and that task has not exited. */
bool kernel_task_is_alive(struct kernel *kernel, uint64_t address, uint32_t tid);

/* The target of the call before @return_address, or 0 if it is not a direct call. */
uint64_t kernel_callee(struct kernel *kernel, uint64_t return_address);

/* Sets up @view for naming locks. After this, kernel_drop_types() does nothing. */
int kernel_view(struct kernel *kernel, struct memory_view *view);
