/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading the journal of bpf/holder_event.h: all CPUs' rings as one, in the order of time. */
#pragma once

#include "blame/blame.h"
#include "capture/hooks/hooks.h"

/* Has @blame follow the entries up to the time @until. Returns how many it had to throw away. */
uint64_t rings_drain(struct hooks *hooks, struct blame *blame, uint64_t until);

/* The entries that the hooks had no room for. */
uint64_t rings_dropped(const struct hooks *hooks);
