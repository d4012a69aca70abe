/* SPDX-License-Identifier: BSD-2-Clause */
/* What is known of one Go process. Its addresses are the process's, unless they are said to be the file's. */
#pragma once

#include "base/map.h"
#include "runtimes/managed.h"

/* The roots of runtime.semtable. Each has a tree with a node for each address that is waited at. */
#define NR_ROOTS 251

/* The offsets of the semaphores in a Mutex, an RWMutex and a file's lock. */
#define MUTEX_SEMAPHORE_AT  4
#define WRITER_SEMAPHORE_AT 8
#define READER_SEMAPHORE_AT 12
#define FILE_SEMAPHORE_AT   12

/* In an RWMutex: how many readers a writer is waiting for. */
#define AWAITED_READERS_AT 20

#define MAX_GOROUTINES (1U << 24)

/* No structure that is read at once has a member that is needed beyond this. */
#define MAX_STRUCTURE_SIZE 512

struct go_layout {
	uint64_t waiters, goroutines; /* runtime.semtable, and the slice runtime.allgs */
	size_t root_size;

	struct {
		uint16_t size;
		struct managed_field goroutine, address, left, right, next;
	} waiter;
	struct {
		uint16_t size;
		struct managed_field stack_low, stack_high, id, status, switches;
		struct managed_field sp, pc, syscall_sp, syscall_pc, thread;
	} goroutine;
	struct {
		struct managed_field id, vdso_sp, vdso_pc;
	} thread;
};

struct root {
	uint64_t if_idle; /* a hash of it, if it had no waiter for a lock when it was last walked */
	uint64_t resume;  /* the waiter at which the last walk of a long queue stopped */
	struct fiber_wait *last; /* may be NULL */
};

struct go {
	struct process_memory *memory;
	struct program program;
	uint64_t bias;
	unsigned int minor;
	struct go_layout layout;
	struct map places, sections; /* by address */

	struct root roots[NR_ROOTS];
	uint64_t nr_rounds;

	vec(uint64_t) active;	 /* the goroutines that each survey looks at */
	struct map fingerprints; /* of each, when it was last looked at */
	struct map suspects;	 /* sleeping goroutines that seem to hold a lock */
	uint64_t nr_surveyed;	 /* of the others, which take turns */
	bool has_swept;
};

bool go_is_in(const struct program *file);
void *go_open(struct process_memory *memory, const struct program *program, uint64_t bias);
void go_close(void *vm);
const struct managed_layout *go_find_layout(void *vm, const struct managed_sample *sample);

static inline uint64_t member_of(const void *structure, struct managed_field member)
{
	uint64_t number = 0;

	memcpy(&number, (const char *)structure + member.offset, member.size);
	return number;
}
