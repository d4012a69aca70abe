// SPDX-License-Identifier: BSD-2-Clause
#include "hooks/settings.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include "base/error.h"
#include "base/text.h"
#include "hooks/attributes.h"
#include "runtimes/runtimes.h"

/* The number of frames before the lock's caller: the usual upper bound, and the maximum. */
#define USUAL_EXTRA_FRAMES 6
#define MOST_EXTRA_FRAMES  12

/* A prime, so that call paths that alternate in a fixed cycle all get checked. */
#define CACHE_CHECK_PERIOD 1021

#define MIN_TASK_SLOTS	16384
#define SAMPLE_STACKS	1024
#define MIN_COARSE_ROWS 64
#define MIN_CELLS	16384
#define CELLS_PER_ROW	8

/* For config->fits_machine. Each CPU, or each so many threads, make a unit of the machine's size. */
#define LEAST_UNITS	    2
#define THREADS_PER_UNIT    1024
#define ROWS_PER_UNIT	    12288
#define STACKS_PER_UNIT	    6144
#define TASK_SLOTS_PER_UNIT 8192

/* A command's threads cannot be counted yet. Each takes about seven rows, and few new stacks. */
#define LEAST_COMMAND_ROWS (4 * ROWS_PER_UNIT)

/* A sleep that ends before its stack is classified is listed as slow, but may prove to be idle. */
#define SPARE_SLOW_ENTRIES  512
#define LEAST_SPARE_PER_CPU 32

static uint32_t machine_units(const struct kernel *kernel)
{
	struct sysinfo system = {};

	sysinfo(&system);
	return MAX(MAX(kernel->nr_cpus, LEAST_UNITS), (uint32_t)system.procs / THREADS_PER_UNIT);
}

static void set_sizes(struct settings *settings, const struct capture_config *config,
		      const struct kernel *kernel)
{
	uint32_t rows = config->nr_rows, nr_stacks = config->nr_stacks, nr_tasks,
		 most_tasks = UINT32_MAX;
	uint32_t cells_per_row = CELLS_PER_ROW;

	if (config->fits_machine) {
		uint32_t units = machine_units(kernel);
		uint32_t least_rows = config->starts_command ? LEAST_COMMAND_ROWS : 0;

		rows = MIN(rows, MAX(units * ROWS_PER_UNIT, least_rows));
		nr_stacks = MIN(nr_stacks, units * STACKS_PER_UNIT);
		most_tasks = units * TASK_SLOTS_PER_UNIT;
		cells_per_row /= 4;
	}
	settings->nr_rows = rows;
	if (!(config->keys & (STACK_KEYS | KEY_BIT(KEY_USER_CALLER))))
		nr_stacks = MAX(nr_stacks, DEFAULT_ROWS);
	if ((settings->parts & PART_STACK) || (config->keys & HOLDER_KEYS) || config->other_waits)
		settings->nr_stacks = nr_stacks;
	settings->nr_coarse_rows = MIN_COARSE_ROWS;
	if (settings->nr_stacks && (settings->parts != PART_STACK || settings->attributes))
		settings->nr_coarse_rows += rows / 4;
	if (!settings->nr_stacks && settings->sample_spinning)
		settings->nr_stacks = SAMPLE_STACKS;
	settings->nr_index_slots =
		power_of_two_from((rows + settings->nr_coarse_rows + settings->nr_stacks) * 3 / 2);
	/* -M does not shrink this: a wait without a task slot is missing even from [overflow]. */
	nr_tasks = MAX(config->nr_stacks, MIN_TASK_SLOTS);
	if (config_has_sleeps(config))
		nr_tasks *= 2; /* a task's sleeps have a slot of their own */
	settings->nr_task_slots =
		power_of_two_from(config->debug.task_slots ?: MIN(nr_tasks, most_tasks));
	if (config->budget)
		settings->nr_budget_slots = MAX(settings->nr_task_slots, BUDGET_BUCKET);
	settings->nr_slow_entries = config->nr_slowest;
	if (config->nr_slowest && config->user_locks)
		settings->nr_slow_entries +=
			MAX(SPARE_SLOW_ENTRIES / kernel->nr_cpus, LEAST_SPARE_PER_CPU);
	settings->nr_cells =
		power_of_two_from(config->debug.cells ?: MAX(rows * cells_per_row, MIN_CELLS));
}

