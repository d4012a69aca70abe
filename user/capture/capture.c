// SPDX-License-Identifier: BSD-2-Clause
#include "capture/capture.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/units.h"
#include "capture/caveats.h"
#include "hooks/logging.h"
#include "hooks/settings.h"
#include "hooks/targets.h"
#include "profile/merge.h"
#include "sources/source.h"

/* How many possibly stale names of tasks, locks and stacks are kept, besides those in use. */
#define MAX_STALE_NAMES 20000

static const struct source_ops *const all_sources[] = {
	&throttle_source,
	&fibers_source,
	&waits_source,
	&sampler_source,
	&user_stacks_source,
	&sleeps_source,
	&early_source,
	&deadlocks_source,
	&restarts_source,
	&budget_source,
	&locking_functions_source,
	&turns_source,
};

struct open_source {
	const struct source_ops *ops;
	void *state;
};

struct capture {
	struct capture_context context;
	vec(struct open_source) sources;
	struct logged_machine machine;
	struct caveats caveats;
	struct number_list targets;
	uint64_t interval_start;
	size_t names_in_use; /* after the first interval of the current profile */
};

static int declare_sources(struct hooks *hooks, const struct capture_config *config)
{
	for (size_t i = 0; i < ARRAY_SIZE(all_sources); i++) {
		int err;

		if (!all_sources[i]->declare)
			continue;
		err = all_sources[i]->declare(hooks, config);
		if (err)
			return err;
	}
	snapshot_declare(hooks);
	targets_declare(hooks);
	hooks_add_common_tables(hooks);
	return 0;
}

static int load_hooks(struct capture_context *context)
{
	struct settings settings;
	int err;

	err = settings_fill(&settings, context->config, context->kernel, context->naming.cgroups);
	if (err)
		return err;
	context->hooks = hooks_new(context->kernel, &settings);
	err = declare_sources(context->hooks, context->config);
	if (err)
		return err;

	if (event_log_is_replayed(context->kernel->log))
		hooks_allocate(context->hooks);
	else
		err = hooks_load(context->hooks);
	hooks_find_common_tables(context->hooks);
	return err;
}

static struct profile *new_profile(const struct capture_config *config)
{
	struct profile *profile = profile_new(config->keys | ALWAYS_KEYS);

	profile->slowest.limit = config->nr_slowest;
	profile->slowest.least = config->least_slow;
	profile->untraced_types = ~config->types & (WAIT_KIND_BIT(NR_LOCK_TYPES) - 1);
	profile->is_narrowed = config->locks.nr || config->cpus.nr;
	profile->has_all_tasks = !config_has_tasks(config) && !config->log_has_tasks;
	profile->has_user_locks = config->user_locks;
	profile->has_other_waits = config->other_waits;
	profile->budget.is_kept = config->budget;
	return profile;
}

static int set_up(struct capture *capture)
{
	struct capture_context *context = &capture->context;
	const struct capture_config *config = context->config;
	struct naming *naming = &context->naming;
	int err;

	naming->profile = new_profile(config);
	naming->host = capture->machine.host;
	naming->shape.max_frames = config->max_stack;
	naming->shape.keep_all = config->stack_skip >= 0;
	naming->has_cgroups = config->cgroups.nr || (config->keys & CGROUP_KEYS);
	if (naming->has_cgroups && !event_log_is_replayed(context->kernel->log)) {
		naming->cgroups = cgroups_new(context->kernel->btf);
		if (!naming->cgroups)
			return -ENOENT;
	}

	err = load_hooks(context);
	if (err)
		return err;
	naming->hooks = context->hooks;
	if (context->hooks->settings.user.nr_frames)
		naming->user_stacks = user_stacks_new(context->hooks, config->with_lines);
	if (config_has_sleeps(config))
		user_locks_init(&naming->user_locks, context->hooks, naming->user_stacks);
	return select_tasks(context->hooks, config, &capture->targets);
}

