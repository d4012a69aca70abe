/* SPDX-License-Identifier: BSD-2-Clause */
/* The user-space side of bpf/slowest.h. */
#pragma once

#include "capture/naming.h"

/*
 * Moves the waits of @buffer, which the hooks have left, to the profile. Their starts are the hooks'.
 */
void slow_waits_take(struct hooks *hooks, uint32_t buffer, struct naming *naming);
