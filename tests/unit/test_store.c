// SPDX-License-Identifier: BSD-2-Clause
/* Everything that a saved profile can store, including fields that no source fills in yet. */
#include "store/store.h"
#include "unit.h"

static struct profile *saved_and_read(struct profile *profile)
{
	struct input input;
	char *bytes;
	size_t size, nr_notes = profile->notes.nr;
	FILE *out = open_memstream(&bytes, &size);

	profile_add_run(profile, &(struct run){ .duration = 1 });
	assert_int_equal(store_write(out, profile), 0);
	fclose(out);
	profile_free(profile);
	assert_int_equal(input_open(&input, file_of(bytes, size)), 0);
	profile = store_read(&input, 8);
	input_close(&input);
	free(bytes);
	assert_non_null(profile);
	assert_int_equal(profile->notes.nr, nr_notes);
	return profile;
}

TEST(every_kind_of_wait_and_every_attribute_comes_back)
{
	struct profile *profile = profile_new(ATTRIBUTE_KEYS | ALWAYS_KEYS);
	struct attributes attributes = {};

	for_each_key_in(key, ATTRIBUTE_KEYS)
		attributes.values[key] = key_title(key);
	for (int kind = 0; kind < NR_LOCK_TYPES; kind++)
		add_wait(profile,
			 (struct subject){ .type = kind,
					   .attributes = profile_attributes(profile, &attributes,
									    UINT32_MAX) },
			 (struct span){ .total = 1 });
	profile = saved_and_read(profile);
	for (int kind = 0; kind < NR_LOCK_TYPES; kind++)
		assert_int_equal(profile->rows.items[kind].subject.type, kind);
	for_each_key_in(key, ATTRIBUTE_KEYS)
		assert_string_equal(profile->rows.items->subject.attributes->values[key],
				    key_title(key));
	profile_free(profile);
}

TEST(frames_keep_their_files_and_locks_their_address_spaces)
{
	struct profile *profile = profile_new(STACK_KEYS | LOCK_KEYS | ALWAYS_KEYS);
	const struct frame *frame = profile_frame(
		profile, &(struct frame){ .address = 0x1234,
					  .file = &(struct object_file){ "/bin/x", "ab12" } });

	for (uint64_t space = 1; space <= 2; space++)
		add_wait(profile,
			 (struct subject){
				 .stack = profile_stack(profile, &frame, 1, 0, 0),
				 .lock = profile_lock(
					 profile,
					 &(struct lock){ .address = 64, .address_space = space }) },
			 (struct span){ .total = 1 });
	profile = saved_and_read(profile);
	frame = subject_caller(&profile->rows.items->subject);
	assert_string_equal(frame->file->path, "/bin/x");
	assert_string_equal(frame->file->build_id, "ab12");
	assert_int_equal(profile->rows.items[0].subject.lock->address_space, 1);
	assert_int_equal(profile->rows.items[1].subject.lock->address_space, 2);
	profile_free(profile);
}

TEST(a_limit_on_frames_leaves_those_of_the_user)
{
	struct profile *profile = profile_new(STACK_KEYS | ALWAYS_KEYS);
	const struct frame *frames[30];
	const struct stack *stack;

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = profile_frame(
			profile, &(struct frame){ .address = i + 1,
						  .file = i < 20 ? NULL :
								   &(struct object_file){
									   .path = "/bin/x" } });
	add_wait(profile, (struct subject){ .stack = profile_stack(profile, frames, 30, 0, 0) },
		 (struct span){ .total = 1 });
	profile = saved_and_read(profile);
	stack = profile->rows.items->subject.stack;
	assert_int_equal(stack->nr, 8 + 10);
	assert_int_equal(stack->frames[8]->address, 21);
	profile_free(profile);
}

