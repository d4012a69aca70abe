// SPDX-License-Identifier: BSD-2-Clause
#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Blocks start small and double in size, because a history holds many nearly empty arenas. */
#define FIRST_BLOCK_SIZE 1024UL
#define MAX_BLOCK_SIZE	 65536UL

struct arena_block {
	struct arena_block *previous;
	size_t size;
	char bytes[];
};

void *must(void *pointer)
{
	if (!pointer) {
		fputs("lockstat: out of memory. Use a smaller -M, or raise the memory limit\n",
		      stderr);
		_exit(EXIT_LOCKSTAT);
	}
	return pointer;
}

void *vec_grow(void *items, size_t *room, size_t size)
{
	*room = *room ? 2 * *room : 8;
	return must(reallocarray(items, *room, size));
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size = (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
	if (!arena->block || arena->used + size > arena->block->size) {
		size_t usual = arena->block ? MIN(2 * arena->block->size, MAX_BLOCK_SIZE) :
					      FIRST_BLOCK_SIZE;
		size_t room = MAX(size, usual);
		struct arena_block *block = xcalloc(1, sizeof(*block) + room);

		block->previous = arena->block;
		block->size = room;
		arena->block = block;
		arena->used = 0;
	}
	arena->used += size;
	return arena->block->bytes + arena->used - size;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
	length = strnlen(text, length);
	return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	char *text, *copy;
	va_list args;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	copy = arena_strdup(arena, must(length < 0 ? NULL : text));
	free(text);
	return copy;
}

void arena_free(struct arena *arena)
{
	while (arena->block) {
		struct arena_block *block = arena->block;

		arena->block = block->previous;
		free(block);
	}
}
