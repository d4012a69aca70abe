// SPDX-License-Identifier: BSD-2-Clause
/* Which waits each filter selects. */
#include "profile/filter.h"
#include "unit.h"

#define ONE(...)                                                         \
	{                                                                \
		.items = (typeof(__VA_ARGS__)[]){ __VA_ARGS__ }, .nr = 1 \
	}
#define TEXT(text)     ONE((const char *)(text))
#define NUMBER(number) ONE((uint64_t)(number))
#define RANGE(first, after_last)                                                           \
	{                                                                                  \
		.items = &(struct range){ .start = (first), .end = (after_last) }, .nr = 1 \
	}

/* Also checks that a copy of the filter decides alike. */
static enum match match(const struct filter *filter, const struct profile *profile,
			const struct subject *subject)
{
	struct filter copy = filter_copy(filter);
	struct map locks = {};
	enum match found;

	filter_find_locks(&copy, profile, &locks);
	found = filter_match(&copy, &locks, subject);
	filter_free(&copy);
	assert_int_equal(filter_match(filter, &locks, subject), found);
	map_free(&locks);
	return found;
}

static struct subject add_waiter(struct profile *profile, const struct stack *stack,
				 struct lock lock)
{
	const struct subject subject = {
		.stack = stack,
		.lock = profile_lock(profile, &lock),
		.thread =
			profile_task(profile, 1, 0, &(struct task){ .pid = 11, .comm = "worker" }),
		.process = profile_task(profile, 2, 0,
					&(struct task){ .pid = 10, .comm = "systemd-journal" }),
		.cgroup = profile_cgroup(profile, &(struct cgroup){ .path = "/shop/db" }),
		.cpu = 3,
		.type = WAIT_MUTEX,
	};

	add_wait(profile, subject, (struct span){ .total = 1 });
	return subject;
}

TEST(each_filter_selects_by_its_own_key_and_cannot_judge_a_wait_that_has_lost_it)
{
	const struct {
		enum key key;
		struct filter selects, rejects;
	} cases[] = {
		{ KEY_STACK, { .functions = TEXT("open") }, { .functions = TEXT("close") } },
		{ KEY_CLASS, { .lock_names = TEXT("rtnl") }, { .lock_names = TEXT("rtn") } },
		{ KEY_CLASS, { .lock_ranges = RANGE(64, 65) }, { .lock_ranges = RANGE(60, 64) } },
		{ KEY_CLASS, { .lock_ranges = RANGE(60, 70) }, { .lock_ranges = RANGE(65, 70) } },
		{ KEY_PROCESS, { .pids = NUMBER(10) }, { .pids = NUMBER(11) } },
		{ KEY_THREAD, { .tids = NUMBER(11) }, { .tids = NUMBER(10) } },
		{ KEY_PROCESS, { .names = TEXT("systemd-journald") }, { .names = TEXT("worker") } },
		{ KEY_PROCESS,
		  { .names = TEXT("systemd-journal") },
		  { .names = TEXT("systemd-journa") } },
		{ KEY_CPU, { .cpus = NUMBER(3) }, { .cpus = NUMBER(2) } },
		{ KEY_CGROUP, { .cgroups = TEXT("shop/") }, { .cgroups = TEXT("/sho") } },
		{ KEY_CGROUP, { .cgroups = TEXT("/") }, { .cgroups = TEXT("/db") } },
		{ KEY_CGROUP, { .cgroups = TEXT("/shop/db") }, { .cgroups = TEXT("/shop/db/a") } },
		{ KEY_TYPE,
		  { .rejected_types = ~WAIT_KIND_BIT(WAIT_MUTEX) },
		  { .rejected_types = WAIT_KIND_BIT(WAIT_MUTEX) } },
	};
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct subject waiter = add_waiter(profile, STACK(profile, "take", "dev_open_all"),
						 (struct lock){ .address = 64, .name = "rtnl" });

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct subject other = waiter;
		uint32_t key = KEY_BIT(cases[i].key);

		assert_int_equal(filter_needs(&cases[i].selects), key);
		assert_int_equal(match(&cases[i].selects, profile, &waiter), MATCH_YES);
		assert_int_equal(match(&cases[i].rejects, profile, &waiter), MATCH_NO);
		other.lost = key;
		assert_int_equal(match(&cases[i].rejects, profile, &other), MATCH_UNKNOWN);
		other.lost = ~key;
		assert_int_equal(match(&cases[i].selects, profile, &other), MATCH_YES);
		assert_int_equal(match(&cases[i].rejects, profile, &other), MATCH_NO);
		other.lost = 0;
		other.context = CONTEXT_IRQ;
		assert_int_equal(match(&cases[i].selects, profile, &other),
				 key & TASK_KEYS ? MATCH_NO : MATCH_YES);
	}
	profile_free(profile);
}

