// SPDX-License-Identifier: BSD-2-Clause
/* Stubs that replace unpacker.c in a build without zstd. */
#include "base/error.h"
#include "base/log.h"
#include "perfdata/unpacker.h"

struct unpacker *unpacker_new(const char *name)
{
	error_raise(
		-ENOTSUP,
		"%s is compressed, and this lockstat was built without zstd. Record without -z, or install libzstd-dev and build it again",
		name);
	return NULL;
}

void unpacker_free(struct unpacker *unpacker)
{
}

void unpacker_feed(struct unpacker *unpacker, const void *piece, size_t size)
{
}

const void *unpacker_peek(struct unpacker *unpacker, size_t size)
{
	return NULL;
}

const void *unpacker_take(struct unpacker *unpacker, size_t size)
{
	return NULL;
}

const char *unpacker_error(const struct unpacker *unpacker)
{
	return NULL;
}
