// SPDX-License-Identifier: BSD-2-Clause
/* Incidents in which one task is known to be at fault. */
#include <err.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/programs/memfd.h"
#include "workload.h"

#define NR_QUICK 7

static atomic_bool stop;
static int file;
static char *buffer;
static size_t size;
static bool starve;

static void *touch(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "cannot get memory");
	return memory;
}

static void be_agent(pid_t victim, int gate)
{
	char path[64], text[4096];
	int fd;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "agent");
	pin_to_nth_cpu(1);
	snprintf(path, sizeof(path), "/proc/%d/smaps_rollup", victim);
	fd = open(path, O_RDONLY);
	if (fd < 0)
		err(1, "%s", path);
	for (uint64_t end; read(gate, &end, sizeof(end)) > 0;)
		while (now_ns() < end && pread(fd, text, sizeof(text), 0) > 0)
			;
	exit(0);
}

int run_smaps(int argc, char **argv)
{
	pid_t victim = getpid(), agent;
	int gate[2], number;
	sigset_t go;

	if (argc < 2 || pipe(gate))
		errx(2, "give the seconds");
	agent = fork();
	if (!agent)
		be_agent(victim, gate[0]);
	prctl(PR_SET_NAME, "victim");
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	pin_to_nth_cpu(0);
	touch(1 << 30);
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	printf("%d\n", victim);
	fflush(stdout);
	while (!sigwait(&go, &number)) {
		uint64_t end = now_ns() + (uint64_t)(strtod(argv[1], NULL) * 1e9);

		if (agent < 0 || write(gate[1], &end, sizeof(end)) < 0)
			err(1, "cannot start the agent");
		while (now_ns() < end) {
			munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
			       4096);
			if (argc > 2)
				usleep(strtoul(argv[2], NULL, 10) * 1000);
		}
	}
	return 1;
}

static void *be_slow(void *unused)
{
	prctl(PR_SET_NAME, "slow");
	if (starve) {
		pin_to_nth_cpu(0);
		setpriority(PRIO_PROCESS, gettid(), 19);
	}
	while (!stop) {
		buffer[size - 1] = buffer[0] = 1;
		if (read(file, buffer, size) < 0)
			err(1, "cannot read");
	}
	return NULL;
}

static void *be_quick(void *unused)
{
	prctl(PR_SET_NAME, "quick");
	if (starve)
		pin_to_nth_cpu(1);
	while (!stop) {
		lseek(file, 0, SEEK_SET);
		usleep(100);
	}
	return NULL;
}

/* The file is all zeroes, and is copied from its start on, with the lock held. */
static bool is_amid_a_read(void)
{
	const volatile char *bytes = buffer;

	return !bytes[0] && bytes[size - 1];
}

static void *be_hog(void *unused)
{
	prctl(PR_SET_NAME, "hog");
	pin_to_nth_cpu(0);
	while (starve && !stop)
		if (!is_amid_a_read())
			usleep(200);
	return NULL;
}

int run_crowd(int argc, char **argv)
{
	void *(*parts[NR_QUICK + 2])(void *) = { be_hog, be_slow };
	pthread_t threads[NR_QUICK + 2];

	if (argc != 3)
		errx(2, "give the seconds and the MiB");
	starve = !strcmp(argv[0], "starve");
	size = strtoul(argv[2], NULL, 10) << 20;
	buffer = touch(size);
	file = open_memfd("workload");
	if (file < 0 || pwrite(file, buffer, size, 0) < 0)
		err(1, "cannot make a file");
	for (int i = 0; i < NR_QUICK + 2; i++)
		if (pthread_create(&threads[i], NULL, parts[i] ?: be_quick, NULL))
			errx(1, "cannot start a thread");
	usleep((useconds_t)(strtod(argv[1], NULL) * 1e6));
	stop = true;
	for (int i = 0; i < NR_QUICK + 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

static void *be_reader(void *unused)
{
	prctl(PR_SET_NAME, "reader");
	while (!stop) {
		if (madvise(buffer, size, MADV_COLD))
			err(1, "cannot advise");
		usleep(100);
	}
	return NULL;
}

static void *be_writer(void *unused)
{
	prctl(PR_SET_NAME, "writer");
	while (!stop) {
		munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
		usleep(200);
	}
	return NULL;
}

int run_convoy(int argc, char **argv)
{
	pthread_t threads[4];

	if (argc != 2)
		errx(2, "give the seconds");
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	buffer = touch(size = 128 << 20);
	for (int i = 0; i < 4; i++)
		if (pthread_create(&threads[i], NULL, i ? be_reader : be_writer, NULL))
			errx(1, "cannot start a thread");
	usleep((useconds_t)(strtod(argv[1], NULL) * 1e6));
	stop = true;
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

static void *seek_without_rest(void *unused)
{
	prctl(PR_SET_NAME, "quick");
	while (!stop)
		lseek(file, 0, SEEK_SET);
	return NULL;
}

static void *read_into_missing_page(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	if (read(file, buffer, 1) != 1)
		err(1, "cannot read");
	return NULL;
}

int run_stall(int argc, char **argv)
{
	int faults = (int)syscall(SYS_userfaultfd, 0);
	struct uffdio_register missing = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	pthread_t threads[NR_QUICK + 2];
	struct uffd_msg fault;

	if (argc != 2)
		errx(2, "give the milliseconds");
	file = open_memfd("workload");
	buffer = mmap(NULL, size = getpagesize(), PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	missing.range = (struct uffdio_range){ (uintptr_t)buffer, size };
	if (pwrite(file, "x", 1, 0) != 1 ||
	    ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) ||
	    ioctl(faults, UFFDIO_REGISTER, &missing))
		err(1, "cannot set up a missing page");
	for (int i = 0; i < NR_QUICK + 2; i++) {
		if (i > NR_QUICK)
			usleep(100000);
		if (pthread_create(&threads[i], NULL,
				   i > NR_QUICK ? read_into_missing_page : seek_without_rest, NULL))
			errx(1, "cannot start a thread");
	}
	if (read(faults, &fault, sizeof(fault)) < 0)
		err(1, "the holder did not fault");
	usleep(strtoul(argv[1], NULL, 10) * 1000);
	stop = true;
	close(faults);
	for (int i = 0; i < NR_QUICK + 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
