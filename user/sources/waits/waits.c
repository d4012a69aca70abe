// SPDX-License-Identifier: BSD-2-Clause
/* The source of traced waits: their sums, the slowest ones, those still open, and their holders. */
#include <sys/param.h>

#include "base/units.h"
#include "profile/intervals.h"
#include "sources/holders/declare.h"
#include "sources/source.h"
#include "sources/waits/counters.h"
#include "sources/waits/deferred.h"
#include "sources/waits/open_waits.h"
#include "sources/waits/polled.h"
#include "sources/waits/slow_waits.h"
#include "sources/waits/sums.h"

#define RECLAIM_INTERVAL (900 * NS_PER_MS)

/* What a row has gained since the sums were last read. */
struct gain {
	uint32_t row;
	struct stats stats;
};

struct waits {
	struct capture_context *context;
	struct hooks *hooks;
	struct naming *naming;
	struct row **rows; /* by the hooks' id; NULL until it has had a wait */
	bool *is_named;	   /* likewise: its subject is set, and not cut short by a busy read */
	struct counters counters;
	struct holders *holders; /* NULL if they are not tracked */
	struct open_waits *open; /* while an interval ends */
	struct deferred_sleeps deferred;
	struct polled_waits *polled; /* may be NULL */

	/* Only with config->by_second: */
	struct brief_intervals seconds;
	vec(struct gain) gains;
	struct map gain_indexes; /* by row, plus 1 */

	/* Only with intervals: */
	struct reclaim *reclaim;
	uint64_t last_reclaim, last_cut;
};

static int waits_declare(struct hooks *hooks, const struct capture_config *config)
{
	hooks_add_program(hooks, "lockstat_begin", 0);
	hooks_add_program(hooks, "lockstat_end", 0);
	if (hooks->settings.cache_check_period && kernel_feature(hooks->kernel, FEATURE_MODULES))
		hooks_add_program(hooks, "lockstat_module", 0);

	if (hooks->settings.user_locks)
		polled_waits_declare(hooks);
	sums_declare(hooks);
	slow_waits_declare(hooks);
	reclaim_declare(hooks);
	if (config->keys & HOLDER_KEYS)
		holders_declare(hooks, config);
	return 0;
}

static void *waits_open(struct capture_context *context)
{
	struct waits *waits = xcalloc(1, sizeof(*waits));
	struct hooks *hooks = context->hooks;

	*waits = (struct waits){ .context = context,
				 .hooks = hooks,
				 .naming = &context->naming,
				 .rows = xcalloc(hooks_nr_rows(hooks), sizeof(void *)),
				 .is_named = xcalloc(hooks_nr_rows(hooks), sizeof(bool)),
				 .counters = counters_read(hooks) };
	waits->seconds.whole = context->naming.profile;
	hooks->control->slow_floor = context->config->least_slow;
	if (hooks->settings.reuses_ids)
		waits->reclaim = reclaim_new(hooks);
	if (hooks->settings.holders.nr_entries)
		waits->holders = holders_new(hooks, waits->naming);
	if (context->config->by_second)
		context->seconds = &waits->seconds;
	if (hooks->settings.user_locks)
		waits->polled = polled_waits_new(context);
	context->polled_waits = waits->polled;
	return waits;
}

static void waits_start(void *source, const struct snapshot *snapshot)
{
	struct waits *waits = source;

	waits->seconds.start = waits->context->start;
}

static void forget_row(struct waits *waits, uint32_t id)
{
	if (!waits->rows[id])
		return;
	stats_free(&waits->rows[id]->stats);
	free(waits->rows[id]);
	waits->rows[id] = NULL;
	waits->is_named[id] = false;
}

static void forget_rows(struct waits *waits)
{
	for (uint32_t id = 0; id < hooks_nr_rows(waits->hooks); id++)
		forget_row(waits, id);
}

static void waits_close(void *source)
{
	struct waits *waits = source;

	forget_rows(waits);
	free(waits->rows);
	free(waits->is_named);
	brief_intervals_free(&waits->seconds);
	deferred_sleeps_free(&waits->deferred);
	if (waits->polled)
		polled_waits_free(waits->polled);
	reclaim_free(waits->reclaim);
	holders_free(waits->holders);
	free(waits);
}

static struct row *named_row(struct waits *waits, uint32_t id)
{
	const struct user_stacks *stacks = waits->naming->user_stacks;
	uint64_t nr_busy_reads;

	if (waits->is_named[id])
		return waits->rows[id];
	if (!waits->rows[id])
		waits->rows[id] = xcalloc(1, sizeof(struct row));
	nr_busy_reads = user_stacks_nr_busy_reads(stacks);
	waits->rows[id]->subject = name_row(waits->naming, id);
	waits->is_named[id] = user_stacks_nr_busy_reads(stacks) == nr_busy_reads;
	return waits->rows[id];
}

static struct stats *row_stats(void *waits, uint32_t id)
{
	return &named_row(waits, id)->stats;
}

static struct stats *gain_stats(void *source, uint32_t id)
{
	struct waits *waits = source;
	void **index = map_at_number(&waits->gain_indexes, id);

