/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The error convention.
 *
 * A function that can fail returns a negative errno, or NULL if it makes an object. Whoever knows
 * the cause raises one error, whose message has that and the remedy, and callers only pass the
 * failure on. As with elf_errmsg(), the error waits in its thread until a caller takes it. main()
 * prints those that nobody has taken.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "base/log.h"

struct error {
	int code; /* a negative errno; 0 is no error */
	char message[2048];
};

/* %m stands for errno, which is left as it is. */
__printf(2, 3) void error_raise(int code, const char *format, ...);

/* Raises an error and evaluates to @code, which may be -errno. */
#define fail(code, ...)                          \
	({                                       \
		int code_ = (code) ?: -EIO;      \
		error_raise(code_, __VA_ARGS__); \
		code_;                           \
	})

/* Takes this thread's oldest error. Its code is 0 if there is none. */
struct error error_take(void);

/* Raises an error that was taken, mostly in another thread. Returns its code. */
int error_pass_on(const struct error *error);

/* Takes and prints all of this thread's errors. LOG_WARNING is for those that are survived. */
void errors_print(enum log_level level);
