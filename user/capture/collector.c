// SPDX-License-Identifier: BSD-2-Clause
#include "capture/collector.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "profile/merge.h"

#define POLL_INTERVAL NS_PER_SEC

/* The queue's limits: in intervals, and in rows and names. The backlog can be as large again. */
#define MAX_QUEUED	64
#define MAX_QUEUED_SIZE 100000

struct collector {
	struct collector_config config;
	pthread_t thread;
	bool is_joined;
	uint64_t start;
	int fd;

	pthread_mutex_t mutex; /* protects all the fields below */
	pthread_cond_t changed;
	bool must_stop, has_finished;
	uint64_t cuts_wanted, cuts_done;
	uint64_t nr_waits;

	struct profile *queue[MAX_QUEUED];
	size_t nr_queued, queued_size;
	struct merger *backlog; /* the intervals after those in the queue, or NULL */
	uint64_t nr_in_backlog;
};

static size_t size_of(const struct profile *profile)
{
	return profile->rows.nr + profile->blame.nr + profile->slowest.nr + profile->blocked.nr +
	       profile->budget.rows.nr + profile_nr_names(profile);
}

static void enqueue(struct collector *collector, struct profile *profile)
{
	if (!collector->backlog && collector->nr_queued < MAX_QUEUED &&
	    collector->queued_size < MAX_QUEUED_SIZE) {
		collector->queued_size += size_of(profile);
		collector->queue[collector->nr_queued++] = profile;
	} else {
		if (!collector->backlog) {
			collector->backlog = merger_new(profile->keys);
			merger_set_limit(collector->backlog,
					 MAX(MAX_QUEUED_SIZE, 2 * size_of(profile)));
		}
		merger_add(collector->backlog, profile);
		collector->nr_in_backlog++;
		profile_free(profile);
	}
	eventfd_write(collector->fd, 1);
}

static struct profile *dequeue(struct collector *collector)
{
	struct profile *profile = NULL;
	eventfd_t unused;

	if (collector->nr_queued) {
		profile = collector->queue[0];
		collector->queued_size -= size_of(profile);
		memmove(collector->queue, collector->queue + 1,
			--collector->nr_queued * sizeof(void *));
	} else if (collector->backlog) {
		profile = merger_finish(collector->backlog);
		profile->diagnostics[DIAG_MERGED_INTERVALS] = collector->nr_in_backlog - 1;
		collector->backlog = NULL;
		collector->nr_in_backlog = 0;
	}
	if (!collector->nr_queued && !collector->backlog)
		eventfd_read(collector->fd, &unused);
	return profile;
}

/* The first time after @now that is a whole number of periods after the start. */
static uint64_t next_tick(const struct collector *collector, uint64_t period, uint64_t now)
{
	return period ? now + period - (now - collector->start) % period : UINT64_MAX;
}

/* Returns early if a stop or a cut is requested. */
static void sleep_until(struct collector *collector, uint64_t deadline)
{
	const struct timespec time = { (time_t)(deadline / NS_PER_SEC),
				       (long)(deadline % NS_PER_SEC) };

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
	uint64_t now = collector->start,
		 end = config->duration ? now + config->duration : UINT64_MAX;
	uint64_t next_cut = next_tick(collector, config->interval, now);
	uint64_t next_poll = next_tick(collector, POLL_INTERVAL, now);
	uint64_t nr_waits = 0, cuts_wanted = 0;
	struct profile *profile;

	for (bool goes_on = true; goes_on;) {
		uint64_t max_delay = config->ops->drain(config->context);

		profile = NULL;
		if (now >= next_cut || cuts_wanted > collector->cuts_done) {
			profile = config->ops->cut(config->context);
			next_cut = next_tick(collector, config->interval, monotonic_ns());
			next_poll = next_tick(collector, POLL_INTERVAL, now);
		} else if (now >= next_poll) {
			nr_waits = config->ops->poll(config->context);
			next_poll = next_tick(collector, POLL_INTERVAL, now);
		}
		errors_print(LOG_WARNING);

		pthread_mutex_lock(&collector->mutex);
		collector->nr_waits = nr_waits;
		if (profile) {
			enqueue(collector, profile);
			collector->cuts_done = cuts_wanted;
			pthread_cond_broadcast(&collector->changed);
		}
		sleep_until(collector, MIN(MIN(next_cut, next_poll),
					   MIN(end, now + MIN(max_delay, POLL_INTERVAL))));
		now = monotonic_ns();
		cuts_wanted = collector->cuts_wanted;
		goes_on = !collector->must_stop && now < end;
		pthread_mutex_unlock(&collector->mutex);
	}

	profile = config->ops->finish(config->context);
	errors_print(LOG_WARNING);
	pthread_mutex_lock(&collector->mutex);
	enqueue(collector, profile);
	collector->has_finished = true;
	pthread_cond_broadcast(&collector->changed);
	pthread_mutex_unlock(&collector->mutex);
	return NULL;
}

struct collector *collector_start(const struct collector_config *config)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));
	sigset_t all, before;
	int err;

	*collector = (struct collector){
		.config = *config,
		.start = monotonic_ns(),
		.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	err = collector->fd < 0 ? errno :
				  pthread_create(&collector->thread, NULL, collect, collector);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!err)
		return collector;
	error_raise(-err, "cannot start collecting: %s. Raise the limit on %s", strerror(err),
		    collector->fd < 0 ? "open files (ulimit -Hn)" : "threads (ulimit -u)");
	if (collector->fd >= 0)
		close(collector->fd);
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
	for (struct profile *profile; (profile = collector_take(collector));)
		profile_free(profile);
	close(collector->fd);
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

struct profile *collector_take(struct collector *collector)
{
	struct profile *profile;

	pthread_mutex_lock(&collector->mutex);
	profile = dequeue(collector);
	pthread_mutex_unlock(&collector->mutex);
	return profile;
}

struct profile *collector_wait(struct collector *collector)
{
	struct profile *profile;

	pthread_mutex_lock(&collector->mutex);
	while (!(profile = dequeue(collector)) && !collector->has_finished)
		pthread_cond_wait(&collector->changed, &collector->mutex);
	pthread_mutex_unlock(&collector->mutex);
	return profile;
}

int collector_fd(const struct collector *collector)
{
	return collector->fd;
}

struct collector_status collector_status(struct collector *collector)
{
	struct collector_status status;

	pthread_mutex_lock(&collector->mutex);
	status = (struct collector_status){ collector->nr_waits,
					    collector->nr_queued + collector->nr_in_backlog };
	pthread_mutex_unlock(&collector->mutex);
	return status;
}
