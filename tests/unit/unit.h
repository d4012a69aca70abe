/* SPDX-License-Identifier: BSD-2-Clause */
/* cmocka, and what several unit tests need. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
/* lockstat and cmocka both define fail(). */
#undef fail
#include <cmocka.h>

#include "output/report.h"

struct task_name;

#define TEST(name) static void name(void **state)

#define RUN_TESTS(...)                                             \
	int main(void)                                             \
	{                                                          \
		const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
		return cmocka_run_group_tests(tests, NULL, NULL);  \
	}

#define T(name) cmocka_unit_test(name)

#define assert_contains(text, part)                             \
	do {                                                    \
		if (!strstr(text, part))                        \
			fail_msg("no '%s' in: %s", part, text); \
	} while (0)

/* The path of a file with these contents, valid until the next call. */
const char *file_of(const void *bytes, size_t size);
#define file_of_text(text) file_of(text, strlen(text))

/* The message of the error that was raised, or "". Valid until the next call. */
const char *taken_error(void);

/* A stack of these functions, innermost first, each at offset 0x3f. */
const struct stack *stack_of(struct profile *profile, const char *const *functions);
#define STACK(profile, ...) stack_of(profile, (const char *const[]){ __VA_ARGS__, NULL })

/* Likewise in user space. "module|function" gives a module other than app, and "module|" no name. */
const struct stack *user_stack_with(struct profile *profile, const char *const *functions);
#define USER_STACK(profile, ...) \
	user_stack_with(profile, (const char *const[]){ __VA_ARGS__, NULL })

/* Adds a row with one wait. */
struct stats *add_wait(struct profile *profile, struct subject subject, struct span span);

/* Callbacks that name holders for blame. */
const struct task *task_of_name(void *profile, const struct task_name *name);
const struct cgroup *no_cgroup(void *profile, uint64_t id);

/* A reproducible random number. */
uint64_t next_random(uint64_t *seed);
