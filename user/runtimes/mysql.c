// SPDX-License-Identifier: BSD-2-Clause
/* MariaDB and MySQL. */
#include "runtimes/libc.h"
#include "runtimes/runtime.h"

#define SERVER ANY_OF("@mariadbd", "@mysqld")

static const struct activity unseen = {
	.name = "mysql",
	.what = "waits within SQL statements, which may be for locks on rows or tables",
	.remedy = "SHOW ENGINE INNODB STATUS and SHOW PROCESSLIST tell which.",
};

/* clang-format off */
static const struct sleep_rule rules[] = {
	/* A statement that is under way does not wait for work. The functions of row locks are not exported. */
	{ IDLE, .frames = ANY_OF(CONDITION_WAITS), .and_frames = SERVER,
	  .within = ANY_OF("Item_func_sleep::*", "mysql_binlog_send") },
	{ UNCLASSIFIED, .calls = CALL_WAIT_BITSET, .frames = ANY_OF(CONDITION_WAITS), .and_frames = SERVER,
	  .within = ANY_OF("handler::*", "MDL_context::*", "mysql_execute_command", "dispatch_command"),
	  .activity = &unseen },

	/* InnoDB's latches */
	{ LOCK(WAIT_USER_LOCK), .calls = CALL_WAIT, .values = EXPECTS_BUSY | EXPECTS_WAITERS | EXPECTS_NEGATIVE,
	  .frames = ANY_OF("syscall"), .and_frames = SERVER, .hides_frame = true },
	{},
};

const struct runtime mysql_runtime = {
	.plumbing = ANY_OF("ssux_lock_impl<*", "srw_mutex_impl<*", "srw_lock_impl<*",
		"psi_mutex_lock"),
	.rules = rules,
};
/* clang-format on */
