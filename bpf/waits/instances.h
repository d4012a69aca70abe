/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Which file, process or device an object is, and whether its address has been reused. */
#pragma once

#include "bpf/common/index.h"
#include "bpf/common/task.h"

#define MAX_INODE_OBJECT 4096
#define INCARNATION_SEED 0x494e4341524e4154ULL

/* Inode numbers are reused immediately, but with a different generation. */
static __always_inline __u64 hash_inode(__u64 inode)
{
	__u64 hash = hash_mix(INCARNATION_SEED, peek_field(inode, struct inode, i_sb));

	hash = hash_mix(hash, peek_field(inode, struct inode, i_ino));
	return hash_mix(hash, (__u32)peek_field(inode, struct inode, i_generation));
}

/* A dentry is identified by its directory and name, whichever file has that name now. */
static __always_inline __u64 hash_dentry(__u64 dentry)
{
	__u64 parent = peek_field(dentry, struct dentry, d_parent);

	return hash_mix(hash_inode(peek_field(parent, struct dentry, d_inode)),
			peek_field(dentry, struct dentry, d_name.hash_len));
}

static __always_inline __u64 qdisc_device(__u64 qdisc)
{
	return peek_field(peek_field(qdisc, struct Qdisc, dev_queue), struct netdev_queue, dev);
}

/* Identifies the object now at that address. Returns 0 for kinds shown without an instance. */
static __always_inline __u64 incarnation_of(const struct lock_facts *facts)
{
	__u64 object = facts->object;

	switch (facts->kind) {
	case OBJECT_INODE:
		return facts->inode ? hash_inode(facts->inode) : 0;
	case OBJECT_DENTRY:
		return hash_dentry(object);
	case OBJECT_FILE:
		return hash_mix(hash_inode(peek_field(object, struct file, f_inode)),
				hash_dentry(peek_field(object, struct file, f_path.dentry)));
	case OBJECT_MM:
		/* The TLB code keeps an id that no earlier mm had, so use that. */
		if (kernel_has(struct mm_struct, context.ctx_id))
			return peek_field(object, struct mm_struct, context.ctx_id);
		if (kernel_has(struct mm_struct, context.id))
			return peek_field(object, struct mm_struct, context.id);
		return 0;
	case OBJECT_QDISC:
		return hash_mix(peek_field(qdisc_device(object), struct net_device, name),
				peek_field(qdisc_device(object), struct net_device, ifindex) << 32 |
					(__u32)peek_field(object, struct Qdisc, handle));
	case OBJECT_SUPER_BLOCK:
		return hash_mix(peek_field(object, struct super_block, s_type),
				(__u32)peek_field(object, struct super_block, s_dev));
	default:
		return 0;
	}
}

struct path_walk {
	struct lock_facts *facts;
	__u64 dentry, next_byte;
};

/* One byte at a time: the verifier cannot track several strings packed into one buffer. */
static long copy_path_byte(__u64 i, struct path_walk *walk)
{
	struct lock_facts *facts = walk->facts;
	__u64 parent, super;

	if (i >= sizeof(facts->names))
		return 1;
	bpf_probe_read_kernel(&facts->names[i], 1, (void *)walk->next_byte++);
	if (facts->names[i])
		return 0;
	parent = peek_field(walk->dentry, struct dentry, d_parent);
	if (parent == peek_field(parent, struct dentry, d_parent)) {
		super = peek_field(parent, struct dentry, d_sb);
		facts->is_rooted = parent == peek_field(super, struct super_block, s_root);
		return 1;
	}
	walk->dentry = parent;
	walk->next_byte = peek_field(parent, struct dentry, d_name.name);
	return 0;
}

static __always_inline void describe_dentry(struct lock_facts *facts, __u64 dentry)
{
	struct path_walk walk = { facts, dentry, peek_field(dentry, struct dentry, d_name.name) };

	facts->device =
		peek_field(peek_field(dentry, struct dentry, d_sb), struct super_block, s_dev);
	bpf_loop(sizeof(facts->names), copy_path_byte, &walk, 0);
}

/* Each file system embeds the inode in its own structure. i_data.host points back to the inode. */
static long find_inode(__u32 word, struct lock_facts **found)
{
	struct lock_facts *facts = *found;
	__u64 inode = facts->object + word * sizeof(__u64);

	if (peek_field(inode, struct inode, i_data.host) != inode)
		return 0;
	facts->inode = inode;
	return 1;
}

/* Returns one of the inode's dentries, or 0. */
static __always_inline __u64 describe_inode(struct lock_facts *facts, __u64 inode)
{
	__u64 alias = peek_field(inode, struct inode, i_dentry);

	facts->device =
		peek_field(peek_field(inode, struct inode, i_sb), struct super_block, s_dev);
	facts->number = peek_field(inode, struct inode, i_ino);
	if (!alias)
		return 0;
	if (kernel_has(struct dentry, d_alias))
		return alias - kernel_offset(struct dentry, d_alias);
	return alias - kernel_offset(struct dentry, d_u.d_alias);
}

static __always_inline __u64 describe_embedded_inode(struct lock_facts *facts)
{
	__u32 size = peek_field(facts->cache, struct kmem_cache, object_size);
	__u32 extra = size - bpf_core_type_size(struct inode);
	struct lock_facts *found = facts;

	if (extra < MAX_INODE_OBJECT)
		bpf_loop(extra / sizeof(__u64) + 1, find_inode, &found, 0);
	return facts->inode ? describe_inode(facts, facts->inode) : 0;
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
	BPF_CORE_READ_STR_INTO(&facts->names, leader, comm);
}

static __always_inline void describe_object(struct lock_facts *facts)
{
	__u64 object = facts->object, dentry = 0, name = 0;

	switch (facts->kind) {
	case OBJECT_INODE:
		dentry = describe_embedded_inode(facts);
		break;
	case OBJECT_DENTRY:
		dentry = object;
		break;
	case OBJECT_FILE:
		dentry = peek_field(object, struct file, f_path.dentry);
		facts->number =
			peek_field(peek_field(object, struct file, f_inode), struct inode, i_ino);
		break;
	case OBJECT_MM:
		describe_mm(facts);
		break;
	case OBJECT_QDISC:
		name = qdisc_device(object) + kernel_offset(struct net_device, name);
		facts->number = (__u32)peek_field(object, struct Qdisc, handle);
		break;
	case OBJECT_SUPER_BLOCK:
		name = peek_field(peek_field(object, struct super_block, s_type),
				  struct file_system_type, name);
		facts->device = peek_field(object, struct super_block, s_dev);
		break;
	}
	if (dentry)
		describe_dentry(facts, dentry);
	if (name)
		bpf_probe_read_kernel_str(facts->names, sizeof(facts->names), (void *)name);
}
