/* SPDX-License-Identifier: BSD-2-Clause */
/* Putting the records of an event log into the tables, as the BPF programs would have. */
#pragma once

#include "hooks/tables.h"

/* Initialise @hooks, and zero the rest. */
struct feed {
	struct hooks *hooks;
	/* How many of these slots were filled for the present step: */
	uint32_t nr_cells, nr_pending_sleeps, nr_exits;
};

/* Feeds the records up to the next step, and returns its kind. Fails at the end of the log. */
int feed_next_step(struct feed *feed);
