// SPDX-License-Identifier: BSD-2-Clause
/* Which frame and line of a stack are the application's own, and what they have called. */
#include "base/pattern.h"
#include "profile/user_caller.h"
#include "unit.h"

#define LOCKING "libc.so.6|pthread_mutex_lock"

TEST(the_caller_is_the_applications_frame_or_else_the_nearest_to_it)
{
	static const struct {
		const char *frames[6];
		uint32_t user_caller, lock_caller;
		const char *call;
	} cases[] = {
		{ { "serve", "main" }, 0, 0, NULL },
		{ { LOCKING, "SpinMutex::Acquire", "serve", "main" }, 2, 2, "SpinMutex::Acquire" },
		{ { LOCKING, "libc.so.6|", "serve" }, 2, 2, "pthread_mutex_lock" },
		{ { LOCKING, "je_inner", "arena_refill", "je_malloc", "serve" },
		  4,
		  4,
		  "je_malloc" },
		{ { LOCKING, "java|java.util.Hashtable.get", "libjvm.so|call", "java|Cart.add" },
		  3,
		  1,
		  "java.util.Hashtable.get" },
		{ { LOCKING, "java|java.util.Pool.acquire", "java|MyPool.acquire",
		    "java|Cart.add" },
		  3,
		  1,
		  "MyPool.acquire" },
		{ { LOCKING, "java|java.util.Pool.take", "java|MyPool.acquire", "java|Cart.add" },
		  2,
		  1,
		  "java.util.Pool.take" },
		{ { LOCKING, "libjvm.so|enter", "java|java.lang.ref.Finalizer.run" }, 2, 2, NULL },
		{ { LOCKING, "libjvm.so|enter", "libjvm.so|compile" }, 1, 1, "pthread_mutex_lock" },
		{ { LOCKING, "libc.so.6|start_thread" }, 0, 0, NULL },
	};
	struct profile *profile = profile_new(0);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct stack *stack = user_stack_with(profile, cases[i].frames);

		assert_int_equal(find_user_caller(stack->frames, stack->nr), cases[i].user_caller);
		assert_int_equal(find_own_place(stack).frame, cases[i].user_caller);
		assert_int_equal(find_lock_caller(stack->frames, stack->nr), cases[i].lock_caller);
		assert_string_equal(find_own_call(stack) ?: "", cases[i].call ?: "");
	}
	profile_free(profile);
}

TEST(a_callee_that_a_tail_call_has_hidden_is_the_call)
{
	struct profile *profile = profile_new(0);
	const struct stack *stack = USER_STACK(profile, LOCKING, "serve");

	profile_set_callee(profile, stack->frames[1], "puts");
	assert_string_equal(find_own_call(stack), "puts");
	profile_free(profile);
}

/* @names are a function and its file for each line, innermost first. */
static void set_lines(struct profile *profile, const struct frame *frame, const char *const *names)
{
	struct source *source =
		arena_alloc(&profile->arena, sizeof(*source) + 4 * sizeof(*source->lines));

	for (; *names; names += 2)
		source->lines[source->nr++] =
			(struct source_line){ .function = names[0], .file = names[1] };
	profile_set_source(frame, source);
}