TEST(one_value_of_each_list_must_match_and_pids_tids_and_names_are_one_list)
{
	const struct filter selecting[] = {
		{},
		{ .pids = NUMBER(10), .tids = NUMBER(1), .names = TEXT("other") },
		{ .pids = NUMBER(1), .tids = NUMBER(11), .names = TEXT("other") },
		{ .pids = NUMBER(1), .tids = NUMBER(1), .names = TEXT("systemd-journal") },
		{ .lock_names = TEXT("other"), .lock_ranges = RANGE(64, 65) },
		{ .lock_ranges = { .items = (struct range[]){ { 64, 65 }, { 1, 2 } }, .nr = 2 } },
		{ .lock_names = { .items = (const char *[]){ "a", "rtnl", "b" }, .nr = 3 } },
		{ .cpus = { .items = (uint64_t[]){ 1, 3, 5 }, .nr = 3 } },
	};
	const struct filter all = { .functions = TEXT("take"),
				    .lock_names = TEXT("rtnl"),
				    .pids = NUMBER(10),
				    .tids = NUMBER(11),
				    .cpus = NUMBER(2),
				    .cgroups = TEXT("/"),
				    .rejected_types = 1 };
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct subject waiter = add_waiter(profile, STACK(profile, "take"),
						 (struct lock){ .address = 64, .name = "rtnl" });

	for (size_t i = 0; i < ARRAY_SIZE(selecting); i++)
		assert_int_equal(match(&selecting[i], profile, &waiter), MATCH_YES);
	assert_int_equal(
		match(&selecting[1], profile, &(struct subject){ .process = waiter.process }),
		MATCH_YES);
	assert_int_equal(
		match(&selecting[2], profile, &(struct subject){ .thread = waiter.thread }),
		MATCH_YES);
	assert_int_equal(match(&all, profile, &waiter), MATCH_NO);
	assert_int_equal(__builtin_popcount(filter_needs(&all)), 7);
	assert_int_equal(
		match(&(struct filter){ .service = waiter.process->comm }, profile, &waiter),
		MATCH_YES);
	assert_int_equal(
		match(&(struct filter){ .service = waiter.thread->comm }, profile, &waiter),
		MATCH_NO);
	profile_free(profile);
}

struct text_case {
	const char *text;
	bool selects;
};

TEST(a_frame_is_selected_by_part_of_its_name_or_as_it_is_printed)
{
	static const struct text_case cases[] = {
		{ "get_p", true },
		{ "fdget_pos+0x6f", true },
		{ "fdget_pos+111", true },
		{ "fdget_pos+0x6f/0x90", true },
		{ "fdget_pos+0x70", false },
		{ "fdget+0x6f", false },
		{ "fdget_neg+0x6f", false },
		{ "0x1000", true },
		{ "0x2000", true },
		{ "0x2001", false },
		{ "ext4+0x2000", false },
		{ "libc++.so+0x3000", true },
		{ "libc++.so+0x3001", false },
		{ "libm.so+0x3000", false },
	};
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct frame *frames[] = {
		profile_frame(profile, &(struct frame){ .address = 0x1000,
							.function = "fdget_pos",
							.offset = 0x6f }),
		profile_frame(profile, &(struct frame){ .address = 0x2000, .module = "ext4" }),
		profile_frame(profile,
			      &(struct frame){ .address = 0x3000,
					       .module = "libc++.so",
					       .file = &(struct object_file){ .path = "/x" } }),
	};
	const struct subject waiter = { .stack = profile_stack(profile, frames, 3, 1, 1) };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct filter filter = { .functions = TEXT(cases[i].text) };

		if (match(&filter, profile, &waiter) != (cases[i].selects ? MATCH_YES : MATCH_NO))
			fail_msg("-S %s", cases[i].text);
		assert_int_equal(match(&filter, profile, &(struct subject){}), MATCH_UNKNOWN);
	}
	profile_free(profile);
}