	if (!*index) {
		vec_push(&waits->gains, (struct gain){ .row = id });
		*index = (void *)waits->gains.nr;
	}
	return &waits->gains.items[(size_t)*index - 1].stats;
}

/* The hooks add up samples of user space as if each were a wait. */
static void turn_into_estimate(const struct hooks *hooks, uint32_t id, struct stats *stats)
{
	const struct stats estimate = { .total = stats->total,
					.spin = stats->spin,
					.estimated = stats->total,
					.uncounted = stats->total,
					.samples = stats->count };

	if (!hooks->rows[id].is_sample || !wait_kind_is_user(hooks->rows[id].type))
		return;
	stats_free(stats);
	*stats = estimate;
}

static void add_gains(struct waits *waits)
{
	vec_for_each(gain, &waits->gains) {
		const struct subject *subject;

		stats_merge(row_stats(waits, gain->row), &gain->stats);
		subject = &waits->rows[gain->row]->subject;
		turn_into_estimate(waits->hooks, gain->row, &gain->stats);
		if (subject_view(subject) == VIEW_WAITS)
			stats_merge(brief_intervals_at(&waits->seconds, subject), &gain->stats);
		stats_free(&gain->stats);
	}
	vec_free(&waits->gains);
	map_free(&waits->gain_indexes);
}

static void read_sums(struct waits *waits)
{
	sums_target *target = waits->context->config->by_second ? gain_stats : row_stats;
	uint32_t buffer = sums_switch_buffers(waits->hooks);

	waits->context->nr_waits += sums_read(waits->hooks, buffer, target, waits);
	add_gains(waits);
	slow_waits_take(waits->hooks, buffer, waits->naming);
}

static void end_second(struct waits *waits, uint64_t now)
{
	struct open_waits *open = open_waits_find(waits->hooks, now - NOTEWORTHY_AGE);
	struct snapshot snapshot = {};

	if (open_waits_exist(open) && open_waits_may_be_stale(waits->hooks))
		snapshot_take(&snapshot, waits->hooks,
			      open_waits_spin(open) ? SNAPSHOT_STACKS : SNAPSHOT_WAITERS);
	open_waits_check(open, waits->context->kernel, waits->naming, &snapshot);
	deferred_sleeps_examine(&waits->deferred, waits->naming, open, now, false);
	open_waits_add_brief(open, waits->naming, &waits->seconds, now);
	open_waits_free(open);
	free(snapshot.items);
	brief_intervals_cut(&waits->seconds, now);
}

static void waits_poll(void *source)
{
	struct waits *waits = source;
	uint64_t now = kernel_now(waits->context->kernel);

	read_sums(waits);
	if (waits->context->config->by_second)
		end_second(waits, now);
	if (waits->holders && !waits->reclaim)
		holders_drop_stale(waits->holders, &(struct stale_waits){});
}

static uint64_t waits_drain(void *source, uint64_t now)
{
	struct waits *waits = source;
	uint64_t for_holders = waits->holders ? holders_drain(waits->holders, now) : UINT64_MAX;
	uint64_t for_polling = waits->polled ? polled_waits_poll(waits->polled, now) : UINT64_MAX;

	return MIN(for_holders, for_polling);
}

static uint32_t waits_prepare(void *source, const struct interval_end *interval)
{
	uint64_t until = interval->is_last ? UINT64_MAX : interval->end - NOTEWORTHY_AGE;
	struct waits *waits = source;

	waits->last_cut = interval->end;
	if (!interval->is_last)
		read_sums(waits);
	waits->open = open_waits_find(waits->hooks, until);
	open_waits_classify(waits->open, waits->naming);
	deferred_sleeps_examine(&waits->deferred, waits->naming, waits->open, interval->end,
				interval->is_last);
	if (!open_waits_exist(waits->open))
		return 0;
	/*
	 * A spinning wait is stale if its task is off its CPU. NEEDS_WAITERS would miss that task,
	 * as it covers only sleeping waits.
	 */
	return interval->is_last || open_waits_spin(waits->open) ? NEEDS_ALL_TASKS : NEEDS_WAITERS;
}

static void add_unknown_spinning(struct profile *profile, const struct row *row)
{
	const struct subject subject = { .stack = row->subject.stack,
					 .thread = row->subject.thread,
					 .process = row->subject.process,
					 .cgroup = row->subject.cgroup };

	if (row->subject.class == ROW_UNKNOWN && profile->budget.is_kept)
		vec_push(&profile->rows,
			 activity_row(&subject, &activity_spinning, row->stats.total));
}

static void add_row(struct waits *waits, uint32_t id)
{
	struct profile *profile = waits->naming->profile;
	struct row *row = named_row(waits, id);
	enum row_view view = subject_view(&row->subject);
	uint64_t count = row->stats.count;

	if (waits->reclaim)
		reclaim_keep_row(waits->reclaim, id);
	turn_into_estimate(waits->hooks, id, &row->stats);
	if (view == VIEW_WAITS && waits->holders)
		holders_add_row(waits->holders, id, row);
	if (view == VIEW_SPINS)
		vec_push(&profile->rows,
			 spin_row(&row->subject, count,
				  row->stats.total ?:
						     scale(count, NS_PER_SEC, profile->sampling.hz)));
	else if (view == VIEW_ACTIVITIES)
		add_unknown_spinning(profile, row);
	else if (count && row->subject.class != ROW_IDLE)
		profile_add(profile, &row->subject, &row->stats);
	stats_free(&row->stats);
	row->stats = (struct stats){};
}

