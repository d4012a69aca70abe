/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Identifying the lock behind a futex, even if processes map it at different addresses. */
#pragma once

#include "bpf/abi/managed_locks.h"
#include "bpf/user_stacks/mappings.h"
#include "bpf/waits/instances.h"

#define VM_SHARED 0x8

static __always_inline __u64 vma_file(__u64 vma)
{
	return vma ? peek(vma + settings.user.vma_file) : 0;
}

static __always_inline __u64 vma_offset(__u64 vma, __u64 address)
{
	return address - peek(vma + settings.user.vma_start) +
	       (peek(vma + settings.user.vma_pgoff) << settings.user.page_shift);
}

static __always_inline bool is_shared_memory(__u64 vma)
{
	return vma_file(vma) && (peek(vma + settings.user.vma_flags) & VM_SHARED);
}

__noinline __u64 vma_at(__u64 task, __u64 address)
{
	return settings.user.nr_frames ?
		       find_vma(peek_field(task, struct task_struct, mm), address) :
		       0;
}

/* @vma is that of shared memory, or 0. */
static __always_inline __u64 address_space_of(__u64 task, __u64 vma)
{
	if (vma)
		return hash_inode(peek(vma_file(vma) + settings.user.file_inode));
	return hash_user_file(peek_field(task, struct task_struct, group_leader), 0);
}

static __always_inline __u64 shared_vma(__u64 task, const struct futex_word *word)
{
	__u64 vma = word->signature & IS_PRIVATE ? 0 : vma_at(task, word->address);

	return is_shared_memory(vma) ? vma : 0;
}

/* The first futex of the lock that has one at @address. @traits is a set of enum sleep_trait. */
static __always_inline __u64 first_futex(__u64 address, __u32 traits)
{
	if (traits & SLEEP_ON_ALIGNED_PAIR)
		return address & ~7ULL;
	return traits & SLEEP_ON_SECOND_FUTEX ? address - sizeof(__u32) : address;
}

/*
 * A hash of the address space and the address that identify the lock (see user/profile/lock_id.h). The
 * hooks use it in place of a kernel lock's address, so it is aligned like one, but lies below the
 * kernel.
 */
__noinline __u64 user_lock_handle(__u64 task, const struct futex_word *word, __u32 traits)
{
	__u64 vma, address;

	if (!word)
		return 0;
	vma = shared_vma(task, word);
	address = first_futex(vma ? vma_offset(vma, word->address) : word->address, traits);
	return (hash_mix(address_space_of(task, vma), address) >> 8 | 1) << 3;
}

/* A file's .bss lies in anonymous memory that follows its last mapping. */
static __always_inline __u64 variable_at(__u64 task, __u64 address)
{
	__u64 vma = vma_at(task, address);

	if (vma && !vma_file(vma))
		vma = vma_at(task, peek(vma + settings.user.vma_start) - 1);
	if (!vma_file(vma) || is_shared_memory(vma))
		return 0;
	return (__u64)user_file_id(peek_field(task, struct task_struct, group_leader),
				   vma_file(vma))
		       << FRAME_FILE_SHIFT |
	       (vma_offset(vma, address) & USER_ADDRESS_MASK);
}

__noinline int describe_user_lock(struct lock_facts *facts, __u64 task,
				  const struct futex_word *word)
{
	struct task_struct *leader = (void *)peek_field(task, struct task_struct, group_leader);
	__u64 vma;

	if (!settings.user_locks || !facts || !word)
		return 0;
	vma = shared_vma(task, word);
	facts->event = word->event;
	facts->user.space = address_space_of(task, vma);
	facts->user.address = vma ? vma_offset(vma, word->address) : word->address;
	facts->user.variable = vma || word->object ? 0 : variable_at(task, word->address);
	if (word->object)
		locate_object(facts, word->object);
	if (vma) {
		facts->number = peek(peek(vma_file(vma) + settings.user.file_inode) +
				     settings.user.inode_number);
		describe_dentry(facts, peek(vma_file(vma) + settings.user.file_dentry));
	} else {
		facts->number = task_local_pid(leader);
		BPF_CORE_READ_STR_INTO(&facts->names, leader, comm);
	}
	facts->kind = vma ? OBJECT_SHARED_MEMORY : OBJECT_PRIVATE_MEMORY;
	return 0;
}
