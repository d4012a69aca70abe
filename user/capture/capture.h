/* SPDX-License-Identifier: BSD-2-Clause */
/* Tracing the running kernel into a profile: new, start, poll about once a second, finish, free. */
#pragma once

#include "capture/config.h"
#include "capture/hooks/hooks.h"
#include "locks/names.h"

/* Loads and attaches. @kernel must outlive the capture. */
struct capture *capture_new(const struct capture_config *config, struct kernel *kernel);
void capture_free(struct capture *capture);

/* The build of the hooks that the kernel accepted. */
enum hooks_build capture_build(const struct capture *capture);

/* The ids of the tasks that were selected at the start, in lockstat's pid namespace. */
const struct number_list *capture_targets(const struct capture *capture);

/* @symbols and @namer must outlive it too. @namer may be NULL if no lock is to be named. */
void capture_start(struct capture *capture, struct symbols *symbols, struct lock_namer *namer);

/* Collects and names what has been traced. Returns the number of waits so far. */
uint64_t capture_poll(struct capture *capture);

/* Holders need attention more often: call this again within the nanoseconds that it returns. */
uint64_t capture_keep_up(struct capture *capture);

/*
 * With intervals: ends one, and lends its profile until capture_resume(). Nothing else may be
 * called between the two. The hooks go on all the while.
 */
struct profile *capture_cut(struct capture *capture);
void capture_resume(struct capture *capture);

/* Stops tracing. The caller owns the profile. */
struct profile *capture_finish(struct capture *capture);
