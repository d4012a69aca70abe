// SPDX-License-Identifier: BSD-2-Clause
/* A profile in which no two fields have the same value reads the same after a save or a copy. */
#include "profile/intervals.h"
#include "profile/merge.h"
#include "store/store.h"
#include "unit.h"

#define NR_FLAGS 7

static uint64_t number(void)
{
	static uint64_t last;

	return ++last;
}

static const char *name(struct profile *profile)
{
	char text[32];

	snprintf(text, sizeof(text), "/name%" PRIu64, number());
	return profile_string(profile, text);
}

static const struct frame *new_frame(struct profile *profile, bool is_user)
{
	const struct object_file file = { .path = name(profile), .build_id = name(profile) };
	struct source *source =
		arena_alloc(&profile->arena, sizeof(*source) + 2 * sizeof(*source->lines));

	while (source->nr < 2)
		source->lines[source->nr++] = (struct source_line){ .function = name(profile),
								    .file = name(profile),
								    .line = number() };
	return profile_frame(profile, &(struct frame){ .address = number(),
						       .offset = number(),
						       .function = name(profile),
						       .module = name(profile),
						       .source = source,
						       .file = is_user ? &file : NULL,
						       .callee = name(profile) });
}

static const struct stack *new_stack(struct profile *profile)
{
	const struct frame *frames[4];

	for (int i = 0; i < 4; i++)
		frames[i] = new_frame(profile, i == 3);
	return profile_stack(profile, frames, 4, 1, 2);
}

static const struct lock *new_lock(struct profile *profile)
{
	return profile_lock(profile, &(struct lock){ .address = ~number(),
						     .name = name(profile),
						     .instance = name(profile),
						     .caches = name(profile),
						     .incarnation = ~number(),
						     .path = name(profile),
						     .inode = ~number(),
						     .device = ~(uint32_t)number(),
						     .address_space = ~number() });
}

static const struct task *new_task(struct profile *profile)
{
	return profile_task(profile, number(), ~number(),
			    &(struct task){ .pid = number(), .comm = name(profile) });
}

static const struct cgroup *new_cgroup(struct profile *profile)
{
	const char *path = arena_printf(&profile->arena, "%s.service", name(profile));

	return profile_cgroup(
		profile,
		&(struct cgroup){ .path = path, .container = name(profile), .pod = name(profile) });
}

static const struct holder *new_holder(struct profile *profile)
{
	return profile_holder(profile, &(struct holder){ .thread = new_task(profile),
							 .process = new_task(profile),
							 .cgroup = new_cgroup(profile),
							 .site = new_stack(profile),
							 .site_kind = SITE_RELEASED,
							 .named = new_task(profile) });
}

static struct reason new_reason(struct profile *profile, enum holder_state state)
{
	const struct link last = { .lock = new_lock(profile),
				   .type = WAIT_RWSEM_READ,
				   .state = STATE_QUEUED };
	const struct link first = { .lock = new_lock(profile),
				    .holder = new_holder(profile),
				    .stack = new_stack(profile),
				    .next = profile_link(profile, &last),
				    .type = WAIT_MUTEX,
				    .state = STATE_RUNNABLE,
				    .observed = true };

	return (struct reason){ .stack = new_stack(profile),
				.chain = profile_link(profile, &first),
				.time = number(),
				.state = state };
}

/* What an activity has. Each of the next two functions adds to it. */
static struct subject new_place(struct profile *profile)
{
	return (struct subject){ .stack = new_stack(profile),
				 .thread = new_task(profile),
				 .process = new_task(profile),
				 .cgroup = new_cgroup(profile) };
}

static struct subject new_waiter(struct profile *profile, enum wait_kind type)
{
	struct subject subject = new_place(profile);

	subject.lock = new_lock(profile);
	subject.cpu = number();
	subject.type = type;
	return subject;
}

static struct subject new_subject(struct profile *profile)
{
	struct subject subject = new_waiter(profile, WAIT_RWSEM_WRITE);
	struct attributes attributes = {};

	for_each_key_in(key, ATTRIBUTE_KEYS)
		attributes.values[key] = name(profile);
	subject.attributes = profile_attributes(profile, &attributes, UINT32_MAX);
	subject.holder = new_holder(profile);
	subject.host = name(profile);
	subject.context = CONTEXT_NMI;
	subject.lost = KEY_BIT(KEY_CPU) | KEY_BIT(KEY_SYSCALL);
	return subject;
}

