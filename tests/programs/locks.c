// SPDX-License-Identifier: BSD-2-Clause
/*
 * locks KIND [SECONDS [WAITERS [HOLD_US]]]: "slow" holds a lock of that kind while it sleeps, and some
 * "quick" take it in passing, beside 50 threads that idle in every way. Prints how many nanoseconds the
 * quick ones took to get it. It goes on past SECONDS until they have slept on it often enough. The kind
 * "none" leaves only the idle threads.
 */
#include <err.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cpus.h"
#include "sleeps.h"

#define FRAME	     __attribute__((noinline)) static
#define NR_IDLE	     50
#define NR_CHUNKS    200000
#define LARGE_PRIME  7919
#define LEAST_SLEEPS 12

static struct {
	long hits;
	struct {
		char name[24];
		pthread_mutex_t mutex;
	} shards[300];
} cache;

static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t *mutex = &cache.shards[203].mutex, inner = PTHREAD_MUTEX_INITIALIZER;
static const char *kind;
static long hold_us, nr_waiters;

static struct shared {
	pthread_mutex_t mutex;
	atomic_long waited, nr_sleeps;
	atomic_bool stop;
} * shared;

static bool is(const char *name)
{
	return !strcmp(kind, name);
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static struct timespec after(long ms)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	time.tv_nsec += ms * 1000000;
	return (struct timespec){ time.tv_sec + time.tv_nsec / 1000000000,
				  time.tv_nsec % 1000000000 };
}

FRAME void take(bool is_slow)
{
	struct timespec limit = after((is("timeout") || is("retry")) && !is_slow ? 1 : 60000);
	void *volatile chunk;

	if (is("read") && !is_slow)
		pthread_rwlock_rdlock(&table_lock);
	else if (is("read") || is("write"))
		pthread_rwlock_wrlock(&table_lock);
	else if (is("stdio"))
		flockfile(stdin);
	else if (is("malloc"))
		free(chunk = malloc(3000));
#ifdef __GLIBC__
	else if (is("pi-timed"))
		pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &limit);
#endif
	else if (is("timed") || is("retry"))
		while (pthread_mutex_timedlock(mutex, &limit))
			limit = after(1);
	else if (is("timeout"))
		for (; pthread_mutex_timedlock(mutex, &limit); limit = after(1))
			usleep(100);
	else
		pthread_mutex_lock(mutex);
}

FRAME void give_back(void)
{
	if (is("read") || is("write"))
		pthread_rwlock_unlock(&table_lock);
	else if (is("stdio"))
		funlockfile(stdin);
	else if (!is("malloc"))
		pthread_mutex_unlock(mutex);
}

FRAME void dawdle(void)
{
#ifdef __GLIBC__
	if (is("malloc")) {
		mallinfo2();
		return;
	}
#endif
	if (is("chain"))
		pthread_mutex_lock(&inner);
	else
		usleep(hold_us);
	if (is("chain"))
		pthread_mutex_unlock(&inner);
}

static void *be_slow(void *unused)
{
	prctl(PR_SET_NAME, "slow");
	if (is("malloc"))
		keep_apart(true);
	while (!shared->stop) {
		take(true);
		dawdle();
		give_back();
		usleep(hold_us / 2);
	}
	return NULL;
}

static void *be_slower(void *unused)
{
	prctl(PR_SET_NAME, "slower");
	while (!shared->stop) {
		pthread_mutex_lock(&inner);
		usleep(4 * hold_us);
		pthread_mutex_unlock(&inner);
		usleep(hold_us / 10);
	}
	return NULL;
}

static void *be_quick(void *unused)
{
	prctl(PR_SET_NAME, "quick");
	if (is("malloc"))
		keep_apart(false);
	while (!shared->stop) {
		long start, switches;

		usleep(hold_us / 2 + 100 * nr_waiters);
		switches = count_sleeps();
		start = now();
		take(false);
		shared->waited += now() - start;
		shared->nr_sleeps += count_sleeps() != switches;
		give_back();
	}
	/* A thread takes its arena when it exits, and that wait is not timed. */
	if (is("malloc"))
		prctl(PR_SET_NAME, "exiting");
	return NULL;
}

static void *nap(void *unused)
{
	usleep(100000);
	return NULL;
}