TEST(the_own_line_is_the_innermost_of_the_application_whichever_way_it_was_inlined)
{
	static const struct {
		const char *function, *lines[8];
		uint32_t frame;
		const char *own;
	} cases[] = {
		{ "serve", { "log", "log.h", "serve", "serve.c" }, 1, "log" },
		{ "serve",
		  { "push", "/usr/include/c++/12/vector", "serve", "serve.c" },
		  1,
		  "serve" },
		{ "serve", { "my_mutex_lock", "my.h", "serve", "serve.c" }, 1, "serve" },
		{ "std::call_once", { "init", "init.cc", "std::call_once", "once.h" }, 1, "init" },
		{ "std::call_once", { "helper", "once.h" }, 2, "main" },
		{ "push", { "push", "/usr/include/c++/12/vector" }, 2, "main" },
		{ "libc.so.6|puts", { "inner", "puts.c", "puts", "puts.c" }, 2, "main" },
		{ "java|Cart.add", { "Cart.add", "Cart.java" }, 1, "Cart.add" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile *profile = profile_new(0);
		const struct stack *stack = USER_STACK(profile, LOCKING, cases[i].function, "main");
		struct own_place place;

		set_lines(profile, stack->frames[1], cases[i].lines);
		set_lines(profile, stack->frames[2], ANY_OF("main", "main.c"));
		place = find_own_place(stack);
		assert_int_equal(place.frame, cases[i].frame);
		assert_string_equal(place.line->function, cases[i].own);
		profile_free(profile);
	}
}

TEST(the_own_place_of_a_kernel_stack_is_its_caller)
{
	struct profile *profile = profile_new(0);
	const struct stack *stack = STACK(profile, "mutex_lock", "dev_open", "ioctl");

	stack = profile_stack(profile, stack->frames, 3, 1, 1);
	set_lines(profile, stack->frames[1], ANY_OF("rtnl_lock", "rtnl.h", "dev_open", "dev.c"));
	assert_int_equal(find_own_place(stack).frame, 1);
	assert_string_equal(find_own_place(stack).line->function, "rtnl_lock");
	assert_null(find_own_call(stack));
	profile_free(profile);
}

TEST(a_lock_is_a_system_librarys_own_unless_the_call_into_it_is_for_locking)
{
	static const struct {
		const char *library, *caller, *callee;
		bool is_librarys;
	} cases[] = {
		{ "/usr/lib/libssl.so.3", "serve", "SSL_read", true },
		{ "/lib64/libssl.so", "serve", "SSL_read", true },
		{ "/usr/local/lib/libssl.so", "serve", "SSL_read", true },
		{ "/opt/app/libssl.so", "serve", "SSL_read", false },
		{ "/usr/lib/libssl.so.3", "serve", NULL, false },
		{ "/usr/lib/libssl.so.3", "serve", "CRYPTO_Lock", false },
		{ "/usr/lib/libgomp.so.1", "serve", "GOMP_barrier", false },
		{ "/usr/lib/libssl.so.3", "main", "SSL_read", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile *profile = profile_new(0);
		const struct frame *inner = profile_frame(
			profile, &(struct frame){ .module = "lib",
						  .file = &(struct object_file){
							  .path = cases[i].library } });
		const struct frame *frames[] = {
			inner, inner, stack_caller(USER_STACK(profile, cases[i].caller))
		};
		const struct stack *stack = profile_stack(profile, frames, 3, 0, 0);

		profile_set_callee(profile, frames[2], cases[i].callee);
		assert_ptr_equal(find_library_call(stack),
				 cases[i].is_librarys ? &stack->frames[2] : NULL);
		assert_null(find_library_call(profile_stack(profile, frames, 2, 0, 0)));
		profile_free(profile);
	}
}

TEST(a_marker_says_why_its_stack_is_incomplete)
{
	struct profile *profile = profile_new(0);

	for (int gap = 0; gap < NR_GAPS; gap++) {
		const struct frame marker = marker_frame(gap);
		const struct frame *frames[] = { stack_caller(STACK(profile, "take")),
						 profile_frame(profile, &marker) };

		assert_int_equal(stack_marker(profile_stack(profile, frames, 2, 0, 0))->gap, gap);
	}
	profile_free(profile);
}

TEST(a_frame_that_is_named_later_gets_the_role_of_its_name)
{
	struct profile *profile = profile_new(0);
	const struct stack *stack = USER_STACK(profile, "app|", "serve");

	assert_int_equal(find_user_caller(stack->frames, 2), 0);
	profile_set_function(profile, stack->frames[0], "my_mutex_lock", 5);
	assert_int_equal(find_user_caller(stack->frames, 2), 1);
	assert_int_equal(stack->frames[0]->offset, 5);
	profile_free(profile);
}

RUN_TESTS(T(the_caller_is_the_applications_frame_or_else_the_nearest_to_it),
	  T(a_callee_that_a_tail_call_has_hidden_is_the_call),
	  T(the_own_line_is_the_innermost_of_the_application_whichever_way_it_was_inlined),
	  T(the_own_place_of_a_kernel_stack_is_its_caller),
	  T(a_lock_is_a_system_librarys_own_unless_the_call_into_it_is_for_locking),
	  T(a_marker_says_why_its_stack_is_incomplete),
	  T(a_frame_that_is_named_later_gets_the_role_of_its_name))
