/* SPDX-License-Identifier: BSD-2-Clause */
/* Times and numbers as people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US  1000ULL
#define NS_PER_MS  1000000ULL
#define NS_PER_SEC 1000000000ULL

#define TIME_TEXT_SIZE 32
#define DATE_TEXT_SIZE 64

/* "10", "1.5s", "500ms", "2min", "1m30s": units go from ns to h. A bare number is seconds. */
bool parse_time(const char *text, uint64_t *ns);

/* A decimal number of at most @max, with an optional suffix: k for 2^10, m for 2^20. */
bool parse_size(const char *text, uint64_t max, uint64_t *value);

/* Parses all of @text as a number of at most @max. No sign, no spaces. */
bool parse_number(const char *text, int base, uint64_t max, uint64_t *value);

/* "999 ns", "1.50 ms", "2.00 s ": uses the largest unit that fits, padded to two characters. */
char *format_time(char buffer[TIME_TEXT_SIZE], uint64_t ns);

/* The same without padding, for use in a sentence. */
char *format_time_short(char buffer[TIME_TEXT_SIZE], uint64_t ns);

/* Nanoseconds since 1970 as "2026-01-31T12:00:00.123456+01:00", in the local time zone. */
char *format_date(char buffer[DATE_TEXT_SIZE], uint64_t ns);

/* Returns 0 if @whole is 0. */
static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

uint64_t monotonic_ns(void);
uint64_t realtime_ns(void);
uint64_t process_cpu_ns(void);