static void add_rows(struct waits *waits)
{
	uint32_t id;

	/* The holder events can be slightly ahead of the sums. */
	for (size_t n = 0; waits->holders && holders_nth_row(waits->holders, n, &id); n++)
		if (!row_stats(waits, id)->count)
			add_row(waits, id);
	for (id = 0; id < hooks_nr_rows(waits->hooks); id++)
		if (waits->rows[id] && waits->rows[id]->stats.count)
			add_row(waits, id);
}

/* The rows from @first_open on are the waits that have not ended. */
static void end_last_second(struct waits *waits, size_t first_open,
			    const struct interval_end *interval)
{
	struct profile *profile = waits->naming->profile;

	for (size_t i = first_open; i < profile->rows.nr; i++) {
		const struct row *row = &profile->rows.items[i];

		if (subject_view(&row->subject) == VIEW_WAITS)
			stats_merge(brief_intervals_at(&waits->seconds, &row->subject),
				    &row->stats);
	}
	brief_intervals_cut(&waits->seconds, interval->end);
	vec_for_each(second, &profile->intervals)
		second->start += interval->to_wall_clock;
}

static void waits_report(void *source, const struct interval_end *interval)
{
	struct waits *waits = source;
	struct kernel *kernel = waits->context->kernel;
	struct profile *profile = waits->naming->profile;
	size_t first_open;
	uint64_t now;

	/* The hooks handle end events up to here, so a finished wait is not mistaken for a hang. */
	open_waits_check(waits->open, kernel, waits->naming, &interval->snapshot);
	if (interval->is_last)
		hooks_set_phase(waits->hooks, PHASE_OFF);
	now = kernel_now(kernel);
	/* A hook that was already running may add to either buffer. */
	for (int i = 0; interval->is_last && i < 2; i++)
		read_sums(waits);

	counters_report(waits->hooks, &waits->counters, profile);
	if (waits->holders)
		holders_stop(waits->holders, now);
	add_rows(waits);
	if (waits->polled)
		polled_waits_report(waits->polled, interval->is_last);
	first_open = profile->rows.nr;
	if (waits->context->config->trigger && !interval->is_last) {
		uint64_t old_age =
			profile->duration + waits->context->config->trigger + TIME_AFTER_STALL;

		open_waits_list_only_oldest(waits->open);
		open_waits_list_at_most(waits->open, waits->naming, profile->slowest.limit / 2,
					interval->end - MIN(old_age, interval->end));
	}
	open_waits_report(waits->open, waits->naming, waits->holders, now, !interval->is_last);
	if (waits->context->config->by_second)
		end_last_second(waits, first_open, interval);
	if (waits->holders && !interval->is_last)
		open_waits_drop_stale(waits->open, waits->holders);
	open_waits_free(waits->open);
	if (waits->holders)
		holders_finish(waits->holders);
	vec_for_each(slow, &profile->slowest) {
		slow->start += interval->to_wall_clock;
		slow->is_dated = true;
	}
	profile->spin_is_upper_bound = !kernel_feature(kernel, FEATURE_RUN_DELAY);
}

static void forget_id(void *source, enum id_pool pool, uint32_t id)
{
	struct waits *waits = source;

	if (pool == POOL_STACKS) {
		*map_at_number(&waits->naming->stacks, id) = NULL;
		hooks_stack(waits->hooks, id)->user_status = USER_NONE; /* releases its file ids */
		user_locks_forget(&waits->naming->user_locks, id);
	} else {
		*map_at_number(&waits->naming->locks_by_row, id) = NULL;
		forget_row(waits, id);
	}
}

static void waits_resume(void *source, bool is_new)
{
	struct waits *waits = source;

	if (is_new) {
		forget_rows(waits);
		deferred_sleeps_free(&waits->deferred);
	}
	if (waits->polled)
		polled_waits_resume(waits->polled, is_new);
	if (is_new && waits->holders)
		open_waits_name_locks(waits->naming);
	__atomic_store_n(&waits->hooks->control->slow_floor, waits->context->config->least_slow,
			 __ATOMIC_RELAXED);
	if (waits->holders)
		holders_resume(waits->holders, waits->reclaim,
			       is_new ? UINT64_MAX : waits->last_cut);
	if (kernel_now(waits->context->kernel) - waits->last_reclaim < RECLAIM_INTERVAL)
		return;
	reclaim_pass(waits->reclaim, forget_id, waits);
	waits->last_reclaim = kernel_now(waits->context->kernel);
}

const struct source_ops waits_source = {
	.declare = waits_declare,
	.open = waits_open,
	.start = waits_start,
	.drain = waits_drain,
	.poll = waits_poll,
	.prepare = waits_prepare,
	.report = waits_report,
	.resume = waits_resume,
	.close = waits_close,
};
