/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Cgroups by path and by id, in one hierarchy: that of the v1 perf_event controller if it is
 * mounted, as with perf, else cgroup v2, else that of another v1 controller.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct btf;

bool cgroups_are_mounted(void);

struct cgroups *cgroups_new(const struct btf *btf);
void cgroups_free(struct cgroups *cgroups);

/* The v1 controller's index in the kernel, or -1 for v2. */
int cgroups_subsys(const struct cgroups *cgroups);

const char *cgroups_mount(const struct cgroups *cgroups);

/* The cgroup's id, or 0. @path is relative to the mount point, or starts with it. */
uint64_t cgroups_find(const struct cgroups *cgroups, const char *path);

/* Call when cgroups may have been created. The tree is then read again on the next unknown id. */
void cgroups_expire(struct cgroups *cgroups);

/* The string is valid until the next cgroups_expire(). */
const char *cgroups_name(struct cgroups *cgroups, uint64_t id);
