// SPDX-License-Identifier: BSD-2-Clause
/* Go. A goroutine waits for a mutex in user space, so its thread appears idle to the kernel. */
#include "runtimes/runtime.h"

static const struct activity unseen = {
	.name = "go",
	.what = "Go's mutexes, whose waits never reach the kernel",
	.remedy = "Go's mutex and block profiles measure them.",
	.is_unbounded = true,
	.note = "a Go program was traced. Its sync.Mutex and channels never reach the kernel, so their waits are not here. Use Go's mutex and block profiles",
};

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("runtime.lock2"), .traits = SLEEP_ON_OWN_WORD,
	  .name = "runtime.mutex", .activity = &unseen },
	{ IDLE, .frames = ANY_OF("runtime.futex*"), .activity = &unseen },
	{ IDLE, .calls = CALL_SLEEP | CALL_POLL, .within = ANY_OF("runtime.*"), .activity = &unseen },
	{},
};

const struct runtime go_runtime = {
	.plumbing = ANY_OF("runtime.*", "runtime/*", "internal/*", "syscall.*", "os.*", "os/*",
		"golang.org/x/sys/*", "bufio.*", "bytes.*", "context.*", "fmt.*", "io.*", "io/*",
		"log.*", "log/*", "net.*", "net/*", "path/*", "reflect.*", "sync.*", "sync/*",
		"time.*", "archive/*", "compress/*", "crypto/*", "database/*", "encoding/*",
		"vendor/*"),
	.rules = rules,
};
/* clang-format on */
