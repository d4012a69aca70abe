/* SPDX-License-Identifier: BSD-2-Clause */
/* Matching names against patterns, in which a "*" stands for any text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A list of patterns ends with NULL. */
#define ANY_OF(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* In all of these a NULL name matches nothing, and nothing matches a NULL list. */
bool name_matches(const char *name, const char *pattern);
bool name_is_one_of(const char *name, const char *const *patterns);

/* For C functions. Ignores leading underscores, and a compiler's suffix such as ".isra.0". */
bool function_matches(const char *function, const char *pattern);
bool function_is_one_of(const char *function, const char *const *patterns);
