// SPDX-License-Identifier: BSD-2-Clause
/*
 * Go: what its threads' sleeps are, and what to advise. A goroutine waits for a mutex in user space, so its
 * thread appears idle to the kernel. The other files here read those waits from its memory.
 */
#include "runtimes/go/survey.h"
#include "runtimes/go/waiters.h"

static const struct activity unseen = {
	.name = "go",
	.what = "Go's mutexes, in a program that could not be read",
	.remedy = "It takes Go 1.19 to 1.26. Go's mutex and block profiles also measure them.",
	.is_unbounded = true,
	.note = "a Go program could not be read, so the waits for its sync.Mutex are not here. That takes Go 1.19 to 1.26. Use Go's mutex and block profiles",
};

#define MUTEX_SLOW_PATH "*sync.(*Mutex).lockSlow"

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("runtime.lock2"), .traits = SLEEP_ON_OWN_WORD,
	  .name = "runtime.mutex", .activity = &unseen, .runs_fibers = true },
	{ SPINNING, .frames = ANY_OF("runtime.lock2"), .name = "runtime.mutex" },
	{ SPINNING, .frames = ANY_OF(MUTEX_SLOW_PATH) },
	{ RUNNING, .innermost = ANY_OF("runtime.*") },
	{ IDLE, .frames = ANY_OF("runtime.futex*"), .activity = &unseen, .runs_fibers = true },
	{ IDLE, .calls = CALL_SLEEP | CALL_POLL, .within = ANY_OF("runtime.*"), .activity = &unseen, .runs_fibers = true },
	{},
};

static const struct lock_advice advice[] = {
	{ .taken_by = ANY_OF("log.*", "log/slog.*"),
	  .text = "Goroutines take turns at a logger, which writes with its lock held.",
	  .remedy = "Log less, or to a buffer that one goroutine writes out." },
	{ .taken_by = ANY_OF("os.(*File).Write*", "os.(*File).write", "net.(*netFD).Write"),
	  .text = "Goroutines take turns at writing to one file or connection.",
	  .remedy = "Hand the data to one goroutine that writes it in batches, or give each its own." },
	{ .taken_by = ANY_OF("math/rand.*"),
	  .text = "Goroutines share one seeded source of random numbers.",
	  .remedy = "Give each its own rand.Rand, or use math/rand/v2." },
	{ .taken_by = ANY_OF("database/sql.(*DB).*"),
	  .text = "A sql.DB has one lock for its pool of connections.",
	  .remedy = "Make fewer and larger queries, and raise SetMaxIdleConns so that connections are kept." },
	{ .taken_by = ANY_OF("net/http.(*Transport).*"),
	  .text = "An http.Transport has one lock for its idle connections.",
	  .remedy = "Raise MaxIdleConnsPerHost, or spread the requests over several transports." },
	{ .taken_by = ANY_OF("sync.(*Once).*"),
	  .text = "Goroutines wait while one of them runs the function of a sync.Once.",
	  .remedy = "Run it at the start, before the load comes." },
	{ .taken_by = ANY_OF("sync.(*Map).*"),
	  .text = "Before Go 1.24, a sync.Map takes one lock for all keys that are new.",
	  .remedy = "Use 1.24 or later, or shard a plain map." },
	{ .taken_by = ANY_OF("context.*"),
	  .text = "Contexts that are derived from one parent all take that one's lock.",
	  .remedy = "Derive them from several parents, and call Done() once outside a loop." },
	{ .locks = ANY_OF("runtime.mutex"),
	  .text = "This is a lock of Go's runtime, as of a channel, the scheduler or the heap.",
	  .remedy = "Send fewer and larger messages over a busy channel, or allocate less." },
	{ SPINS_BEFORE_SLEEPING, .within = ANY_OF(MUTEX_SLOW_PATH) },
	{},
};

static const struct sleep_purpose purposes[] = {
	{ ANY_OF("internal/poll.runtime_pollWait"), "the network or a pipe" },
	{ ANY_OF("runtime.chanrecv", "runtime.chansend", "runtime.selectgo"), "a channel" },
	{ ANY_OF("sync.(*Mutex).lockSlow", "internal/sync.(*Mutex).lockSlow", "sync.runtime_Semacquire*Mutex*"), "another mutex" },
	{},
};

static const struct managed_ops managed = {
	.is_in = go_is_in,
	.open = go_open,
	.close = go_close,
	.find_layout = go_find_layout,
	.threadless = &unseen,
	.fibers = &(const struct fiber_ops){ .name = "goroutines", .find_waits = go_find_waits, .survey = go_survey },
};

const struct runtime go_runtime = {
	.plumbing = ANY_OF("runtime.*", "runtime/*", "internal/*", "syscall.*", "golang.org/x/sys/*", "sync.runtime_*",
		"sync.(*Mutex).*", "sync.(*RWMutex).*", "sync.(*rlocker).*", "sync.(*Cond).*"),
	.libraries = ANY_OF("archive/*", "bufio.*", "bytes.*", "compress/*", "container/*", "context.*", "crypto/*",
		"database/*", "encoding/*", "expvar.*", "fmt.*", "html/*", "io.*", "io/*", "iter.*", "log.*", "log/*",
		"maps.*", "math/*", "mime.*", "mime/*", "net.*", "net/*", "os.*", "os/*", "path/*", "reflect.*",
		"regexp.*", "slices.*", "sort.*", "strings.*", "sync.*", "sync/*", "text/*", "time.*", "unique.*", "vendor/*"),
	.rules = rules,
	.advice = advice,
	.purposes = purposes,
	.managed = &managed,
};
/* clang-format on */
