// SPDX-License-Identifier: BSD-2-Clause
/* SQLite, which polls for a database's lock. Its busy handler is not exported. */
#include "runtimes/runtime.h"

static const struct activity unseen = {
	.name = "sqlite",
	.what = "sleeps in SQLite, which polls for a database's lock that way",
	.remedy = "/proc/locks shows who holds it.",
};

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ IDLE, .calls = CALL_SLEEP, .frames = ANY_OF("*nanosleep", "usleep"),
	  .within = ANY_OF("sqliteDefaultBusyCallback", "sqlite3_step", "sqlite3_exec", "sqlite3_prepare*"),
	  .activity = &unseen },
	{},
};

const struct runtime sqlite_runtime = {
	.rules = rules,
};
/* clang-format on */
