// SPDX-License-Identifier: BSD-2-Clause
/* Stalls on locks of user space. */
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "stalls.h"

#define NR_CHUNKS 200000

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static FILE *log_file;

static void look_up(long id)
{
	pthread_mutex_lock(&cache_lock); /* the line that waits */
	pthread_mutex_unlock(&cache_lock);
	rest(1000);
}

static void hold_during(void (*work)(long), long amount)
{
	pthread_mutex_lock(&cache_lock);
	if (!is_fixed)
		work(amount);
	pthread_mutex_unlock(&cache_lock);
	if (is_fixed)
		work(amount);
	rest(500);
}

static void rebuild_cache(long id)
{
	hold_during(compute, 5000);
}

static void nap_on_cache(long id)
{
	hold_during(rest, 5000);
}

static void sync_log(long times)
{
	while (times--)
		check(write(open_once("log", 0), "", 1) < 0 ? -1 : fsync(open_once("log", 0)));
}

static void save_cache(long id)
{
	hold_during(sync_log, 20);
}

static void use_memory(long size)
{
	munmap(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		    -1, 0),
	       size);
}

static void grow_cache(long id)
{
	hold_during(use_memory, 5 * MIB);
}

static void update_cache(long id)
{
	static __thread pthread_mutex_t shard = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_t *mutex = is_fixed ? &shard : &cache_lock;

	pthread_mutex_lock(mutex);
	compute(20);
	pthread_mutex_unlock(mutex);
	compute(2);
}

static void use_one_cpu(void)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(sched_getcpu(), &set);
	check(sched_setaffinity(0, sizeof(set), &set));
}

/* The first has a low priority, and the second only takes its CPU. */
static void starve_holder(long id)
{
	if (id == 2) {
		compute(1000);
		return;
	}
	check(setpriority(PRIO_PROCESS, gettid(), is_fixed ? 0 : 19));
	pthread_mutex_lock(&cache_lock);
	compute(6000);
	pthread_mutex_unlock(&cache_lock);
	rest(30000);
}

static void read_table(long id)
{
	pthread_rwlock_rdlock(&table_lock);
	pthread_rwlock_unlock(&table_lock);
	rest(1000);
}

static void rebuild_table(long id)
{
	compute(is_fixed ? 5000 : 0);
	pthread_rwlock_wrlock(&table_lock);
	compute(is_fixed ? 0 : 5000);
	pthread_rwlock_unlock(&table_lock);
	rest(500);
}

static void fragment_arena(void)
{
	static void *chunks[NR_CHUNKS];

	mallopt(M_ARENA_MAX, 1);
	for (int i = 0; i < NR_CHUNKS; i++)
		chunks[i] = malloc(1100);
	for (int i = 0; i < NR_CHUNKS; i += 2)
		free(chunks[i]);
}

static void allocate(long id)
{
	void *volatile chunk = malloc(3000);

	free(chunk);
	rest(200);
}

static void survey_heap(long id)
{
	mallinfo2();
	rest(is_fixed ? 200000 : 500);
}

static void open_log(void)
{
	log_file = fopen("/dev/null", "w");
}

static void log_line(long id)
{
	static __thread char line[512];

	if (is_fixed)
		snprintf(line, sizeof(line), "%.400f\n", 1e-300 * (double)id);
	else
		fprintf(log_file, "%.400f\n", 1e-300 * (double)id);
	fputs(line, log_file);
}

static void query(long microseconds)
{
	static __thread pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_t *connection = is_fixed ? &own : &cache_lock;

	pthread_mutex_lock(connection);
	rest(microseconds);
	pthread_mutex_unlock(connection);
}

static void query_at_once(long id)
{
	query(1000);
}

static void query_and_think(long id)
{
	query(500);
	rest(3000 + 700 * id);
}

/* Each thread has a fixed rate, and all get their requests at the same moment. */
static void query_on_time(long id)
{
	struct timespec time;

	query(300);
	clock_gettime(CLOCK_MONOTONIC, &time);
	rest(20000 - time.tv_nsec / 1000 % 20000);
}

static void query_and_compute(long id)
{
	query(300);
	compute(500);
}

static void query_and_update(long id)
{
	query(2000);
	pthread_rwlock_wrlock(&table_lock);
	rest(1000);
	pthread_rwlock_unlock(&table_lock);
}

static void stamp_line(long id)
{
	static __thread time_t last;
	time_t now = time(NULL);
	struct tm parts;

	if (!is_fixed || now != last)
		localtime_r(&now, &parts);
	last = now;
	compute(1);
}

const struct stall user_stalls[] = {
	{ "long-hold", NULL, look_up, rebuild_cache, 3, 1 },
	{ "sleeping-holder", NULL, look_up, nap_on_cache, 3, 1 },
	{ "fsync", NULL, look_up, save_cache, 3, 1 },
	{ "growth", NULL, look_up, grow_cache, 3, 1 },
	{ "short-holds", NULL, update_cache, NULL, 2 },
	{ "preempted", use_one_cpu, look_up, starve_holder, 3, 2 },
	{ "rwlock", NULL, read_table, rebuild_table, 3, 1 },
	{ "malloc", fragment_arena, allocate, survey_heap, 3, 1 },
	{ "stdio", open_log, log_line, NULL, 2 },
	{ "connection", NULL, query_at_once, NULL, 3 },
	{ "thinking", NULL, query_and_think, NULL, 8 },
	{ "fixed-rate", NULL, query_on_time, NULL, 16 },
	{ "computing", NULL, query_and_compute, NULL, 32 },
	{ "one-cpu", use_one_cpu, update_cache, NULL, 8 },
	{ "two-locks", NULL, query_and_update, NULL, 16 },
	{ "time-zone", NULL, stamp_line, NULL, 8 },
	{},
};
