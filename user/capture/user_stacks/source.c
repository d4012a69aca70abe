// SPDX-License-Identifier: BSD-2-Clause
/* Keeps the hooks supplied with unwind rules. The stacks themselves belong to the other sources. */
#include "base/units.h"
#include "capture/source.h"

/* Once the room for copies is used up, stacks on a new path stay incomplete until the next drain. */
#define DRAIN_INTERVAL (3 * NS_PER_MS)

static void *open_source(struct capture_context *context)
{
	return context->naming.user_stacks;
}

static uint64_t drain(void *stacks)
{
	user_stacks_drain(stacks);
	return DRAIN_INTERVAL;
}

static void close_source(void *stacks)
{
}

const struct source_ops user_stacks_source = {
	.open = open_source,
	.drain = drain,
	.close = close_source,
};