static struct row new_wait(struct profile *profile, bool is_blame, bool is_open)
{
	struct row row = { .subject = new_subject(profile),
			   .stats = { .min = number(),
				      .spin = number(),
				      .overlap = number(),
				      .overlap_spin = number(),
				      .failed = number(),
				      .unfinished = 1 + number() % 1000,
				      .open = is_open ? number() : 0,
				      .estimated = number(),
				      .uncounted = number(),
				      .observed = number() } };

	histogram_add(&row.stats.histogram, 5, 1);
	histogram_add(&row.stats.histogram, NR_BUCKETS - 1, number());
	row.stats.count = number();
	row.stats.max = number();
	row.stats.total = number();
	if (is_blame) {
		row.stats.holds =
			(struct holds){ .count = number(), .total = number(), .max = number() };
	} else {
		row.stats.unfinished_time = number();
		row.stats.samples = number();
	}
	vec_push(&row.stats.reasons, new_reason(profile, STATE_ASLEEP));
	vec_push(&row.stats.reasons, new_reason(profile, STATE_RUNNING));
	return row;
}

static void add_blame(struct profile *profile, struct profile *part)
{
	struct row handover = { .subject = new_subject(profile) };
	struct row in_interrupt = { .subject = new_subject(profile) };
	struct row unknown = { .subject = new_subject(profile) };

	handover.subject.holder = profile_handover(profile);
	vec_push(&handover.stats.reasons,
		 (struct reason){ .time = number(), .state = STATE_HANDOVER });
	in_interrupt.subject.holder =
		profile_holder(profile, &(struct holder){ .context = CONTEXT_NMI });
	unknown.subject.holder = NULL;
	vec_push(&unknown.stats.reasons, (struct reason){ .time = number() });
	vec_push(&part->blame, new_wait(profile, true, part != profile));
	vec_push(&part->blame, handover);
	vec_push(&part->blame, in_interrupt);
	vec_push(&part->blame, unknown);
}

/* Adds what both the whole profile and an interval have, in the order of a file's tables. */
static void fill_part(struct profile *profile, struct profile *part)
{
	struct subject spinner = new_waiter(profile, WAIT_SPINLOCK), place = new_place(profile);
	struct budget_row thread = { .thread = new_task(profile),
				     .process = new_task(profile),
				     .cgroup = new_cgroup(profile) };
	struct budget_row others = {};

	vec_push(&part->rows, new_wait(profile, false, part != profile));
	add_blame(profile, part);
	spinner.context = CONTEXT_NMI;
	spinner.lost = KEY_BIT(KEY_NODE);
	vec_push(&part->rows, spin_row(&spinner, number(), number()));
	for (int i = 0; i < 2; i++) {
		struct row sleeps = {
			.subject = new_waiter(profile, i ? WAIT_KERNEL_SLEEP : WAIT_FUTEX_SLEEP),
			.stats = { .count = number(), .total = number(), .estimated = number() },
		};

		sleeps.subject.class = ROW_UNKNOWN;
		vec_push(&part->rows, sleeps);
	}
	vec_push(&part->rows, activity_row(&place, &activity_condition, number()));
	vec_push(&part->rows, activity_row(&place, &activity_idle, number()));
	for (int i = 0; i < NR_BUDGET_VALUES; i++) {
		thread.values[i] = number();
		others.values[i] = number();
	}
	budget_add(&part->budget, &thread);
	budget_add(&part->budget, &others);
}

static struct slow new_slow(struct profile *profile, int flag)
{
	return (struct slow){ .subject = new_subject(profile),
			      .start = number(),
			      .length = NS_PER_SEC - number(),
			      .reason = new_reason(profile, STATE_ASLEEP),
			      .observed = number(),
			      .is_dated = flag == 0,
			      .failed = flag == 1,
			      .unfinished = flag == 2 };
}

static void add_blocked(struct profile *profile, bool has_ended)
{
	struct subject subject = new_subject(profile);
	struct row row;

	subject.function = name(profile);
	row = blocked_row(&subject, number(), has_ended);
	vec_push(&row.stats.reasons, new_reason(profile, STATE_ASLEEP));
	vec_push(&profile->rows, row);
}