static void describe_machine(struct capture *capture)
{
	const struct capture_config *config = capture->context.config;
	const struct kernel *kernel = capture->context.kernel;
	const struct settings *settings = &capture->context.hooks->settings;
	struct logged_machine *machine = &capture->machine;
	struct utsname system = { .nodename = "replay" };

	if (!event_log_is_replayed(kernel->log))
		uname(&system);
	*machine = (struct logged_machine){
		.nr_cpus = kernel->nr_cpus,
		.pid_level = kernel->facts.pid_level,
		.hardirq_shift = kernel->facts.hardirq_shift,
		.nr_rows = settings->nr_rows,
		.nr_stacks = config->fits_machine ? settings->nr_stacks : config->nr_stacks,
		.nr_task_slots = settings->nr_task_slots,
		.tick_seed = settings->throttle.tick_seed,
	};
	set_logged_text(machine->host, system.nodename);
	set_logged_text(machine->release, system.release);
	set_logged_text(machine->build_id, kernel->identity.build_id.text);
	event_log_fact(kernel->log, RECORD_MACHINE, machine);
}

static void log_options(struct event_log *log, const struct capture_config *config)
{
	struct logged_options options = { .keys = config->keys,
					  .user_locks = config->user_locks,
					  .other_waits = config->other_waits,
					  .budget = config->budget,
					  .has_intervals = config->has_intervals,
					  .has_tasks = config_has_tasks(config) };

	set_logged_text(options.command_line, config->command_line);
	event_log_write(log, RECORD_OPTIONS, &options);
}

struct capture *capture_new(const struct capture_config *config, struct kernel *kernel)
{
	struct capture *capture = xcalloc(1, sizeof(*capture));

	capture->context.config = config;
	capture->context.kernel = kernel;
	if (set_up(capture)) {
		capture_free(capture);
		return NULL;
	}
	describe_machine(capture);
	log_options(kernel->log, config);
	return capture;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	vec_for_each(source, &capture->sources)
		if (source->ops->close)
			source->ops->close(source->state);
	vec_free(&capture->sources);
	vec_free(&capture->targets);
	user_stacks_free(capture->context.naming.user_stacks);
	hooks_free(capture->context.hooks);
	cgroups_free(capture->context.naming.cgroups);
	profile_free(capture->context.naming.profile);
	naming_free(&capture->context.naming);
	free(capture);
}

struct hooks *capture_hooks(const struct capture *capture)
{
	return capture->context.hooks;
}

const struct number_list *capture_targets(const struct capture *capture)
{
	return &capture->targets;
}

/* The trace matters more than its list of blocked tasks, so a failed snapshot is only a note. */
static void take_snapshot(struct capture_context *context, struct snapshot *snapshot,
			  enum snapshot_scope scope)
{
	int err = snapshot_take(snapshot, context->hooks, scope);

	if (err)
		profile_note(
			context->naming.profile, NOTE_LIMIT,
			"the tasks could not be listed (%s), so blocked tasks are missing, and unfinished waits are not checked for a lost end. %s",
			strerror(-err), kernel_remedy(err));
}

static void log_tables(const struct hooks *hooks)
{
	log_task_tables(hooks);
	log_rows_and_stacks(hooks);
}

void capture_start(struct capture *capture, struct symbols *symbols, struct lock_namer *namer)
{
	struct capture_context *context = &capture->context;
	struct snapshot snapshot;

	context->naming.symbols = context->hooks->symbols = symbols;
	context->naming.locks = namer;
	control_set_locking_code(context->hooks->control, symbols_table(symbols));
	if (namer)
		lock_namer_configure(namer, context->hooks->control);
	log_first_symbols(context->hooks);
	caveats_start(&capture->caveats, context->kernel, &context->naming, context->config);
	for (size_t i = 0; i < ARRAY_SIZE(all_sources); i++) {
		struct open_source source = { .ops = all_sources[i] };

		source.state = source.ops->open(context);
		if (source.state)
			vec_push(&capture->sources, source);
	}
	context->start = capture->interval_start = kernel_now(context->kernel);
	hooks_set_phase(context->hooks, PHASE_ON);

	take_snapshot(context, &snapshot, SNAPSHOT_FIRST);
	vec_for_each(source, &capture->sources)
		if (source->ops->start)
			source->ops->start(source->state, &snapshot);
	free(snapshot.items);
	log_tables(context->hooks);
	log_step(context->hooks, RECORD_START);
}

