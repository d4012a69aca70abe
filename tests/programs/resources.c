// SPDX-License-Identifier: BSD-2-Clause
/* Locks and pools that are built from conditions and semaphores, and healthy uses of those. See rounds.h. */
#include <semaphore.h>
#include <stdbool.h>
#include <sys/epoll.h>

#include "rounds.h"

#define HOLD_US	  2000
#define POOL_SIZE 3

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t phase_end;
static sem_t token, items;
static long nr_taken, nr_jobs, nr_arrived, generation;
static int poller;

#define AWAIT(condition)                                     \
	do {                                                 \
		while (!(condition))                         \
			pthread_cond_wait(&changed, &guard); \
	} while (0)

static inline __attribute__((always_inline)) void take(long most)
{
	pthread_mutex_lock(&guard);
	AWAIT(nr_taken < most);
	nr_taken++;
	pthread_mutex_unlock(&guard);
}

static void give_back(int (*wake)(pthread_cond_t *))
{
	pthread_mutex_lock(&guard);
	nr_taken--;
	pthread_mutex_unlock(&guard);
	wake(&changed);
	usleep(200);
}

STEP(at_semaphore)
{
	TIMED(sem_wait(&token));
	usleep(HOLD_US);
	sem_post(&token);
	usleep(200);
}

STEP(at_counted_semaphore)
{
	TIMED(sem_wait(&items));
	usleep(HOLD_US);
	sem_post(&items);
	usleep(200);
}

STEP(at_signal)
{
	TIMED(take(1));
	usleep(HOLD_US);
	give_back(pthread_cond_signal);
}

STEP(at_broadcast)
{
	TIMED(take(1));
	usleep(HOLD_US);
	give_back(pthread_cond_broadcast);
}

STEP(at_pool)
{
	TIMED(take(POOL_SIZE));
	usleep(HOLD_US);
	give_back(pthread_cond_signal);
}

STEP(at_broadcast_pool)
{
	TIMED(take(POOL_SIZE));
	usleep(HOLD_US);
	give_back(pthread_cond_broadcast);
}

/* glibc's lock inside the condition is left as a signal holds it, with a group of one waiter. */
STEP(at_locked_condition)
{
	if (!number) {
		changed.__data.__g1_orig_size = 1 << 2 | 1;
		take(0);
	}
	usleep(HOLD_US);
	TIMED(pthread_cond_signal(&changed));
}

static void produce(int (*wake)(pthread_cond_t *))
{
	usleep(HOLD_US);
	pthread_mutex_lock(&guard);
	nr_jobs++;
	pthread_mutex_unlock(&guard);
	wake(&changed);
}

static void consume(void)
{
	pthread_mutex_lock(&guard);
	AWAIT(nr_jobs);
	nr_jobs--;
	pthread_mutex_unlock(&guard);
	compute(200);
}

STEP(with_one_producer)
{
	number ? consume() : produce(pthread_cond_signal);
}

STEP(with_many_producers)
{
	number % 2 ? consume() : produce(pthread_cond_signal);
}

STEP(with_broadcasts)
{
	number ? consume() : produce(pthread_cond_broadcast);
}

/* Each worker that wakes passes that on, as in Java's LinkedBlockingQueue. */
STEP(with_cascades)
{
	if (!number) {
		usleep(HOLD_US);
		pthread_mutex_lock(&guard);
		nr_jobs += 4;
		pthread_mutex_unlock(&guard);
		pthread_cond_signal(&changed);
		return;
	}
	pthread_mutex_lock(&guard);
	AWAIT(nr_jobs);
	bool has_more = --nr_jobs;

	pthread_mutex_unlock(&guard);
	if (has_more)
		pthread_cond_signal(&changed);
	compute(100);
}

/* In a burst of a hundred jobs, each adds the next. Then the workers idle. */
STEP(with_bursts)
{
	if (!number) {
		produce(pthread_cond_signal);
		sleep(2);
		return;
	}
	consume();
	if (__atomic_add_fetch(&generation, 1, __ATOMIC_RELAXED) % 100) {
		produce(pthread_cond_signal);
		usleep(500);
	}
}

STEP(in_phases)
{
	compute(500);
	pthread_barrier_wait(&phase_end);
}

STEP(in_phases_of_condition)
{
	compute(500);
	pthread_mutex_lock(&guard);
	long own = generation;

	if (++nr_arrived == nr_threads) {
		nr_arrived = 0;
		generation++;
		pthread_mutex_unlock(&guard);
		pthread_cond_broadcast(&changed);
		return;
	}
	AWAIT(generation != own);
	pthread_mutex_unlock(&guard);
}

STEP(lead_or_follow)
{
	struct epoll_event events[4];

	take(1);
	epoll_wait(poller, events, 4, 5);
	give_back(pthread_cond_signal);
}

int main(int argc, char **argv)
{
	static const struct kind kinds[] = {
		{ "semaphore", at_semaphore },
		{ "counted-semaphore", at_counted_semaphore },
		{ "signal", at_signal },
		{ "broadcast", at_broadcast },
		{ "pool", at_pool },
		{ "broadcast-pool", at_broadcast_pool },
		{ "locked-condition", at_locked_condition },
		{ "one-producer", with_one_producer },
		{ "many-producers", with_many_producers },
		{ "broadcasts", with_broadcasts },
		{ "cascades", with_cascades },
		{ "bursts", with_bursts },
		{ "barrier", in_phases },
		{ "condition-barrier", in_phases_of_condition },
		{ "leader", lead_or_follow },
		{},
	};

	sem_init(&token, 0, 1);
	sem_init(&items, 0, POOL_SIZE);
	pthread_barrier_init(&phase_end, NULL, argc > 2 ? strtol(argv[2], NULL, 10) : 1);
	poller = epoll_create1(0);
	return run_rounds(kinds, argc, argv);
}
