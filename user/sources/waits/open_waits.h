/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The waits that are open when tracing stops, or an interval ends. Such a wait may be the worst of
 * the run, or one whose end was lost long ago, so each is checked against the state of its lock and
 * its task.
 */
#pragma once

#include "hooks/snapshot.h"
#include "profile/intervals.h"
#include "sources/holders/holders.h"
#include "sources/waits/open_wait.h"

/* Finds the open waits that began no later than @until. */
struct open_waits *open_waits_find(const struct hooks *hooks, uint64_t until);
bool open_waits_exist(const struct open_waits *open);
void open_waits_free(struct open_waits *open);

/* Whether any is for a spinlock or an rwlock. */
bool open_waits_spin(const struct open_waits *open);

/* Classifies the stacks of the open sleeps. This must be done before the budget is read. */
void open_waits_classify(const struct open_waits *open, struct naming *naming);

/* Whether end events are known to have been lost. */
bool open_waits_may_be_stale(const struct hooks *hooks);

/* @snapshot must be taken after open_waits_find(), and must outlive @open. */
void open_waits_check(struct open_waits *open, struct kernel *kernel, const struct naming *naming,
		      const struct snapshot *snapshot);

/*
 * Adds the waits that are still open to the profile, measured up to @now. If tracing @goes_on they
 * are shown but not counted, since they will be counted when they end. @holders may be NULL.
 */
void open_waits_report(struct open_waits *open, struct naming *naming, struct holders *holders,
		       uint64_t now, bool goes_on);

/* Shows the waits that are still open in the second that is ending. */
void open_waits_add_brief(struct open_waits *open, struct naming *naming,
			  struct brief_intervals *seconds, uint64_t now);

/* A sleep's lock is named when its wait begins. This names those locks again in a new profile. */
void open_waits_name_locks(struct naming *naming);

/* Tells @holders which waits have lost their end. */
void open_waits_drop_stale(const struct open_waits *open, struct holders *holders);

/* Keeps the waiters of one hung lock from crowding all others out of the slowest waits. */
void open_waits_list_only_oldest(struct open_waits *open);

/* The same for many hung locks: lists only the @nr oldest of the waits that began before @time. */
void open_waits_list_at_most(struct open_waits *open, struct naming *naming, size_t nr,
			     uint64_t time);
