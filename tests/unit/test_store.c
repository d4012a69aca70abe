// SPDX-License-Identifier: BSD-2-Clause
/* Everything that a saved profile can store, including fields that no source fills in yet. */
#include "store/store.h"
#include "unit.h"

static struct profile *saved_and_read(struct profile *profile)
{
	struct input input;
	char *bytes;
	size_t size;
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
	assert_int_equal(profile->notes.nr, 0);
	return profile;
}

TEST(every_kind_of_wait_and_every_attribute_comes_back)
{
	struct profile *profile = profile_new(ATTRIBUTE_KEYS | ALWAYS_KEYS);
	struct attributes attributes = {};

	for_each_key_in(key, ATTRIBUTE_KEYS)
		attributes.values[key] = key_title(key);
	for (int kind = 0; kind < NR_WAIT_KINDS; kind++)
		add_wait(profile,
			 (struct subject){ .type = kind,
					   .attributes = profile_attributes(profile, &attributes,
									    UINT32_MAX) },
			 (struct span){ 1 });
	profile = saved_and_read(profile);
	for (int kind = 0; kind < NR_WAIT_KINDS; kind++)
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
		profile,
		&(struct frame){ 0x1234, .file = &(struct object_file){ "/bin/x", "ab12" } });

	for (uint64_t space = 1; space <= 2; space++)
		add_wait(profile,
			 (struct subject){
				 profile_stack(profile, &frame, 1, 0, 0),
				 profile_lock(profile,
					      &(struct lock){ 64, .address_space = space }) },
			 (struct span){ 1 });
	profile = saved_and_read(profile);
	frame = subject_caller(&profile->rows.items->subject);
	assert_string_equal(frame->file->path, "/bin/x");
	assert_string_equal(frame->file->build_id, "ab12");
	assert_int_equal(profile->rows.items[0].subject.lock->address_space, 1);
	assert_int_equal(profile->rows.items[1].subject.lock->address_space, 2);
	profile_free(profile);
}

RUN_TESTS(T(every_kind_of_wait_and_every_attribute_comes_back),
	  T(frames_keep_their_files_and_locks_their_address_spaces))
