// SPDX-License-Identifier: BSD-2-Clause
/* Keeps the hooks supplied with unwind rules. The stacks themselves belong to the other sources. */
#include <sys/param.h>

#include "base/units.h"
#include "sources/source.h"
#include "sources/user_stacks/layout.h"

/* Once all copy slots are full, stacks on new paths stay incomplete until the next drain. */
#define DRAIN_INTERVAL (3 * NS_PER_MS)

/* While the flight recorder gets no copies. Frequent wake-ups would be half of its total cost. */
#define IDLE_DRAIN_INTERVAL (50 * NS_PER_MS)

static int declare(struct hooks *hooks, const struct capture_config *config)
{
	struct user_settings *settings = &hooks->settings.user;

	if (!settings->nr_frames)
		return 0;
	settings->nr_files = MIN(config->debug.user_files ?: NR_USER_FILES, NR_USER_FILES - 1);

	user_stacks_declare(hooks);
	hooks_size_table(hooks, "kept_stacks", NR_KEPT_STACKS);
	hooks_size_table(hooks, "user_unwinders", (size_t)hooks->nr_cpus * NR_USER_HOOKS);
	hooks_add_program(hooks, "lockstat_exit", 0);
	if (kernel_feature(hooks->kernel, FEATURE_EXEC_TRACEPOINT))
		hooks_add_program(hooks, "lockstat_exec", 0);
	if (event_log_is_replayed(hooks->log))
		return 0;
	return user_settings_fill(settings, hooks->kernel->btf);
}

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
	.declare = declare,
	.open = open_source,
	.drain = drain,
};
