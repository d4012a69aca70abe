/* SPDX-License-Identifier: BSD-2-Clause */
/* Tracking holders in a live trace: the journal goes in, and the profile's blame comes out. */
#pragma once

#include "capture/naming.h"

/* @hooks and @naming must outlive it. */
struct holders *holders_new(struct hooks *hooks, struct naming *naming);
void holders_free(struct holders *holders);

/* Catches up with the hooks, whose clock reads @now. */
void holders_poll(struct holders *holders, uint64_t now);

/* The rest is for when tracing has stopped at @end, in this order. */
void holders_stop(struct holders *holders, uint64_t end);
void holders_add_row(struct holders *holders, uint32_t id, const struct row *row);
/* @wait is the entry that its end would have had. */
void holders_add_open_wait(struct holders *holders, const struct journal_entry *wait,
			   const struct row *row);
void holders_finish(struct holders *holders);
