/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the hooks and user space share about the objects that contain locks. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define MAX_KNOWN_CACHES 128
#define OBJECT_NAMES_LEN 208

/* How to get from an address to its slab cache. Most of this varies between kernels. */
struct page_layout {
	__u64 origin; /* address of the struct page for virtual address 0; 0 if unknown */
	__u64 slab_mask, slab_value; /* what marks a page as a slab */
	__u32 shift, size;
	__u32 head_offset, slab_offset, cache_offset;
};

enum object_kind {
	OBJECT_UNKNOWN,
	/* Identified by their slab cache: */
	OBJECT_INODE,
	OBJECT_DENTRY,
	OBJECT_FILE,
	OBJECT_MM,
	/* Identified by a pointer from the current task: */
	OBJECT_FILES,
	OBJECT_FS,
	OBJECT_SIGNAL,
	OBJECT_PIPE,
	/* Identified by following their own pointers: */
	OBJECT_QDISC,
	OBJECT_SUPER_BLOCK,
	/* In user space: */
	OBJECT_PRIVATE_MEMORY,
	OBJECT_SHARED_MEMORY,
	/* Those of the kernel's other waits: */
	OBJECT_FOLIO,
	OBJECT_FILE_LOCK,
	OBJECT_BUFFER,
	OBJECT_SOCKET,
	OBJECT_JOURNAL,
	OBJECT_SEMAPHORE_SET,
	NR_OBJECT_KINDS,
};

struct known_cache {
	__u64 address;
	__u32 kind;
};

/* The object that contains a lock, as first seen. All zeroes for a kernel lock that is in no slab object. */
struct lock_facts {
	union {
		struct {
			__u64 cache, object;
			__u64 inode; /* its address, if it is embedded in the object */
		};
		struct {
			__u64 space, address; /* in shared memory, the offset in its file */
			/* If it may be a global: its file and offset, as in a user frame. */
			__u64 variable;
		} user;
		struct {
			__u64 address, detail; /* as in struct sleep_object */
		} other;
	};
	__u64 incarnation; /* distinguishes objects that reuse an address; 0 if unknown */
	__s64 number;	   /* the inode's, the pid of the mm's process, or the qdisc's handle */
	__u32 device;
	__u32 event;	/* of a user lock; see struct futex_word */
	__u8 kind;	/* enum object_kind */
	bool is_rooted; /* @names go up to the root of the file system */
	/*
	 * The name of the process, network device or file system type. For a file: its name, then
	 * those of its parent directories, NUL-separated, as many as fit.
	 * For a socket: its IP address and its peer's, in 16 bytes each.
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

/* The kernel's internal dev_t is encoded differently from that of user space. */
static inline unsigned int device_major(__u32 device)
{
	return device >> 20;
}

static inline unsigned int device_minor(__u32 device)
{
	return device & 0xfffff;
}
