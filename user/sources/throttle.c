// SPDX-License-Identifier: BSD-2-Clause
/* User space's part in keeping the cost within --max-overhead. bpf/abi/throttle.h has the scheme. */
#include <stdlib.h>
#include <unistd.h>
#include <sys/param.h>

#include "base/macros.h"
#include "base/units.h"
#include "bpf/abi/holder_events.h"
#include "bpf/abi/user_stacks.h"
#include "hooks/tables.h"
#include "sources/source.h"

#define WHOLE_CPU (1U << SHARE_SHIFT)

/* One run of a hook in so many is timed. Primes, so that hooks that run in a cycle are all timed. */
#define TIMED_RUN_PERIOD	   251
#define THROTTLED_TIMED_RUN_PERIOD 31

#define MEASURING_TIME (40 * NS_PER_MS)

/* The level is lowered only after it has been the same for this long. */
#define RECOVERY_TIME (500 * NS_PER_MS)

/* The sys_exit hook is detached after the level has been 0 for this long. */
#define QUIET_TIME (5 * NS_PER_SEC)

/* Holder events per second. Whatever the limit, the collector could not keep up with many more. */
#define MAX_EVENT_RATE 150000

/* One CPU's counters of cost. */
struct costs {
	uint64_t hooks, details, saved;
};

struct throttle {
	struct hooks *hooks;
	uint64_t measured_at, own_time, nr_events; /* the start of the present measurement */
	uint32_t level, lowest, nr_online_cpus;
	uint64_t steady_since; /* when the level last changed, or was last found right */
	struct costs *costs;   /* by CPU, as they were then */
	uint64_t most_events;  /* the highest rate since then */
	uint64_t last_throttled;
};

static enum resume_hook choose_resume_hook(struct hooks *hooks)
{
	const struct settings *settings = &hooks->settings;
	bool defers_sleeps = settings->user_locks && settings->throttle.limit;

	if (kernel_feature(hooks->kernel, FEATURE_RESUME_TRACEPOINT))
		return RESUME_BY_SCHEDULER;
	if (defers_sleeps && kernel_feature(hooks->kernel, FEATURE_SYSCALL_TRACEPOINTS))
		return RESUME_BY_SYSCALL_EXIT;
	return RESUME_UNSEEN;
}

static int throttle_declare(struct hooks *hooks, const struct capture_config *config)
{
	struct throttle_settings *throttle = &hooks->settings.throttle;
	bool has_user_stacks = hooks->settings.user.nr_frames;
	bool has_holders = config->keys & HOLDER_KEYS;

	throttle->timed_run_period = TIMED_RUN_PERIOD;
	if (!has_user_stacks && !has_holders)
		return 0;
	throttle->tick_seed = config->debug.tick_seed;
	if (!event_log_is_replayed(hooks->log))
		arc4random_buf(&throttle->tick_seed, sizeof(throttle->tick_seed));
	if (config->max_overhead < 100 && !config->debug.holder_quota) {
		throttle->limit = (uint32_t)(config->max_overhead / 100 * WHOLE_CPU);
		throttle->timed_run_period = THROTTLED_TIMED_RUN_PERIOD;
	}
	if (!has_user_stacks)
		return 0;
	if (throttle->limit)
		hooks_size_table(hooks, "call_sites", (size_t)hooks->nr_cpus * NR_CALL_SITES);
	if (has_holders || (throttle->limit && config->user_locks))
		throttle->resume_hook = choose_resume_hook(hooks);
	if (throttle->resume_hook == RESUME_BY_SCHEDULER)
		hooks_add_program(hooks, "lockstat_resume", PROGRAM_SEES_HOLDERS);
	if (throttle->resume_hook == RESUME_BY_SYSCALL_EXIT)
		hooks_add_program(hooks, "lockstat_return", PROGRAM_ATTACHED_LATER);
	return 0;
}

static uint32_t present_level(const struct hooks *hooks)
{
	return __atomic_load_n(&hooks->control->throttle, __ATOMIC_RELAXED);
}

