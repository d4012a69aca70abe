// SPDX-License-Identifier: BSD-2-Clause
/* Keeps the hooks supplied with unwind rules. The stacks themselves belong to the other sources. */
#include <sys/param.h>

#include "base/units.h"
#include "sources/source.h"
#include "sources/user_stacks/layout.h"

/* Once all copy slots are full, stacks on new paths stay incomplete until the next drain. */
#define DRAIN_INTERVAL (3 * NS_PER_MS)

/*
 * Drains are rarer once there has been no copy for so long, since each wake-up preempts a
 * thread of the traced program. For the flight recorder they would be half of its total cost.
 */
#define QUIET_TIME	   (250 * NS_PER_MS)
#define QUIET_INTERVAL	   (12 * NS_PER_MS)
#define RECORDERS_INTERVAL (50 * NS_PER_MS)

struct rule_supplier {
	const struct capture_context *context;
	uint64_t last_copy;
	uint32_t nr_copies;
	bool has_postponed;
};

static int declare(struct hooks *hooks, const struct capture_config *config)
{
	struct user_settings *settings = &hooks->settings.user;

	if (!settings->nr_frames)
		return 0;
	settings->nr_files = MIN(config->debug.user_files ?: NR_USER_FILES, NR_USER_FILES - 1);

	user_stacks_declare(hooks);
	hooks_size_table(hooks, "kept_stacks", NR_KEPT_STACKS);
	hooks_size_table(hooks, "stack_memos", NR_STACK_MEMOS);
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
	struct rule_supplier *supplier;

	if (!context->naming.user_stacks)
		return NULL;
	supplier = xcalloc(1, sizeof(*supplier));
	supplier->context = context;
	return supplier;
}

static uint64_t drain(void *source, uint64_t now)
{
	struct rule_supplier *supplier = source;
	const struct capture_context *context = supplier->context;
	uint32_t nr_copies = __atomic_load_n(&context->hooks->usage->nr_copies, __ATOMIC_ACQUIRE);
	bool has_copies = nr_copies != supplier->nr_copies || supplier->has_postponed;

	/* Looking at every copy's state would touch a page for each. */
	if (has_copies)
		supplier->has_postponed = user_stacks_drain(context->naming.user_stacks);
	user_stacks_read_names(context->naming.user_stacks);
	supplier->nr_copies = nr_copies;
	if (has_copies || !supplier->last_copy)
		supplier->last_copy = now;
	if (context->config->trigger)
		return has_copies ? DRAIN_INTERVAL : RECORDERS_INTERVAL;
	return now - supplier->last_copy < QUIET_TIME ? DRAIN_INTERVAL : QUIET_INTERVAL;
}

const struct source_ops user_stacks_source = {
	.declare = declare,
	.open = open_source,
	.drain = drain,
	.close = free,
};
