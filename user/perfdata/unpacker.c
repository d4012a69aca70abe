// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/unpacker.h"

#include <string.h>
#include <sys/param.h>
#include <zstd.h>

#include "base/memory.h"

struct unpacker {
	ZSTD_DStream *stream;
	ZSTD_inBuffer in;
	ZSTD_outBuffer out;
	size_t start, peak_memory;
	const char *error;
	bool is_dry; /* input used up; zstd fails on repeated calls that make no progress */
	unsigned char buffer[4 * UNPACKER_MAX_TAKE];
};

struct unpacker *unpacker_new(void)
{
	struct unpacker *unpacker = xcalloc(1, sizeof(*unpacker));

	/* zstd refuses a window over 128 MiB, which is the size at perf's highest level. */
	unpacker->stream = must(ZSTD_createDStream());
	unpacker->out =
		(ZSTD_outBuffer){ .dst = unpacker->buffer, .size = sizeof(unpacker->buffer) };
	return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
	if (unpacker)
		ZSTD_freeDStream(unpacker->stream);
	free(unpacker);
}

void unpacker_feed(struct unpacker *unpacker, const void *piece, size_t size)
{
	unpacker->in = (ZSTD_inBuffer){ .src = piece, .size = size };
	unpacker->is_dry = !size;
}

const void *unpacker_peek(struct unpacker *unpacker, size_t size)
{
	ZSTD_outBuffer *out = &unpacker->out;

	while (out->pos - unpacker->start < size && !unpacker->error) {
		size_t had = out->pos - unpacker->start, status;

		if (unpacker->is_dry)
			return NULL;
		memmove(unpacker->buffer, unpacker->buffer + unpacker->start, had);
		out->pos = had;
		unpacker->start = 0;
		status = ZSTD_decompressStream(unpacker->stream, out, &unpacker->in);
		if (ZSTD_isError(status))
			unpacker->error = ZSTD_getErrorName(status);
		unpacker->peak_memory =
			MAX(unpacker->peak_memory, ZSTD_sizeof_DStream(unpacker->stream));
		unpacker->is_dry = out->pos == had && unpacker->in.pos == unpacker->in.size;
	}
	return unpacker->error ? NULL : unpacker->buffer + unpacker->start;
}

const void *unpacker_take(struct unpacker *unpacker, size_t size)
{
	const void *bytes = unpacker_peek(unpacker, size);

	if (bytes)
		unpacker->start += size;
	return bytes;
}

size_t unpacker_peak_memory(const struct unpacker *unpacker)
{
	return unpacker->peak_memory;
}

const char *unpacker_error(const struct unpacker *unpacker)
{
	return unpacker->error;
}
