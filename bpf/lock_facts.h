/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * What can be learned about a lock only while it is there: the object that holds it, and which file
 * or process that is. This runs once for each new row. User space turns the facts into a name.
 */
#pragma once

#include "task.h"

#define MAX_INODE_OBJECT 4096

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

/* The pipe that the system call's first argument is a descriptor of. Any other gives garbage. */
static __always_inline __u64 pipe_in_use(struct task_struct *task)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	__u32 fd = kernel_has(struct pt_regs, orig_x0) ? regs->orig_x0 : regs->di;
	__u64 file = peek((__u64)BPF_CORE_READ(task, files, fdt, fd) + fd * sizeof(void *));

	return peek_field(peek_field(file, struct file, f_inode), struct inode, i_pipe);
}

/* A pointer to the object proves its type, where its cache is a shared one. */
static __always_inline enum object_kind recognise_object(__u64 object)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (object == (__u64)BPF_CORE_READ(task, files))
		return OBJECT_FILES;
	if (object == (__u64)BPF_CORE_READ(task, fs))
		return OBJECT_FS;
	if (object == (__u64)BPF_CORE_READ(task, signal))
		return OBJECT_SIGNAL;
	return object == pipe_in_use(task) ? OBJECT_PIPE : OBJECT_UNKNOWN;
}

__noinline int kind_by_cache(__u64 cache)
{
	for (__u32 i = 0; i < MAX_KNOWN_CACHES && control.caches[i].address; i++)
		if (control.caches[i].address == cache)
			return control.caches[i].kind;
	return OBJECT_UNKNOWN;
}

/* Each file system wraps the inode in a structure of its own. An inode points to itself. */
static long find_inode(__u32 word, struct lock_facts **found)
{
	struct lock_facts *facts = *found;
	__u64 inode = facts->object + word * sizeof(__u64);

	if (peek_field(inode, struct inode, i_data.host) != inode)
		return 0;
	facts->inode = inode;
	return 1;
}

static __always_inline void describe_dentry(struct lock_facts *facts, __u64 dentry)
{
	facts->device =
		peek_field(peek_field(dentry, struct dentry, d_sb), struct super_block, s_dev);
	bpf_probe_read_kernel_str(facts->name, sizeof(facts->name),
				  (void *)peek_field(dentry, struct dentry, d_name.name));
}

static __always_inline void describe_inode(struct lock_facts *facts)
{
	__u32 size = peek_field(facts->cache, struct kmem_cache, object_size);
	__u32 spare = size - bpf_core_type_size(struct inode);
	struct lock_facts *found = facts;
	__u64 alias;

	if (spare < MAX_INODE_OBJECT)
		bpf_loop(spare / sizeof(__u64) + 1, find_inode, &found, 0);
	if (!facts->inode)
		return;
	alias = peek_field(facts->inode, struct inode, i_dentry);
	if (alias && kernel_has(struct dentry, d_alias))
		describe_dentry(facts, alias - kernel_offset(struct dentry, d_alias));
	else if (alias)
		describe_dentry(facts, alias - kernel_offset(struct dentry, d_u.d_alias));
	facts->device =
		peek_field(peek_field(facts->inode, struct inode, i_sb), struct super_block, s_dev);
	facts->number = peek_field(facts->inode, struct inode, i_ino);
}

static __always_inline void describe_mm(struct lock_facts *facts)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = (void *)facts->object;
	struct task_struct *leader = NULL;

	if (mm == BPF_CORE_READ(task, mm))
		leader = BPF_CORE_READ(task, group_leader);
	else if (kernel_has(struct mm_struct, owner))
		leader = BPF_CORE_READ(mm, owner, group_leader);
	if (!leader)
		return;
	facts->number = task_local_pid(leader);
	BPF_CORE_READ_STR_INTO(&facts->name, leader, comm);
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
	if (facts->kind == OBJECT_INODE)
		describe_inode(facts);
	else if (facts->kind == OBJECT_DENTRY)
		describe_dentry(facts, facts->object);
	else if (facts->kind == OBJECT_FILE)
		describe_dentry(facts, peek_field(facts->object, struct file, f_path.dentry));
	else if (facts->kind == OBJECT_MM)
		describe_mm(facts);
	return 0;
}
