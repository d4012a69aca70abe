// SPDX-License-Identifier: BSD-2-Clause
/* Stalls on the kernel's mutexes and rwsems. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stalls.h"

#define AREA_SIZE (256 * MIB)

static char buffer[16 * MIB], *area;
static int shared, pipes[8][2];

static void write_block(long id)
{
	check(pwrite(open_once("data", is_fixed ? id : 0), buffer, 64 << 10, id << 16));
}

static void open_shared(void)
{
	shared = (int)check(open("data", O_RDWR | O_CREAT, 0600));
	check(write(shared, buffer, sizeof(buffer)));
}

static void read_from_start(size_t size)
{
	if (!is_fixed)
		lseek(shared, 0, SEEK_SET);
	check(is_fixed ? pread(shared, buffer, size, 0) : read(shared, buffer, size));
}

static void read_block(long id)
{
	read_from_start(64 << 10);
}

static void read_byte(long id)
{
	read_from_start(1);
	rest(200);
}

static void read_all(long id)
{
	read_from_start(sizeof(buffer));
}

/* Such a write extends the file, and so keeps its lock until the disk is done. */
static void write_direct(long id)
{
	static char block[4 * MIB] __attribute__((aligned(4096)));
	int fd = (int)check(
		open(is_fixed ? "bulk" : "data", O_WRONLY | O_CREAT | O_TRUNC | O_DIRECT, 0600));

	for (int i = 0; i < 16; i++)
		check(write(fd, block, sizeof(block)));
	close(fd);
}

static void change_mode(long id)
{
	check(fchmod(open_once("data", 0), 0600));
	rest(200);
}

static void create_file(long id)
{
	char folder[32], path[64];

	snprintf(folder, sizeof(folder), "spool%ld", is_fixed ? id : 0);
	snprintf(path, sizeof(path), "%s/%ld", folder, id);
	if (access(folder, F_OK))
		mkdir(folder, 0700);
	close((int)check(creat(path, 0600)));
	check(unlink(path));
}

static void map_block(long id)
{
	static __thread char *block;

	if (block && !is_fixed)
		munmap(block, 64 << 10);
	if (!block || !is_fixed)
		block = mmap(NULL, 64 << 10, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	block[0]++;
}

static void fill_memory(void)
{
	area = mmap(NULL, AREA_SIZE, PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

static void map_page(long id)
{
	munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
	rest(200);
}

static void monitor_parent(long id)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", getppid(), is_fixed ? "statm" : "smaps_rollup");
	fd = (int)check(open(path, O_RDONLY));
	check(read(fd, buffer, 4096));
	close(fd);
	rest(500);
}

static void map_file(void)
{
	shared = memfd_create("index", 0);
	check(fallocate(shared, 0, 0, AREA_SIZE));
	area = mmap(NULL, AREA_SIZE, PROT_READ, MAP_SHARED, shared, 0);
}

/* The first is a long reader, and the second a writer. */
static void block_readers(long id)
{
	if (id == 1)
		check(madvise(area, AREA_SIZE, MADV_POPULATE_READ) ?:
			      madvise(area, AREA_SIZE, MADV_DONTNEED));
	else if (is_fixed)
		rest(1000);
	else
		map_page(id);
}

static void touch_page(long id)
{
	check(madvise(area, 4096, MADV_POPULATE_READ));
	rest(200);
}

static void open_pipes(void)
{
	for (int i = 0; i < 8; i++)
		check(pipe(pipes[i]) ?: fcntl(pipes[i][0], F_SETPIPE_SZ, MIB));
}

static void pass_block(long id)
{
	const int *ends = pipes[is_fixed ? id % 8 : 0];

	check(write(ends[1], buffer, 64 << 10));
	check(read(ends[0], buffer, 64 << 10));
}

const struct stall kernel_stalls[] = {
	{ "writes", NULL, write_block, NULL, 2 },
	{ "offset", open_shared, read_block, NULL, 2 },
	{ "long-read", open_shared, read_byte, read_all, 2, 1 },
	{ "direct-io", NULL, change_mode, write_direct, 2, 1 },
	{ "directory", NULL, create_file, NULL, 2 },
	{ "mmap", NULL, map_block, NULL, 2 },
	{ "monitor", fill_memory, map_page, monitor_parent, 1, 1, true },
	{ "convoy", map_file, touch_page, block_readers, 4, 2 },
	{ "pipe", open_pipes, pass_block, NULL, 2 },
	{},
};
