// SPDX-License-Identifier: BSD-2-Clause
#include "profile/activity.h"

#include <stddef.h>

/* clang-format off */
static const struct activity_info infos[NR_ACTIVITIES] = {
	[ACTIVITY_IDLE] = { "idle" },
	[ACTIVITY_STOPPED] = { "stopped" },
	[ACTIVITY_FUTEX] = { "futex", "futex sleeps that could be locks or idling",
		"-uv shows their stacks. A stripped program needs its symbols or its debug file." },
	[ACTIVITY_CONDITION] = { "condition", "waits in a lock that is built from a condition or a semaphore",
		"-uv shows their stacks." },
	[ACTIVITY_TURNS] = { "turns", "waits at a condition or a semaphore where the threads wake each other",
		"That may be a lock, a pool or a barrier, which the code at that place shows." },
	[ACTIVITY_JAVA] = { "java", "parked Java threads, which may wait for a lock or for work",
		"jstack shows what each is parked on." },
	[ACTIVITY_PYTHON] = { "python", "waits on Python's locks, which also serve its queues and events",
		"py-spy dump shows where each thread waits." },
	[ACTIVITY_RUBY] = { "ruby", "waits in Ruby's interpreter, which may be for its global lock or a Mutex",
		"Thread.list and their backtraces show where each thread waits." },
	[ACTIVITY_GO] = { "go", "Go's mutexes, whose waits never reach the kernel",
		"Go's mutex and block profiles measure them.", .is_unbounded = true },
	[ACTIVITY_32_BIT] = { "32-bit", "futex sleeps of a 32-bit program, whose stacks cannot be read",
		"A debugger shows where each thread waits." },
	[ACTIVITY_MYSQL] = { "mysql", "waits within SQL statements, which may be for locks on rows or tables",
		"SHOW ENGINE INNODB STATUS and SHOW PROCESSLIST tell which." },
	[ACTIVITY_SQLITE] = { "sqlite", "sleeps in SQLite, which polls for a database's lock that way",
		"/proc/locks shows who holds it." },
	[ACTIVITY_KERNEL] = { "kernel", "sleeps in the kernel of no known kind",
		"--budget -v shows their stacks." },
	[ACTIVITY_SPINNING] = { "spinning", "spin loops in user space, which may wait for a lock or poll for work",
		"A CPU profiler shows where they are." },
	[ACTIVITY_RESTARTING] = { "restarting", "system calls that try a lock of the kernel's and start over",
		"The note names the call.", .is_unbounded = true },
	[ACTIVITY_OVERFLOW] = { "overflow", "threads or sleeps that found no room in the tables",
		"Raise -M.", .is_unbounded = true },
	[ACTIVITY_UNLISTED] = { "unlisted", "the threads' time, as they could not be listed",
		"The note says why.", .is_unbounded = true },
};
/* clang-format on */

const struct activity_info *activity_info(enum activity activity)
{
	return &infos[activity];
}

enum activity activity_named(const char *name)
{
	for (int activity = 0; activity < NR_ACTIVITIES; activity++)
		if (!strcmp(name, infos[activity].name))
			return activity;
	return ACTIVITY_FUTEX;
}

struct row activity_row(const struct subject *subject, enum activity activity, uint64_t time)
{
	struct row row = { .subject = *subject, .stats = { .total = time, .estimated = time } };

	row.subject.class = activity_is_unseen(activity) ? ROW_UNKNOWN : ROW_IDLE;
	row.subject.origin = ORIGIN_SAMPLED;
	row.subject.activity = activity;
	return row;
}
