/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The names of containers and pods, from the files that their runtimes and the kubelet leave on
 * disk. No daemon is asked: on a stalled machine, it may be the one that does not answer.
 */
#pragma once

#include "base/memory.h"
#include "profile/cgroup.h"

/*
 * Sets those of the container and the pod that are NULL and whose names are found below the
 * directory @root, which is "" for lockstat's own. The strings are allocated in @arena.
 */
void containers_name(struct cgroup *cgroup, const char *root, struct arena *arena);
