// SPDX-License-Identifier: BSD-2-Clause
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

static enum log_level threshold = LOG_WARNING;

void log_set_level(enum log_level level)
{
	threshold = level;
}

bool log_enabled(enum log_level level)
{
	return level <= threshold;
}

void log_at(enum log_level level, const char *format, ...)
{
	char message[2048], safe[TEXT_ESCAPED_SIZE(sizeof(message))];
	int saved_errno = errno;
	va_list args;

	if (!log_enabled(level))
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	/* On a terminal the message overwrites the status line. */
	fprintf(stderr, "%slockstat: %s%s\n",
		text_is_terminal(STDERR_FILENO) ? TEXT_CLEAR_LINE : "",
		level == LOG_WARNING ? "warning: " : "",
		text_escape(safe, sizeof(safe), message, ""));
	errno = saved_errno;
}