/* Each has objects of its own, or shares them with one other, and keeps falling asleep anew. */
static void *idle(void *number)
{
	static pthread_barrier_t barrier;
	static atomic_bool has_barrier;
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
	long way = (long)number < 2 ? 0 : 1 + (long)number % 5;
	pthread_t other;
	sem_t semaphore;

	prctl(PR_SET_NAME, "idle");
	if (!number)
		has_barrier = !pthread_barrier_init(&barrier, NULL, 2);
	sem_init(&semaphore, 0, 0);
	pthread_mutex_lock(&own);
	for (;;) {
		struct timespec limit = after(50);

		if (!way && !usleep(20000 * (long)number) && has_barrier)
			pthread_barrier_wait(&barrier);
		if (way == 1)
			pthread_cond_wait(&condition, &own);
		if (way == 2)
			pthread_cond_timedwait(&condition, &own, &limit);
		if (way == 3)
			sem_wait(&semaphore);
		if (way == 4)
			sem_timedwait(&semaphore, &limit);
		if (way == 5 && !pthread_create(&other, NULL, nap, NULL))
			pthread_join(other, NULL);
	}
}

/* mallinfo2() walks all free chunks, which takes milliseconds if they are scattered. */
static void fragment_heap(void)
{
	static void *chunks[NR_CHUNKS];
	void *volatile chunk;

	for (int i = 0; i < NR_CHUNKS; i++)
		chunks[i] = malloc(1100);
	for (long i = 0; i < NR_CHUNKS; i += 2)
		free(chunks[i * LARGE_PRIME % NR_CHUNKS]);
	/* The next calls sort those chunks into bins, which a waiter would take for waiting. */
	for (int i = 0; i < 100; i++)
		free(chunk = malloc(3000));
}

static void set_up(void)
{
	pthread_mutexattr_t attributes;

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	pthread_mutexattr_init(&attributes);
	if (is("recursive"))
		pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
	if (is("robust"))
		pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	if (is("pi") || is("pi-timed"))
		pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (is("shared")) {
		pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
		mutex = &shared->mutex;
	}
	if (is("heap"))
		mutex = malloc(sizeof(pthread_mutex_t));
	pthread_mutex_init(mutex, &attributes);
#ifdef __GLIBC__
	mallopt(M_ARENA_MAX, 1);
#endif
	if (is("malloc"))
		fragment_heap();
}

static pthread_t start(void *(*run)(void *), long number)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 1 << 18);
	if (pthread_create(&thread, &attributes, run, (void *)number))
		errx(1, "cannot start a thread");
	return thread;
}

/* The mutex gets another address in each process. */
static void start_process(void)
{
	if (fork())
		return;
	shared = mremap(shared, 0, sizeof(*shared), MREMAP_MAYMOVE);
	mutex = &shared->mutex;
	be_quick(NULL);
	_exit(0);
}

int main(int argc, char **argv)
{
	pthread_t *threads;
	int nr = 0;

	kind = argc > 1 ? argv[1] : "mutex";
	nr_waiters = is("none") ? 0 : argc > 3 ? strtol(argv[3], NULL, 10) : 3;
	hold_us = argc > 4 ? strtol(argv[4], NULL, 10) : 10000;
	threads = calloc(nr_waiters + 2, sizeof(pthread_t));
	set_up();
	for (int i = 0; is("shared") && i < nr_waiters; i++)
		start_process();
	for (int i = 0; i < NR_IDLE; i++)
		start(idle, i);
	for (int i = 0; !is("shared") && i < nr_waiters; i++)
		threads[nr++] = start(be_quick, 0);
	if (nr_waiters)
		threads[nr++] = start(be_slow, 0);
	if (is("chain"))
		threads[nr++] = start(be_slower, 0);
	usleep((useconds_t)(1e6 * (argc > 2 ? strtod(argv[2], NULL) : 1)));
	while (nr_waiters && shared->nr_sleeps < LEAST_SLEEPS)
		usleep(1000);
	shared->stop = true;
	while (nr--)
		pthread_join(threads[nr], NULL);
	while (wait(NULL) > 0)
		;
	free(threads);
	printf("%ld\n", shared->waited);
	return 0;
}
