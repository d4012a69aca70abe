// SPDX-License-Identifier: BSD-2-Clause
#include "capture/capture.h"

#include <malloc.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/units.h"
#include "capture/blocked.h"
#include "capture/caveats.h"
#include "capture/waits/counters.h"
#include "capture/waits/sums.h"
#include "capture/waits/open_waits.h"
#include "capture/sampler.h"
#include "capture/hooks/settings.h"
#include "capture/waits/slow_waits.h"
#include "capture/hooks/targets.h"

#define DRAIN_INTERVAL	 (10 * NS_PER_MS)
#define RECLAIM_INTERVAL (900 * NS_PER_MS)

/* In a storm some wait is always open. One so young is no news at the end of an interval. */
#define NOTEWORTHY_AGE (10 * NS_PER_MS)

/* How many tasks, locks and stacks that may be gone are remembered, beside those in use. */
#define MAX_STALE_NAMES 20000

struct capture {
	struct kernel *kernel;
	struct hooks *hooks;
	struct naming naming;
	struct row **rows; /* by the hooks' id; NULL until it has had a wait */
	struct blocked_tasks *tasks;
	struct sampling *sampling; /* NULL if it is off */
	struct holders *holders;   /* likewise */
	uint32_t sample_hz;
	struct utsname system;
	struct run run;
	uint64_t start, waits;
	struct counters counters;
	struct caveats caveats;
	struct number_list targets;
	uint64_t to_wall_clock, interval_start;

	/* Only with intervals: */
	struct reclaim *reclaim;
	uint64_t last_reclaim;
	size_t names_in_use; /* after the first interval of the present profile */
};

static enum hooks_build best_build(const struct kernel *kernel, const struct capture_debug *debug)
{
	if (!kernel->has_rdonly_cast || debug->no_direct_reads)
		return HOOKS_PLAIN;
	return kernel->has_get_kmem_cache && !debug->no_slab_kfunc ? HOOKS_SLAB : HOOKS_DIRECT;
}

static int set_up(struct capture *capture, const struct capture_config *config)
{
	struct naming *naming = &capture->naming;
	struct kernel *kernel = capture->kernel;
	struct settings settings;
	int err;

	if (config->cgroups.nr ||
	    (config->keys & (KEY_BIT(KEY_CGROUP) | KEY_BIT(KEY_HOLDER_CGROUP)))) {
		naming->cgroups = cgroups_new(kernel->btf);
		if (!naming->cgroups)
			return -ENOENT;
	}
	err = settings_fill(&settings, config, kernel, naming->cgroups);
	if (err)
		return err;
	/* libbpf is about to read a copy of its own. */
	kernel_drop_types(kernel);
	capture->hooks = hooks_new(kernel, &settings, best_build(kernel, &config->debug));
	if (!capture->hooks)
		return -EINVAL;
	capture->rows = xcalloc(hooks_nr_rows(capture->hooks), sizeof(void *));
	naming->hooks = capture->hooks;
	naming->profile->slowest.limit = config->nr_slowest;
	if (config->has_intervals)
		capture->reclaim = reclaim_new(capture->hooks);
	if (settings.holders.nr_entries)
		capture->holders = holders_new(capture->hooks, naming);
	return select_tasks(capture->hooks, config, &capture->targets);
}

struct capture *capture_new(const struct capture_config *config, struct kernel *kernel)
{
	struct capture *capture = xcalloc(1, sizeof(*capture));

	capture->kernel = kernel;
	capture->sample_hz = config->spin_sample_hz;
	uname(&capture->system);
	capture->run = (struct run){ capture->system.nodename, capture->system.release,
				     kernel->identity.build_id.text, config->command_line,
				     .min_wait = config->min_wait };
	capture->naming = (struct naming){
		.profile = profile_new(config->keys | ALWAYS_KEYS),
		.host = capture->system.nodename,
		.shape = { config->max_stack, config->stack_skip >= 0 },
	};
	if (set_up(capture, config)) {
		capture_free(capture);
		return NULL;
	}
	return capture;
}

static void forget_row(struct capture *capture, uint32_t id)
{
	if (capture->rows[id])
		stats_free(&capture->rows[id]->stats);
	free(capture->rows[id]);
	capture->rows[id] = NULL;
}

