/* SPDX-License-Identifier: BSD-2-Clause */
/* Messages, which all go to stderr. For errors see error.h. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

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