static void set_frames(struct settings *settings, const struct capture_config *config,
		       struct kernel *kernel)
{
	bool whole = config->keys & (KEY_BIT(KEY_STACK) | KEY_BIT(KEY_HOLDER_STACK));
	/* The slowest waits and sleeps get full stacks, even if the rows do not. */
	bool some_whole =
		whole || config->nr_slowest || (config->keys & HOLDER_KEYS) || config->other_waits;

	settings->frames_kept = whole ? config->max_stack : 1;
	if (config->stack_skip >= 0) {
		settings->skip_by_count = true;
		settings->frames_to_skip = config->stack_skip;
		settings->frames_usual = settings->frames_most = config->max_stack;
		return;
	}
	settings->frames_usual = MIN(settings->frames_kept + USUAL_EXTRA_FRAMES, MAX_FRAMES);
	settings->frames_most =
		MIN((some_whole ? config->max_stack : 1) + MOST_EXTRA_FRAMES, MAX_FRAMES);
	if (((settings->parts & PART_STACK) || (config->keys & SITE_KEYS)) &&
	    config->stack_cache != CACHE_OFF && kernel_feature(kernel, FEATURE_STACK_CACHE))
		settings->cache_check_period =
			config->stack_cache == CACHE_CHECK ? 1 : CACHE_CHECK_PERIOD;
}

static int add_cgroup(struct settings *settings, struct cgroups *cgroups, const char *path)
{
	uint64_t id = cgroups_find(cgroups, path);
	struct number_list ids = {};
	int err = 0;

	if (id)
		vec_push(&ids, id);
	else
		ids = cgroups_find_named(cgroups, path);
	if (!ids.nr)
		return fail(
			-ENOENT,
			"-G: there is no cgroup '%s' below %s, and no running unit, container or pod of that name. Give a path as --lock-cgroup prints it, or a program's name to -p",
			path, cgroups_mount(cgroups));
	if (settings->nr_cgroups + ids.nr > MAX_FILTERS)
		err = fail(-E2BIG, "-G takes at most %d cgroups. Give fewer", MAX_FILTERS);
	for (size_t i = 0; !err && i < ids.nr; i++)
		settings->cgroups[settings->nr_cgroups++] = ids.items[i];
	vec_free(&ids);
	return err;
}

/* Spaces are part of the path if such a cgroup exists. Otherwise they separate paths. */
static int add_cgroups(struct settings *settings, struct cgroups *cgroups, const char *value)
{
	char *words, *rest;
	int err = 0;

	if (cgroups_find(cgroups, value))
		return add_cgroup(settings, cgroups, value);
	rest = words = must(strdup(value));
	for (const char *word; !err && (word = strtok_r(rest, " ", &rest));)
		err = add_cgroup(settings, cgroups, word);
	free(words);
	return err;
}

static int set_filters(struct settings *settings, const struct capture_config *config,
		       struct kernel *kernel, struct cgroups *cgroups)
{
	if (config->locks.nr > MAX_FILTERS || config->injections.nr > MAX_FILTERS)
		return fail(-E2BIG, "-L and -J take at most %d values each. Give fewer",
			    MAX_FILTERS);
	vec_for_each(lock, &config->locks) {
		struct address_range range = { .start = lock->start, .end = lock->end };

		if (kernel_feature(kernel, FEATURE_PREEMPT_RT))
			range.end += INNER_RT_MUTEX_OFFSET;
		settings->locks[settings->nr_locks++] = range;
	}
	vec_for_each(injection, &config->injections)
		settings->delays[settings->nr_delays++] =
			(struct delay){ .lock = injection->address, .ns = injection->ns };
	vec_for_each(path, &config->cgroups) {
		int err = add_cgroups(settings, cgroups, *path);

		if (err)
			return err;
	}
	vec_for_each(cpu, &config->cpus) {
		if (*cpu >= kernel->nr_cpus)
			return fail(-EINVAL, "-C: there is no CPU %" PRIu64 ". Choose from 0-%u",
				    *cpu, kernel->nr_cpus - 1);
		settings->cpus[*cpu / 64] |= (uint64_t)!config->debug.no_cpus << *cpu % 64;
	}
	settings->filter_cpus = config->cpus.nr;
	settings->filter_tasks = config_has_tasks(config);
	settings->filter_types_or_cpus = config->cpus.nr || config->types != ALL_WAIT_KINDS;
	settings->min_wait = config->min_wait;
	return 0;
}

