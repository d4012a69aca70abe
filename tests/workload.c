// SPDX-License-Identifier: BSD-2-Clause
/*
 * Stages real kernel lock contention from user space.
 *
 *   workload STORM [-n THREADS] [-s SECONDS] [-w DELAY_MS] [-f] [-N NAME]
 *	Threads hammer one lock. They start after the delay, and with -f in a child process.
 *   workload hold|interrupt MS...
 *	One wait of each length on a mutex, taken in n_tty_read(), and then a line with the time
 *that each took, in nanoseconds. "interrupt" ends the waits with a signal.
 *   workload gaps
 *	Prints the share of a second that interrupts took from it.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 1024

static atomic_bool stop;
static int shared_file, shared_pipe[2], timer;
static const char *thread_name;
static cpu_set_t allowed;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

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

/* A timer's wait queue, whose spinlock its interrupt takes too. */
static void step_timer(void)
{
	uint64_t ticks;

	if (read(timer, &ticks, sizeof(ticks)) < 0)
		timerfd_gettime(timer, &(struct itimerspec){});
}

/* The locks of the present directory's inode and dentry. */
static void step_create(void)
{
	char name[32];

	snprintf(name, sizeof(name), "workload-%ld", syscall(SYS_gettid));
	close(creat(name, 0600));
	unlink(name);
}

static void *dup_briefly(void *unused)
{
	for (int i = 0; i < 100; i++)
		step_dup();
	return NULL;
}

/* Ever new threads, for ever new rows. */
static void step_churn(void)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, dup_briefly, NULL))
		pthread_join(thread, NULL);
}

static const struct storm {
	const char *name;
	void (*step)(void);
} storms[] = {
	{ "dup", step_dup },	 { "offset", step_offset }, { "signal", step_signal },
	{ "pipe", step_pipe },	 { "mmap", step_mmap },	    { "timer", step_timer },
	{ "churn", step_churn }, { "create", step_create },
};

static const struct storm *storm;

static void pin_to_nth_cpu(long n)
{
	cpu_set_t one;
	int cpu = -1;

	for (n %= CPU_COUNT(&allowed); n >= 0; n -= !!CPU_ISSET(cpu, &allowed))
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static void *hammer(void *number)
{
	pin_to_nth_cpu((long)number);
	if (thread_name)
		prctl(PR_SET_NAME, thread_name);
	while (!atomic_load_explicit(&stop, memory_order_relaxed))
		storm->step();
	return NULL;
}

static void open_shared_objects(void)
{
	const struct itimerspec often = { { 0, 50000 }, { 0, 50000 } };

	shared_file = memfd_create("workload", 0);
	if (shared_file < 0 || ftruncate(shared_file, 1 << 20) || pipe(shared_pipe))
		err(1, "cannot make files");
	if (storm->step != step_timer)
		return;
	timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
	if (timer < 0 || timerfd_settime(timer, 0, &often, NULL))
		err(1, "cannot make a timer");
}

static int run_storm(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	double seconds = 1;
	long nr, delay_ms = 0;
	bool in_child = false;
	int option;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	/* A native spinlock is traced only from its third contender on. */
	nr = CPU_COUNT(&allowed) < 4 ? CPU_COUNT(&allowed) : 4;
	while ((option = getopt(argc, argv, "n:s:w:fN:")) != -1) {
		if (option == 'n')
			nr = strtol(optarg, NULL, 10);
		else if (option == 's')
			seconds = strtod(optarg, NULL);
		else if (option == 'w')
			delay_ms = strtol(optarg, NULL, 10);
		else if (option == 'f')
			in_child = true;
		else if (option == 'N')
			thread_name = optarg;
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
	for (long i = 0; i < nr; i++)
		if (pthread_create(&threads[i], NULL, hammer, (void *)i))
			errx(1, "cannot start a thread");
	usleep((useconds_t)(seconds * 1e6));
	stop = true;
	for (long i = 0; i < nr; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

/* A terminal's reader holds a mutex while it waits for a line, and a second one queues for that. */
struct reader {
	pthread_t thread;
	const char *name;
	int terminal;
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
	if (read(reader->terminal, line, sizeof(line)) == 0)
		errx(1, "the terminal was closed");
	reader->took = now_ns() - start;
	return NULL;
}

static bool is_asleep(int tid)
{
	char path[64], text[256] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	file = fopen(path, "r");
	if (!file || !fgets(text, sizeof(text), file))
		err(1, "%s", path);
	fclose(file);
	return strstr(text, ") S ");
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

static int run_holds(char **lengths, bool interrupt)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY), terminal;

	if (master < 0 || unlockpt(master) ||
	    (terminal = open(ptsname(master), O_RDWR | O_NOCTTY)) < 0)
		err(1, "cannot make a terminal");
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);

	for (; *lengths; lengths++) {
		struct reader holder = { .name = "holder", .terminal = terminal };
		struct reader waiter = { .name = "waiter", .terminal = terminal };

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

/* Reads the clock for a second, and adds up the jumps in it. */
static int measure_gaps(void)
{
	uint64_t start = now_ns(), last = start, lost = 0;

	for (uint64_t now; (now = now_ns()) - start < 1000000000; last = now)
		if (now - last > 500 && now - last < 200000)
			lost += now - last;
	printf("%f\n", (double)lost / 1e9);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "see the top of tests/workload.c for the usage");
	if (!strcmp(argv[1], "gaps"))
		return measure_gaps();
	if (!strcmp(argv[1], "hold") || !strcmp(argv[1], "interrupt"))
		return run_holds(argv + 2, !strcmp(argv[1], "interrupt"));
	for (storm = storms; storm < storms + sizeof(storms) / sizeof(*storms); storm++)
		if (!strcmp(storm->name, argv[1]))
			return run_storm(argc - 1, argv + 1);
	errx(2, "no such workload: %s", argv[1]);
}
