/* SPDX-License-Identifier: BSD-2-Clause */
/* A zstd stream that comes in pieces, and is unpacked only as far as it is read. */
#pragma once

#include <stddef.h>

#define UNPACKER_MAX_TAKE 65536

/* Fails, with a message on the file @name, if lockstat was built without zstd. */
struct unpacker *unpacker_new(const char *name);
void unpacker_free(struct unpacker *unpacker);

/* The piece must last until a read has come back empty. */
void unpacker_feed(struct unpacker *unpacker, const void *piece, size_t size);

/* The next @size bytes, or NULL if the pieces so far have fewer. They last until the next call. */
const void *unpacker_peek(struct unpacker *unpacker, size_t size);
const void *unpacker_take(struct unpacker *unpacker, size_t size);

/* The most memory that it has taken so far. The stream chooses the size of its window. */
#ifdef HAVE_LIBZSTD
size_t unpacker_peak_memory(const struct unpacker *unpacker);
#else
#define unpacker_peak_memory(unpacker) ((size_t)0)
#endif

/* NULL while all is well. */
const char *unpacker_error(const struct unpacker *unpacker);