static void add_deadlock(struct profile *profile, int length)
{
	struct subject steps[3];

	for (int i = 0; i < length; i++)
		steps[i] = new_waiter(profile, WAIT_USER_MUTEX);
	for (int i = 0; i < length; i++) {
		const struct subject *next = &steps[(i + 1) % length];
		const struct holder holder = { .thread = next->thread, .process = next->process };

		vec_push(&profile->rows, deadlock_row(&steps[i], profile_holder(profile, &holder)));
	}
}

static void add_counters(struct profile *profile, int flag)
{
	bool *const flags[NR_FLAGS] = { &profile->spin_is_upper_bound, &profile->lacks_blocked,
					&profile->has_user_locks,      &profile->has_other_waits,
					&profile->is_narrowed,	       &profile->has_all_tasks,
					&profile->budget.is_kept };

	*flags[flag] = true;
	profile->untraced_types = WAIT_KIND_BIT(WAIT_SEMAPHORE) | WAIT_KIND_BIT(WAIT_RCU);
	profile->budget.steal = number();
	profile->budget.cpu_time = number();
	profile->budget.free_cpu_time = number();
	profile->sampling = (struct sampling){ .hz = number(), .event = name(profile) };
	for (int i = 0; i < NR_FAILURES; i++)
		profile->failures[i] = number();
	for (int i = 0; i < NR_DIAGNOSTICS; i++)
		profile->diagnostics[i] = number();
	for (int i = 0; i < NR_COSTS; i++)
		profile->costs[i] = number();
	profile_note(profile, NOTE_LIMIT, "%s", name(profile));
	profile_note(profile, NOTE_HINT, "%s", name(profile));
	profile_note_on(profile, name(profile), NOTE_ROUTINE, "%s", name(profile));
}

/* Of its booleans, only the one with the index @flag is set. */
static struct profile *new_full_profile(int flag)
{
	struct profile *profile = profile_new(keys_without(0));

	profile->duration = number();
	profile_add_run(profile, &(struct run){ .host = name(profile),
						.kernel = name(profile),
						.build_id = name(profile),
						.options = name(profile),
						.start = number(),
						.duration = profile->duration,
						.min_wait = number() });
	add_counters(profile, flag);
	fill_part(profile, profile);
	add_blocked(profile, true);
	add_blocked(profile, false);
	for (int length = 3; length; length--)
		add_deadlock(profile, length);
	profile->slowest.limit = 10;
	for (int i = 0; i < 3; i++)
		vec_push(&profile->slowest, new_slow(profile, i));
	profile->stall = (struct stall){ .trigger = number(), .wait = new_slow(profile, flag) };
	for (int i = 0; i < 2; i++) {
		struct profile *part = profile_new(profile->keys);

		part->duration = number();
		fill_part(profile, part);
		intervals_add(profile, &(struct interval){ .part = part, .start = number() });
	}
	return profile;
}

#define assert_same(member)	  assert_int_equal(a->member, b->member)
#define assert_same_text(member)  assert_string_equal(a->member ?: "(null)", b->member ?: "(null)")
#define assert_same_bytes(member) assert_memory_equal(&a->member, &b->member, sizeof(a->member))

/* Fails unless each profile has an object of its own or neither has, and returns whether they do. */
static bool are_there(const void *a, const void *b)
{
	assert_int_equal(!a, !b);
	assert_true(!a || a != b);
	return a && b;
}

static void compare_frames(const struct frame *a, const struct frame *b)
{
	assert_same(address);
	assert_same(offset);
	assert_same(kind);
	assert_same_text(function);
	assert_same_text(module);
	assert_same_text(callee);
	if (are_there(a->file, b->file)) {
		assert_same_text(file->path);
		assert_same_text(file->build_id);
	}
	if (!are_there(a->source, b->source))
		return;
	assert_same(source->nr);
	for (uint32_t i = 0; i < a->source->nr; i++) {
		assert_same_text(source->lines[i].function);
		assert_same_text(source->lines[i].file);
		assert_same(source->lines[i].line);
	}
}

static void compare_stacks(const struct stack *a, const struct stack *b)
{
	if (!are_there(a, b))
		return;
	assert_same(nr);
	assert_same(shown);
	assert_same(caller);
	for (uint32_t i = 0; i < a->nr; i++)
		compare_frames(a->frames[i], b->frames[i]);
	compare_stacks(a->user_caller, b->user_caller);
}

