// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/activity.h"

#include <string.h>

#include "base/macros.h"

const struct activity activity_idle = { .name = "idle" };
const struct activity activity_stopped = { .name = "stopped" };
const struct activity activity_paused = { .name = "paused" };

const struct activity activity_futex = {
	.name = "futex",
	.what = "futex sleeps that could be locks or idling",
	.remedy = "-uv shows their stacks. A stripped program needs its symbols or its debug file.",
};

const struct activity activity_condition = {
	.name = "condition",
	.what = "waits in a lock that is built from a condition or a semaphore",
	.remedy = "-uv shows their stacks.",
};

const struct activity activity_turns = {
	.name = "turns",
	.what = "waits at a condition or a semaphore where the threads wake each other",
	.remedy = "That may be a lock, a pool or a barrier, which the code at that place shows.",
};

const struct activity activity_32_bit = {
	.name = "32-bit",
	.what = "futex sleeps of a 32-bit program, whose stacks cannot be read",
	.remedy = "A debugger shows where each thread waits.",
};

const struct activity activity_kernel = {
	.name = "kernel",
	.what = "sleeps in the kernel of no known kind",
	.remedy = "--budget -v shows their stacks.",
};

const struct activity activity_spinning = {
	.name = "spinning",
	.what = "spin loops in user space, which may wait for a lock or poll for work",
	.remedy = "To tell which, read the code where those threads wait.",
};

const struct activity activity_restarting = {
	.name = "restarting",
	.what = "system calls that try a lock of the kernel's and start over",
	.remedy = "The note names the call.",
	.is_unbounded = true,
};

const struct activity activity_overflow = {
	.name = "overflow",
	.what = "threads or sleeps that found no room in the tables",
	.remedy = "Raise -M.",
	.is_unbounded = true,
};

const struct activity activity_unlisted = {
	.name = "unlisted",
	.what = "the threads' time, as they could not be listed",
	.remedy = "The note says why.",
	.is_unbounded = true,
};

const struct activity *common_activity_named(const char *name)
{
	static const struct activity *const all[] = {
		&activity_idle,	      &activity_stopped,  &activity_futex,    &activity_condition,
		&activity_turns,      &activity_32_bit,	  &activity_kernel,   &activity_spinning,
		&activity_restarting, &activity_overflow, &activity_unlisted, &activity_paused,
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (!strcmp(name, all[i]->name))
			return all[i];
	return NULL;
}
