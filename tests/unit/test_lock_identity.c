// SPDX-License-Identifier: BSD-2-Clause
/* Which waits are for one lock, and what a lock without a name of its own is called. */
#include "profile/lock_id.h"
#include "unit.h"

#define LOCK(...) profile_lock(profile, &(struct lock){ __VA_ARGS__ })

static struct subject waiter(struct profile *profile, const struct lock *lock, const char *caller)
{
	return (struct subject){ .stack = STACK(profile, caller),
				 .lock = lock,
				 .type = WAIT_MUTEX };
}

static struct stats *wait_in(struct profile *profile, const struct lock *lock, const char *caller,
			     uint64_t time)
{
	return add_wait(profile, waiter(profile, lock, caller), (struct span){ .total = time });
}

TEST(locks_at_one_address_differ_by_anything_but_a_rename_of_their_object)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct lock *const locks[] = {
		LOCK(.address = 64),
		LOCK(.address = 65),
		LOCK(.address = 64, .address_space = 7),
		LOCK(.address = 64, .name = "a"),
		LOCK(.address = 64, .name = "b"),
		LOCK(.address = 64, .caches = "a"),
		LOCK(.address = 64, .instance = "a"),
		LOCK(.address = 64, .incarnation = 101),
		LOCK(.address = 64, .incarnation = 102),
		LOCK(.address = 64, .incarnation = 102, .name = "a"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(locks); i++)
		for (size_t j = 0; j < i; j++)
			assert_ptr_not_equal(locks[i], locks[j]);
	assert_ptr_equal(LOCK(.address = 64, .incarnation = 101, .instance = "old", .path = "/old"),
			 locks[7]);
	assert_ptr_equal(LOCK(.address = 64, .incarnation = 101, .instance = "new", .path = "/new"),
			 locks[7]);
	assert_string_equal(locks[7]->path, "/old");
	assert_string_equal(locks[7]->instance, "old");
	profile_free(profile);
}

TEST(only_a_lock_that_is_known_by_its_caller_alone_is_another_in_each_process)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct task one = { .id = 1 }, two = { .id = 2 };
	const struct lock *const locks[] = { LOCK(.name = "lock@f"), LOCK(.name = "GIL"),
					     LOCK(.name = "lock@f", .address = 64) };

	for (size_t i = 0; i < ARRAY_SIZE(locks); i++)
		assert_int_equal(lock_ids_are_equal(lock_id_of(locks[i], WAIT_USER_READ, &one),
						    lock_id_of(locks[i], WAIT_USER_WRITE, &two)),
				 i > 0);
	profile_free(profile);
}

static bool are_for_one_lock(struct subject a, struct subject b)
{
	return lock_ids_are_equal(lock_id_by_address_or_stack(&a), lock_id_by_address_or_stack(&b));
}

TEST(without_an_address_locks_differ_by_their_process_and_the_stack_from_the_caller_on)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct task one = { .id = 1 }, two = { .id = 2 };
	const struct stack *spinning = STACK(profile, "spin", "f", "main");
	const struct stack *sleeping = STACK(profile, "sleep", "f", "main");
	struct subject a = { .stack = profile_stack(profile, spinning->frames, 3, 1, 1),
			     .lock = LOCK(.name = "a"),
			     .process = &one };
	struct subject b = a;

	b.stack = profile_stack(profile, sleeping->frames, 3, 1, 1);
	assert_true(are_for_one_lock(a, b));
	b.stack = STACK(profile, "other", "main");
	assert_false(are_for_one_lock(a, b));
	b.stack = STACK(profile, "f", "other");
	assert_false(are_for_one_lock(a, b));
	b.stack = a.stack;
	b.process = &two;
	assert_false(are_for_one_lock(a, b));
	a.lock = b.lock = NULL;
	assert_true(are_for_one_lock(a, b));
	a.stack = USER_STACK(profile, "java|Cart.add");
	b.stack = USER_STACK(profile, "java|Cart.pay");
	assert_false(are_for_one_lock(a, b));
	a.lock = LOCK(.address = 64, .name = "a");
	b.lock = LOCK(.address = 64, .name = "b");
	assert_true(are_for_one_lock(a, b));
	profile_free(profile);
}

TEST(a_lock_is_named_after_the_caller_with_the_most_time_in_all)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct lock *plain = LOCK(.address = 1), *named = LOCK(.address = 2, .name = "rtnl");
	const struct lock *java = LOCK(.address = 3, .name = "ReentrantLock@first");
	const struct lock *hung = LOCK(.address = 4), *slow = LOCK(.address = 5);
	const struct lock *const locks[] = { plain, named, java };

	for (size_t i = 0; i < ARRAY_SIZE(locks); i++) {
		wait_in(profile, locks[i], "often", 40);
		wait_in(profile, locks[i], "longest", 70);
		wait_in(profile, locks[i], "often", 40);
		wait_in(profile, locks[i], "last", 75);
	}
	wait_in(profile, hung, "stuck", 0)->open = 100;
	wait_in(profile, hung, "often", 40);
	vec_push(&profile->slowest,
		 (struct slow){ .subject = waiter(profile, plain, "longest"), .length = 70 });
	vec_push(&profile->slowest, (struct slow){ .subject = waiter(profile, slow, "once") });
	profile_name_locks(profile);
	assert_string_equal(plain->name, "lock@often");
	assert_string_equal(named->name, "rtnl");
	assert_string_equal(java->name, "ReentrantLock@often");
	assert_string_equal(hung->name, "lock@stuck");
	assert_string_equal(slow->name, "lock@once");
	profile_free(profile);
}

