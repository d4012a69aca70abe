// SPDX-License-Identifier: BSD-2-Clause
/*
 * stalls NAME [SECONDS [fixed]]: threads named "victim" and "culprit" repeat their steps, on files in the
 * current folder. Unless it is fixed, one with a culprit outside goes on past SECONDS until the
 * victims have slept often enough. Prints the victims' nanoseconds off the CPU within their steps, those of their lives, and
 * the number of their steps.
 */
#include "cpus.h"
#include "sleeps.h"
#include "stalls.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS  64
#define LEAST_SLEEPS 12

bool is_fixed;

static const struct stall *stall;
static long end;
static atomic_long blocked, lived, steps;
static __thread long rested, nr_rests;
static atomic_long *sleeps_left; /* shared with a culprit in another process */

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static long time_off_cpu(void)
{
	return now(CLOCK_MONOTONIC) - now(CLOCK_THREAD_CPUTIME_ID);
}

void rest(long microseconds)
{
	rested -= time_off_cpu();
	nr_rests -= count_sleeps();
	usleep(microseconds);
	nr_rests += count_sleeps();
	rested += time_off_cpu();
}

void compute(long microseconds)
{
	for (long left = microseconds * 1000, last = now(CLOCK_MONOTONIC); left > 0;) {
		long passed = now(CLOCK_MONOTONIC) - last;

		/* A long gap is time without a CPU. */
		left -= passed < 50000 ? passed : 50000;
		last += passed;
	}
}

long check(long result)
{
	if (result < 0)
		err(1, "%s", stall->name);
	return result;
}

int open_once(const char *name, long id)
{
	static __thread int fd;
	char path[64];

	if (fd)
		return fd;
	snprintf(path, sizeof(path), "%s%.0ld", name, id);
	return fd = (int)check(open(path, O_RDWR | O_CREAT, 0600));
}

static bool goes_on(void)
{
	return now(CLOCK_MONOTONIC) < end || *sleeps_left > 0;
}

static void step_as_victim(long id)
{
	long before;

	if (*sleeps_left <= 0) {
		stall->victim(id);
		return;
	}
	before = count_sleeps() - nr_rests;
	stall->victim(id);
	*sleeps_left -= count_sleeps() - nr_rests != before;
}

static void *suffer(void *id)
{
	long born = now(CLOCK_MONOTONIC), start = time_off_cpu(), nr = 0;

	prctl(PR_SET_NAME, "victim");
	if (stall->runs_apart)
		keep_apart(false);
	for (; goes_on(); nr++)
		step_as_victim((long)id);
	steps += nr;
	blocked += time_off_cpu() - start - rested;
	lived += now(CLOCK_MONOTONIC) - born;
	return NULL;
}

static void *offend(void *id)
{
	prctl(PR_SET_NAME, "culprit");
	if (stall->runs_apart)
		keep_apart(true);
	while (goes_on())
		stall->culprit((long)id);
	return NULL;
}

static void run(int nr_victims, int nr_culprits)
{
	pthread_t threads[MAX_THREADS];

	for (long i = 0; i < nr_victims + nr_culprits; i++)
		pthread_create(&threads[i], NULL, i < nr_culprits ? offend : suffer,
			       (void *)(i + 1));
	for (long i = 0; i < nr_victims + nr_culprits; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	const struct stall *const lists[] = { kernel_stalls, other_stalls, user_stalls };
	int status = 0;

	for (size_t i = 0; i < sizeof(lists) / sizeof(void *); i++)
		for (const struct stall *each = lists[i]; each->name; each++)
			stall = argc > 1 && !strcmp(argv[1], each->name) ? each : stall;
	if (!stall)
		errx(2, "give the name of a stall");
	is_fixed = argc > 3;
	sleeps_left = mmap(NULL, sizeof(*sleeps_left), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	*sleeps_left = is_fixed || !stall->culprit_is_outside ? 0 : LEAST_SLEEPS;
	if (stall->prepare)
		stall->prepare();
	end = now(CLOCK_MONOTONIC) + (long)(1e9 * (argc > 2 ? strtod(argv[2], NULL) : 1));
	if (stall->culprit_is_outside && !check(fork())) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		offend(NULL);
		_exit(0);
	}
	run(stall->nr_victims, stall->culprit_is_outside ? 0 : stall->nr_culprits);
	wait(&status);
	printf("%ld %ld %ld\n", blocked, lived, steps);
	return !!status;
}
