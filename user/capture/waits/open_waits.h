/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The waits that are open when tracing stops, or an interval ends. Such a wait may be the worst of
 * the run, or one whose end was lost long ago, so each is checked against the state of its lock and
 * its task.
 */
#pragma once

#include "capture/holders/holders.h"
#include "capture/hooks/snapshot.h"

/* Those that began by @until. */
struct open_waits *open_waits_find(const struct hooks *hooks, uint64_t until);
bool open_waits_exist(const struct open_waits *open);
void open_waits_free(struct open_waits *open);

/* Whether any is for a spinlock or an rwlock. */
bool open_waits_spin(const struct open_waits *open);

/* The survey must be taken after they were found, and outlive them. */
void open_waits_check(struct open_waits *open, struct kernel *kernel, const struct naming *naming,
		      const struct snapshot *snapshot);

/*
 * Adds those that are still open to the profile, up to @now. If tracing @goes_on they are only
 * shown, since they will be counted when they end. @holders may be NULL.
 */
void open_waits_report(struct open_waits *open, struct naming *naming, struct holders *holders,
		       uint64_t now, bool goes_on);
