// SPDX-License-Identifier: BSD-2-Clause
#include "capture/collector.h"

#include <sys/param.h>

#include "base/error.h"
#include "base/thread.h"
#include "base/units.h"
#include "profile/merge.h"

#define POLL_INTERVAL NS_PER_SEC

struct collector {
	struct collector_config config;
	pthread_t thread;
	bool is_joined;
	uint64_t start;

	pthread_mutex_t mutex; /* protects all the fields below */
	pthread_cond_t changed;
	bool must_stop, has_finished;
	uint64_t cuts_wanted, cuts_done;
	uint64_t nr_waits;
};

static void deliver(const struct collector_config *config, struct profile *profile)
{
	for (size_t i = 1; i < config->nr_queues; i++)
		interval_queue_push(config->queues[i], profile_copy(profile));
	interval_queue_push(config->queues[0], profile);
}

/* The first time after @now that is a whole number of periods after the start. */
static uint64_t next_tick(const struct collector *collector, uint64_t period, uint64_t now)
{
	return period ? now + period - (now - collector->start) % period : UINT64_MAX;
}

/* Returns early if a stop or a cut is requested. */
static void sleep_until(struct collector *collector, uint64_t deadline)
{
	const struct timespec time = { .tv_sec = (time_t)(deadline / NS_PER_SEC),
				       .tv_nsec = (long)(deadline % NS_PER_SEC) };

	while (!collector->must_stop && collector->cuts_done == collector->cuts_wanted &&
	       !pthread_cond_clockwait(&collector->changed, &collector->mutex, CLOCK_MONOTONIC,
				       &time))
		;
}

/* The mutex is never held while one of the collector_ops runs. */
static void *collect(void *self)
{
	struct collector *collector = self;
	const struct collector_config *config = &collector->config;
	uint64_t now = collector->start;
	uint64_t end = config->duration ? now + config->duration : UINT64_MAX;
	uint64_t next_cut = next_tick(collector, config->interval, now);
	uint64_t next_poll = next_tick(collector, POLL_INTERVAL, now);
	uint64_t nr_waits = 0, cuts_wanted = 0;

	for (bool goes_on = true; goes_on;) {
		uint64_t max_delay = config->ops->drain(config->context);
		uint64_t next_drain = now + MIN(max_delay, POLL_INTERVAL);

		if (now >= next_cut || cuts_wanted > collector->cuts_done) {
			deliver(config, config->ops->cut(config->context));
			next_cut = next_tick(collector, config->interval, monotonic_ns());
			next_poll = next_tick(collector, POLL_INTERVAL, now);
		} else if (now >= next_poll) {
			nr_waits = config->ops->poll(config->context);
			next_poll = next_tick(collector, POLL_INTERVAL, now);
		}
		errors_print(LOG_WARNING);

		pthread_mutex_lock(&collector->mutex);
		collector->nr_waits = nr_waits;
		collector->cuts_done = cuts_wanted;
		pthread_cond_broadcast(&collector->changed);
		sleep_until(collector, MIN(MIN(next_cut, next_poll), MIN(next_drain, end)));
		now = monotonic_ns();
		cuts_wanted = collector->cuts_wanted;
		goes_on = !collector->must_stop && now < end;
		pthread_mutex_unlock(&collector->mutex);
	}

	deliver(config, config->ops->finish(config->context));
	errors_print(LOG_WARNING);
	pthread_mutex_lock(&collector->mutex);
	collector->has_finished = true;
	pthread_cond_broadcast(&collector->changed);
	pthread_mutex_unlock(&collector->mutex);
	return NULL;
}

struct collector *collector_start(const struct collector_config *config)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));

	*collector = (struct collector){
		.config = *config,
		.start = monotonic_ns(),
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	if (!thread_start(&collector->thread, collect, collector, "collecting"))
		return collector;
	free(collector);
	return NULL;
}

void collector_stop(struct collector *collector)
{
	if (collector->is_joined)
		return;
	pthread_mutex_lock(&collector->mutex);
	collector->must_stop = true;
	pthread_cond_broadcast(&collector->changed);
	pthread_mutex_unlock(&collector->mutex);
	pthread_join(collector->thread, NULL);
	collector->is_joined = true;
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	collector_stop(collector);
	free(collector);
}

void collector_cut(struct collector *collector)
{
	uint64_t ticket;

	pthread_mutex_lock(&collector->mutex);
	ticket = ++collector->cuts_wanted;
	pthread_cond_broadcast(&collector->changed);
	while (collector->cuts_done < ticket && !collector->has_finished)
		pthread_cond_wait(&collector->changed, &collector->mutex);
	pthread_mutex_unlock(&collector->mutex);
}

uint64_t collector_nr_waits(struct collector *collector)
{
	uint64_t nr_waits;

	pthread_mutex_lock(&collector->mutex);
	nr_waits = collector->nr_waits;
	pthread_mutex_unlock(&collector->mutex);
	return nr_waits;
}
