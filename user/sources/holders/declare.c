// SPDX-License-Identifier: BSD-2-Clause
#include "sources/holders/declare.h"

#include "hooks/settings.h"
#include "kernel/types.h"

/* Enough for a lock with long holds, which seldom changes hands. */
#define LEAN_EVENT_QUOTA 8

/* Heavy contention fills the largest ring in about 50 ms. With many CPUs, each ring is smaller. */
#define MOST_ENTRIES  65536
#define LEAST_ENTRIES 2048
#define RINGS_BYTES   (32 << 20)

static void find_owner_fields(__u16 offsets[MAX_WAIT_KINDS], const struct btf *btf)
{
	static const struct {
		enum wait_kind kind;
		const char *structure, *path;
	} owners[] = {
		{ WAIT_MUTEX, "mutex", "owner" },
		{ WAIT_RWSEM_READ, "rw_semaphore", "owner" },
		{ WAIT_RWSEM_WRITE, "rw_semaphore", "owner" },
		{ WAIT_RT_MUTEX, "rt_mutex_base", "owner" },
		{ WAIT_RT_READ, "rwbase_rt", "rtmutex.owner" },
	};

	for (size_t kind = 0; kind < MAX_WAIT_KINDS; kind++)
		offsets[kind] = NO_OWNER_FIELD;
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
		long offset = type_member_offset(btf, owners[i].structure, owners[i].path);

		offsets[owners[i].kind] = offset < 0 ? NO_OWNER_FIELD : offset;
	}
}

static void fill_settings(struct holder_settings *holders, const struct capture_config *config,
			  struct kernel *kernel)
{
	holders->has_release = kernel_feature(kernel, FEATURE_RELEASE_TRACEPOINT);
	holders->mmap_success_at = kernel_feature(kernel, FEATURE_MMAP_TRACEPOINTS);
	holders->sites = config->keys & SITE_KEYS;
	holders->cgroups = config->keys & KEY_BIT(KEY_HOLDER_CGROUP);
	holders->event_quota = config->samples_holders_early ? LEAN_EVENT_QUOTA : EVENT_QUOTA;
	if (config->debug.holder_quota)
		holders->event_quota = config->debug.holder_quota;

	holders->nr_entries = MOST_ENTRIES;
	while (holders->nr_entries > LEAST_ENTRIES &&
	       sizeof(struct holder_event) * holders->nr_entries * kernel->nr_cpus > RINGS_BYTES)
		holders->nr_entries /= 2;
	if (config->debug.nr_holder_events)
		holders->nr_entries =
			power_of_two_from(config->debug.nr_holder_events + RING_SLACK);

	if (!event_log_is_replayed(kernel->log))
		find_owner_fields(holders->owner_offsets, kernel->btf);
}

void holders_declare(struct hooks *hooks, const struct capture_config *config)
{
	struct holder_settings *holders = &hooks->settings.holders;
	size_t nr_cpus = hooks->nr_cpus;

	fill_settings(holders, config, hooks->kernel);

	hooks_add_table(hooks, "holder_rings", nr_cpus, sizeof(struct holder_ring));
	hooks_add_table(hooks, "holder_events", nr_cpus * holders->nr_entries,
			sizeof(struct holder_event));
	hooks_add_variable(hooks, "ring_pause", sizeof(struct ring_pause));
	hooks_add_table(hooks, "lock_watches", NR_LOCK_WATCHES, sizeof(struct lock_watch));
	hooks_add_table(hooks, "held_locks", NR_HELD_SLOTS, sizeof(struct held_locks_hint));

	hooks_add_program(hooks, "lockstat_waking", PROGRAM_SEES_HOLDERS);
	hooks_add_program(hooks, "lockstat_switch", PROGRAM_SEES_HOLDERS);
	if (holders->has_release)
		hooks_add_program(hooks, "lockstat_release", PROGRAM_SEES_HOLDERS);
	if (holders->mmap_success_at) {
		hooks_add_program(hooks, "lockstat_mm_take", PROGRAM_SEES_HOLDERS);
		hooks_add_program(hooks, "lockstat_mm_drop", PROGRAM_SEES_HOLDERS);
	}
}
