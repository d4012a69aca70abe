/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the hooks and user space tell each other about the objects that locks lie in. */
#pragma once

#include <linux/types.h>

#define MAX_KNOWN_CACHES 128
#define OBJECT_NAME_LEN	 48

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
	NR_OBJECT_KINDS,
};

struct known_cache {
	__u64 address;
	__u32 kind;
};

/* A lock's surroundings as first seen. All zeroes unless it lies in a slab object. */
struct lock_facts {
	__u64 cache, object;
	__u64 inode;  /* within the object */
	__s64 number; /* the inode's, or the pid of the mm's process */
	__u32 device;
	__u32 kind;		    /* enum object_kind */
	char name[OBJECT_NAME_LEN]; /* of the file or the process */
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
