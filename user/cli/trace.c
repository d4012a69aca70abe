// SPDX-License-Identifier: BSD-2-Clause
#include <pthread.h>

#include "base/units.h"
#include "capture/cgroups.h"
#include "cli/commands.h"
#include "cli/delivery.h"
#include "cli/watch.h"
#include "symbols/lock_filter.h"

struct trace {
	struct options *options;
	struct delivery delivery;
	struct command child, *command; /* NULL if there is none */
	struct kernel *kernel;
	struct symbols *symbols;
	struct lock_namer *namer;
	struct capture *capture;
	siginfo_t stop;
};

static int prepare_command(struct trace *trace, const sigset_t *mask)
{
	struct options *options = trace->options;
	int err;

	if (!options->command)
		return 0;
	err = command_prepare(&trace->child, options->command, mask,
			      (options->format->traits & FOR_MACHINES) &&
				      trace->delivery.destination.is_stdout);
	if (err)
		return err;
	trace->command = &trace->child;
	if (options_trace_command(options))
		vec_push(&options->capture.pids, trace->command->pid);
	return 0;
}

/* The hooks can filter by address. If there is a name too, the query has to do it all. */
static int prepare_locks(struct trace *trace)
{
	struct options *options = trace->options;
	struct range_list ranges = {};
	struct memory_view view;
	int err = kernel_view(trace->kernel, &view);

	if (err)
		return err;
	trace->namer = lock_namer_new(&view, trace->symbols);
	err = resolve_lock_filter(trace->namer, &options->locks, &ranges,
				  &options->query.filter.lock_names);
	if (options->query.filter.lock_names.nr)
		options->query.filter.lock_ranges = ranges;
	else
		options->capture.locks = ranges;
	vec_for_each(injection, &options->capture.injections)
		err = err ?: resolve_one_lock(trace->namer, injection->lock, &injection->address);
	return err;
}

static void warn_of_injections(const struct capture_config *config)
{
	char time[TIME_TEXT_SIZE];

	vec_for_each(injection, &config->injections)
		log_warning(
			"-J holds %s for %s longer after each wait for it. That slows this machine down, and the report includes it",
			injection->lock, format_time_short(time, injection->ns));
}

static void *read_symbols(void *context)
{
	struct trace *trace = context;

	trace->symbols = symbols_new(&trace->options->symbols, &trace->kernel->identity);
	return NULL;
}

/* Cgroups that nobody has asked for by name are no reason to fail. */
static uint32_t choose_keys(const struct options *options)
{
	uint32_t asked = query_needs(&options->query) & ~options->optional_keys;
	uint32_t keys = options_keys(options);
	uint32_t spare = keys & ~asked & (KEY_BIT(KEY_CGROUP) | KEY_BIT(KEY_HOLDER_CGROUP));

	return spare && !cgroups_are_mounted() ? keys & ~spare : keys;
}

static int prepare_capture(struct trace *trace)
{
	struct options *options = trace->options;
	pthread_t reader;
	bool with_locks, in_parallel;

	trace->kernel = kernel_new();
	if (!trace->kernel || kernel_inspect(trace->kernel))
		return -EINVAL;

	/* Reading kallsyms takes as long as loading the hooks, but locks need symbols first. */
	options->symbols.optional = !(options_keys(options) & (STACK_KEYS | SITE_KEYS));
	with_locks = options->locks.nr || (options_keys(options) & (LOCK_KEYS | HOLDER_KEYS)) ||
		     options->capture.nr_slowest || options->capture.injections.nr;
	in_parallel = !with_locks && !pthread_create(&reader, NULL, read_symbols, trace);
	if (!in_parallel) {
		read_symbols(trace);
		if (!trace->symbols || (with_locks && prepare_locks(trace)))
			return -EINVAL;
	}
	options->capture.keys = choose_keys(options);
	trace->capture = capture_new(&options->capture, trace->kernel);
	if (in_parallel)
		pthread_join(reader, NULL);
	return trace->capture && trace->symbols ? 0 : -EINVAL;
}

static int report(struct trace *trace)
{
	const struct options *options = trace->options;
	struct profile *profile = capture_finish(trace->capture);
	int err;

	if (!profile)
		return -EIO;
	if (options->query.filter.lock_names.nr && profile->failures[FAILURE_DATA])
		profile_note(
			profile, NOTE_HINT,
			"[overflow] may hold other locks than those of -L, as a name needs a row for every lock. Raise -M, add -Y, or give an address");
	watch_allow_stops(true);
	err = deliver(&trace->delivery, profile, true);
	watch_allow_stops(false);
	profile_free(profile);
	return err;
}

static int trace_and_report(struct trace *trace)
{
	int err, status = 0;

	warn_of_injections(&trace->options->capture);
	if (capture_start(trace->capture, trace->symbols, trace->namer))
		return EXIT_LOCKSTAT;
	if (trace->command && command_release(trace->command))
		return trace->command->status;
	trace->stop = watch(trace->options, trace->capture, trace->command);
	err = report(trace);
	if (trace->command)
		status = watch_end_command(trace->command, &trace->stop);
	return err ? EXIT_LOCKSTAT : status;
}

int run_trace(struct options *options)
{
	struct trace trace = { .options = options };
	int status = EXIT_LOCKSTAT;
	sigset_t mask;

	if (delivery_open(&trace.delivery, options)) {
		delivery_close(&trace.delivery);
		return status;
	}
	watch_block_signals(&mask);
	if (!prepare_command(&trace, &mask) && !prepare_capture(&trace))
		status = trace_and_report(&trace);

	if (trace.command)
		command_abandon(trace.command);
	delivery_close(&trace.delivery);
	/* Last, since detaching needs every CPU to answer, and one may be stuck on a spinlock. */
	capture_free(trace.capture);
	lock_namer_free(trace.namer);
	symbols_free(trace.symbols);
	kernel_free(trace.kernel);
	return status;
}
