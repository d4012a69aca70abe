/* SPDX-License-Identifier: BSD-2-Clause */
/* The running kernel: what it has, and questions that small BPF programs answer. */
#pragma once

#include "bpf/shared.h"
#include "symbols/symbols.h"

struct btf;

struct kernel {
	struct btf *btf;
	struct kernel_facts facts; /* but for the cgroup hierarchy */
	struct kernel_identity identity;
	bool has_rdonly_cast;
	bool preempt_rt;
	unsigned int nr_cpus; /* possible ones */
	struct inspect_bpf *inspect;
};

/* Fails, with cause and remedy, if this kernel or this user cannot trace locks. */
struct kernel *kernel_new(void);
void kernel_free(struct kernel *kernel);

/* Reports why the kernel refused to @what, and returns @err. */
int kernel_refused(int err, const char *what);

/* The hooks' clock. */
uint64_t kernel_now(struct kernel *kernel);

/* The 8 bytes at a kernel address, or 0 if there are none. */
uint64_t kernel_peek(struct kernel *kernel, uint64_t address);
