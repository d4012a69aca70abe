// SPDX-License-Identifier: BSD-2-Clause
#include "locks/instances.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MAX_SHOWN_NAME 47

void format_instance(const struct lock_facts *facts, char buffer[INSTANCE_SIZE])
{
	int whole = (int)strnlen(facts->names, sizeof(facts->names));
	int length = MIN(whole, MAX_SHOWN_NAME);
	unsigned int major = device_major(facts->device), minor = device_minor(facts->device);

	*buffer = '\0';
	if ((facts->kind == OBJECT_MM || facts->kind == OBJECT_PRIVATE_MEMORY) && length)
		snprintf(buffer, INSTANCE_SIZE, "%.*s, pid %" PRId64, length, facts->names,
			 (int64_t)facts->number);
	else if (facts->kind == OBJECT_SHARED_MEMORY)
		snprintf(buffer, INSTANCE_SIZE, "shared %.*s, inode %" PRIu64 " on %u:%u", length,
			 facts->names, (uint64_t)facts->number, major, minor);
	else if (facts->kind == OBJECT_QDISC)
		snprintf(buffer, INSTANCE_SIZE, "%.*s, qdisc %x:", length, facts->names,
			 (uint32_t)facts->number >> 16);
	else if (length)
		snprintf(buffer, INSTANCE_SIZE, "%.*s%s on %u:%u", length, facts->names,
			 length < whole ? "..." : "", major, minor);
	else if (facts->inode)
		snprintf(buffer, INSTANCE_SIZE, "inode %" PRIu64 " on %u:%u",
			 (uint64_t)facts->number, major, minor);
	else if (facts->kind == OBJECT_DENTRY || facts->kind == OBJECT_FILE)
		snprintf(buffer, INSTANCE_SIZE, "[no name] on %u:%u", major, minor);
}

void format_path(const struct lock_facts *facts, char buffer[PATH_SIZE])
{
	const char *names = facts->names, *end = names + sizeof(facts->names);
	const char *starts[OBJECT_NAMES_LEN / 2];
	size_t nr = 0, length;

	*buffer = '\0';
	if (!is_of_file(facts))
		return;
	/* A name with no NUL within the buffer was truncated, and is left out. */
	for (const char *at = names, *nul; at < end && *at && (nul = memchr(at, 0, end - at));
	     at = nul + 1)
		starts[nr++] = at;
	if (!nr && *names)
		snprintf(buffer, PATH_SIZE, ".../%.*s...", OBJECT_NAMES_LEN, names);
	/* A pipe, a socket or a memfd has a name, but is not in any directory. */
	if (!nr || (nr == 1 && !facts->is_rooted && !end[-1] && !end[-2]))
		return;
	length = snprintf(buffer, PATH_SIZE, "%s", facts->is_rooted ? "" : "...");
	while (nr--)
		length += snprintf(buffer + length, PATH_SIZE - length, "/%s",
				   strcmp(starts[nr], "/") ? starts[nr] : "");
}
