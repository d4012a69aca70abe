// SPDX-License-Identifier: BSD-2-Clause
/* The standard libraries of C++. Most of their locks are the C library's. */
#include "runtimes/runtime.h"

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("__cxa_guard_acquire") },
	{ UNCLASSIFIED, .calls = CALL_WAIT_BITSET,
	  .frames = ANY_OF("*::__shared_mutex_base::lock*", "*::shared_timed_mutex::lock*", "*timed_mutex::lock",
			   "*::__shared_mutex_cv::lock*"),
	  .activity = &activity_condition },
	{ IDLE, .frames = ANY_OF("std::__atomic_futex_unsigned_base::*", "std::__detail::__platform_wait*",
				 "std::__atomic_wait*"),
	  .traits = SLEEP_ON_CONDITION },
	{},
};

const struct runtime cxx_runtime = {
	.plumbing = ANY_OF("@libstdc++.so*", "@libc++.so*", "@libc++abi.so*", "@libgcc_s.so*",
		"std::*", "__gthread_*"),
	.hosts = ANY_OF("std::_Function_handler<*", "std::thread::_State_impl<*",
		"std::__1::__function::__func<*", "std::__1::__thread_proxy*"),
	.sources = ANY_OF("*/include/c++/*"),
	.rules = rules,
};
/* clang-format on */
