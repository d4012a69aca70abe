// SPDX-License-Identifier: BSD-2-Clause
/* Waits of known lengths. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../programs/sleeps.h"
#include "workload.h"

#define NR_QUEUED 5

/* A terminal's reader holds a mutex while it waits for a line, so a second reader blocks on it. */
struct reader {
	pthread_t thread;
	const char *name;
	int from;
	int into; /* a pipe to splice into, which is locked meanwhile; 0 for none */
	atomic_int tid;
	uint64_t took;
};

static void *read_line(void *argument)
{
	struct reader *reader = argument;
	char line[8];
	uint64_t start;

	prctl(PR_SET_NAME, reader->name);
	start = now_ns();
	reader->tid = (int)syscall(SYS_gettid);
	if (!(reader->into ? splice(reader->from, NULL, reader->into, NULL, sizeof(line), 0) :
			     read(reader->from, line, sizeof(line))))
		errx(1, "the terminal was closed");
	reader->took = now_ns() - start;
	return NULL;
}

static void start_reader(struct reader *reader)
{
	if (pthread_create(&reader->thread, NULL, read_line, reader))
		errx(1, "cannot start a thread");
	while (!reader->tid || !is_asleep(reader->tid))
		usleep(100);
}

static void on_signal(int number)
{
}

static int open_terminal(int *master)
{
	int terminal;

	*master = posix_openpt(O_RDWR | O_NOCTTY);
	if (*master < 0 || unlockpt(*master) ||
	    (terminal = open(ptsname(*master), O_RDWR | O_NOCTTY)) < 0)
		err(1, "cannot make a terminal");
	return terminal;
}

int run_holds(int argc, char **argv)
{
	bool interrupt = !strcmp(argv[0], "interrupt");
	int master, terminal = open_terminal(&master);

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);

	for (char **lengths = argv + 1; *lengths; lengths++) {
		struct reader holder = { .name = "holder", .from = terminal };
		struct reader waiter = { .name = "waiter", .from = terminal };

		start_reader(&holder);
		start_reader(&waiter);
		usleep((useconds_t)(strtod(*lengths, NULL) * 1000));
		if (interrupt) {
			pthread_kill(waiter.thread, SIGUSR1);
			pthread_join(waiter.thread, NULL);
		}
		if (write(master, "\n\n", interrupt ? 1 : 2) < 0)
			err(1, "cannot write to the terminal");
		pthread_join(holder.thread, NULL);
		if (!interrupt)
			pthread_join(waiter.thread, NULL);
		printf("%llu\n", (unsigned long long)waiter.took);
	}
	return 0;
}

/* A line for each reader is enough for all to return. */
static void release_after(const char *milliseconds, int master, struct reader *readers, int nr)
{
	usleep((useconds_t)(strtod(milliseconds, NULL) * 1000));
	for (int i = 0; i < nr; i++)
		if (write(master, "\n", 1) < 0)
			err(1, "cannot write to the terminal");
	for (int i = 0; i < nr; i++)
		pthread_join(readers[i].thread, NULL);
}

int run_queue(int argc, char **argv)
{
	int master, terminal = open_terminal(&master);
	int nr = 1 + (argc > 2 ? (int)strtol(argv[2], NULL, 10) : NR_QUEUED);
	struct reader *readers = calloc(nr, sizeof(*readers));

	if (argc < 2 || !readers)
		errx(2, "give the milliseconds, and perhaps the number of waiters");
	for (int i = 0; i < nr; i++) {
		readers[i] = (struct reader){ .name = i ? "waiter" : "holder", .from = terminal };
		start_reader(&readers[i]);
	}
	release_after(argv[1], master, readers, nr);
	free(readers);
	return 0;
}

int run_chain(int argc, char **argv)
{
	int master, terminal = open_terminal(&master), ends[2];
	struct reader readers[] = {
		{ .name = "third", .from = terminal },
		{ .name = "second", .from = terminal },
		{ .name = "first" },
	};

	if (argc != 2 || pipe(ends))
		errx(2, "give the milliseconds");
	readers[1].into = ends[1];
	readers[2].from = ends[0];
	for (int i = 0; i < 3; i++)
		start_reader(&readers[i]);
	release_after(argv[1], master, readers, 3);
	return 0;
}
