// SPDX-License-Identifier: BSD-2-Clause
/* Threads that hammer one lock. */
#include <err.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/memfd.h"
#include "workload.h"

#define MAX_THREADS  8192
#define NR_PAGES     16
#define LEAST_SLEEPS 10

static atomic_bool stop;
static atomic_long steps, overlaps_left;
static int shared_file, shared_pipe[2], shared_socket, timer;
static const char *thread_name, *file_name;
static char *pages;
static pthread_barrier_t all_started;

/* The file table's spinlock, in alloc_fd() and file_close_fd(). */
static void step_dup(void)
{
	close(dup(shared_file));
}

/* The mutex of a shared file offset. */
static void step_offset(void)
{
	char byte;

	if (read(shared_file, &byte, 1) != 1)
		lseek(shared_file, 0, SEEK_SET);
}

/* The process's siglock. */
static void step_signal(void)
{
	struct sigaction action;

	sigaction(SIGUSR2, NULL, &action);
}

/* A pipe's mutex. */
static void step_pipe(void)
{
	char byte = 0;

	if (write(shared_pipe[1], &byte, 1) != 1 || read(shared_pipe[0], &byte, 1) != 1)
		err(1, "pipe");
}

/* The process's mmap_lock. */
static void step_mmap(void)
{
	munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

/* The lock of the one page table that maps all threads' pages. */
static void step_fault(void)
{
	char *page = pages + (size_t)gettid() % NR_PAGES * getpagesize();

	*page = 1;
	madvise(page, getpagesize(), MADV_DONTNEED);
}

/* A timer's wait queue, whose spinlock its interrupt takes too. */
static void step_timer(void)
{
	uint64_t ticks;

	if (read(timer, &ticks, sizeof(ticks)) < 0)
		timerfd_gettime(timer, &(struct itimerspec){});
}

/* The locks of the current directory's inode and dentry. */
static void step_create(void)
{
	char name[32];

	snprintf(name, sizeof(name), "workload-%ld", syscall(SYS_gettid));
	close(creat(name, 0600));
	unlink(name);
}

/* In a cgroup's directory: the rwsem of the whole tree. */
static void step_mkdir(void)
{
	char name[32];

	snprintf(name, sizeof(name), "workload-%d", gettid());
	mkdir(name, 0700);
	for (int i = 0; i < 100; i++)
		(void)!access("cgroup.procs", R_OK);
	rmdir(name);
}

/* The hash bucket of one futex. The wait fails at once, as the word has another value. */
static void step_futex(void)
{
	static int word;

	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
}

static struct sockaddr_in loopback_port(void)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(61234),
				     .sin_addr = { htonl(INADDR_LOOPBACK) } };
}

/* The hash buckets of one TCP port and one UDP port. */
static void step_bind(void)
{
	const struct sockaddr_in address = loopback_port();

	for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
		int fd = socket(AF_INET, type, 0);

		(void)!bind(fd, (const struct sockaddr *)&address, sizeof(address));
		close(fd);
	}
}

/* The locks of the loopback device's qdisc, if it has been given one. */
static void step_send(void)
{
	const struct sockaddr_in address = loopback_port();
	static __thread int fd;

	fd = fd ?: socket(AF_INET, SOCK_DGRAM, 0);
	sendto(fd, "", 1, 0, (const struct sockaddr *)&address, sizeof(address));
}

/* The spinlock in one socket's lock, which is taken through a wrapper. */
static void step_socket(void)
{
	setsockopt(shared_socket, SOL_SOCKET, SO_RCVBUF, &(int){ 1 << 16 }, sizeof(int));
}

static void *dup_briefly(void *unused)
{
	for (int i = 0; i < 100; i++)
		step_dup();
	return NULL;
}

/* A stream of new threads, each of which needs new rows. */
static void step_churn(void)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, dup_briefly, NULL))
		pthread_join(thread, NULL);
}

static void *dup_on_cpu(void *number)
{
	pin_to_nth_cpu((long)number);
	for (int i = 0; i < 3000; i++)
		step_dup();
	return NULL;
}

/* A stream of new processes, each contending for its own file table, paced to leave idle time. */
static void step_spawn(void)
{
	pthread_t other;

	if (!fork()) {
		if (!pthread_create(&other, NULL, dup_on_cpu, (void *)1))
			dup_on_cpu(0);
		_exit(0);
	}
	wait(NULL);
	usleep(10000);
}

static void compute(uint64_t nanoseconds)
{
	uint64_t end = now_ns() + nanoseconds;

	while (now_ns() < end)
		;
}