static void forget_rows(struct capture *capture)
{
	for (uint32_t id = 0; capture->rows && id < hooks_nr_rows(capture->hooks); id++)
		forget_row(capture, id);
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	forget_rows(capture);
	free(capture->rows);
	vec_free(&capture->targets);
	reclaim_free(capture->reclaim);
	holders_free(capture->holders);
	sampling_free(capture->sampling);
	blocked_tasks_free(capture->tasks);
	hooks_free(capture->hooks);
	cgroups_free(capture->naming.cgroups);
	profile_free(capture->naming.profile);
	naming_free(&capture->naming);
	free(capture);
}

enum hooks_build capture_build(const struct capture *capture)
{
	return capture->hooks->build;
}

const struct number_list *capture_targets(const struct capture *capture)
{
	return &capture->targets;
}

/* A trace is worth more than its list of blocked tasks, so it goes on with an empty survey. */
static void try_snapshot(struct capture *capture, struct snapshot *snapshot,
			 enum snapshot_scope scope)
{
	int err = snapshot_take(snapshot, capture->hooks, scope);

	if (err)
		profile_note(
			capture->naming.profile, NOTE_LIMIT,
			"the tasks could not be listed (%s), so blocked tasks are missing, and unfinished waits are not checked for a lost end. %s",
			strerror(-err), kernel_remedy(err));
}

void capture_start(struct capture *capture, struct symbols *symbols, struct lock_namer *namer)
{
	struct snapshot snapshot;

	capture->naming.symbols = symbols;
	control_set_locking_code(capture->hooks->control, symbols_table(symbols));
	capture->naming.locks = namer;
	if (namer)
		lock_namer_configure(namer, capture->hooks->control);
	caveats_start(&capture->caveats, capture->kernel, &capture->naming, capture->sample_hz);
	if (capture->hooks->settings.sample_spinning)
		capture->sampling = sampling_new(capture->hooks, symbols_table(symbols),
						 capture->sample_hz, capture->naming.profile);
	capture->counters = counters_read(capture->hooks);
	capture->start = capture->interval_start = kernel_now(capture->kernel);
	capture->to_wall_clock = realtime_ns() - capture->start;
	hooks_set_phase(capture->hooks, PHASE_ON);

	try_snapshot(capture, &snapshot, SNAPSHOT_STACKS);
	capture->tasks =
		blocked_tasks_new(capture->kernel, &capture->naming, &snapshot, capture->start);
	free(snapshot.items);
}

/* Rows are named when they are first seen, while their modules and cgroups are still there. */
static struct stats *row_stats(void *context, uint32_t id)
{
	struct capture *capture = context;

	if (!capture->rows[id]) {
		capture->rows[id] = xcalloc(1, sizeof(struct row));
		capture->rows[id]->subject = name_row(&capture->naming, id);
	}
	return &capture->rows[id]->stats;
}

static void read_buffer(struct capture *capture)
{
	uint32_t buffer = sums_switch_buffers(capture->hooks);

	capture->waits += sums_read(capture->hooks, buffer, row_stats, capture);
	slow_waits_take(capture->hooks, buffer, &capture->naming);
}

uint64_t capture_poll(struct capture *capture)
{
	naming_expire(&capture->naming);
	read_buffer(capture);
	return capture->waits;
}

uint64_t capture_keep_up(struct capture *capture)
{
	if (!capture->holders)
		return NS_PER_SEC;
	holders_poll(capture->holders, kernel_now(capture->kernel));
	return DRAIN_INTERVAL;
}

static void add_row(struct capture *capture, uint32_t id)
{
	struct row *row = capture->rows[id];

	if (capture->holders)
		holders_add_row(capture->holders, id, row);
	if (capture->reclaim)
		reclaim_keep_row(capture->reclaim, id);
	if (row->stats.count)
		profile_add(capture->naming.profile, &row->subject, &row->stats);
}

static void add_rows(struct capture *capture)
{
	uint32_t id;

	/* The journal can be a moment ahead of the sums. */
	for (size_t n = 0; capture->holders && holders_nth_row(capture->holders, n, &id); n++)
		if (!row_stats(capture, id)->count)
			add_row(capture, id);
	for (id = 0; id < hooks_nr_rows(capture->hooks); id++)
		if (capture->rows[id] && capture->rows[id]->stats.count)
			add_row(capture, id);
}

