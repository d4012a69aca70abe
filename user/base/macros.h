/* SPDX-License-Identifier: BSD-2-Clause */
/* General-purpose macros with no dependencies. */
#pragma once

#include <stdint.h>

/* The exit status for lockstat's own failures, as in timeout(1). */
#define EXIT_LOCKSTAT 125

#define __printf(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#define stringify_(x) #x
#define stringify(x)  stringify_(x)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* For qsort(). */
#define order_of(a, b) (((a) > (b)) - ((a) < (b)))

/* @value * @numerator / @denominator without overflow, or 0 if @denominator is 0. */
static inline uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
	return denominator ? (uint64_t)((unsigned __int128)value * numerator / denominator) : 0;
}
