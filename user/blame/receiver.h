/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "blame/lock_state.h"

/*
 * Gets each wait that has a row, as it ends. The shares are merged, and add up to its length. Each
 * hold of the lock comes with one of the waits.
 */
typedef void blame_receiver(void *context, const struct holder_event *end,
			    const struct shares *shares, const struct holds_list *holds);
