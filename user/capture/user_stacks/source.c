// SPDX-License-Identifier: BSD-2-Clause
/* Keeps the hooks supplied with unwind rules. The stacks themselves belong to the other sources. */
#include "base/units.h"
#include "capture/source.h"

/* Once the room for copies is used up, stacks on a new path stay incomplete until the next drain. */
#define DRAIN_INTERVAL (3 * NS_PER_MS)

/* For the flight recorder while no copies come. Waking up would be half of all its cost. */
#define IDLE_DRAIN_INTERVAL (50 * NS_PER_MS)

static void *open_source(struct capture_context *context)
{
	return context->naming.user_stacks ? context : NULL;
}

static uint64_t drain(void *source, uint64_t now)
{
	const struct capture_context *context = source;
	size_t nr_copies = user_stacks_drain(context->naming.user_stacks);

	return nr_copies || !context->config->trigger ? DRAIN_INTERVAL : IDLE_DRAIN_INTERVAL;
}

const struct source_ops user_stacks_source = {
	.open = open_source,
	.drain = drain,
};
