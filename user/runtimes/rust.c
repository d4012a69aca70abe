// SPDX-License-Identifier: BSD-2-Clause
/* Rust's standard library, and parking_lot. */
#include "runtimes/runtime.h"

/* clang-format off */
static const struct sleep_rule rules[] = {
	/* Condvar::wait() also reacquires the mutex, which is a lock wait and not idling. */
	{ IDLE, .calls = CALL_WAIT | CALL_WAIT_BITSET, .frames = ANY_OF("*Condvar::wait*", "*Condvar>::wait*"),
	  .unless = ANY_OF("*::lock_contended", "*::lock_slow"), .traits = SLEEP_ON_CONDITION },

	{ LOCK(WAIT_USER_MUTEX), .frames = ANY_OF("*Mutex::lock_contended", "*Mutex>::lock_contended"),
	  .and_frames = ANY_OF("syscall") },
	{ LOCK(WAIT_USER_READ), .frames = ANY_OF("*RwLock::read_contended", "*RwLock>::read_contended") },
	{ LOCK(WAIT_USER_WRITE), .frames = ANY_OF("*RwLock::write_contended", "*RwLock>::write_contended"),
	  .traits = SLEEP_ON_SECOND_FUTEX },

	/* parking_lot */
	{ LOCK(WAIT_USER_MUTEX), .frames = ANY_OF("*RawMutex::lock_slow", "*RawMutex>::lock_slow"),
	  .traits = SLEEP_ON_OWN_WORD },
	{ LOCK(WAIT_USER_READ), .frames = ANY_OF("*::lock_shared_slow", "*::lock_upgradable_slow"),
	  .traits = SLEEP_ON_OWN_WORD },
	{ LOCK(WAIT_USER_WRITE), .frames = ANY_OF("*::lock_exclusive_slow", "*::wait_for_readers"),
	  .traits = SLEEP_ON_OWN_WORD },

	/* Parker::park without a namespace is HotSpot's. */
	{ IDLE, .frames = ANY_OF("*Parker::park*", "*Parker>::park*", "std::thread::park*",
				 "std::thread::functions::park*", "*Thread::park", "*Thread>::park"),
	  .unless = ANY_OF("Parker::park") },
	{ IDLE, .frames = ANY_OF("*::mpmc::*", "*::mpsc::*"), .and_frames = ANY_OF("syscall") },
	{},
};

static const struct lock_advice advice[] = {
	{ .within = ANY_OF("*std::io::stdio::*"),
	  .text = "println! and its kin lock the stream until their text is written, also while a pipe is full.",
	  .remedy = "Print less, speed up the reader, or send the lines to one thread that has a BufWriter." },
	{},
};

const struct runtime rust_runtime = {
	.plumbing = ANY_OF("std::*", "<std::*", "<&std::*", "<<std::*", "core::*", "<core::*",
		"<<core::*", "alloc::*", "<alloc::*", "<<alloc::*", "__rustc::*", "parking_lot*",
		"<parking_lot*", "lock_api::*", "<lock_api::*"),
	.hosts = ANY_OF("*__rust_begin_short_backtrace*", "*vtable.shim*", "*vtable_shim*"),
	.sources = ANY_OF("/rustc/*", "/rust/deps/*", "/usr/src/rustc-*", "*library/core/src/*",
		"*library/std/src/*", "*library/alloc/src/*", "*/lock_api-*", "*/parking_lot*"),
	.rules = rules,
	.advice = advice,
};
/* clang-format on */
