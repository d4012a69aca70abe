// SPDX-License-Identifier: BSD-2-Clause
#include "profile/user_caller.h"

#include <assert.h>

#include "base/text.h"

/* clang-format off */
static const char *const not_callers[] = {
	"@libc.so*", "@libc-2.*", "@libc.musl*", "@libpthread*", "@ld-linux*", "@ld-2.*", "@ld-musl*",
	"@libstdc++.so*", "@libc++.so*", "@libc++abi.so*", "@libgcc_s.so*",
	/* The C library's locks, in a static program */
	"__futex_*", "__lll_*", "__pthread_*", "___pthread_*", "pthread_mutex_*", "pthread_rwlock_*",
	"pthread_cond_*", "pthread_barrier_*", "__new_sem_*", "do_futex_wait*", "syscall", "__syscall_*",
	"__internal_syscall_*", "__cp_*", "__timedwait*", "__wait", MALLOC_FUNCTIONS,
	"flockfile", "funlockfile", "__lock", "__lockfile", "sem_wait", "sem_timedwait",
	/* Go */
	"runtime.*", "runtime/*", "internal/*", "syscall.*", "os.*", "golang.org/x/sys/*",
	/* Rust and C++ */
	"std::*", "<std::*", "<&std::*", "<core::*", "core::*", "alloc::*", "<alloc::*", "__gthread_*",
	"<<std::*", "<<core::*", "<<alloc::*", "__rustc::*",
	"parking_lot*", "<parking_lot*", "lock_api::*", "<lock_api::*", "absl::*", "AbslInternal*",
	/* HotSpot */
	"os::Platform*", "PlatformEvent::*", "PlatformMonitor::*",
	"Parker::*", "ObjectMonitor::*", "ObjectSynchronizer::*",
	"SharedRuntime::complete_monitor_*", "SharedRuntime::monitor_*", "InterpreterRuntime::monitor*",
	"Runtime1::monitor*", "Unsafe_Park", "Unsafe_Unpark", "_complete_monitor_locking_Java",
	"Mutex::lock*", "Mutex::unlock", "Monitor::wait*",
	"monitorenter*", "monitorexit*", "* jdk.internal.misc.Unsafe.*", "* java.util.concurrent.locks.*",
	/* CPython */
	"take_gil*", "drop_gil*", "PyEval_RestoreThread", "PyEval_SaveThread", "PyEval_AcquireThread",
	"_PyThreadState_Attach", "_PyThreadState_Detach", "_PySemaphore_*", "_PyParkingLot_*", "_PyMutex_*",
	"PyMutex_*", "PyThread_*",
	/* PostgreSQL and MariaDB */
	"PGSemaphore*", "LWLock*", "WaitEventSetWait*", "WaitLatch", "SetLatch", "ProcSleep", "ProcWakeup",
	"ProcLockWakeup", "WaitOnLock", "LockAcquire*", "LockRelease*",
	"ssux_lock_impl<*", "srw_mutex_impl<*", "srw_lock_impl<*", "psi_mutex_lock",
	NULL,
};
/* clang-format on */

static bool name_is(const char *name, const char *pattern)
{
	bool is_anywhere = *pattern == '*';
	size_t length = strcspn(pattern += is_anywhere, "*");

	assert((!pattern[length] || !pattern[length + 1]) && "a * can only be at either end");
	if (!name)
		return false;
	if (!pattern[length])
		return is_anywhere ? ends_with(name, pattern) : !strcmp(name, pattern);
	return is_anywhere ? !!memmem(name, strlen(name), pattern, length) :
			     !strncmp(name, pattern, length);
}

bool frame_is_one_of(const struct frame *frame, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (**patterns == '@' ? name_is(frame->module, *patterns + 1) :
					name_is(frame->function, *patterns))
			return true;
	return false;
}

uint32_t find_user_caller(const struct frame *const *frames, uint32_t nr)
{
	uint32_t first = 0;

	while (!frames[first]->file)
		first++;
	for (uint32_t i = first; i < nr; i++)
		if (!frame_is_one_of(frames[i], not_callers))
			return i;
	return first;
}