static void assert_lock_names(const struct profile *profile, const struct subject *waiter,
			      const struct text_case *cases)
{
	for (; cases->text; cases++) {
		const struct filter filter = { .lock_names = TEXT(cases->text) };

		if (match(&filter, profile, waiter) != (cases->selects ? MATCH_YES : MATCH_NO))
			fail_msg("-L %s", cases->text);
	}
}

TEST(a_kernel_lock_is_selected_by_its_name_its_cache_its_caller_or_a_wrapper)
{
	static const struct text_case cases[] = {
		{ "inode.i_rwsem", true },
		{ "inode", false },
		{ "&ext4_inode", true },
		{ "&dentry", true },
		{ "&filp", true },
		{ "&ext4", false },
		{ "&inode", false },
		{ "lock@inode_lock", true },
		{ "lock@do_unlink", true },
		{ "lock@do_rename", true },
		{ "lock@sys_unlink", false },
		{ "lock@do_", false },
		{ "lock@do_mount", false },
		{},
	};
	const struct lock lock = { .address = 64,
				   .name = "inode.i_rwsem",
				   .caches = "ext4_inode dentry filp" };
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct stack *stack = STACK(profile, "inode_lock", "do_unlink.isra.0", "sys_unlink");
	const struct subject waiter =
		add_waiter(profile, profile_stack(profile, stack->frames, 3, 0, 1), lock);

	add_waiter(profile, STACK(profile, "do_rename"), lock);
	add_waiter(profile, STACK(profile, "do_mount"), (struct lock){ .address = 128 });
	assert_lock_names(profile, &waiter, cases);
	profile_free(profile);
}

TEST(a_user_lock_is_selected_by_its_variable_its_class_or_its_caller)
{
	static const struct text_case cases[] = {
		{ "cache", true },
		{ "cache.shards", true },
		{ "cache.shards[3]", true },
		{ "cache.shards[3].mutex", true },
		{ "cache.shards[].mutex", true },
		{ "cache.shards[4]", false },
		{ "cache.shard", false },
		{ "mutex", false },
		{ "lock@lookup", true },
		{ "lock@serve", false },
		{},
	};
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct subject waiter = add_waiter(profile, USER_STACK(profile, "lookup", "serve"),
						 (struct lock){ .address = 64,
								.address_space = 7,
								.name = "cache.shards[3].mutex" });

	assert_lock_names(profile, &waiter, cases);
	assert_true(lock_name_is_in("table+0x40", "table"));
	assert_true(lock_name_is_in("LWLock:WALInsert", "LWLock"));
	assert_true(lock_name_is_in("ReentrantLock@Cart.add", "ReentrantLock"));
	profile_free(profile);
}

TEST(only_an_address_a_cache_or_an_index_needs_each_instance_of_a_lock)
{
	assert_true(filter_needs_instances(&(struct filter){ .lock_ranges = RANGE(1, 2) }));
	assert_true(filter_needs_instances(&(struct filter){ .lock_names = TEXT("&dentry") }));
	assert_true(filter_needs_instances(&(struct filter){ .lock_names = TEXT("shards[3]") }));
	assert_false(
		filter_needs_instances(&(struct filter){ .lock_names = TEXT("inode.i_lock") }));
}

RUN_TESTS(T(each_filter_selects_by_its_own_key_and_cannot_judge_a_wait_that_has_lost_it),
	  T(one_value_of_each_list_must_match_and_pids_tids_and_names_are_one_list),
	  T(a_frame_is_selected_by_part_of_its_name_or_as_it_is_printed),
	  T(a_kernel_lock_is_selected_by_its_name_its_cache_its_caller_or_a_wrapper),
	  T(a_user_lock_is_selected_by_its_variable_its_class_or_its_caller),
	  T(only_an_address_a_cache_or_an_index_needs_each_instance_of_a_lock))
