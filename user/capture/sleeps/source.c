// SPDX-License-Identifier: BSD-2-Clause
/* Tells the hooks what the sleeps on each stack are. The waits themselves belong to the waits' source. */
#include "capture/source.h"
#include "locks/other_waits.h"

static void *sleeps_open(struct capture_context *context)
{
	struct hooks *hooks = context->hooks;

	if (hooks->settings.other_waits)
		other_waits_list(hooks->control->sleeping, symbols_table(context->naming.symbols),
				 context->config->types, hooks->settings.other.targets);
	return traces_sleeps(&hooks->settings) ? context : NULL;
}

static uint64_t sleeps_drain(void *source, uint64_t now)
{
	struct capture_context *context = source;

	user_locks_drain(&context->naming.user_locks, context->naming.profile);
	return UINT64_MAX;
}

const struct source_ops sleeps_source = {
	.open = sleeps_open,
	.drain = sleeps_drain,
};
