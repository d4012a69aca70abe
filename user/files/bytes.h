/* SPDX-License-Identifier: BSD-2-Clause */
/* Taking values off a stretch of bytes. Past its end all reads give 0, and it is marked as short.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
	const unsigned char *at;
	size_t left;
	bool is_short;
};

static inline struct bytes bytes_take(struct bytes *bytes, uint64_t size)
{
	struct bytes part = { bytes->at, size };

	if (bytes->is_short || size > bytes->left) {
		*bytes = (struct bytes){ .is_short = true };
		return *bytes;
	}
	if (size)
		bytes->at += size;
	bytes->left -= size;
	return part;
}

static inline struct bytes bytes_take_array(struct bytes *bytes, uint64_t nr, size_t size)
{
	return bytes_take(bytes, nr > bytes->left ? UINT64_MAX : nr * size);
}

/* Both supported architectures are little-endian, so a short value lands in the low bytes. */
static inline uint64_t bytes_number(struct bytes *bytes, size_t size)
{
	struct bytes part = bytes_take(bytes, size);
	uint64_t number = 0;

	if (part.left)
		memcpy(&number, part.at, size);
	return number;
}

#define bytes_u16(bytes) ((uint16_t)bytes_number(bytes, 2))
#define bytes_u32(bytes) ((uint32_t)bytes_number(bytes, 4))
#define bytes_u64(bytes) bytes_number(bytes, 8)

static inline uint64_t bytes_number_at(struct bytes bytes, uint64_t offset, size_t size)
{
	bytes_take(&bytes, offset);
	return bytes_number(&bytes, size);
}

/* A string that ends with a NUL, which is taken too. "" if there is none. */
static inline const char *bytes_string(struct bytes *bytes)
{
	size_t length = bytes->left ? strnlen((const char *)bytes->at, bytes->left) : 0;
	struct bytes part = bytes_take(bytes, length + 1);

	return part.left ? (const char *)part.at : "";
}
