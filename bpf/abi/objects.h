/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the hooks and user space tell each other about the objects that locks lie in. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define MAX_KNOWN_CACHES 128
#define OBJECT_NAMES_LEN 208

/* How to get from an address to its slab cache. Little of this is the same in two kernels. */
struct page_layout {
	__u64 origin; /* where the struct page for address 0 would lie; 0 if unknown */
	__u64 slab_mask, slab_value; /* what marks a page as a slab */
	__u32 shift, size;
	__u32 head_offset, slab_offset, cache_offset;
};

enum object_kind {
	OBJECT_UNKNOWN,
	/* Known by their cache: */
	OBJECT_INODE,
	OBJECT_DENTRY,
	OBJECT_FILE,
	OBJECT_MM,
	/* Known by a pointer from the current task: */
	OBJECT_FILES,
	OBJECT_FS,
	OBJECT_SIGNAL,
	OBJECT_PIPE,
	/* Known by a pointer that leads back to them: */
	OBJECT_QDISC,
	OBJECT_SUPER_BLOCK,
	NR_OBJECT_KINDS,
};

struct known_cache {
	__u64 address;
	__u32 kind;
};

/* A lock's surroundings as first seen. All zeroes unless it lies in a slab object. */
struct lock_facts {
	__u64 cache, object;
	__u64 inode;	   /* its address, if it lies within the object */
	__u64 incarnation; /* tells the object from others that lay at its address; 0 if unknown */
	__s64 number;	   /* the inode's, the pid of the mm's process, or the qdisc's handle */
	__u32 device;
	__u8 kind;	/* enum object_kind */
	bool is_rooted; /* @names go up to the root of the file system */
	/*
	 * Of the process, network device or file system type. A file's is followed by those of the
	 * directories above it, each after a NUL, as far as they fit.
	 */
	char names[OBJECT_NAMES_LEN];
};

/* The struct page of a direct-mapped address. */
static inline __u64 page_of(const struct page_layout *layout, __u64 address)
{
	return layout->origin + (address >> layout->shift) * layout->size;
}

/* A tail page's @link is the head's address + 1, or in newer kernels a mask that leads to it. */
static inline __u64 page_head(__u64 page, __u64 link)
{
	if (!(link & 1))
		return page;
	return link >> 32 == 0xffffffff ? page & link : link - 1;
}

/* The kernel's own dev_t is not that of user space. */
static inline unsigned int device_major(__u32 device)
{
	return device >> 20;
}

static inline unsigned int device_minor(__u32 device)
{
	return device & 0xfffff;
}
