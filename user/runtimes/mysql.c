// SPDX-License-Identifier: BSD-2-Clause
/* MariaDB and MySQL. */
#include "runtimes/libc.h"
#include "runtimes/runtime.h"

#define SERVER ANY_OF("@mariadbd", "@mysqld")
#define STATEMENTS \
	ANY_OF("handler::*", "MDL_context::*", "mysql_execute_command", "dispatch_command")

#define ROW_LOCK      "InnoDB row lock"
#define LATCH	      "InnoDB latch"
#define METADATA_LOCK "metadata lock"
#define NAMED(lock)   RESOURCE, .calls = CALL_WAIT_BITSET, .name = (lock)

static const struct activity unseen = {
	.name = "mysql",
	.what = "waits within SQL statements, which may be for the log, for I/O or for a lock",
	.remedy = "SHOW ENGINE INNODB STATUS and SHOW PROCESSLIST tell which.",
};

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ NAMED(ROW_LOCK), .frames = ANY_OF(CONDITION_WAITS), .within = ANY_OF("lock_wait_suspend_thread", "lock_wait") },
	/* MariaDB does not export that function. It tells the thread pool when the wait is over. */
	{ NAMED(ROW_LOCK), .frames = ANY_OF("*pthread_cond_timedwait*"), .and_frames = SERVER, .within = ANY_OF("handler::*"),
	  .leads_to_call = "thd_wait_end" },
	{ LOCK(WAIT_USER_RESOURCE), .calls = CALL_WAIT_BITSET, .traits = SLEEP_ON_OWN_WORD | SLEEP_RETRIES, .name = METADATA_LOCK,
	  .frames = ANY_OF("MDL_wait::timed_wait") },
	{ NAMED(LATCH), .frames = ANY_OF("sync_array_wait_event") },
	{ SPINNING, .frames = ANY_OF("ut_delay", "ssux_lock_impl<*", "srw_mutex_impl<*", "srw_lock_impl<*"), .within = STATEMENTS, .name = LATCH,
	  .unless = ANY_OF("log_*") },

	/* A statement that is under way does not wait for work. */
	{ IDLE, .frames = ANY_OF(CONDITION_WAITS), .and_frames = SERVER,
	  .within = ANY_OF("Item_func_sleep::*", "mysql_binlog_send") },
	{ UNCLASSIFIED, .calls = CALL_WAIT_BITSET, .frames = ANY_OF(CONDITION_WAITS), .and_frames = SERVER,
	  .within = STATEMENTS,
	  .activity = &unseen },

	/* The workers of InnoDB's thread pool give each other tasks. */
	{ IDLE, .frames = ANY_OF(CONDITION_WAITS), .within = ANY_OF("tpool::thread_pool_generic::wait_for_tasks") },

	/* InnoDB's latches. The server's only other direct call, for a group commit, expects 0. */
	{ LOCK(WAIT_USER_LOCK), .calls = CALL_WAIT, .flags = IS_NOT_ZERO, .frames = ANY_OF("syscall"), .and_frames = SERVER,
	  .hides_frame = true },
	{},
};

static const struct lock_advice advice[] = {
	{ .locks = ANY_OF(ROW_LOCK),
	  .text = "Another transaction has locked the same row, until it commits.",
	  .remedy = "Spread the updates over more rows, or make them late in shorter transactions.",
	  .query = "SELECT * FROM sys.innodb_lock_waits" },
	{ .locks = ANY_OF(METADATA_LOCK),
	  .text = "Another session has locked the table's definition. An open transaction blocks ALTER TABLE, and that all later statements.",
	  .remedy = "End the oldest transaction, and give DDL a short lock_wait_timeout.",
	  .query = "SELECT trx_mysql_thread_id, trx_started FROM information_schema.innodb_trx ORDER BY 2" },
	{ .locks = ANY_OF(LATCH),
	  .text = "Statements use the same page, index or other structure of InnoDB at once.",
	  .remedy = "Spread hot rows and keys over more pages, or run fewer statements at a time." },
	{},
};

const struct runtime mysql_runtime = {
	.plumbing = ANY_OF("ssux_lock_impl<*", "srw_mutex_impl<*", "srw_lock_impl<*",
		"psi_mutex_lock", "os_event*", "ut_delay", "sync_array_*", "rw_lock_*", "pfs_rw_lock_*", "TTASEventMutex<*",
		"PolicyMutex<*", "MDL_wait::*", "psi_cond_*"),
	.advice = advice,
	.locking_code = (const struct locking_code[]){ { .functions = ANY_OF("_Z8ut_delay*") }, {} },
	.rules = rules,
};
/* clang-format on */
