// SPDX-License-Identifier: BSD-2-Clause
/* allocator [THREADS]: threads allocate and free objects that no thread cache holds, until they are killed. */
#include <pthread.h>
#include <stdlib.h>

#define NR_OBJECTS 32

__attribute__((noinline)) static void churn(void)
{
	char *volatile objects[NR_OBJECTS];

	for (size_t i = 0; i < NR_OBJECTS; i++)
		objects[i] = malloc(40000 + 9000 * i);
	for (size_t i = 0; i < NR_OBJECTS; i++)
		free(objects[i]);
}

static void *work(void *unused)
{
	for (;;)
		churn();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 32; i > 1; i--)
		pthread_create(&thread, NULL, work, NULL);
	work(NULL);
}
