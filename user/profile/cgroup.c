// SPDX-License-Identifier: BSD-2-Clause
#include "profile/cgroup.h"

#include <stdio.h>

#include "base/pattern.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define LXC_PREFIX "lxc.payload."

/* A static pod has a hash in place of a UUID. */
#define POD_HASH_LENGTH 32

static void parse_unit(const char *name, struct cgroup_ids *ids)
{
	/* systemd puts an underscore before a name that could be that of a controller's file. */
	if (name_is_one_of(name, ANY_OF("*.service", "*.scope", "*.socket", "*.mount", "*.swap")))
		snprintf(ids->unit, sizeof(ids->unit), "%s", name + (*name == '_'));
}

/* As in "ID", "docker-ID.scope" or "SLICE:cri-containerd:ID". conmon runs beside its container. */
static void parse_container(const char *name, struct cgroup_ids *ids)
{
	if (starts_with(name, LXC_PREFIX))
		snprintf(ids->container, sizeof(ids->container), "%s", name + strlen(LXC_PREFIX));
	if (strstr(name, "conmon") || ends_with(name, ".service") || ends_with(name, ".mount"))
		return;
	for (const char *at = name; *at; at += strspn(at, "-:")) {
		if (strspn(at, HEX_DIGITS) == CONTAINER_ID_LENGTH)
			snprintf(ids->container, sizeof(ids->container), "%.*s",
				 CONTAINER_ID_LENGTH, at);
		at += strcspn(at, "-:");
	}
}

/* As in "podUID", or "kubepods-burstable-podUID.slice" with underscores for its dashes. */
static void parse_pod(const char *name, struct cgroup_ids *ids)
{
	const char *uid = starts_with(name, "pod") ? name : strstr(name, "-pod");
	size_t length;

	if (!uid)
		return;
	uid = strchr(uid, 'd') + 1;
	length = strspn(uid, HEX_DIGITS "-_");
	if (length < POD_HASH_LENGTH || length >= sizeof(ids->pod_uid))
		return;
	for (size_t i = 0; i < length; i++)
		ids->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
	ids->pod_uid[length] = '\0';
}

void cgroup_parse(const char *path, struct cgroup_ids *ids)
{
	*ids = (struct cgroup_ids){};
	for (const char *at = path; *at; at += strspn(at, "/")) {
		size_t length = strcspn(at, "/");
		char name[NAME_MAX + 1];

		snprintf(name, sizeof(name), "%.*s", (int)length, at);
		parse_unit(name, ids);
		/* Only the outermost container is known to this machine's runtimes. */
		if (!*ids->container && strstr(path, "kubepods"))
			parse_pod(name, ids);
		if (!*ids->container)
			parse_container(name, ids);
		at += length;
	}
}

bool cgroup_contains(const char *cgroup, const char *path)
{
	size_t length;

	cgroup += strspn(cgroup, "/");
	path += strspn(path, "/");
	for (length = strlen(cgroup); length && cgroup[length - 1] == '/';)
		length--;
	return !length ||
	       (!strncmp(path, cgroup, length) && (!path[length] || path[length] == '/'));
}

bool cgroup_has_name(const struct cgroup *cgroup, const char *name)
{
	const char *pod = cgroup->pod ? strchr(cgroup->pod, '/') : NULL;
	struct cgroup_ids ids;

	if (cgroup->unit && starts_with(cgroup->unit, name) &&
	    name_is_one_of(cgroup->unit + strlen(name), ANY_OF("", ".service")))
		return true;
	if ((cgroup->container && !strcmp(cgroup->container, name)) ||
	    (cgroup->pod && !strcmp(cgroup->pod, name)) || (pod && !strcmp(pod + 1, name)))
		return true;
	cgroup_parse(cgroup->path, &ids);
	return strlen(name) >= SHORT_ID_LENGTH && strlen(ids.container) == CONTAINER_ID_LENGTH &&
	       starts_with(ids.container, name);
}
