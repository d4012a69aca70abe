/* SPDX-License-Identifier: BSD-2-Clause */
/* The JVM's compressed tables: sequences of bytes, and of numbers that take one to five bytes. */
#pragma once

#include "runtimes/hotspot/jvm.h"

struct stream {
	const struct jvm *jvm;
	uint64_t address;
	uint8_t bytes[256];
	uint32_t nr, next;
	bool has_failed; /* from then on it gives zeroes */
};

uint8_t stream_byte(struct stream *stream);
uint32_t stream_number(struct stream *stream);
int32_t stream_signed(struct stream *stream);