/* Fails if a hook has raised the level since it was read. */
static void change_level(struct throttle *throttle, uint32_t level)
{
	uint32_t expected = throttle->level;

	__atomic_compare_exchange_n(&throttle->hooks->control->throttle, &expected, level, false,
				    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

/* Whether a sleep is open that only the resume hook can examine, and that is not taken for idling. */
static bool has_deferred_waits(const struct hooks *hooks)
{
	for (size_t i = 0; i < hooks->settings.nr_task_slots; i++) {
		const struct task_state *state = hooks_task_slot(hooks, i);

		if (wait_is_deferred(&state->waiter.outer) &&
		    state->sleep->info.class != SLEEP_IGNORED)
			return true;
	}
	return false;
}

static void follow_with_syscall_hook(struct throttle *throttle, uint64_t now)
{
	struct hooks *hooks = throttle->hooks;
	__u32 *is_running = &hooks->control->resume_hook_runs;

	if (hooks->settings.throttle.resume_hook != RESUME_BY_SYSCALL_EXIT)
		return;
	if (present_level(hooks)) {
		throttle->last_throttled = now;
		if (!*is_running)
			__atomic_store_n(is_running, hooks_attach(hooks, "lockstat_return"),
					 __ATOMIC_RELAXED);
	} else if (*is_running && now - throttle->last_throttled > QUIET_TIME) {
		throttle->last_throttled = now;
		if (has_deferred_waits(hooks))
			return;
		__atomic_store_n(is_running, false, __ATOMIC_RELAXED);
		hooks_detach(hooks, "lockstat_return");
	}
}

static void *throttle_open(struct capture_context *context)
{
	struct hooks *hooks = context->hooks;
	const struct throttle_settings *settings = &hooks->settings.throttle;
	struct throttle *throttle;

	if (event_log_is_replayed(hooks->log) || context->config->debug.holder_quota ||
	    (!settings->limit && !hooks->settings.holders.nr_entries))
		return NULL;
	hooks->control->allowance = settings->limit;
	hooks->control->resume_hook_runs = settings->resume_hook == RESUME_BY_SCHEDULER;
	hooks->control->throttle = MIN(context->config->debug.throttle, MAX_THROTTLE);
	throttle = xcalloc(1, sizeof(*throttle));
	throttle->hooks = hooks;
	throttle->costs = xcalloc(hooks->nr_cpus, sizeof(*throttle->costs));
	throttle->lowest = hooks->control->throttle;
	follow_with_syscall_hook(throttle, 0);
	return throttle;
}

static void throttle_close(void *source)
{
	struct throttle *throttle = source;

	free(throttle->costs);
	free(throttle);
}

static void throttle_start(void *source, const struct snapshot *snapshot)
{
	struct throttle *throttle = source;

	throttle->measured_at = throttle->steady_since = monotonic_ns();
	throttle->own_time = process_cpu_ns();
	throttle->nr_online_cpus = sysconf(_SC_NPROCESSORS_ONLN);
}

/* What lockstat's own threads have taken comes out of the hooks' allowance. */
static void set_allowance(struct throttle *throttle, uint64_t elapsed)
{
	uint64_t limit = throttle->hooks->settings.throttle.limit, own_time = process_cpu_ns();
	uint64_t own_share =
		scale(own_time - throttle->own_time, WHOLE_CPU, elapsed * throttle->nr_online_cpus);
	uint32_t allowance = MAX(limit - MIN(limit, own_share), limit / DETAILS_DIVISOR);

	__atomic_store_n(&throttle->hooks->control->allowance, allowance, __ATOMIC_RELAXED);
	throttle->own_time = own_time;
}

/* Leaves out the tasks' names, which no level saves. */
static uint64_t count_events(const struct holder_ring *ring)
{
	uint64_t names = __atomic_load_n(&ring->names, __ATOMIC_RELAXED);

	return __atomic_load_n(&ring->head, __ATOMIC_RELAXED) +
	       __atomic_load_n(&ring->dropped, __ATOMIC_RELAXED) - names;
}

static void limit_event_rate(struct throttle *throttle, uint64_t elapsed)
{
	const struct holder_ring *rings = hooks_table(throttle->hooks, "holder_rings");
	uint64_t nr_events = 0, rate;

	for (unsigned int cpu = 0; rings && cpu < throttle->hooks->nr_cpus; cpu++)
		nr_events += count_events(&rings[cpu]);
	rate = scale(nr_events - MIN(nr_events, throttle->nr_events), NS_PER_SEC, elapsed);
	throttle->nr_events = nr_events;
	throttle->most_events = MAX(throttle->most_events, rate);
	if (rate > MAX_EVENT_RATE && throttle->level < MAX_THROTTLE)
		change_level(throttle, throttle->level + 1);
}

/* Returns the most that one CPU has spent since the last call. */
static struct costs take_costs(struct throttle *throttle)
{
	struct costs most = {};

	for (unsigned int cpu = 0; cpu < throttle->hooks->nr_cpus; cpu++) {
		const __u64 *counters = throttle->hooks->cpus[cpu].counters;
		const struct costs now = {
			.hooks = __atomic_load_n(&counters[COUNT_HOOKS_NS], __ATOMIC_RELAXED),
			.details = __atomic_load_n(&counters[COUNT_DETAILS_NS], __ATOMIC_RELAXED),
			.saved = __atomic_load_n(&counters[COUNT_SAVED_NS], __ATOMIC_RELAXED),
		};
		struct costs *before = &throttle->costs[cpu];

		most.hooks = MAX(most.hooks, now.hooks - before->hooks);
		most.details = MAX(most.details, now.details - before->details);
		most.saved = MAX(most.saved, now.saved - before->saved);
		*before = now;
	}
	return most;
}

/* Each level down doubles the details at most, but level 0 has a far larger quota, and saves no stack. */
static uint32_t affordable_level(const struct throttle *throttle, struct costs spent,
				 uint64_t elapsed)
{
	const struct hooks *hooks = throttle->hooks;
	uint64_t limit = hooks->settings.throttle.limit ?: WHOLE_CPU;
	uint64_t for_hooks = scale(elapsed, hooks->control->allowance ?: WHOLE_CPU, WHOLE_CPU);
	uint64_t for_details = scale(elapsed, limit / DETAILS_DIVISOR, WHOLE_CPU);
	uint64_t last_step = MAX(hooks->settings.holders.event_quota / (THROTTLED_QUOTA / 2), 1);
	uint32_t level = throttle->level;

	for (uint64_t rate = 4 * throttle->most_events;
	     level > throttle->lowest && rate < MAX_EVENT_RATE; rate *= 2) {
		uint64_t more = level > 1 ? spent.details : spent.details * last_step + spent.saved;

		spent.hooks += more;
		spent.details += more;
		if (spent.hooks > for_hooks && spent.details > for_details)
			break;
		level--;
	}
	return level;
}

static uint64_t throttle_drain(void *source, uint64_t hooks_time)
{
	struct throttle *throttle = source;
	uint64_t now = monotonic_ns();
	uint32_t level = present_level(throttle->hooks);
	bool has_changed = level != throttle->level;

	throttle->level = level;
	follow_with_syscall_hook(throttle, now);
	if (now - throttle->measured_at >= MEASURING_TIME) {
		set_allowance(throttle, now - throttle->measured_at);
		limit_event_rate(throttle, now - throttle->measured_at);
		throttle->measured_at = now;
	}
	if (has_changed || now - throttle->steady_since >= RECOVERY_TIME) {
		const struct costs spent = take_costs(throttle);

		if (!has_changed)
			change_level(throttle, affordable_level(throttle, spent,
								now - throttle->steady_since));
		throttle->steady_since = now;
		throttle->most_events = 0;
		throttle->nr_online_cpus = sysconf(_SC_NPROCESSORS_ONLN);
	}
	return UINT64_MAX;
}

const struct source_ops throttle_source = {
	.declare = throttle_declare,
	.open = throttle_open,
	.start = throttle_start,
	.drain = throttle_drain,
	.close = throttle_close,
};
