// SPDX-License-Identifier: BSD-2-Clause
/* Stalls in the kernel that fire no lock tracepoint. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/membarrier.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "stalls.h"

#define AREA_SIZE  (512 * MIB)
#define FOLIO_SIZE (2 * MIB)
#define BULK_SIZE  (16 * MIB)

/* Too large for the CPU's caches, so that copying from it takes far longer than a wake-up. */
static char buffer[512 * MIB], *page;
static int file, sockets[2], peer, semaphores;
static void (*set_lock)(bool is_held);

static void set_flock(bool is_held)
{
	check(flock(open_once("run.lock", 0), is_held ? LOCK_EX : LOCK_UN));
}

static void set_range(int command, bool is_held)
{
	check(fcntl(open_once("run.lock", 0), command,
		    &(struct flock){ is_held ? F_WRLCK : F_UNLCK, SEEK_SET, .l_start = 100,
				     .l_len = 1 }));
}

static void set_posix_lock(bool is_held)
{
	set_range(F_SETLKW, is_held);
}

static void set_ofd_lock(bool is_held)
{
	set_range(F_OFD_SETLKW, is_held);
}

static void set_semaphore(bool is_held)
{
	check(semop(semaphores, &(struct sembuf){ 0, is_held ? -1 : 1 }, 1));
}

static void use_flock(void)
{
	set_lock = set_flock;
}

static void use_posix_lock(void)
{
	set_lock = set_posix_lock;
}

static void use_ofd_lock(void)
{
	set_lock = set_ofd_lock;
}

static void remove_semaphores(void)
{
	semctl(semaphores, 0, IPC_RMID);
}

static void use_semaphore(void)
{
	semaphores = (int)check(semget(IPC_PRIVATE, 1, 0600));
	atexit(remove_semaphores);
	set_lock = set_semaphore;
	set_lock(false);
}

static void lock_briefly(long id)
{
	set_lock(true);
	set_lock(false);
	rest(5000);
}

static void lock_for_long(long id)
{
	set_lock(true);
	if (!is_fixed)
		rest(50000);
	set_lock(false);
	rest(is_fixed ? 50000 : 2000);
}

/* The root of this stall is the file lock. */
static void lock_within_mutex(long id)
{
	static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&outer);
	set_lock(true);
	set_lock(false);
	pthread_mutex_unlock(&outer);
	rest(5000);
}

/* Small pieces from scattered, misaligned addresses make each hold outlast a waiter's wake-up. */
static void rewrite_file(long id)
{
	static size_t at;
	struct iovec pieces[IOV_MAX];

	for (int i = 0; i < IOV_MAX; i++) {
		at = (at + 37 * 4096 + 1) % (sizeof(buffer) - 4096);
		pieces[i] = (struct iovec){ buffer + at, FOLIO_SIZE / IOV_MAX };
	}
	check(pwritev(is_fixed ? open_once("cold", 0) : file, pieces, IOV_MAX, 0));
}

static void map_page(void)
{
	file = (int)check(open("hot", O_RDWR | O_CREAT, 0600));
	/* A write from memory that has yet to be faulted in would make small folios. */
	memset(buffer, 1, sizeof(buffer));
	check(write(file, buffer, FOLIO_SIZE));
	page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void fault_on_page(long id)
{
	madvise(page, 4096, MADV_DONTNEED);
	*(volatile char *)page = 1;
}

static void connect_sockets(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	check(bind(listener, (void *)&address, size) ?:
		      listen(listener, 2)	     ?:
		      getsockname(listener, (void *)&address, &size));
	for (int i = 0; i < 2; i++)
		check(connect(sockets[i] = socket(AF_INET, SOCK_STREAM, 0), (void *)&address,
			      size));
	peer = accept(listener, NULL, NULL);
	/* With room for all of it, one call holds the lock for milliseconds. */
	setsockopt(sockets[0], SOL_SOCKET, SO_SNDBUFFORCE, &(int){ BULK_SIZE }, sizeof(int));
}

static void send_bulk(long id)
{
	for (long left = check(send(sockets[0], buffer, BULK_SIZE, MSG_DONTWAIT)); left > 0;)
		left -= check(recv(peer, NULL, left, MSG_TRUNC));
}

static void ask_socket(long id)
{
	struct tcp_info info;

	check(getsockopt(sockets[is_fixed], IPPROTO_TCP, TCP_INFO, &info,
			 &(socklen_t){ sizeof(info) }));
	rest(100);
}

static void map_area(void)
{
	page = mmap(NULL, AREA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(page, AREA_SIZE, MADV_NOHUGEPAGE);
}

/* Dropping the pages holds the mapping's lock for milliseconds. */
static void fill_and_drop(long id)
{
	for (long at = 0; at < AREA_SIZE; at += 4096)
		page[at] = 1;
	madvise(page, AREA_SIZE, MADV_DONTNEED);
}

static void change_mapping(long id)
{
	static bool is_random;

	is_random = !is_random;
	check(madvise(page, AREA_SIZE, is_random ? MADV_RANDOM : MADV_NORMAL));
	rest(10000);
}

static void await_grace_period(long id)
{
	check(syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0));
}

static void touch_file(long id)
{
	check(futimens(open_once("counters", 0), NULL));
	rest(2000);
}

static void write_and_sync(long id)
{
	int fd = open_once("bulk", id);

	check(ftruncate(fd, 0) ?: pwrite(fd, buffer, FOLIO_SIZE / 8, 0));
	check(syncfs(fd));
}

/* busybox has an ip too, which knows no veth. */
static void run_ip(const char *command)
{
	char line[128];

	snprintf(line, sizeof(line), "/usr/bin/ip link %s", command);
	check(system(line)); // NOLINT(cert-env33-c)
}

static void add_link(void)
{
	run_ip("add scraped type veth peer name unscraped");
}

/* A link that is down has none, but takes the lock to find that out. */
static void read_link_speed(long id)
{
	int fd = (int)check(open("/sys/class/net/scraped/speed", O_RDONLY));

	if (read(fd, buffer, 64) < 0)
		rest(2000);
	close(fd);
}

/* Only for a guest, as it holds up the whole machine's networking. */
static void churn_namespaces(long id)
{
	check(unshare(CLONE_NEWNET));
	run_ip("add a type veth peer name b");
}

const struct stall other_stalls[] = {
	{ "flock", use_flock, lock_briefly, lock_for_long, 3, 1, true },
	{ "fcntl", use_posix_lock, lock_briefly, lock_for_long, 3, 1, true },
	{ "ofd", use_ofd_lock, lock_briefly, lock_for_long, 3, 1, true },
	{ "semaphore", use_semaphore, lock_briefly, lock_for_long, 3, 1, true },
	{ "chain", use_flock, lock_within_mutex, lock_for_long, 4, 1, true },
	{ "folio", map_page, fault_on_page, rewrite_file, 1, 1, true, true },
	{ "socket", connect_sockets, ask_socket, send_bulk, 1, 1 },
	{ "vma", map_area, change_mapping, fill_and_drop, 1, 1 },
	{ "rcu", NULL, await_grace_period, NULL, 2 },
	{ "journal", NULL, touch_file, write_and_sync, 1, 2 },
	{ "rtnl", add_link, read_link_speed, churn_namespaces, 1, 2 },
	{},
};