/* Completes the profile, once the banks are empty. */
static void close_interval(struct capture *capture, struct open_waits *open,
			   const struct snapshot *snapshot, uint64_t end)
{
	struct profile *profile = capture->naming.profile;

	counters_report(capture->hooks, &capture->counters, profile);
	if (capture->holders)
		holders_stop(capture->holders, end);
	add_rows(capture);
	open_waits_report(open, &capture->naming, capture->holders, end, profile->is_interval);
	if (capture->holders)
		holders_finish(capture->holders);
	vec_for_each(slow, &profile->slowest) {
		slow->start += capture->to_wall_clock;
		slow->is_dated = true;
	}
	blocked_tasks_report(capture->tasks, capture->kernel, &capture->naming, snapshot,
			     capture->interval_start + profile->duration);
	if (capture->sampling)
		sampling_report(capture->sampling, &capture->naming);
	profile_name_locks(profile);
	profile->spin_is_upper_bound = !capture->kernel->has_run_delay;
	caveats_check(&capture->caveats, &capture->naming);

	capture->run.start = capture->interval_start + capture->to_wall_clock;
	capture->run.duration = profile->duration;
	profile_add_run(profile, &capture->run);
}

struct profile *capture_cut(struct capture *capture)
{
	struct profile *profile = capture->naming.profile;
	uint64_t now = kernel_now(capture->kernel);
	struct snapshot snapshot = {};
	struct open_waits *open;

	capture->to_wall_clock = realtime_ns() - now;
	profile->duration = now - capture->interval_start;
	profile->is_interval = true;
	capture_poll(capture);
	open = open_waits_find(capture->hooks, now - NOTEWORTHY_AGE);
	/* A survey of all tasks is dear, and mostly there is nothing to ask it. */
	if (blocked_tasks_remain(capture->tasks))
		try_snapshot(capture, &snapshot, SNAPSHOT_STACKS);
	else if (open_waits_exist(open))
		try_snapshot(capture, &snapshot, open_waits_scope(open));
	open_waits_check(open, capture->kernel, &capture->naming, &snapshot);
	close_interval(capture, open, &snapshot, kernel_now(capture->kernel));
	open_waits_free(open);
	free(snapshot.items);
	capture->interval_start = now;
	return profile;
}

static void forget_id(void *context, enum id_pool pool, uint32_t id)
{
	struct capture *capture = context;

	if (pool == POOL_STACKS)
		*map_at_number(&capture->naming.stacks, id) = NULL;
	else
		forget_row(capture, id);
}

/*
 * A profile never forgets a name. So once it has too many, the rows are named again in a new one.
 */
static void drop_stale_names(struct capture *capture)
{
	size_t nr = profile_nr_names(capture->naming.profile);

	capture->names_in_use = capture->names_in_use ?: nr;
	if (nr < 2 * capture->names_in_use + MAX_STALE_NAMES)
		return;
	capture->names_in_use = 0;
	forget_rows(capture);
	naming_start_over(&capture->naming);
	malloc_trim(0);
}

void capture_resume(struct capture *capture)
{
	profile_clear(capture->naming.profile);
	drop_stale_names(capture);
	__atomic_store_n(&capture->hooks->control->slow_floor, 0, __ATOMIC_RELAXED);
	if (capture->holders)
		holders_resume(capture->holders, capture->reclaim);
	if (monotonic_ns() - capture->last_reclaim < RECLAIM_INTERVAL)
		return;
	reclaim_pass(capture->reclaim, forget_id, capture);
	capture->last_reclaim = monotonic_ns();
}

struct profile *capture_finish(struct capture *capture)
{
	struct profile *profile = capture->naming.profile;
	struct open_waits *open;
	struct snapshot snapshot;
	uint64_t end;

	hooks_set_phase(capture->hooks, PHASE_CLOSING);
	profile->duration = kernel_now(capture->kernel) - capture->interval_start;
	profile->is_interval = false;
	try_snapshot(capture, &snapshot, SNAPSHOT_STACKS);
	open = open_waits_find(capture->hooks, UINT64_MAX);
	open_waits_check(open, capture->kernel, &capture->naming, &snapshot);
	hooks_set_phase(capture->hooks, PHASE_OFF);
	end = kernel_now(capture->kernel);

	/* A hook that was already running may add to either bank. */
	capture_poll(capture);
	read_buffer(capture);
	close_interval(capture, open, &snapshot, end);
	open_waits_free(open);
	free(snapshot.items);
	capture->naming.profile = NULL;
	return profile;
}
