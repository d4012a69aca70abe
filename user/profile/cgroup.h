/* SPDX-License-Identifier: BSD-2-Clause */
/* A cgroup, and what its path says of the unit, the container and the pod that it is for. */
#pragma once

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* Replaces the path of a cgroup if only its id is known. */
#define NAMELESS_CGROUP "[cgroup %" PRIu64 "]"

#define CONTAINER_ID_LENGTH 64
#define SHORT_ID_LENGTH	    12
#define SHORT_UID_LENGTH    8

/* Whoever creates a cgroup or a container chooses these names. All but @path may be NULL. */
struct cgroup {
	const char *path;
	const char *unit;      /* the innermost one, other than a slice */
	const char *container; /* its name, or else its short id */
	const char *pod;       /* NAMESPACE/NAME, or else the start of its uid */
};

/* A string is empty if the path does not have it. */
struct cgroup_ids {
	char unit[NAME_MAX + 1];
	char container[NAME_MAX + 1]; /* the full id, or for LXC the name */
	char pod_uid[37];
};

void cgroup_parse(const char *path, struct cgroup_ids *ids);

/* Whether @path is @cgroup or lies below it. Slashes at the ends of @cgroup do not matter. */
bool cgroup_contains(const char *cgroup, const char *path);

/*
 * Whether @name is that of the cgroup's unit, container or pod. It may lack ".service" or the pod's
 * namespace, or be the container's id, whole or short.
 */
bool cgroup_has_name(const struct cgroup *cgroup, const char *name);

/* The first of its pod, container and unit, or NULL. @cgroup may be NULL. */
static inline const char *cgroup_service(const struct cgroup *cgroup)
{
	if (!cgroup)
		return NULL;
	if (cgroup->pod)
		return cgroup->pod;
	return cgroup->container ?: cgroup->unit;
}