static void compare_locks(const struct lock *a, const struct lock *b)
{
	if (!are_there(a, b))
		return;
	assert_same(address);
	assert_same(incarnation);
	assert_same(inode);
	assert_same(device);
	assert_same(address_space);
	assert_same_text(name);
	assert_same_text(instance);
	assert_same_text(caches);
	assert_same_text(path);
}

static void compare_tasks(const struct task *a, const struct task *b)
{
	if (!are_there(a, b))
		return;
	assert_same(pid);
	assert_same(id);
	assert_same(birth);
	assert_same_text(comm);
}

static void compare_cgroups(const struct cgroup *a, const struct cgroup *b)
{
	if (!are_there(a, b))
		return;
	assert_same_text(path);
	assert_same_text(unit);
	assert_same_text(container);
	assert_same_text(pod);
}

static void compare_holders(const struct holder *a, const struct holder *b)
{
	if (!are_there(a, b))
		return;
	compare_tasks(a->thread, b->thread);
	compare_tasks(a->process, b->process);
	compare_tasks(a->named, b->named);
	compare_cgroups(a->cgroup, b->cgroup);
	compare_stacks(a->site, b->site);
	assert_same(site_kind);
	assert_same(context);
}

static void compare_chains(const struct link *a, const struct link *b)
{
	for (; are_there(a, b); a = a->next, b = b->next) {
		compare_locks(a->lock, b->lock);
		compare_holders(a->holder, b->holder);
		compare_stacks(a->stack, b->stack);
		assert_same(type);
		assert_same(state);
		assert_same(observed);
	}
}

static void compare_reasons(const struct reason *a, const struct reason *b)
{
	compare_stacks(a->stack, b->stack);
	compare_chains(a->chain, b->chain);
	assert_same(time);
	assert_same(state);
}

static void compare_subjects(const struct subject *a, const struct subject *b)
{
	compare_stacks(a->stack, b->stack);
	compare_locks(a->lock, b->lock);
	compare_tasks(a->thread, b->thread);
	compare_tasks(a->process, b->process);
	compare_cgroups(a->cgroup, b->cgroup);
	compare_holders(a->holder, b->holder);
	assert_same_text(host);
	assert_same_text(function);
	for (int key = 0; are_there(a->attributes, b->attributes) && key < MAX_KEYS; key++)
		assert_same_text(attributes->values[key]);
	assert_ptr_equal(a->activity, b->activity);
	assert_same(cpu);
	assert_same(type);
	assert_same(context);
	assert_same(class);
	assert_same(origin);
	assert_same(lost);
}

static void compare_stats(const struct stats *a, const struct stats *b)
{
	assert_memory_equal(a, b, offsetof(struct stats, histogram));
	assert_same(observed);
	assert_same_bytes(holds);
	assert_same(histogram.first);
	assert_same(histogram.nr);
	for (int i = 0; i < a->histogram.nr; i++)
		assert_same(histogram.counts[i]);
	assert_same(reasons.nr);
	for (size_t i = 0; i < a->reasons.nr; i++)
		compare_reasons(&a->reasons.items[i], &b->reasons.items[i]);
}

static void compare_rows(const struct rows *a, const struct rows *b)
{
	assert_same(nr);
	for (size_t i = 0; i < a->nr; i++) {
		compare_subjects(&a->items[i].subject, &b->items[i].subject);
		compare_stats(&a->items[i].stats, &b->items[i].stats);
	}
}

static void compare_slow(const struct slow *a, const struct slow *b)
{
	compare_subjects(&a->subject, &b->subject);
	compare_reasons(&a->reason, &b->reason);
	assert_same(start);
	assert_same(length);
	assert_same(observed);
	assert_same(is_dated);
	assert_same(failed);
	assert_same(unfinished);
}

static void compare_budgets(const struct budget *a, const struct budget *b)
{
	assert_same(is_kept);
	assert_same(steal);
	assert_same(cpu_time);
	assert_same(free_cpu_time);
	assert_same(rows.nr);
	for (size_t i = 0; i < a->rows.nr; i++) {
		compare_tasks(a->rows.items[i].thread, b->rows.items[i].thread);
		compare_tasks(a->rows.items[i].process, b->rows.items[i].process);
		compare_cgroups(a->rows.items[i].cgroup, b->rows.items[i].cgroup);
		assert_same_bytes(rows.items[i].values);
	}
}

