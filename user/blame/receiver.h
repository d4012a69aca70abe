/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "blame/lock_state.h"

/*
 * Called at the end of each wait that has a row. The shares are merged, and add up to the wait's
 * length. Each hold of the lock is reported once, along with one of its waits.
 */
typedef void blame_receiver(void *context, const struct holder_event *end,
			    const struct shares *shares, const struct holds_list *holds);
