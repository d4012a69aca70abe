/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * What can be learned about a lock only while it exists: the object that contains it, and which
 * file or process that is. This runs once for each new row. User space turns the facts into a name.
 */
#pragma once

#include "bpf/waits/instances.h"

ARRAY_MAP(lock_facts, struct lock_facts); /* by row */

#ifdef HAVE_GET_KMEM_CACHE
extern struct kmem_cache *bpf_get_kmem_cache(__u64 address) __ksym;
#endif

static __always_inline void find_object(struct lock_facts *facts, __u64 lock)
{
	const struct page_layout *layout = &control.pages;
	__u64 page = page_of(layout, lock), head, slab;
	__u32 size;

	if (!layout->origin)
		return;
	head = page_head(page, peek(page + layout->head_offset));
#ifdef HAVE_GET_KMEM_CACHE
	as_scalar(bpf_get_kmem_cache(lock), &facts->cache);
#else
	if ((peek(head + layout->slab_offset) & layout->slab_mask) == layout->slab_value)
		facts->cache = peek(head + layout->cache_offset);
#endif
	if (!facts->cache || !kernel_has(struct kmem_cache, red_left_pad))
		return;
	/*
	 * The kfunc does not say where the slab starts, and slabs of one cache can differ in size.
	 */
	slab = (lock >> layout->shift) - (page - head) / layout->size;
	slab <<= layout->shift;
	slab += (__u32)peek_field(facts->cache, struct kmem_cache, red_left_pad);
	size = peek_field(facts->cache, struct kmem_cache, size);
	facts->object = size ? lock - (lock - slab) % size : 0;
}

/* The pipe whose descriptor is the syscall's first argument. Any other argument gives garbage. */
static __always_inline __u64 pipe_in_use(struct task_struct *task)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	__u32 fd = kernel_has(struct pt_regs, orig_x0) ? regs->orig_x0 : regs->di;
	__u64 file = peek((__u64)BPF_CORE_READ(task, files, fdt, fd) + fd * sizeof(void *));

	return peek_field(peek_field(file, struct file, f_inode), struct inode, i_pipe);
}

/* A qdisc keeps a copy of its class's dequeue function. */
static __always_inline bool is_qdisc(__u64 object)
{
	__u64 dequeue = peek_field(object, struct Qdisc, dequeue);
	__u64 ops = peek_field(object, struct Qdisc, ops);

	return dequeue && dequeue == peek_field(ops, struct Qdisc_ops, dequeue) &&
	       qdisc_device(object);
}

/* For objects in shared slab caches, where only a known pointer can prove the type. */
static __always_inline enum object_kind recognise_object(__u64 object)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (object == (__u64)BPF_CORE_READ(task, files))
		return OBJECT_FILES;
	if (object == (__u64)BPF_CORE_READ(task, fs))
		return OBJECT_FS;
	if (object == (__u64)BPF_CORE_READ(task, signal))
		return OBJECT_SIGNAL;
	if (object == pipe_in_use(task))
		return OBJECT_PIPE;
	if (object ==
	    peek_field(peek_field(object, struct super_block, s_root), struct dentry, d_sb))
		return OBJECT_SUPER_BLOCK;
	return is_qdisc(object) ? OBJECT_QDISC : OBJECT_UNKNOWN;
}

__noinline int kind_by_cache(__u64 cache)
{
	for (__u32 i = 0; i < MAX_KNOWN_CACHES && control.caches[i].address; i++)
		if (control.caches[i].address == cache)
			return control.caches[i].kind;
	return OBJECT_UNKNOWN;
}

__noinline __u64 lock_incarnation(const struct lock_facts *facts)
{
	return facts ? incarnation_of(facts) : 0;
}

/* @facts must be all zeroes. */
__noinline int lock_facts_gather(struct lock_facts *facts, __u64 lock)
{
	if (!facts)
		return 0;
	find_object(facts, lock);
	if (!facts->object)
		return 0;
	facts->kind = kind_by_cache(facts->cache) ?: recognise_object(facts->object);
	describe_object(facts);
	facts->incarnation = lock_incarnation(facts);
	return 0;
}

/* Whether the row's object has been freed, and another one now has its address. */
static __always_inline bool lock_was_reused(__u32 row)
{
	const struct lock_facts *facts = array_at(&lock_facts, row);

	return facts && facts->incarnation && facts->incarnation != lock_incarnation(facts);
}