static void compare_runs(const struct run *a, const struct run *b)
{
	assert_same_text(host);
	assert_same_text(kernel);
	assert_same_text(build_id);
	assert_same_text(options);
	assert_same(start);
	assert_same(duration);
	assert_same(min_wait);
}

static void compare_metadata(const struct profile *a, const struct profile *b)
{
	assert_same(keys);
	assert_same(duration);
	assert_same(spin_is_upper_bound);
	assert_same(lacks_blocked);
	assert_same(has_user_locks);
	assert_same(has_other_waits);
	assert_same(untraced_types);
	assert_same(is_narrowed);
	assert_same(has_all_tasks);
	assert_same_bytes(failures);
	assert_same_bytes(diagnostics);
	assert_same_bytes(costs);
	assert_same(sampling.hz);
	assert_same_text(sampling.event);
	assert_same(runs.nr);
	for (size_t i = 0; i < a->runs.nr; i++)
		compare_runs(&a->runs.items[i], &b->runs.items[i]);
	assert_same(notes.nr);
	for (size_t i = 0; i < a->notes.nr; i++) {
		assert_same_text(notes.items[i].text);
		assert_same_text(notes.items[i].topic);
		assert_same(notes.items[i].kind);
	}
}

static void compare_profiles(const struct profile *a, const struct profile *b)
{
	compare_metadata(a, b);
	compare_rows(&a->rows, &b->rows);
	compare_rows(&a->blame, &b->blame);
	compare_budgets(&a->budget, &b->budget);
	assert_same(slowest.limit);
	assert_same(slowest.nr);
	for (size_t i = 0; i < a->slowest.nr; i++)
		compare_slow(&a->slowest.items[i], &b->slowest.items[i]);
	assert_same(stall.trigger);
	compare_slow(&a->stall.wait, &b->stall.wait);
	assert_same(intervals.are_brief);
	assert_same(intervals.nr);
	for (size_t i = 0; i < a->intervals.nr; i++) {
		assert_same(intervals.items[i].run);
		assert_same(intervals.items[i].start);
		compare_profiles(a->intervals.items[i].part, b->intervals.items[i].part);
	}
}

static struct profile *saved_and_read(const struct profile *profile)
{
	struct profile *read;
	struct input input;
	char *bytes;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);

	assert_int_equal(store_write(out, profile), 0);
	fclose(out);
	assert_int_equal(input_open(&input, file_of(bytes, size)), 0);
	read = store_read(&input, 8);
	input_close(&input);
	free(bytes);
	assert_string_equal(taken_error(), "");
	return read;
}

/* Frees @profile. */
static void assert_survives(struct profile *profile,
			    struct profile *copy_of(const struct profile *profile))
{
	struct profile *copy = copy_of(profile);

	compare_profiles(profile, copy);
	profile_free(profile);
	profile_free(copy);
}

TEST(a_saved_profile_has_every_field)
{
	for (int flag = 0; flag < NR_FLAGS; flag++)
		assert_survives(new_full_profile(flag), saved_and_read);
}

TEST(a_copy_has_every_field)
{
	for (int flag = 0; flag < NR_FLAGS; flag++)
		assert_survives(new_full_profile(flag), profile_copy);
}

TEST(brief_intervals_of_several_runs_are_saved_and_copied)
{
	for (int i = 0; i < 2; i++) {
		struct profile *profile = new_full_profile(0);

		profile_add_run(profile, &(struct run){ .duration = 5 });
		profile->duration += 5;
		profile->intervals.items[1].run = 1;
		profile->stall = (struct stall){};
		intervals_make_brief(profile);
		assert_survives(profile, i ? profile_copy : saved_and_read);
	}
}

TEST(a_copy_outlives_its_original)
{
	struct profile *profile = new_full_profile(0);
	struct profile *copy = profile_copy(profile), *read = saved_and_read(profile);

	profile_free(profile);
	compare_profiles(read, copy);
	profile_free(copy);
	profile_free(read);
}

RUN_TESTS(T(a_saved_profile_has_every_field), T(a_copy_has_every_field),
	  T(brief_intervals_of_several_runs_are_saved_and_copied), T(a_copy_outlives_its_original))
