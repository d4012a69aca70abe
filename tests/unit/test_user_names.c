// SPDX-License-Identifier: BSD-2-Clause
/* Names in what other toolchains make. This program is linked with RELR. */
#include <fcntl.h>

#include "profile/label.h"
#include "symbols/user/demangle.h"
#include "symbols/user/elf_file.h"
#include "unit.h"

const char *const tranches[] = { "Primary", "Secondary" };

TEST(a_table_of_strings_is_found_without_relocations)
{
	struct elf_file *file = elf_file_new(open("/proc/self/exe", O_RDONLY), "", -1);
	const struct program program = elf_file_as_program(file);
	uint64_t table, size;
	char name[32];

	assert_true(program.find_variable(file, "tranches", &table, &size));
	assert_int_equal(program.find_pointer(file, tranches[0]), table);
	assert_true(program.read_text(file, table + sizeof(*tranches), name, sizeof(name)));
	assert_string_equal(name, tranches[1]);
	assert_false(program.read_text(file, 0, name, sizeof(name)));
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
	const struct frame *frame = profile_frame(
		profile, &(struct frame){ .address = 0x1234,
					  .function = function,
					  .module = "m",
					  .file = &(struct object_file){ .path = path } });

	return key_label(KEY_CALLER,
			 &(struct subject){ .stack = profile_stack(profile, &frame, 1, 0, 0) },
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
	  T(code_that_a_jit_has_replaced_gives_no_name),
	  T(a_table_of_strings_is_found_without_relocations), T(a_name_loses_the_suffix_of_lto))
