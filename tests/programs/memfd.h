/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/*
 * A memfd whose offset is guarded by f_pos_lock, or -1. That takes FMODE_ATOMIC_POS, which open()
 * always sets, and memfd_create() only in recent stable kernels: in 7.3.8, but not in 7.3.4.
 */
static inline int open_memfd(const char *name)
{
	int created = memfd_create(name, 0), opened;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", created);
	opened = open(path, O_RDWR);
	close(created);
	return opened;
}