static uint64_t capture_drain(void *self)
{
	struct capture *capture = self;
	uint64_t now = kernel_now(capture->context.kernel), max_delay = UINT64_MAX;

	vec_for_each(source, &capture->sources) {
		uint64_t delay;

		if (!source->ops->drain)
			continue;
		delay = source->ops->drain(source->state, now);
		max_delay = MIN(max_delay, delay);
	}
	log_rows_and_stacks(capture->context.hooks);
	log_step(capture->context.hooks, RECORD_DRAIN);
	return max_delay;
}

static uint64_t capture_poll(void *self)
{
	struct capture *capture = self;

	naming_expire(&capture->context.naming);
	vec_for_each(source, &capture->sources)
		if (source->ops->poll)
			source->ops->poll(source->state);
	log_tables(capture->context.hooks);
	log_step(capture->context.hooks, RECORD_POLL);
	return capture->context.nr_waits;
}

/* Completes the profile. */
static void end_interval(struct capture *capture, bool is_last)
{
	struct capture_context *context = &capture->context;
	struct interval_end interval = { .end = kernel_now(context->kernel), .is_last = is_last };
	struct profile *profile = context->naming.profile;
	uint32_t needs = 0;

	interval.to_wall_clock = event_log_number(context->kernel->log, RECORD_TO_WALL_CLOCK, 0,
						  realtime_ns() - interval.end);
	profile->duration = interval.end - capture->interval_start;
	profile->is_interval = !is_last;
	naming_expire(&context->naming);
	vec_for_each(source, &capture->sources)
		if (source->ops->prepare)
			needs |= source->ops->prepare(source->state, &interval);
	if (needs)
		take_snapshot(context, &interval.snapshot,
			      needs & NEEDS_ALL_TASKS ? SNAPSHOT_STACKS : SNAPSHOT_WAITERS);
	vec_for_each(source, &capture->sources)
		if (source->ops->report)
			source->ops->report(source->state, &interval);
	free(interval.snapshot.items);

	profile_name_locks(profile);
	if (context->naming.user_stacks)
		user_stacks_finish(context->naming.user_stacks, profile);
	caveats_check(&capture->caveats, &context->naming);
	profile_add_run(profile,
			&(struct run){ .host = capture->machine.host,
				       .kernel = capture->machine.release,
				       .build_id = context->kernel->identity.build_id.text,
				       .options = context->config->command_line,
				       .start = capture->interval_start + interval.to_wall_clock,
				       .duration = profile->duration,
				       .min_wait = context->config->min_wait });
	capture->interval_start = interval.end;
	log_tables(context->hooks);
}

/* A profile never frees a name. Once it has too many, start a new one and name the rows again. */
static void begin_interval(struct capture *capture)
{
	struct naming *naming = &capture->context.naming;
	size_t nr_names = profile_nr_names(naming->profile);
	bool is_new;

	profile_clear(naming->profile);
	if (!capture->names_in_use)
		capture->names_in_use = nr_names;
	is_new = nr_names >= 2 * capture->names_in_use + MAX_STALE_NAMES;
	is_new |= naming->user_stacks && user_stacks_reclaim(naming->user_stacks);
	if (is_new) {
		capture->names_in_use = 0;
		naming_start_over(naming);
	}
	vec_for_each(source, &capture->sources)
		if (source->ops->resume)
			source->ops->resume(source->state, is_new);
	if (is_new)
		malloc_trim(0);
}

static struct profile *capture_cut(void *self)
{
	struct capture *capture = self;
	struct profile *copy;

	end_interval(capture, false);
	copy = profile_copy(capture->context.naming.profile);
	begin_interval(capture);
	log_step(capture->context.hooks, RECORD_CUT);
	return copy;
}

static struct profile *capture_finish(void *self)
{
	struct capture *capture = self;
	struct profile *profile = capture->context.naming.profile;

	hooks_set_phase(capture->context.hooks, PHASE_CLOSING);
	end_interval(capture, true);
	log_step(capture->context.hooks, RECORD_FINISH);
	event_log_flush(capture->context.kernel->log);
	capture->context.naming.profile = NULL;
	return profile;
}

const struct collector_ops capture_ops = {
	.drain = capture_drain, .poll = capture_poll, .cut = capture_cut, .finish = capture_finish
};
