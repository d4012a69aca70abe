/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Multiplicative hashing, for BPF and the host. */
#pragma once

#include <linux/types.h>

/* 2^64 over the golden ratio. The high bits of a product with it depend on all bits of the key. */
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL

static inline __u64 hash_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * HASH_MULTIPLIER;
	return hash ^ hash >> 32;
}
