/* SPDX-License-Identifier: BSD-2-Clause */
/* What the hooks know of a wait that has not ended, and what only examining its thread can tell. */
#pragma once

#include "naming/naming.h"

/* Its class and kind. If it is deferred, this is the prediction in its @sleep. */
struct sleep_info open_wait_info(struct naming *naming, const struct wait *wait,
				 const struct sleep *sleep);

/* Returns false unless the hooks have an open sleep of the thread right now. */
bool open_sleep_class(struct naming *naming, uint32_t tid, enum sleep_class *class);

/* Whether the hooks have yet to take the stack of an open futex sleep, or have only a part of it. */
bool open_wait_lacks_stack(struct naming *naming, const struct wait *wait);

/* Whether only examining an open sleep tells who holds its lock. */
bool open_wait_hides_owner(struct naming *naming, const struct wait *wait,
			   const struct sleep *sleep);
