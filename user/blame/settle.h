/* SPDX-License-Identifier: BSD-2-Clause */
/* Charging a wait to its holders, and passing the result on to the locks that its task holds. */
#pragma once

#include "blame/registry.h"

/* Fills blame->shares with the wait's time from @start on. @waiting is NULL if it is not known. */
void blame_settle(struct blame *blame, const struct waiting *waiting, uint64_t start, uint64_t end,
		  const struct holder_event *event);

/* Records the main share in blame->shares as a chain, in each lock that the waiter holds. */
void blame_pass_on_chain(struct blame *blame, const struct waiting *waiting);

/* Settles the whole wait, and gives it to the receiver. */
void blame_report(struct blame *blame, const struct waiting *waiting,
		  const struct holder_event *end);
