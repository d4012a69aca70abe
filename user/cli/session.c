// SPDX-License-Identifier: BSD-2-Clause
#include "cli/session.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "kernel/cgroups.h"
#include "kernel/limits.h"
#include "kernel/privileges.h"
#include "locks/filter_values.h"

/* The hooks filter only by address. If any lock is matched by name, the query applies all of -L. */
static int prepare_locks(struct session *session)
{
	struct filter *filter = &session->query.filter;
	struct memory_view view;
	int err = kernel_view(session->kernel, &view);

	if (err)
		return err;
	session->namer = lock_namer_new(&view, session->symbols);
	err = resolve_lock_filter(session->namer, &session->options->given->locks,
				  config_has_sleeps(&session->config), &filter->lock_ranges,
				  &filter->lock_names);
	if (!filter->lock_names.nr && !config_has_sleeps(&session->config)) {
		vec_copy(&session->config.locks, &filter->lock_ranges);
		/*
		 * On PREEMPT_RT the hooks also pass a lock's inner rt-mutex, and so perhaps a
		 * neighbouring lock. The query then has to filter again.
		 */
		if (!kernel_feature(session->kernel, FEATURE_PREEMPT_RT))
			vec_free(&filter->lock_ranges);
	}
	vec_for_each(injection, &session->config.injections)
		if (!err)
			err = resolve_one_lock(session->namer, injection->lock,
					       &injection->address);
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

/*
 * Reading /proc/kallsyms takes as long as all the other setup, so a thread does it in parallel.
 * The file always matches the running kernel, so the thread does not need the kernel's identity.
 */
struct symbol_reader {
	struct symbol_sources sources;
	pthread_t thread;
	struct error error;
};

static void *read_running_symbols(void *self)
{
	struct symbol_reader *reader = self;
	struct symbols *symbols = symbols_new(&reader->sources, &(struct kernel_identity){});

	reader->error = error_take();
	return symbols;
}

static bool start_reader(struct symbol_reader *reader)
{
	return !reader->sources.vmlinux && !reader->sources.kallsyms &&
	       privileges_allow_tracing() &&
	       !pthread_create(&reader->thread, NULL, read_running_symbols, reader);
}

/* If no cgroup file system is mounted, drops the cgroup keys that the user did not ask for. */
static int load_hooks(struct session *session)
{
	uint32_t unasked = session->config.keys & CGROUP_KEYS &
			   ~keys_and_origins(session->options->needed_keys);

	session->config.keys |= filter_needs(&session->query.filter);
	if (unasked && !cgroups_are_mounted())
		session->config.keys &= ~unasked;
	session->capture = capture_new(&session->config, session->kernel);
	return session->capture ? 0 : -EINVAL;
}

static int prepare_capture(struct session *session)
{
	const struct capture_config *config = &session->config;
	bool with_locks = config->filters_locks || (config->keys & (LOCK_KEYS | HOLDER_KEYS)) ||
			  config->nr_slowest || config->injections.nr;
	struct symbol_reader reader = { .sources = session->options->given->symbols };
	bool is_reading;
	int err;

	reader.sources.optional =
		!(config->keys & (STACK_KEYS | SITE_KEYS)) && !config->other_waits;
	is_reading = start_reader(&reader);
	session->kernel = kernel_new(config->debug.features_off);
	err = session->kernel ? kernel_inspect(session->kernel) : -EINVAL;
	if (!err && config->debug.log_path) {
		session->kernel->log = event_log_create(config->debug.log_path);
		err = session->kernel->log ? 0 : -EINVAL;
	}
	/* The hooks' settings can hold lock addresses, which need the symbols first. */
	if (!err && !with_locks)
		err = load_hooks(session);
	if (is_reading)
		pthread_join(reader.thread, (void **)&session->symbols);
	else if (!err)
		session->symbols = symbols_new(&reader.sources, &session->kernel->identity);
	if (err)
		return err;
	if (!session->symbols)
		return error_pass_on(&reader.error) ?: -EINVAL;
	if (!with_locks)
		return 0;
	err = prepare_locks(session);
	if (err)
		return err;
	return load_hooks(session);
}

static struct interval_queue *add_queue(struct session *session)
{
	struct collector_config *collecting = &session->collecting;
	struct interval_queue *queue = interval_queue_new();

	if (queue)
		collecting->queues[collecting->nr_queues++] = queue;
	return queue;
}

int session_open(struct session *session, const struct options *options, pid_t command)
{
	int err;

	*session = (struct session){ .options = options,
				     .config = options->capture,
				     .query = options->query };
	session->query.filter = filter_copy(&options->query.filter);
	vec_copy(&session->config.injections, &options->capture.injections);
	vec_copy(&session->config.pids, &options->capture.pids);
	if (command)
		vec_push(&session->config.pids, command);

	raise_descriptor_limit();
	err = prepare_capture(session);
	if (err)
		return err;
	session->collecting = (struct collector_config){ .ops = &capture_ops,
							 .context = session->capture,
							 .interval = options->interval,
							 .duration = options->duration };
	session->queue = add_queue(session);
	if (!session->queue)
		return -EMFILE;
	warn_of_injections(&session->config);
	capture_start(session->capture, session->symbols, session->namer);
	return 0;
}

int session_add_sink(struct session *session, interval_consumer *consume, void *context)
{
	struct interval_queue *queue = add_queue(session);
	struct sink_thread *sink = queue ? sink_thread_start(queue, consume, context) : NULL;

	if (!sink)
		return -EAGAIN;
	vec_push(&session->sinks, sink);
	return 0;
}

static int start_recorder(struct session *session)
{
	const struct arguments *given = session->options->given;

	session->recorder = recorder_new(given->trigger, given->save_dir, &session->query.filter);
	if (!session->recorder)
		return -EINVAL;
	return session_add_sink(session, recorder_add, session->recorder);
}

int session_collect(struct session *session)
{
	int ready_fd = (int)session->config.debug.ready_fd;

	if (session->options->given->trigger && start_recorder(session))
		return -EINVAL;
	session->collector = collector_start(&session->collecting);
	if (!session->collector)
		return -EAGAIN;
	if (ready_fd) {
		dprintf(ready_fd, "ready\n");
		close(ready_fd);
	}
	return 0;
}

int session_stop(struct session *session)
{
	int err = 0;

	if (session->collector)
		collector_stop(session->collector);
	vec_for_each(sink, &session->sinks) {
		int sink_err = sink_thread_finish(*sink);

		if (sink_err)
			err = sink_err;
	}
	vec_free(&session->sinks);
	return err;
}

void session_detach(struct session *session)
{
	session_stop(session);
	capture_free(session->capture);
	session->capture = NULL;
}

void session_close(struct session *session)
{
	session_detach(session);
	collector_free(session->collector);
	for (size_t i = 0; i < session->collecting.nr_queues; i++)
		interval_queue_free(session->collecting.queues[i]);
	recorder_free(session->recorder);
	lock_namer_free(session->namer);
	symbols_free(session->symbols);
	kernel_free(session->kernel);
	filter_free(&session->query.filter);
	vec_free(&session->config.locks);
	vec_free(&session->config.injections);
	vec_free(&session->config.pids);
}
