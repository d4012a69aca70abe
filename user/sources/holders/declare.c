// SPDX-License-Identifier: BSD-2-Clause
#include "sources/holders/declare.h"

#include <sys/param.h>

#include "base/macros.h"
#include "hooks/settings.h"
#include "kernel/types.h"

/* Enough for a lock with long holds, which seldom changes hands. */
#define LEAN_EVENT_QUOTA 8

/* While the throttle is at 0, one lock may use all of the limit, but no more than this. */
#define MAX_EVENT_QUOTA 8192

/* The most events that one CPU writes in a second, with a limit of a few percent and without. */
#define THROTTLED_EVENT_RATE 160000
#define PEAK_EVENT_RATE	     650000
#define SMALL_LIMIT	     ((1 << SHARE_SHIFT) / 20)

/* A ring lasts for about 100 ms at that rate. With many CPUs, each ring is smaller. */
#define RING_FILLS_PER_SECOND 10
#define LEAST_ENTRIES	      2048
#define RINGS_BYTES	      (32 << 20)

uint64_t peak_event_rate(const struct settings *settings)
{
	uint32_t limit = settings->throttle.limit;

	return limit && limit <= SMALL_LIMIT ? THROTTLED_EVENT_RATE : PEAK_EVENT_RATE;
}

static uint32_t choose_quota(const struct settings *settings, const struct capture_config *config)
{
	uint64_t window = (uint64_t)settings->throttle.limit << (QUOTA_WINDOW_SHIFT - SHARE_SHIFT);

	if (config->debug.holder_quota)
		return config->debug.holder_quota;
	if (config->samples_holders_early)
		return LEAN_EVENT_QUOTA;
	return window ? MIN(MAX(window / EVENT_COST, THROTTLED_QUOTA), MAX_EVENT_QUOTA) :
			MAX_EVENT_QUOTA;
}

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

static void fill_settings(struct settings *settings, const struct capture_config *config,
			  struct kernel *kernel)
{
	struct holder_settings *holders = &settings->holders;

	holders->has_release = kernel_feature(kernel, FEATURE_RELEASE_TRACEPOINT);
	holders->mmap_success_at = kernel_feature(kernel, FEATURE_MMAP_TRACEPOINTS);
	holders->sites = config->keys & SITE_KEYS;
	holders->cgroups = config->keys & KEY_BIT(KEY_HOLDER_CGROUP);
	holders->event_quota = choose_quota(settings, config);
	holders->nr_entries = power_of_two_from(peak_event_rate(settings) / RING_FILLS_PER_SECOND);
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

	fill_settings(&hooks->settings, config, hooks->kernel);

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
