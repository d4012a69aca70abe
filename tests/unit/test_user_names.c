// SPDX-License-Identifier: BSD-2-Clause
/* Names in what other toolchains make. This program is linked with RELR. */
#include <fcntl.h>

#include "locks/user/rules.h"
#include "profile/label.h"
#include "symbols/user/demangle.h"
#include "symbols/user/elf_file.h"
#include "unit.h"

const char *const tranches[] = { "Primary", "Secondary" };

TEST(a_table_of_strings_is_found_without_relocations)
{
	struct elf_file *file = elf_file_new(open("/proc/self/exe", O_RDONLY), "", -1);
	struct function table;
	char name[32];

	assert_true(elf_file_variable_named(file, "tranches", &table));
	assert_int_equal(elf_file_pointer_to(file, tranches[0]), table.address);
	assert_true(
		elf_file_string_at(file, table.address + sizeof(*tranches), name, sizeof(name)));
	assert_string_equal(name, tranches[1]);
	assert_false(elf_file_string_at(file, 0, name, sizeof(name)));
	elf_file_free(file);
}

TEST(a_name_loses_the_suffix_of_lto)
{
	const char *const symbols[] = { "cache.lto_priv.0", "cache.llvm.1234567" };

	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		char *name = demangle(symbols[i]);

		assert_string_equal(name, "cache");
		free(name);
	}
}

static enum sleep_class class_of(struct profile *profile, const char *const *functions)
{
	const struct frame *frames[8];
	uint32_t nr = 0;

	for (; functions[nr]; nr++)
		frames[nr] = profile_frame(
			profile,
			&(struct frame){
				.function = functions[nr],
				.file = profile_file(profile, &(struct object_file){ "/app" }) });
	return futex_rule_at(futex_rule_find(CALL_WAIT | EXPECTS_2,
					     profile_stack(profile, frames, nr, 0, 0)))
		->class;
}

TEST(a_lock_that_is_taken_within_a_channel_is_not_idling)
{
	struct profile *profile = profile_new(STACK_KEYS);

	assert_int_equal(
		class_of(profile, (const char *const[]){ "__lll_lock_wait_private", "malloc",
							 "std::sync::mpmc::Sender<T>::send",
							 "app::work", NULL }),
		SLEEP_LOCK);
	assert_int_equal(
		class_of(profile,
			 (const char *const[]){ "syscall", "std::sync::mpmc::Receiver<T>::recv",
						"app::work", NULL }),
		SLEEP_IGNORED);
	profile_free(profile);
}

TEST(the_mutex_within_pythons_queues_is_not_called_a_lock)
{
	struct profile *profile = profile_new(STACK_KEYS);
	const char *functions[] = {
		"sem_wait",	      "_PySemaphore_Wait",	    "_PyParkingLot_Park",
		"_PyMutex_LockTimed", "lock_PyThread_acquire_lock", NULL
	};

	assert_int_equal(class_of(profile, functions), SLEEP_UNCLASSIFIED);
	functions[4] = "_PyCriticalSection_BeginSlow";
	assert_int_equal(class_of(profile, functions), SLEEP_LOCK);
	profile_free(profile);
}

TEST(code_that_a_jit_has_replaced_gives_no_name)
{
	char text[] = "1020 10 inner\n2000 100 outer\n1000 100 new\n2040 10 newer\n";
	struct functions functions = {};

	functions_add_perf_map(&functions, text);
	assert_string_equal(functions_find(&functions, 0x1024)->name, "new");
	assert_string_equal(functions_find(&functions, 0x1080)->name, "new");
	assert_string_equal(functions_find(&functions, 0x2044)->name, "newer");
	assert_null(functions_find(&functions, 0x2004));
	vec_free(&functions);
}

static const char *label_of(struct profile *profile, const char *function, const char *path)
{
	static char buffer[LABEL_SIZE];
	const struct frame *frame =
		profile_frame(profile, &(struct frame){ 0x1234, .function = function, .module = "m",
							.file = &(struct object_file){ path } });

	return key_label(KEY_CALLER, &(struct subject){ profile_stack(profile, &frame, 1, 0, 0) },
			 buffer);
}

TEST(a_label_is_the_same_in_the_next_run_and_the_next_build)
{
	struct profile *profile = profile_new(STACK_KEYS);

	assert_string_equal(label_of(profile, "take.constprop.0.isra.1", "/app"), "take [m]");
	assert_string_equal(label_of(profile, "main.part.Take", "/app"), "main.part.Take [m]");
	assert_string_equal(label_of(profile, NULL, "[generated]"), "m");
	profile_free(profile);
}

RUN_TESTS(T(a_label_is_the_same_in_the_next_run_and_the_next_build),
	  T(the_mutex_within_pythons_queues_is_not_called_a_lock),
	  T(code_that_a_jit_has_replaced_gives_no_name),
	  T(a_table_of_strings_is_found_without_relocations), T(a_name_loses_the_suffix_of_lto),
	  T(a_lock_that_is_taken_within_a_channel_is_not_idling))
