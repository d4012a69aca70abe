/* SPDX-License-Identifier: BSD-2-Clause */
/* A bounds-checked cursor over a byte buffer. Reads past the end return 0 and set @is_short. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/cdefs.h>

struct bytes {
	const unsigned char *at;
	size_t left;
	bool is_short;
};

static __always_inline struct bytes bytes_take(struct bytes *bytes, uint64_t size)
{
	struct bytes part = { .at = bytes->at, .left = size };

	if (bytes->is_short || size > bytes->left) {
		*bytes = (struct bytes){ .is_short = true };
		return *bytes;
	}
	if (size)
		bytes->at += size;
	bytes->left -= size;
	return part;
}

static __always_inline struct bytes bytes_take_array(struct bytes *bytes, uint64_t nr, size_t size)
{
	return bytes_take(bytes, nr > bytes->left ? UINT64_MAX : nr * size);
}

/* Both supported architectures are little-endian, so a short value lands in the low bytes. */
static __always_inline uint64_t load_number(const unsigned char *at, size_t size)
{
	uint64_t number = 0;
	uint32_t word;

	/* This makes the common sizes single loads, even when @size is not a constant. */
	if (size == sizeof(number)) {
		memcpy(&number, at, sizeof(number));
		return number;
	}
	if (size == sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		return word;
	}
	while (size--)
		number = number << 8 | at[size];
	return number;
}

static __always_inline uint64_t bytes_number(struct bytes *bytes, size_t size)
{
	struct bytes part = bytes_take(bytes, size);

	return part.left == size ? load_number(part.at, size) : 0;
}

#define bytes_u16(bytes) ((uint16_t)bytes_number(bytes, 2))
#define bytes_u32(bytes) ((uint32_t)bytes_number(bytes, 4))
#define bytes_u64(bytes) bytes_number(bytes, 8)

static __always_inline uint64_t bytes_number_at(struct bytes bytes, uint64_t offset, size_t size)
{
	if (offset >= bytes.left || size > bytes.left - offset)
		return 0;
	return load_number(bytes.at + offset, size);
}

/* Consumes a string and its terminating NUL. Returns "" if there is no NUL. */
static __always_inline const char *bytes_string(struct bytes *bytes)
{
	size_t length = bytes->left ? strnlen((const char *)bytes->at, bytes->left) : 0;
	struct bytes part = bytes_take(bytes, length + 1);

	return part.left ? (const char *)part.at : "";
}
