/* SPDX-License-Identifier: BSD-2-Clause */
/* A zstd stream that arrives in pieces, and is decompressed only as far as it is read. */
#pragma once

#include <stddef.h>

#define UNPACKER_MAX_TAKE 65536

/* If lockstat was built without zstd, fails with an error that names the file @name. */
struct unpacker *unpacker_new(const char *name);
void unpacker_free(struct unpacker *unpacker);

/* @piece must stay valid until a peek or take has returned NULL. */
void unpacker_feed(struct unpacker *unpacker, const void *piece, size_t size);

/* The next @size bytes, or NULL if fewer have been fed. Valid until the next call. */
const void *unpacker_peek(struct unpacker *unpacker, size_t size);
const void *unpacker_take(struct unpacker *unpacker, size_t size);

/* The peak memory use so far. It depends on the window size, which the stream chooses. */
#ifdef HAVE_LIBZSTD
size_t unpacker_peak_memory(const struct unpacker *unpacker);
#else
#define unpacker_peak_memory(unpacker) ((size_t)0)
#endif

/* NULL if there has been no error. */
const char *unpacker_error(const struct unpacker *unpacker);
