// SPDX-License-Identifier: BSD-2-Clause
#include "capture/replay.h"

#include "base/error.h"
#include "capture/capture.h"
#include "capture/feed.h"

/* The events of one step, from all CPUs. */
#define MAX_HOLDER_EVENTS (1 << 21)

#define DEFAULT_TASK_SLOTS 64

struct replay {
	struct capture_config config;
	uint32_t needed_keys;
	struct kernel *kernel;
	struct symbols *symbols;
	struct capture *capture;
};

/* Reads the whole log, so that a line that cannot be parsed is found before there is any output. */
static struct symbols *read_symbols(struct event_log *log)
{
	struct symtab table = {};
	union record record;
	int kind;

	while ((kind = event_log_next(log, &record)) >= 0 && kind < NR_RECORD_KINDS)
		if (kind == RECORD_SYMBOL)
			symtab_add(&table,
				   &(struct symbol){ .address = record.symbol.id,
						     .name = record.symbol.name,
						     .module = logged_text(record.symbol.module),
						     .size = record.symbol.size,
						     .is_text = true });
	for (int marker = 0; marker < NR_MARKERS; marker++)
		table.markers[marker] = event_log_number(log, RECORD_MARKER, marker, 0);
	if (kind >= 0)
		return symbols_of(&table);
	symtab_free(&table);
	return NULL;
}

static int adopt_machine(struct replay *replay)
{
	struct logged_machine machine = { .nr_cpus = 1, .nr_task_slots = DEFAULT_TASK_SLOTS };
	struct capture_config *config = &replay->config;
	struct kernel *kernel = replay->kernel;

	event_log_fact(kernel->log, RECORD_MACHINE, &machine);
	if (!machine.nr_cpus || machine.nr_cpus > MAX_CPUS || machine.nr_rows > MAX_ROWS ||
	    machine.nr_stacks > MAX_ROWS || machine.nr_task_slots > 2 * MAX_ROWS)
		return event_log_refuse(kernel->log, "no machine has tables of these sizes");
	kernel->nr_cpus = machine.nr_cpus;
	kernel->facts.pid_level = machine.pid_level;
	kernel->facts.hardirq_shift = machine.hardirq_shift;
	kernel->identity.build_id = build_id_from_text(machine.build_id);
	config->fits_machine = false;
	if (machine.nr_rows)
		config->nr_rows = machine.nr_rows;
	if (machine.nr_stacks)
		config->nr_stacks = machine.nr_stacks;
	config->debug.tick_seed = machine.tick_seed;
	config->debug.task_slots = machine.nr_task_slots;
	config->debug.nr_holder_events = MAX_HOLDER_EVENTS - RING_SLACK;
	return 0;
}

static int adopt_options(struct replay *replay)
{
	struct capture_config *config = &replay->config;
	struct logged_options logged = {};

	/* A test's scripted log has no options record, and its rows always have stacks. */
	if (!event_log_fact(replay->kernel->log, RECORD_OPTIONS, &logged)) {
		config->keys |= KEY_BIT(KEY_CALLER);
		return 0;
	}
	if ((replay->needed_keys & ~logged.keys) || config->user_locks != logged.user_locks ||
	    config->other_waits != logged.other_waits || config->budget != logged.budget ||
	    config->has_intervals != logged.has_intervals)
		return fail(
			-EINVAL,
			"%s was logged with other keys, sources or intervals. Replay it with the options of: %s",
			config->debug.replay_path, logged.command_line);
	config->keys = logged.keys;
	config->log_has_tasks = logged.has_tasks;
	return 0;
}

/* The facts that precede the first step say which tables there are. */
static int set_up(struct replay *replay)
{
	struct event_log *log = replay->kernel->log;
	union record record;
	int err;

	replay->symbols = read_symbols(log);
	if (!replay->symbols)
		return -EINVAL;
	event_log_rewind(log);
	while (event_log_next(log, &record) < RECORD_START)
		;
	err = adopt_machine(replay);
	if (err)
		return err;
	err = adopt_options(replay);
	if (err)
		return err;
	replay->capture = capture_new(&replay->config, replay->kernel);
	event_log_rewind(log);
	return replay->capture ? 0 : -EINVAL;
}

static int run_steps(struct replay *replay, profile_consumer *consume, void *context)
{
	struct capture *capture = replay->capture;
	struct feed feed = { .hooks = capture_hooks(capture) };
	int step = feed_next_step(&feed), err = 0;

	if (step < 0)
		return step;
	if (step != RECORD_START)
		return event_log_refuse(replay->kernel->log, "'start' is missing");
	capture_start(capture, replay->symbols, NULL);
	while (!err) {
		step = feed_next_step(&feed);
		if (step < 0)
			return step;
		if (step == RECORD_DRAIN)
			capture_ops.drain(capture);
		else if (step == RECORD_POLL)
			capture_ops.poll(capture);
		else if (step == RECORD_CUT && replay->config.has_intervals)
			err = consume(context, capture_ops.cut(capture));
		else if (step == RECORD_FINISH)
			return consume(context, capture_ops.finish(capture));
		else
			err = event_log_refuse(replay->kernel->log, "this step is out of place");
	}
	return err;
}

int replay_log(const struct capture_config *config, uint32_t needed_keys, profile_consumer *consume,
	       void *context)
{
	struct event_log *log = event_log_open(config->debug.replay_path);
	struct replay replay = { .config = *config, .needed_keys = needed_keys };
	int err;

	if (!log)
		return -EINVAL;
	replay.kernel = kernel_replayed(log);
	err = set_up(&replay);
	if (!err)
		err = run_steps(&replay, consume, context);
	capture_free(replay.capture);
	symbols_free(replay.symbols);
	kernel_free(replay.kernel);
	return err;
}
