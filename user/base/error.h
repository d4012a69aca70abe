/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The error convention.
 *
 * A function that can fail returns a negative errno, or NULL if it creates an object. The function
 * that knows the cause raises one error, whose message gives the cause and the remedy; its callers
 * only propagate the failure. As with elf_errmsg(), the error is stored per thread until a caller
 * takes it. main() prints any that are left.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "base/log.h"

struct error {
	int code; /* a negative errno; 0 is no error */
	char message[2048];
};

/* %m expands to strerror(errno). Preserves errno. */
__printf(2, 3) void error_raise(int code, const char *format, ...);

/* Raises an error and evaluates to @code, which may be -errno. A @code of 0 becomes -EIO. */
#define fail(code, ...)                          \
	({                                       \
		int code_ = (code) ?: -EIO;      \
		error_raise(code_, __VA_ARGS__); \
		code_;                           \
	})

/* Takes this thread's oldest error. Its code is 0 if there is none. */
struct error error_take(void);

/* Re-raises an error from error_take(), usually another thread's. Returns its code. */
int error_pass_on(const struct error *error);

/* Takes and prints all of this thread's errors. Use LOG_WARNING for non-fatal ones. */
void errors_print(enum log_level level);
