/* SPDX-License-Identifier: BSD-2-Clause */
/* Tracking holders in a live trace: the journal goes in, and the profile's blame comes out. */
#pragma once

#include "capture/naming.h"
#include "capture/waits/reclaim.h"

/* @hooks and @naming must outlive it. */
struct holders *holders_new(struct hooks *hooks, struct naming *naming);
void holders_free(struct holders *holders);

/* Catches up with the hooks, whose clock reads @now. */
void holders_poll(struct holders *holders, uint64_t now);

/* The rest is for when an interval or the whole run ends at @end, in this order. */
void holders_stop(struct holders *holders, uint64_t end);
bool holders_nth_row(const struct holders *holders, size_t n,
		     uint32_t *id); /* that it has blame for */
void holders_add_row(struct holders *holders, uint32_t id, const struct row *row);
/* @wait is the entry that its end would have had. */
void holders_add_open_wait(struct holders *holders, const struct holder_event *wait,
			   const struct row *row);
void holders_finish(struct holders *holders);

/* Begins the next interval, in what is now the naming's profile. */
void holders_resume(struct holders *holders, struct reclaim *reclaim);
