/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Messages, which all go to stderr, and the error convention.
 *
 * A function that can fail returns a negative errno, or NULL if it makes an object. Whoever knows
 * the cause reports it once, with the remedy, through fail(); callers only pass the error on.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* The exit status for lockstat's own failures, as in timeout(1). */
#define EXIT_LOCKSTAT 125

#define __printf(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

enum log_level {
	LOG_ERROR,
	LOG_WARNING,
	LOG_INFO,  /* -v */
	LOG_DEBUG, /* -vv */
};

void log_set_level(enum log_level level);
bool log_enabled(enum log_level level);

/* Prints one line. Control characters in it are escaped. */
__printf(2, 3) void log_at(enum log_level level, const char *format, ...);

#define log_error(...)	 log_at(LOG_ERROR, __VA_ARGS__)
#define log_warning(...) log_at(LOG_WARNING, __VA_ARGS__)
#define log_info(...)	 log_at(LOG_INFO, __VA_ARGS__)
#define log_debug(...)	 log_at(LOG_DEBUG, __VA_ARGS__)

/* Reports an error and evaluates to @error, which may be -errno. */
#define fail(error, ...)                \
	({                              \
		int error_ = (error);   \
		log_error(__VA_ARGS__); \
		error_ ?: -EIO;         \
	})
