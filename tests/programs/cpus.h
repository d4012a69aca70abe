/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <sched.h>
#include <stdbool.h>

/*
 * Gives the holder the first CPU, and its waiters the others. A thread on the CPU of a holder that
 * never sleeps may never find the lock held.
 */
static inline void keep_apart(bool is_holder)
{
	cpu_set_t cpus;
	int first = 0;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return;
	while (!CPU_ISSET(first, &cpus))
		first++;
	CPU_CLR(first, &cpus);
	if (is_holder) {
		CPU_ZERO(&cpus);
		CPU_SET(first, &cpus);
	}
	sched_setaffinity(0, sizeof(cpus), &cpus);
}