TEST(a_list_of_every_wait_a_routine_note_and_a_deadlocks_cgroup_come_back)
{
	struct profile *profile = profile_new(ALWAYS_KEYS);
	const struct subject step = {
		.lock = profile_lock(profile, &(struct lock){ .address = 64 }),
		.thread = profile_task(profile, 1, 1, &(struct task){ .pid = 1, .comm = "x" }),
		.cgroup = profile_cgroup(profile, &(struct cgroup){ .path = "/app" }),
		.cpu = 3
	};

	profile->slowest.limit = EVERY_WAIT;
	profile_note(profile, NOTE_ROUTINE, "sampled");
	vec_push(&profile->rows,
		 deadlock_row(&step,
			      profile_holder(profile, &(struct holder){ .thread = step.thread })));
	profile = saved_and_read(profile);
	assert_true(profile->slowest.limit > profile->slowest.nr);
	assert_int_equal(profile->notes.items->kind, NOTE_ROUTINE);
	assert_string_equal(profile->rows.items->subject.cgroup->path, "/app");
	assert_int_equal(profile->rows.items->subject.cpu, 3);
	profile_free(profile);
}

TEST(a_limit_on_frames_counts_from_the_first_shown_and_spares_the_caller)
{
	for (uint32_t caller = 3; caller <= 15; caller += 12) {
		struct profile *profile = profile_new(STACK_KEYS | ALWAYS_KEYS);
		const struct frame *frames[20];

		for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
			frames[i] = profile_frame(profile, &(struct frame){ .address = i + 1 });
		add_wait(profile,
			 (struct subject){ .stack = profile_stack(profile, frames, 20, 2, caller) },
			 (struct span){ .total = 1 });
		profile = saved_and_read(profile);
		assert_int_equal(profile->rows.items->subject.stack->nr, caller == 3 ? 2 + 8 : 16);
		profile_free(profile);
	}
}

TEST(a_hint_without_a_topic_takes_the_words_before_its_figure_as_one)
{
	struct profile *profile = profile_new(ALWAYS_KEYS);

	profile_note(profile, NOTE_PASSING, "it restarted about 5 times");
	profile_note(profile, NOTE_LIMIT, "it lost about 5 waits");
	profile_note_on(profile, "own", NOTE_HINT, "it spun about 5 times");
	profile = saved_and_read(profile);
	assert_int_equal(profile->notes.items[0].kind, NOTE_HINT);
	assert_string_equal(profile->notes.items[0].topic, "it restarted");
	assert_null(profile->notes.items[1].topic);
	assert_string_equal(profile->notes.items[2].topic, "own");
	profile_free(profile);
}

TEST(a_task_keeps_its_last_name_and_its_last_known_pid)
{
	struct profile *profile = profile_new(ALWAYS_KEYS | KEY_BIT(KEY_THREAD));
	const int32_t pids[] = { -1, 0, 7 };

	for (uint32_t i = 0; i < ARRAY_SIZE(pids); i++) {
		const struct task *task = profile_task(
			profile, 1, i, &(struct task){ .pid = pids[i], .comm = "old" });

		profile_task(profile, 1, i, &(struct task){ .pid = -1, .comm = "new" });
		add_wait(profile, (struct subject){ .thread = task }, (struct span){ .total = 1 });
	}
	profile = saved_and_read(profile);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		assert_int_equal(profile->rows.items[i].subject.thread->pid, pids[i]);
		assert_string_equal(profile->rows.items[i].subject.thread->comm, "new");
	}
	profile_free(profile);
}

RUN_TESTS(T(every_kind_of_wait_and_every_attribute_comes_back),
	  T(frames_keep_their_files_and_locks_their_address_spaces),
	  T(a_limit_on_frames_leaves_those_of_the_user),
	  T(a_list_of_every_wait_a_routine_note_and_a_deadlocks_cgroup_come_back),
	  T(a_limit_on_frames_counts_from_the_first_shown_and_spares_the_caller),
	  T(a_hint_without_a_topic_takes_the_words_before_its_figure_as_one),
	  T(a_task_keeps_its_last_name_and_its_last_known_pid))
