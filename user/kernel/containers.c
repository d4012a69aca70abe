// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/containers.h"

#include <fcntl.h>
#include <glob.h>
#include <json-c/json.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/untrusted.h"

/* Parsed JSON can take several hundred times its size, so a user's own files must be small. */
#define MAX_FILE_SIZE	    (16 << 20)
#define MAX_USERS_FILE_SIZE (256 << 10)

#define USERS_SLICE "/user.slice/user-"
#define CONTAINERD_TASKS \
	"/run/{,k3s/,k0s/,docker/}containerd/{,daemon/}io.containerd.runtime.v2.task"

struct search {
	struct cgroup *cgroup;
	struct cgroup_ids ids;
	const char *root;
	int home; /* if not -1, paths are within this folder, which a user controls */
	struct arena *arena;
};

/* Takes a path that includes the root. */
typedef void file_reader(struct search *search, const char *path);

/* Calls @read for each file that matches the pattern, until both names are known. */
__printf(3, 4) static void read_each(struct search *search, file_reader *read, const char *format,
				     ...)
{
	char pattern[2 * PATH_MAX];
	int length = snprintf(pattern, PATH_MAX, "%s", search->root);
	va_list args;
	glob_t found;

	if (search->cgroup->container && (search->cgroup->pod || !*search->ids.pod_uid))
		return;
	va_start(args, format);
	vsnprintf(pattern + length, PATH_MAX, format, args);
	va_end(args);
	if (glob(pattern, GLOB_BRACE, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		read(search, found.gl_pathv[i]);
	globfree(&found);
}

static json_object *read_json(const struct search *search, const char *path)
{
	struct stat status;
	bool is_users = search->home >= 0;
	int fd = is_users ? open_in_root(search->home, path, &status) :
			    open_regular_file(path, &status);
	json_object *json;
	char *text;

	if (fd < 0)
		return NULL;
	text = read_fd(fd, is_users ? MAX_USERS_FILE_SIZE : MAX_FILE_SIZE, NULL);
	close(fd);
	json = text ? json_tokener_parse(text) : NULL;
	free(text);
	return json;
}

/* The string at the first of those JSON pointers that has one, or NULL. */
static const char *string_at(json_object *json, const char *const *pointers)
{
	json_object *value;

	for (; *pointers; pointers++)
		if (!json_pointer_get(json, *pointers, &value) && json_object_get_string_len(value))
			return json_object_get_string(value);
	return NULL;
}

static void set_container(struct search *search, const char *name)
{
	if (name && *name && !search->cgroup->container)
		search->cgroup->container = arena_printf(search->arena, "%.*s", NAME_MAX, name);
}

static void set_pod(struct search *search, const char *namespace, const char *name)
{
	if (namespace && name && !search->cgroup->pod)
		search->cgroup->pod = arena_printf(search->arena, "%.*s/%.*s", NAME_MAX, namespace,
						   NAME_MAX, name);
}

/* The kubelet's folder NAMESPACE_POD_UID. Neither name can have an underscore. */
static void read_pod_log(struct search *search, const char *path)
{
	char namespace[NAME_MAX + 1], pod[NAME_MAX + 1];

	if (sscanf(strrchr(path, '/'), "/%255[^_]_%255[^_]", namespace, pod) == 2)
		set_pod(search, namespace, pod);
}

/* The kubelet's link POD_NAMESPACE_CONTAINER-ID.log. */
static void read_container_log(struct search *search, const char *path)
{
	char namespace[NAME_MAX + 1], pod[NAME_MAX + 1], rest[NAME_MAX + 1];

	if (sscanf(strrchr(path, '/'), "/%255[^_]_%255[^_]_%255s", pod, namespace, rest) != 3 ||
	    !strchr(rest, '-'))
		return;
	*strrchr(rest, '-') = '\0';
	set_pod(search, namespace, pod);
	set_container(search, rest);
}

/* An OCI bundle's config.json, as containerd, nerdctl and CRI-O annotate it. */
static void read_bundle(struct search *search, const char *path)
{
	json_object *json = read_json(search, path);

	set_container(search,
		      string_at(json, ANY_OF("/annotations/io.kubernetes.cri.container-name",
					     "/annotations/io.kubernetes.container.name",
					     "/annotations/nerdctl~1name")));
	set_pod(search,
		string_at(json, ANY_OF("/annotations/io.kubernetes.cri.sandbox-namespace",
				       "/annotations/io.kubernetes.pod.namespace")),
		string_at(json, ANY_OF("/annotations/io.kubernetes.cri.sandbox-name",
				       "/annotations/io.kubernetes.pod.name")));
	json_object_put(json);
}

/* ctr takes any name as the id, and makes the cgroup /NAMESPACE/ID. */
static void read_named_task(struct search *search, const char *path)
{
	set_container(search, strrchr(path, '/') + 1);
}

static void read_docker_config(struct search *search, const char *path)
{
	json_object *json = read_json(search, path);
	const char *name =
		string_at(json, ANY_OF("/Config/Labels/io.kubernetes.container.name", "/Name"));

	set_container(search, name ? name + (*name == '/') : NULL);
	set_pod(search, string_at(json, ANY_OF("/Config/Labels/io.kubernetes.pod.namespace")),
		string_at(json, ANY_OF("/Config/Labels/io.kubernetes.pod.name")));
	json_object_put(json);
}

static void search_docker(struct search *search, const char *data_root)
{
	read_each(search, read_docker_config, "%s/containers/%s/config.v2.json", data_root,
		  search->ids.container);
}

static void read_docker_settings(struct search *search, const char *path)
{
	json_object *json = read_json(search, path);
	const char *data_root = string_at(json, ANY_OF("/data-root"));

	if (data_root)
		search_docker(search, data_root);
	json_object_put(json);
}

static void read_podman_list(struct search *search, const char *path)
{
	json_object *json = read_json(search, path);
	size_t nr = json_object_is_type(json, json_type_array) ? json_object_array_length(json) : 0;

	for (size_t i = 0; i < nr; i++) {
		json_object *entry = json_object_array_get_idx(json, i);

		if (!strcmp(string_at(entry, ANY_OF("/id")) ?: "", search->ids.container))
			set_container(search, string_at(entry, ANY_OF("/names/0")));
	}
	json_object_put(json);
}

static void read_home(struct search *search)
{
	char path[PATH_MAX];

	for (const char *const *driver = ANY_OF("overlay", "vfs", "btrfs"); *driver; driver++) {
		for (const char *const *kind = ANY_OF("", "volatile-"); *kind; kind++) {
			snprintf(path, sizeof(path),
				 "/.local/share/containers/storage/%s-containers/%scontainers.json",
				 *driver, *kind);
			read_podman_list(search, path);
		}
	}
	snprintf(path, sizeof(path), "/.local/share/docker/containers/%s/config.v2.json",
		 search->ids.container);
	read_docker_config(search, path);
}

/* A user must not get to name the containers of others. */
static void read_if_own_home(struct search *search, const char *path)
{
	struct stat status;

	if (stat(path, &status) ||
	    status.st_uid != strtoul(search->cgroup->path + strlen(USERS_SLICE), NULL, 10))
		return;
	search->home = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (search->home < 0)
		return;
	read_home(search);
	close(search->home);
	search->home = -1;
}

void containers_name(struct cgroup *cgroup, const char *root, struct arena *arena)
{
	struct search search = { .cgroup = cgroup, .root = root, .home = -1, .arena = arena };
	const char *id = search.ids.container;

	cgroup_parse(cgroup->path, &search.ids);
	if (*search.ids.pod_uid)
		read_each(&search, read_pod_log, "/var/log/pods/*_*_%s", search.ids.pod_uid);
	if (!*id && !*search.ids.unit && name_matches(cgroup->path, "/*/*") &&
	    !name_matches(cgroup->path, "/*/*/*") && !strpbrk(cgroup->path, "*?[{\\"))
		read_each(&search, read_named_task, CONTAINERD_TASKS "%s", cgroup->path);
	if (strspn(id, "0123456789abcdef") != CONTAINER_ID_LENGTH || id[CONTAINER_ID_LENGTH])
		return;
	read_each(&search, read_container_log, "/var/log/containers/*-%s.log", id);
	read_each(&search, read_bundle, CONTAINERD_TASKS "/*/%s/config.json", id);
	read_each(&search, read_bundle,
		  "/run/containers/storage/*-containers/%s/userdata/config.json", id);
	search_docker(&search, "/var/{lib/docker,snap/docker/common/var-lib-docker}");
	read_each(&search, read_docker_settings, "/etc/docker/daemon.json");
	read_each(&search, read_podman_list,
		  "/var/lib/containers/storage/*-containers/{,volatile-}containers.json");
	if (starts_with(cgroup->path, USERS_SLICE))
		read_each(&search, read_if_own_home, "/{,var/}home/*");
}
