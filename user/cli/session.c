// SPDX-License-Identifier: BSD-2-Clause
#include "cli/session.h"

#include <pthread.h>

#include "base/units.h"
#include "kernel/cgroups.h"
#include "kernel/limits.h"
#include "kernel/privileges.h"
#include "locks/filter_values.h"

/* The hooks can filter by address. If there is a name too, the query has to do it all. */
static int prepare_locks(struct session *session, struct options *options)
{
	struct range_list ranges = {};
	struct memory_view view;
	int err = kernel_view(session->kernel, &view);

	if (err)
		return err;
	session->namer = lock_namer_new(&view, session->symbols);
	err = resolve_lock_filter(session->namer, &options->locks, &ranges,
				  &options->query.filter.lock_names);
	/* On PREEMPT_RT they must let an inner rt-mutex pass, and so may pass a neighbour. */
	if (options->query.filter.lock_names.nr || session->kernel->preempt_rt)
		options->query.filter.lock_ranges = ranges;
	if (!options->query.filter.lock_names.nr)
		vec_for_each(range, &ranges)
			vec_push(&options->capture.locks, *range);
	if (!options->query.filter.lock_ranges.nr)
		vec_free(&ranges);
	vec_for_each(injection, &options->capture.injections)
		err = err ?: resolve_one_lock(session->namer, injection->lock, &injection->address);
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

/* /proc/kallsyms takes as long to read as all else to set up, and is right without any checks. */
static void *read_running_symbols(void *sources)
{
	return symbols_new(sources, &(struct kernel_identity){});
}

static bool start_reader(pthread_t *reader, struct symbol_sources *sources)
{
	return !sources->vmlinux && !sources->kallsyms && privileges_allow_tracing() &&
	       !pthread_create(reader, NULL, read_running_symbols, sources);
}

/* Cgroups that nobody has asked for by name are no reason to fail. */
static uint32_t choose_keys(const struct options *options)
{
	uint32_t asked = query_needs(&options->query) & ~options->optional_keys;
	uint32_t keys = options_keys(options);
	uint32_t unasked = keys & ~asked & (KEY_BIT(KEY_CGROUP) | KEY_BIT(KEY_HOLDER_CGROUP));

	return unasked && !cgroups_are_mounted() ? keys & ~unasked : keys;
}

static int load_hooks(struct session *session, struct options *options)
{
	options->capture.keys = choose_keys(options);
	session->capture = capture_new(&options->capture, session->kernel);
	return session->capture ? 0 : -EINVAL;
}

static int prepare_capture(struct session *session, struct options *options)
{
	bool with_locks = options->locks.nr ||
			  (options_keys(options) & (LOCK_KEYS | HOLDER_KEYS)) ||
			  options->capture.nr_slowest || options->capture.injections.nr;
	pthread_t reader;
	bool is_reading;
	int err;

	options->symbols.optional = !(options_keys(options) & (STACK_KEYS | SITE_KEYS));
	is_reading = start_reader(&reader, &options->symbols);
	session->kernel = kernel_new();
	err = session->kernel ? kernel_inspect(session->kernel) : -EINVAL;
	/* The hooks' settings hold the addresses of locks, which take symbols. */
	if (!err && !with_locks)
		err = load_hooks(session, options);
	if (is_reading)
		pthread_join(reader, (void **)&session->symbols);
	else if (!err)
		session->symbols = symbols_new(&options->symbols, &session->kernel->identity);
	if (err || !session->symbols)
		return err ?: -EINVAL;
	return with_locks ? prepare_locks(session, options) ?: load_hooks(session, options) : 0;
}

int session_open(struct session *session, struct options *options)
{
	int err;

	*session = (struct session){};
	raise_descriptor_limit();
	err = prepare_capture(session, options);
	if (err)
		return err;
	warn_of_injections(&options->capture);
	capture_start(session->capture, session->symbols, session->namer);
	return 0;
}

void session_close(struct session *session)
{
	capture_free(session->capture);
	lock_namer_free(session->namer);
	symbols_free(session->symbols);
	kernel_free(session->kernel);
}
