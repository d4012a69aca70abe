// SPDX-License-Identifier: BSD-2-Clause
/* outslept N: eight waits for a mutex, all within the longer sleeps of N idle threads. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "sleeps.h"

#define NR_WAITERS 8

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static sem_t work;
static atomic_int latest;

static void *idle(void *unused)
{
	latest = gettid();
	sem_wait(&work);
	return NULL;
}

static void *pass_gate(void *unused)
{
	latest = gettid();
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
	return NULL;
}

static void start_until_asleep(pthread_t *threads, int nr, void *(*job)(void *))
{
	for (int i = 0; i < nr; i++) {
		latest = 0;
		pthread_create(&threads[i], NULL, job, NULL);
		while (!latest || !is_asleep(latest))
			usleep(100);
	}
}

int main(int argc, char **argv)
{
	int nr_idle = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
	pthread_t *idlers = calloc(nr_idle, sizeof(*idlers)), waiters[NR_WAITERS];

	sem_init(&work, 0, 0);
	start_until_asleep(idlers, nr_idle, idle);
	pthread_mutex_lock(&gate);
	start_until_asleep(waiters, NR_WAITERS, pass_gate);
	pthread_mutex_unlock(&gate);
	for (int i = 0; i < NR_WAITERS; i++)
		pthread_join(waiters[i], NULL);
	for (int i = 0; i < nr_idle; i++)
		sem_post(&work);
	for (int i = 0; i < nr_idle; i++)
		pthread_join(idlers[i], NULL);
	free(idlers);
	return 0;
}
