// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/hotspot/stream.h"

#include <sys/param.h>

#define MAX_NUMBER_BYTES 5
#define BITS_PER_BYTE	 6
#define CONTINUES	 192 /* a byte from here on is not a number's last */

/* Since this version no byte of a number is 0. Nothing in the JVM's tables shows that. */
#define AVOIDS_ZEROES 20

uint8_t stream_byte(struct stream *stream)
{
	if (stream->next == stream->nr && !stream->has_failed) {
		stream->nr =
			MIN(sizeof(stream->bytes), MEMORY_PAGE - stream->address % MEMORY_PAGE);
		stream->has_failed = !memory_read(stream->jvm->memory, stream->address,
						  stream->bytes, stream->nr);
		stream->address += stream->nr;
		stream->next = 0;
	}
	return stream->has_failed ? 0 : stream->bytes[stream->next++];
}

uint32_t stream_number(struct stream *stream)
{
	uint32_t excess = stream->jvm->version >= AVOIDS_ZEROES, number = 0;

	for (int i = 0; i < MAX_NUMBER_BYTES; i++) {
		uint32_t byte = stream_byte(stream);

		stream->has_failed |= byte < excess;
		number += (byte - excess) << i * BITS_PER_BYTE;
		if (byte < CONTINUES)
			break;
	}
	return stream->has_failed ? 0 : number;
}

int32_t stream_signed(struct stream *stream)
{
	uint32_t number = stream_number(stream);

	return (int32_t)(number >> 1 ^ -(number & 1));
}
