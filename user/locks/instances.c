// SPDX-License-Identifier: BSD-2-Clause
#include "locks/instances.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "profile/subject.h"

#define MAX_SHOWN_NAME 47

static void format_socket(const struct lock_facts *facts, char buffer[INSTANCE_SIZE])
{
	char own[INET6_ADDRSTRLEN], peer[INET6_ADDRSTRLEN];
	int family = (int)facts->device;

	if (inet_ntop(family, facts->names, own, sizeof(own)) &&
	    inet_ntop(family, facts->names + sizeof(struct in6_addr), peer, sizeof(peer)))
		snprintf(buffer, INSTANCE_SIZE,
			 family == AF_INET ? "%s:%u to %s:%u" : "[%s]:%u to [%s]:%u", own,
			 (uint16_t)(facts->number >> 16), peer, (uint16_t)facts->number);
	else
		snprintf(buffer, INSTANCE_SIZE, "socket of family %d", family);
}

static void add_offset(char buffer[INSTANCE_SIZE], uint64_t offset)
{
	snprintf(buffer + strlen(buffer), INSTANCE_SIZE - strlen(buffer), AT_OFFSET "%" PRIu64,
		 offset);
}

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
	else if (facts->kind == OBJECT_SOCKET)
		format_socket(facts, buffer);
	else if (facts->kind == OBJECT_JOURNAL)
		snprintf(buffer, INSTANCE_SIZE, "jbd2/%.*s", length, facts->names);
	else if (facts->kind == OBJECT_BUFFER)
		snprintf(buffer, INSTANCE_SIZE, "block %" PRIu64 " on %u:%u",
			 (uint64_t)facts->number, major, minor);
	else if (facts->kind == OBJECT_SEMAPHORE_SET)
		snprintf(buffer, INSTANCE_SIZE, "semid %" PRIu64, (uint64_t)facts->other.detail);
	else if (length)
		snprintf(buffer, INSTANCE_SIZE, "%.*s%s on %u:%u", length, facts->names,
			 length < whole ? "..." : "", major, minor);
	else if (facts->inode || facts->kind == OBJECT_FOLIO || facts->kind == OBJECT_FILE_LOCK)
		snprintf(buffer, INSTANCE_SIZE, "inode %" PRIu64 " on %u:%u",
			 (uint64_t)facts->number, major, minor);
	else if (facts->kind == OBJECT_DENTRY || facts->kind == OBJECT_FILE)
		snprintf(buffer, INSTANCE_SIZE, "[no name] on %u:%u", major, minor);
	if (facts->kind == OBJECT_FOLIO)
		add_offset(buffer, facts->other.detail * getpagesize());
	if (facts->kind == OBJECT_FILE_LOCK && facts->other.detail)
		add_offset(buffer, facts->other.detail);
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