int settings_fill(struct settings *settings, const struct capture_config *config,
		  struct kernel *kernel, struct cgroups *cgroups)
{
	*settings = (struct settings){
		.kernel = kernel->facts,
		.parts = keys_parts(config->keys),
		.attributes = attributes_for(config->keys),
		/* A sample has no lock address or duration for -L or --min-wait to test. */
		.sample_spinning =
			config->spin_sample_hz && !config->filters_locks && !config->min_wait,
		.sample_user_spinning =
			config->spin_sample_hz && config->user_locks && !config->min_wait,
		.kinds.wanted = config->types,
		.kinds.reading = wait_kinds_with(WAIT_IS_READ),
		.kinds.user = lock_types_in(GROUP_USER) | WAIT_KIND_BIT(WAIT_FUTEX_SLEEP),
		.kinds.other = lock_types_in(GROUP_OTHER) | WAIT_KIND_BIT(WAIT_KERNEL_SLEEP),
		.user_locks = config->user_locks,
		.other_waits = config->other_waits,
		.reuses_ids = config->has_intervals,
		.nr_slowest = config->nr_slowest,
		.fault = config->debug.fault,
		.fault_after = config->debug.fault_after,
		.fault_count = config->debug.fault_count,
	};
	settings->kernel.cgroup_subsys = cgroups ? cgroups_subsys(cgroups) : -1;
	for (uint32_t flags = 0; flags <= LOCK_FLAGS; flags++)
		settings->kinds_by_flags[flags] = wait_kind_of_flags(flags);
	for (unsigned int ns = 0; ns < SHORT_WAITS; ns++)
		settings->short_buckets[ns] = bucket_of(ns);
	runtimes_configure(&settings->runtimes);
	if (config->keys & KEY_BIT(KEY_USER_CALLER))
		settings->user.nr_frames = MAX_USER_FRAMES;
	set_sizes(settings, config, kernel);
	set_frames(settings, config, kernel);
	return set_filters(settings, config, kernel, cgroups);
}

void control_set_locking_code(struct control *control, const struct symtab *table)
{
	struct address_range *ranges = control->locking_code;
	bool adjacent = false;
	size_t nr = 0;

	vec_for_each(symbol, &table->symbols) {
		struct address_range range = { symbol->address, symbol->address + symbol->size };
		enum role role = symbol->role;

		/* bpf_trace_run1(), bpf_trace_run2() and so on are adjacent. */
		if (role == ROLE_TRACING && starts_with(symbol->name, "bpf_trace_run")) {
			if (!control->trace_run.start)
				control->trace_run.start = range.start;
			control->trace_run.end = range.end;
		}
		/* Too wide a range only makes the hooks keep more frames than needed. */
		if (role != ROLE_CALLER && (adjacent || nr == MAX_LOCKING_RANGES))
			ranges[nr - 1].end = range.end;
		else if (role != ROLE_CALLER)
			ranges[nr++] = range;
		adjacent = role != ROLE_CALLER;
	}
	control->entry_text = (struct address_range){ table->markers[MARK_ENTRY_START],
						      table->markers[MARK_ENTRY_END] };
	while (nr < MAX_LOCKING_RANGES)
		ranges[nr++] = (struct address_range){ UINT64_MAX, UINT64_MAX };
}
