// SPDX-License-Identifier: BSD-2-Clause
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Several can be pending: cleanup after an error can fail, as can both the report and --save. */
#define MAX_PENDING 4

static _Thread_local struct {
	struct error errors[MAX_PENDING];
	size_t nr;
} pending;

void error_raise(int code, const char *format, ...)
{
	int saved_errno = errno;
	struct error *error;
	va_list args;

	if (pending.nr == MAX_PENDING)
		errors_print(LOG_ERROR);
	error = &pending.errors[pending.nr++];
	error->code = code;
	va_start(args, format);
	vsnprintf(error->message, sizeof(error->message), format, args);
	va_end(args);
	errno = saved_errno;
}

struct error error_take(void)
{
	struct error oldest = {};

	if (pending.nr) {
		oldest = pending.errors[0];
		memmove(pending.errors, pending.errors + 1, --pending.nr * sizeof(oldest));
	}
	return oldest;
}

int error_pass_on(const struct error *error)
{
	if (error->code)
		error_raise(error->code, "%s", error->message);
	return error->code;
}

void errors_print(enum log_level level)
{
	while (pending.nr) {
		const struct error error = error_take();

		log_at(level, "%s", error.message);
	}
}
