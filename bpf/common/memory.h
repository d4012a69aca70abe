/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Reading kernel memory at an address that has no verifier type. A faulting read returns 0. */
#pragma once

#include "bpf/common/kernel.h"

#ifdef HAVE_RDONLY_CAST
#include "bpf/common/state.h"

/* Since 6.2. The verifier turns the call into a move, leaving a plain, fault-protected load. */
extern void *bpf_rdonly_cast(const void *object, __u32 btf_id) __ksym;

static __always_inline __u64 peek(__u64 address)
{
	const struct range *word = bpf_rdonly_cast((void *)address, settings.kernel.range_type);

	return word->start;
}
#else
static __always_inline __u64 peek(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}
#endif

#define peek_field(address, type, field) peek((address) + kernel_offset(type, field))

/* The verifier restricts pointer arithmetic, but a pointer read back from a map is a scalar. */
static __always_inline __u64 as_scalar(const void *pointer, __u64 *map_word)
{
	WRITE_ONCE(*map_word, (__u64)pointer);
	return READ_ONCE(*map_word);
}

/* A tracepoint's argument as a scalar, whatever its type. */
static __always_inline __u64 argument(const __u64 *ctx, __u32 index)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), ctx + index);
	return word;
}

/*
 * User memory is copied to the stack: before 6.4, hardened usercopy takes a lock to check any other
 * vmalloc address. A page that is not present reads as 0.
 */
static __always_inline __u64 peek_user(__u64 address, __u32 size)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, size, (void *)address);
	return word;
}