/* A mutex of user space, whose holder lets the others run into it. */
static void step_pthread(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&mutex);
	sched_yield();
	pthread_mutex_unlock(&mutex);
	compute(16000);
	sched_yield();
}

static const struct storm {
	const char *name;
	void (*step)(void);
	bool is_on_rwsem;
} storms[] = {
	{ .name = "pthread", .step = step_pthread },
	{ .name = "dup", .step = step_dup },
	{ .name = "offset", .step = step_offset },
	{ .name = "signal", .step = step_signal },
	{ .name = "pipe", .step = step_pipe },
	{ .name = "mmap", .step = step_mmap, .is_on_rwsem = true },
	{ .name = "timer", .step = step_timer },
	{ .name = "churn", .step = step_churn },
	{ .name = "create", .step = step_create, .is_on_rwsem = true },
	{ .name = "spawn", .step = step_spawn },
	{ .name = "fault", .step = step_fault },
	{ .name = "mkdir", .step = step_mkdir },
	{ .name = "futex", .step = step_futex },
	{ .name = "bind", .step = step_bind },
	{ .name = "send", .step = step_send },
	{ .name = "socket", .step = step_socket },
};

static const struct storm *storm;

static long count_sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

/* Threads that overlap on an rwsem may only spin, which fires no tracepoint. */
static void step_until_some_sleep(void)
{
	long enough = count_sleeps() + LEAST_SLEEPS;

	while (!stop && count_sleeps() < enough)
		storm->step();
}

static void *hammer(void *number)
{
	pin_to_nth_cpu((long)number);
	if (thread_name)
		prctl(PR_SET_NAME, thread_name);
	pthread_barrier_wait(&all_started);
	while (overlaps_left > 0) {
		long before = steps;

		storm->step();
		if (steps++ == before || --overlaps_left > 0)
			continue;
		if (storm->is_on_rwsem)
			step_until_some_sleep();
		stop = true;
	}
	while (!atomic_load_explicit(&stop, memory_order_relaxed))
		storm->step();
	return NULL;
}

static void open_shared_objects(void)
{
	const struct itimerspec often = { { 0, 50000 }, { 0, 50000 } };

	shared_file = file_name ? open(file_name, O_RDWR | O_CREAT, 0600) : open_memfd("workload");
	shared_socket = socket(AF_INET, SOCK_STREAM, 0);
	if (shared_file < 0 || ftruncate(shared_file, 1 << 20) || pipe(shared_pipe))
		err(1, "cannot make files");
	pages = aligned_alloc(NR_PAGES * getpagesize(), NR_PAGES * getpagesize());
	if (storm->step != step_timer)
		return;
	timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
	if (timer < 0 || timerfd_settime(timer, 0, &often, NULL))
		err(1, "cannot make a timer");
}

int run_storm(int argc, char **argv)
{
	static pthread_t threads[MAX_THREADS];
	double seconds = 1;
	long nr, delay_ms = 0;
	bool in_child = false, is_counted;
	int option;

	for (storm = storms; strcmp(storm->name, argv[0]) != 0; storm++)
		if (storm + 1 == storms + sizeof(storms) / sizeof(*storms))
			errx(2, "no such workload: %s", argv[0]);
	/* A native spinlock is traced only from its third contender on. */
	nr = count_cpus() < 4 ? count_cpus() : 4;
	while ((option = getopt(argc, argv, "n:s:c:w:fN:F:")) != -1) {
		if (option == 'n')
			nr = strtol(optarg, NULL, 10);
		else if (option == 's')
			seconds = strtod(optarg, NULL);
		else if (option == 'c')
			overlaps_left = strtol(optarg, NULL, 10);
		else if (option == 'w')
			delay_ms = strtol(optarg, NULL, 10);
		else if (option == 'f')
			in_child = true;
		else if (option == 'N')
			thread_name = optarg;
		else if (option == 'F')
			file_name = optarg;
		else
			return 2;
	}
	if (nr < 1 || nr > MAX_THREADS)
		errx(2, "from 1 to %d threads", MAX_THREADS);

	usleep(delay_ms * 1000);
	if (in_child && fork())
		return wait(NULL) < 0;
	if (in_child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	open_shared_objects();
	is_counted = overlaps_left > 0;
	pthread_barrier_init(&all_started, NULL, nr + 1);
	for (long i = 0; i < nr; i++)
		if (pthread_create(&threads[i], NULL, hammer, (void *)i))
			errx(1, "cannot start a thread");
	pthread_barrier_wait(&all_started);
	if (!is_counted) {
		usleep((useconds_t)(seconds * 1e6));
		stop = true;
	}
	for (long i = 0; i < nr; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