TEST(outside_slabs_a_name_from_one_call_site_holds_for_the_same_address_and_type)
{
	static const struct {
		struct lock lock;
		enum wait_kind type;
		const char *name;
	} cases[] = {
		{ { .address = 64 }, WAIT_MUTEX, "hash" },
		{ { .address = 64, .name = "own" }, WAIT_MUTEX, "own" },
		{ { .address = 72 }, WAIT_MUTEX, "lock@other" },
		{ { .address = 64 }, WAIT_SPINLOCK, "lock@other" },
		{ { .address = 64, .caches = "filp" }, WAIT_MUTEX, "lock@other" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile *profile = profile_new(WAITER_KEYS);
		struct subject other =
			waiter(profile, profile_lock(profile, &cases[i].lock), "other");

		other.type = cases[i].type;
		wait_in(profile, LOCK(.address = 64, .name = "hash"), "known", 1);
		add_wait(profile, other, (struct span){ .total = 1 });
		vec_push(&profile->blame, (struct row){ .subject = other });
		vec_push(&profile->slowest, (struct slow){ .subject = other });
		profile_name_locks(profile);
		assert_string_equal(profile->rows.items[0].subject.lock->name, "hash");
		assert_string_equal(profile->rows.items[1].subject.lock->name, cases[i].name);
		assert_string_equal(profile->blame.items->subject.lock->name, cases[i].name);
		assert_string_equal(profile->slowest.items->subject.lock->name, cases[i].name);
		profile_free(profile);
	}
}

TEST(a_lock_in_a_chain_has_the_name_of_its_row_or_else_of_where_its_waiter_slept)
{
	static const struct {
		struct lock lock;
		const char *name;
	} links[] = {
		{ { .address = 0x300 }, "lock@sleeper0" },
		{ { .address = 0x100 }, "rtnl" },
		{ { .address = 0x200 + INNER_RT_MUTEX_OFFSET }, "mmap_lock" },
		{ { .address = 0x100 + INNER_RT_MUTEX_OFFSET }, "lock@sleeper3" },
		{ { .address = 0x200, .name = "own" }, "own" },
		{ { .address = 0x100, .address_space = 7 }, "" },
	};
	struct profile *profile = profile_new(keys_without(0));
	struct row outer = { .subject = { .lock = LOCK(.address = 0x200, .name = "mmap_lock"),
					  .type = WAIT_RT_READ } };
	struct reason reason = { .time = 1 };

	for (size_t i = ARRAY_SIZE(links); i-- > 0;) {
		const struct link link = { .lock = profile_lock(profile, &links[i].lock),
					   .stack = reason.stack,
					   .next = reason.chain };

		reason.chain = profile_link(profile, &link);
		reason.stack = STACK(profile, arena_printf(&profile->arena, "sleeper%zu", i));
	}
	reasons_add(&outer.stats.reasons, &reason);
	vec_push(&profile->blame, outer);
	vec_push(&profile->blame,
		 (struct row){
			 .subject = waiter(profile, LOCK(.address = 0x100, .name = "rtnl"), "f") });
	profile_name_locks(profile);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++, reason.chain = reason.chain->next)
		assert_string_equal(reason.chain->lock->name ?: "", links[i].name);
	profile_free(profile);
}

TEST(a_sample_has_the_class_of_the_waits_in_its_function_if_they_have_only_one)
{
	static const struct {
		const char *caller;
		enum wait_kind type;
		const char *name;
	} samples[] = { { "one", WAIT_MUTEX, "a" },
			{ "one", WAIT_SPINLOCK, "lock@one" },
			{ "two", WAIT_MUTEX, "lock@two" },
			{ "none", WAIT_MUTEX, "lock@none" } };
	struct profile *profile = profile_new(WAITER_KEYS);

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		struct subject sample = waiter(profile, NULL, samples[i].caller);

		sample.type = samples[i].type;
		vec_push(&profile->rows, spin_row(&sample, 1, 1));
	}
	for (uint64_t i = 1; i <= 3; i++) {
		wait_in(profile, LOCK(.address = i, .name = "a"), "one", 1);
		wait_in(profile, LOCK(.address = 10 + i, .name = i == 1 ? "a" : "b"), "two", 1);
	}
	wait_in(profile, NULL, "one", 1);
	profile_name_locks(profile);
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		assert_string_equal(profile->rows.items[i].subject.lock->name, samples[i].name);
	profile_free(profile);
}

RUN_TESTS(T(locks_at_one_address_differ_by_anything_but_a_rename_of_their_object),
	  T(only_a_lock_that_is_known_by_its_caller_alone_is_another_in_each_process),
	  T(without_an_address_locks_differ_by_their_process_and_the_stack_from_the_caller_on),
	  T(a_lock_is_named_after_the_caller_with_the_most_time_in_all),
	  T(outside_slabs_a_name_from_one_call_site_holds_for_the_same_address_and_type),
	  T(a_lock_in_a_chain_has_the_name_of_its_row_or_else_of_where_its_waiter_slept),
	  T(a_sample_has_the_class_of_the_waits_in_its_function_if_they_have_only_one))
