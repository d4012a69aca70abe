// SPDX-License-Identifier: BSD-2-Clause
#include "cli/session.h"

#include <pthread.h>

#include "base/units.h"
#include "capture/cgroups.h"
#include "symbols/lock_filter.h"

struct opening {
	struct session *session;
	const struct options *options;
};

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
	if (options->query.filter.lock_names.nr)
		options->query.filter.lock_ranges = ranges;
	else
		options->capture.locks = ranges;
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

static void *read_symbols(void *context)
{
	struct opening *opening = context;
	struct session *session = opening->session;

	session->symbols = symbols_new(&opening->options->symbols, &session->kernel->identity);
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

static int prepare_capture(struct session *session, struct options *options)
{
	struct opening opening = { session, options };
	pthread_t reader;
	bool with_locks, in_parallel;

	session->kernel = kernel_new();
	if (!session->kernel || kernel_inspect(session->kernel))
		return -EINVAL;

	/* Reading kallsyms takes as long as loading the hooks, but locks need symbols first. */
	options->symbols.optional = !(options_keys(options) & (STACK_KEYS | SITE_KEYS));
	with_locks = options->locks.nr || (options_keys(options) & (LOCK_KEYS | HOLDER_KEYS)) ||
		     options->capture.nr_slowest || options->capture.injections.nr;
	in_parallel = !with_locks && !pthread_create(&reader, NULL, read_symbols, &opening);
	if (!in_parallel) {
		read_symbols(&opening);
		if (!session->symbols || (with_locks && prepare_locks(session, options)))
			return -EINVAL;
	}
	options->capture.keys = choose_keys(options);
	session->capture = capture_new(&options->capture, session->kernel);
	if (in_parallel)
		pthread_join(reader, NULL);
	return session->capture && session->symbols ? 0 : -EINVAL;
}

int session_open(struct session *session, struct options *options)
{
	int err;

	*session = (struct session){};
	err = prepare_capture(session, options);
	if (err)
		return err;
	warn_of_injections(&options->capture);
	return capture_start(session->capture, session->symbols, session->namer);
}

void session_close(struct session *session)
{
	capture_free(session->capture);
	lock_namer_free(session->namer);
	symbols_free(session->symbols);
	kernel_free(session->kernel);
}
