// SPDX-License-Identifier: BSD-2-Clause
/*
 * busy storm|stalls|hang|deadlock SECONDS [THREADS]: threads take turns at a mutex, in two functions
 * that hold it for different times. With "stalls", the thread "slow" holds it for STALL_US now and then
 * while it sleeps. With "hang" it does so for ever, and with "deadlock" it then waits for a worker.
 * During a stall the workers come through a third function, whose frame is like the others'.
 *
 * It goes on past SECONDS until they have slept often enough. Prints the number of stalls.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "sleeps.h"

#define FRAME __attribute__((noinline)) static

#define STALL_US     20000
#define PAUSE_US     200000
#define LEAST_SLEEPS 4000

static pthread_mutex_t busy_lock = PTHREAD_MUTEX_INITIALIZER,
		       other_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool must_stop, is_stalled;
static atomic_int visitor; /* its id while it waits, perhaps still since the last stall */
static atomic_long nr_sleeps, often, seldom, rare;
static pthread_barrier_t all_started;
static const char *mode;

/* Yielding makes the others wait even on one CPU. */
#define TAKE_TURN(name, counter, yields)          \
	FRAME void name(void)                     \
	{                                         \
		pthread_mutex_lock(&busy_lock);   \
		for (int i = 0; i < yields; i++)  \
			sched_yield();            \
		counter++;                        \
		pthread_mutex_unlock(&busy_lock); \
		__asm__ volatile("");             \
	}

TAKE_TURN(take_often, often, 2)
TAKE_TURN(take_seldom, seldom, 3)
TAKE_TURN(take_in_stall, rare, 2)

static void *work(void *is_first)
{
	prctl(PR_SET_NAME, "worker");
	if (is_first)
		pthread_mutex_lock(&other_lock);
	pthread_barrier_wait(&all_started);
	for (unsigned int turn = 0; !must_stop; turn++) {
		long before = count_sleeps();

		if (is_stalled)
			take_in_stall();
		else if (turn % 4)
			take_often();
		else
			take_seldom();
		nr_sleeps += count_sleeps() - before;
		sched_yield();
	}
	return NULL;
}

/* This thread is between two turns when the stall begins, so it is sure to come by the third function. */
static void *join_stalls(void *unused)
{
	prctl(PR_SET_NAME, "visitor");
	while (!must_stop) {
		if (!is_stalled) {
			usleep(1000);
			continue;
		}
		visitor = gettid();
		take_in_stall();
		visitor = 0;
	}
	return NULL;
}

FRAME void stall(void)
{
	pthread_mutex_lock(&busy_lock);
	is_stalled = true;
	while (!visitor || !is_asleep(visitor))
		usleep(100);
	if (!strcmp(mode, "deadlock"))
		pthread_mutex_lock(&other_lock);
	usleep(STALL_US);
	while (!strcmp(mode, "hang"))
		pause();
	is_stalled = false;
	pthread_mutex_unlock(&busy_lock);
}

int main(int argc, char **argv)
{
	long nr = argc > 3 ? strtol(argv[3], NULL, 10) : 4, nr_stalls = 0;
	long nr_pauses = argc > 2 ? (long)(strtod(argv[2], NULL) * 1e6 / PAUSE_US) : 1;
	pthread_t *threads = calloc(nr + 1, sizeof(*threads));
	pthread_attr_t small;

	mode = argc > 1 ? argv[1] : "storm";
	pthread_barrier_init(&all_started, NULL, nr + 1);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	for (long i = 0; i < nr; i++)
		pthread_create(&threads[i], &small, work, i ? NULL : threads);
	pthread_create(&threads[nr], &small, join_stalls, NULL);
	prctl(PR_SET_NAME, "slow");
	pthread_barrier_wait(&all_started);
	while (nr_sleeps < LEAST_SLEEPS)
		usleep(1000);
	do {
		usleep(PAUSE_US);
		if (strcmp(mode, "storm") != 0) {
			stall();
			nr_stalls++;
		}
	} while (--nr_pauses > 0);
	must_stop = true;
	for (long i = 0; i <= nr; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	printf("%ld\n", nr_stalls);
	return 0;
}
