// SPDX-License-Identifier: BSD-2-Clause
#include "capture/interval_queue.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/error.h"
#include "profile/merge.h"

/* The queue's limits, in intervals and in profile_size(). The backlog can add as much again. */
#define MAX_QUEUED 64
#define MAX_SIZE   100000

struct interval_queue {
	int fd;
	pthread_mutex_t mutex; /* protects all the fields below */
	pthread_cond_t changed;
	bool is_closed;
	struct profile *profiles[MAX_QUEUED];
	size_t nr, size;
	struct merger *backlog; /* later intervals, merged into one; or NULL */
	uint64_t nr_in_backlog;
};

struct interval_queue *interval_queue_new(void)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	struct interval_queue *queue;

	if (fd < 0) {
		error_raise(
			-errno,
			"cannot start collecting: %m. Raise the limit on open files (ulimit -Hn)");
		return NULL;
	}
	queue = xcalloc(1, sizeof(*queue));
	*queue = (struct interval_queue){ .fd = fd,
					  .mutex = PTHREAD_MUTEX_INITIALIZER,
					  .changed = PTHREAD_COND_INITIALIZER };
	return queue;
}

void interval_queue_free(struct interval_queue *queue)
{
	if (!queue)
		return;
	for (struct profile *profile; (profile = interval_queue_take(queue));)
		profile_free(profile);
	close(queue->fd);
	free(queue);
}

static void enqueue(struct interval_queue *queue, struct profile *profile)
{
	if (!queue->backlog && queue->nr < MAX_QUEUED && queue->size < MAX_SIZE) {
		queue->size += profile_size(profile);
		queue->profiles[queue->nr++] = profile;
	} else {
		if (!queue->backlog) {
			queue->backlog = merger_new_for_trace(profile->keys);
			merger_set_limit(queue->backlog, MAX(MAX_SIZE, 2 * profile_size(profile)));
		}
		merger_add(queue->backlog, profile);
		queue->nr_in_backlog++;
		profile_free(profile);
	}
	eventfd_write(queue->fd, 1);
}

static struct profile *dequeue(struct interval_queue *queue)
{
	struct profile *profile = NULL;
	eventfd_t unused;

	if (queue->nr) {
		profile = queue->profiles[0];
		queue->size -= profile_size(profile);
		memmove(queue->profiles, queue->profiles + 1, --queue->nr * sizeof(void *));
	} else if (queue->backlog) {
		profile = merger_finish(queue->backlog);
		profile->diagnostics[DIAG_MERGED_INTERVALS] = queue->nr_in_backlog - 1;
		queue->backlog = NULL;
		queue->nr_in_backlog = 0;
	}
	if (!queue->nr && !queue->backlog)
		eventfd_read(queue->fd, &unused);
	return profile;
}

void interval_queue_push(struct interval_queue *queue, struct profile *profile)
{
	pthread_mutex_lock(&queue->mutex);
	queue->is_closed = !profile->is_interval;
	enqueue(queue, profile);
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->mutex);
}

struct profile *interval_queue_take(struct interval_queue *queue)
{
	struct profile *profile;

	pthread_mutex_lock(&queue->mutex);
	profile = dequeue(queue);
	pthread_mutex_unlock(&queue->mutex);
	return profile;
}

struct profile *interval_queue_wait(struct interval_queue *queue)
{
	struct profile *profile;

	pthread_mutex_lock(&queue->mutex);
	while (!(profile = dequeue(queue)) && !queue->is_closed)
		pthread_cond_wait(&queue->changed, &queue->mutex);
	pthread_mutex_unlock(&queue->mutex);
	return profile;
}

void interval_queue_close(struct interval_queue *queue)
{
	pthread_mutex_lock(&queue->mutex);
	queue->is_closed = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->mutex);
}

int interval_queue_fd(const struct interval_queue *queue)
{
	return queue->fd;
}

uint64_t interval_queue_length(struct interval_queue *queue)
{
	uint64_t length;

	pthread_mutex_lock(&queue->mutex);
	length = queue->nr + queue->nr_in_backlog;
	pthread_mutex_unlock(&queue->mutex);
	return length;
}
