/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread that is notified at a monitor, or signalled at a condition, is not woken. It is only moved to
 * the lock's queue, so its idle sleep turns into a wait with no event in the kernel. Only its process's
 * memory shows that. While the lock is free, the thread is merely about to be woken, and is left out.
 */
#pragma once

#include "bpf/abi/event_log.h"
#include "naming/managed_processes.h"

struct sightings {
	struct sighting *items;
	size_t nr, room;
};

/*
 * Adds the threads that are in that state @now. @is_quiet says that none has been lately. Returns false
 * if there is no managed process.
 */
bool notified_threads_find(struct managed_processes *processes, uint64_t now, bool is_quiet,
			   struct sightings *found);
