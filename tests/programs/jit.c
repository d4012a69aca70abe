// SPDX-License-Identifier: BSD-2-Clause
/* jit map|fifo|foreign: two threads wait in the kernel under generated code, with such a perf map. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memfd.h"

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };

static void *generated;
static int file;

static void contend(void)
{
	char byte;

	while (read(file, &byte, 1) >= 0)
		;
}

static void *enter(void *unused)
{
	((void (*)(void (*)(void)))generated)(contend);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char path[32];
	FILE *map;

	generated = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(generated, code, sizeof(code));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (argc != 2 || (!strcmp(argv[1], "fifo") && mkfifo(path, 0600)))
		errx(2, "give map, fifo or foreign");
	if (strcmp(argv[1], "fifo") != 0) {
		map = fopen(path, "w");
		if (!map || (!strcmp(argv[1], "foreign") && chown(path, 4242, 4242)))
			err(1, "%s", path);
		fprintf(map, "%p 8 replaced\r\nnonsense\n%p 8 Shop.visit (compiled)\r\n", generated,
			generated);
		fclose(map);
	}
	file = open_memfd("jit");
	for (int i = 0; i < 2; i++)
		pthread_create(&thread, NULL, enter, NULL);
	sleep(2);
	return 0;
}
