/* SPDX-License-Identifier: BSD-2-Clause */
/* The user-space side of bpf/waits/slowest.h. */
#pragma once

#include "naming/naming.h"

void slow_waits_declare(struct hooks *hooks);
struct slow_entry *slow_wait_at(const struct hooks *hooks, size_t cpu, uint32_t buffer, uint32_t i);

/*
 * Moves the waits in @buffer, which the hooks must no longer be using, to the profile. Their start
 * times are still on the hooks' clock.
 */
void slow_waits_take(struct hooks *hooks, uint32_t buffer, struct naming *naming);
