/* SPDX-License-Identifier: BSD-2-Clause */
/* A zstd stream that arrives in pieces, and is decompressed only as far as it is read. */
#pragma once

#include <stddef.h>

#define UNPACKER_MAX_TAKE 65536

struct unpacker *unpacker_new(void);
void unpacker_free(struct unpacker *unpacker);

/* @piece must stay valid until a peek or take has returned NULL. */
void unpacker_feed(struct unpacker *unpacker, const void *piece, size_t size);

/* The next @size bytes, or NULL if fewer have been fed. Valid until the next call. */
const void *unpacker_peek(struct unpacker *unpacker, size_t size);
const void *unpacker_take(struct unpacker *unpacker, size_t size);

/* The peak memory use so far. It depends on the window size, which the stream chooses. */
size_t unpacker_peak_memory(const struct unpacker *unpacker);

/* NULL if there has been no error. */
const char *unpacker_error(const struct unpacker *unpacker);
