/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Cgroups by path and by id, in one hierarchy: that of the v1 perf_event controller if it is
 * mounted, as with perf, else cgroup v2, else that of another v1 controller.
 */
#pragma once

#include "profile/filter.h"

struct btf;

bool cgroups_are_mounted(void);

struct cgroups *cgroups_new(const struct btf *btf);
void cgroups_free(struct cgroups *cgroups);

/* The v1 controller's index in the kernel, or -1 for v2. */
int cgroups_subsys(const struct cgroups *cgroups);

const char *cgroups_mount(const struct cgroups *cgroups);

/* The cgroup's id, or 0. @path is relative to the mount point, or starts with it. */
uint64_t cgroups_find(const struct cgroups *cgroups, const char *path);

/* The ids of the outermost cgroups that have that name; see cgroup_has_name(). */
struct number_list cgroups_find_named(struct cgroups *cgroups, const char *name);

/* Call when cgroups may have been created. The tree is then read again on the next unknown id. */
void cgroups_expire(struct cgroups *cgroups);

/* For profile_cgroup(). It is valid until the next cgroups_expire(). */
const struct cgroup *cgroups_name(struct cgroups *cgroups, uint64_t id);
