// SPDX-License-Identifier: BSD-2-Clause
/* The value of each key, and the labels by which rows match across runs. */
#include "profile/label.h"
#include "unit.h"

/* clang-format off */
static const struct {
	const char *key, *label;
	bool is_of_task;
	const char *origin; /* a key without which it has no value; else NULL */
} keys[] = {
	{ "caller", "take", false, NULL },
	{ "stack", "take < serve [app]", false, NULL },
	{ "type", "user-mutex", false, NULL },
	{ "lock", "shards[12].locks[3]", false, NULL },
	{ "class", "shards[].locks[]", false, NULL },
	{ "thread", "worker", true, NULL },
	{ "process", "server", true, NULL },
	{ "cgroup", "/web.service", true, NULL },
	{ "cpu", "3", false, NULL },
	{ "node", "12", false, NULL },
	{ "host", "box", false, NULL },
	{ "comm", "worker", true, "tid" },
	{ "syscall", "write", true, NULL },
	{ "user-caller", "serve [app]", true, NULL },
	{ "service", "shop/web", true, "pid" },
	{ "unit", "web.service", true, "cgroup" },
	{ "container", "nginx", true, "cgroup" },
	{ "pod", "shop/web", true, "cgroup" },
	{ "holder", "flusher", true, NULL },
	{ "holder-comm", "flusher", true, "owner" },
	{ "holder-process", "postgres", true, NULL },
	{ "holder-cgroup", "/db.service", true, NULL },
	{ "holder-site", "flush", false, NULL },
	{ "holder-stack", "flush < sync", false, NULL },
	{ "holder-service", "shop/db", true, "holder-process" },
	{ "holder-unit", "db.service", true, "holder-cgroup" },
	{ "holder-container", "pg", true, "holder-cgroup" },
	{ "holder-pod", "shop/db", true, "holder-cgroup" },
};
/* clang-format on */

static const struct task *task_named(struct profile *profile, uint32_t id, const char *comm)
{
	return profile_task(profile, id, 0, &(struct task){ .comm = comm });
}

static struct subject new_subject(struct profile *profile)
{
	static const struct attributes attributes = {
		.values = { [KEY_NODE] = "12", [KEY_SYSCALL] = "write" }
	};
	static const struct cgroup web = { .path = "/web.service",
					   .container = "nginx",
					   .pod = "shop/web" };
	static const struct cgroup db = { .path = "/db.service",
					  .container = "pg",
					  .pod = "shop/db" };
	const struct frame *frames[] = { stack_caller(STACK(profile, "mutex_lock")),
					 stack_caller(STACK(profile, "take.isra.0")),
					 stack_caller(USER_STACK(profile, "serve")) };
	const struct holder *holder = profile_holder(
		profile, &(struct holder){ .thread = task_named(profile, 3, "flusher"),
					   .process = task_named(profile, 4, "postgres"),
					   .cgroup = profile_cgroup(profile, &db),
					   .site = STACK(profile, "flush", "sync") });

	task_named(profile, 3, "renamed later");
	return (struct subject){
		.stack = profile_stack(profile, frames, 3, 1, 1),
		.lock = profile_lock(profile, &(struct lock){ .name = "shards[12].locks[3]",
							      .address_space = 7 }),
		.thread = task_named(profile, 1, "worker"),
		.process = task_named(profile, 2, "server"),
		.cgroup = profile_cgroup(profile, &web),
		.holder = holder,
		.host = "box",
		.attributes = &attributes,
		.cpu = 3,
		.type = WAIT_USER_MUTEX,
	};
}

static void assert_label(const char *key, const struct subject *subject, const char *wanted)
{
	char buffer[LABEL_SIZE];
	const char *label = key_label(key_named(key), subject, buffer);

	if (strcmp(label, wanted) != 0)
		fail_msg("%s is '%s', not '%s'", key, label, wanted);
}

TEST(each_key_has_its_own_value_or_says_why_it_has_none)
{
	struct profile *profile = profile_new(keys_without(0));
	const struct subject whole = new_subject(profile);

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *key = keys[i].key, *label = keys[i].label;
		bool is_of_holder = starts_with(key, "holder");
		struct subject subject = whole;
		struct holder holder = *whole.holder;

		assert_label(key, &subject, label);
		subject.holder = NULL;
		assert_label(key, &subject, is_of_holder ? "[unknown]" : label);
		subject.holder = profile_handover(profile);
		assert_label(key, &subject, is_of_holder ? "[handover]" : label);
		subject.holder = &holder;
		subject.lost = KEY_BIT(key_named(keys[i].origin ?: key));
		assert_label(key, &subject, "[overflow]");
		subject.lost = 0;
		subject.context = CONTEXT_SOFTIRQ;
		holder.context = CONTEXT_NMI;
		if (keys[i].is_of_task)
			label = is_of_holder ? "[nmi]" : "[softirq]";
		assert_label(key, &subject, label);
	}
	assert_label("context", &(struct subject){ .context = CONTEXT_IRQ }, "irq");
	assert_label("cpu", &(struct subject){ .cpu = NO_CPU }, "[unknown]");
	assert_label("caller", &(struct subject){}, "[unknown stack]");
	assert_label("user-caller", &(struct subject){ .stack = STACK(profile, "take") },
		     "[no user stack]");
	assert_label("pod", &(struct subject){}, "[no pod]");
	assert_label("lock", &(struct subject){ .lock = &(struct lock){} }, "[unnamed]");
	profile_free(profile);
}

TEST(a_service_needs_both_the_cgroup_and_the_process)
{
	const uint32_t both = KEY_BIT(KEY_CGROUP) | KEY_BIT(KEY_PROCESS);
	const uint32_t holders = KEY_BIT(KEY_HOLDER_CGROUP) | KEY_BIT(KEY_HOLDER_PROCESS);

	assert_int_equal(keys_and_derived(KEY_BIT(KEY_PROCESS)), KEY_BIT(KEY_PROCESS));
	assert_int_equal(keys_and_derived(both),
			 both | KEY_BIT(KEY_SERVICE) | KEY_BIT(key_named("unit")) |
				 KEY_BIT(key_named("container")) | KEY_BIT(key_named("pod")));
	assert_int_equal(keys_and_origins(KEY_BIT(KEY_SERVICE) | KEY_BIT(KEY_HOLDER_SERVICE)),
			 both | holders | KEY_BIT(KEY_SERVICE) | KEY_BIT(KEY_HOLDER_SERVICE));
}

TEST(a_frame_has_a_label_and_gives_one_to_its_lock)
{
	static const struct {
		const char *function, *module, *path, *label, *lock;
	} cases[] = {
		{ "take.cold", NULL, NULL, "take", "lock@take" },
		{ "take", "ext4", NULL, "take [ext4]", "lock@take" },
		{ NULL, "ext4", NULL, "0x1234", NULL },
		{ NULL, "app", "/app", "app+0x1234", "lock@app+0x1234" },
		{ NULL, "jit", "[generated]", "jit+0x1234", "lock@jit" },
		{ "take.part.0.isra.1", "app", "/app", "take [app]", "lock@take" },
		{ "main.Take", "app", "/app", "main.Take [app]", "lock@main.Take" },
		{ "final void a.B.c(int, long)", "jit", "[generated]",
		  "final void a.B.c(int, long) [jit]", "lock@a.B.c" },
		{ "Map<int, int>::put", "app", "/app", "Map<int, int>::put [app]",
		  "lock@Map<int, int>::put" },
		{ "[incomplete]", NULL, "", "[incomplete]", NULL },
	};
	struct profile *profile = profile_new(0);
	char buffer[LABEL_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct object_file file = { .path = cases[i].path };
		const struct frame *frame =
			profile_frame(profile, &(struct frame){ .address = 0x1234,
								.offset = 0x34,
								.function = cases[i].function,
								.module = cases[i].module,
								.file = file.path ? &file : NULL });

		assert_string_equal(frame_label(frame, buffer), cases[i].label);
		assert_string_equal(lock_at_label(frame, buffer) ?: "", cases[i].lock ?: "");
	}
	profile_free(profile);
}

TEST(a_lock_in_a_file_is_described_by_its_path_device_inode_and_offset)
{
	struct lock lock = { .instance = "a, b, offset 64", .device = 8 << 20 | 1 };
	char buffer[LABEL_SIZE];

	assert_string_equal(instance_label(&lock, buffer), "a, b, offset 64");
	lock.path = "/log";
	assert_string_equal(instance_label(&lock, buffer), "/log on 8:1");
	lock.inode = 12;
	lock.address_space = 7;
	assert_string_equal(instance_label(&lock, buffer), "/log on 8:1, inode 12, offset 64");
	lock.instance = "a, b";
	assert_string_equal(instance_label(&lock, buffer), "/log on 8:1, inode 12");
}

TEST(each_flag_of_the_tracepoint_and_each_name_of_a_type_has_its_kinds)
{
	static const struct {
		uint32_t flags;
		const char *name, *other_name;
	} cases[] = {
		{ 0, "semaphore", "SEMAPHORE" },
		{ LOCK_SPIN, "spinlock", "spinlock" },
		{ LOCK_READER, "rwsem:R", "rwsem" },
		{ LOCK_WRITER, "rwsem:W", "rwsem" },
		{ LOCK_SPIN | LOCK_READER, "rwlock:R", "rwlock" },
		{ LOCK_SPIN | LOCK_WRITER, "rwlock:W", "rwlock" },
		{ LOCK_RT, "rt-mutex", "rtmutex" },
		{ LOCK_RT | LOCK_READER, "rwlock-rt:R", "rwlock-rt" },
		{ LOCK_RT | LOCK_WRITER, "rwlock-rt:W", "rwlock-rt" },
		{ LOCK_PERCPU | LOCK_READER, "pcpu-sem:R", "percpu-rwsem" },
		{ LOCK_PERCPU | LOCK_WRITER, "pcpu-sem:W", "pcpu-sem" },
		{ LOCK_MUTEX, "mutex", "mutex-spin" },
		{ LOCK_MUTEX | LOCK_SPIN, "mutex", "mutex:spin" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		enum wait_kind kind = wait_kind_of_flags(cases[i].flags);
		uint64_t others = wait_kinds_named(cases[i].other_name);

		assert_int_equal(wait_kinds_named(cases[i].name), WAIT_KIND_BIT(kind));
		assert_true(others & WAIT_KIND_BIT(kind));
		assert_true(lock_types_in(GROUP_KERNEL) & WAIT_KIND_BIT(kind));
		assert_int_equal(__builtin_popcountll(others), strchr(cases[i].name, ':') ? 2 : 1);
		assert_int_equal(wait_kind_has(kind, WAIT_IS_READ), ends_with(cases[i].name, ":R"));
		assert_int_equal(wait_kind_spins(kind),
				 (cases[i].flags & (LOCK_SPIN | LOCK_MUTEX)) == LOCK_SPIN);
	}
}

RUN_TESTS(T(each_key_has_its_own_value_or_says_why_it_has_none),
	  T(a_service_needs_both_the_cgroup_and_the_process),
	  T(a_frame_has_a_label_and_gives_one_to_its_lock),
	  T(a_lock_in_a_file_is_described_by_its_path_device_inode_and_offset),
	  T(each_flag_of_the_tracepoint_and_each_name_of_a_type_has_its_kinds))
