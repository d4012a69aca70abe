// SPDX-License-Identifier: BSD-2-Clause
#include <string.h>

#include "symbols/kernel/kallsyms.h"
#include "symbols/kernel/symbols.h"
#include "unit.h"

#define TEXT 0xffffffff81000000

static const char kallsyms[] = "ffffffff81000000 T _stext\n"
			       "ffffffff81000000 t array_map_lookup_elem\n"
			       "ffffffff81000100 T __cfi_alloc_fd\n"
			       "ffffffff81000110 t alloc_fd\n"
			       "ffffffff81000200 T bpf_trace_run2\n"
			       "ffffffff81000300 T __traceiter_contention_begin\n"
			       "ffffffff81000400 T raw_spin_rq_lock_nested\n"
			       "ffffffff81000500 t down_the_garden_path\n"
			       "ffffffff81000600 T __sched_text_start\n"
			       "ffffffff81000600 t __schedule\n"
			       "ffffffff81000700 t __mutex_lock.constprop.0\n"
			       "ffffffff81000800 T __sched_text_end\n"
			       "ffffffff81000800 T __lock_text_start\n"
			       "ffffffff81000800 T whatever_it_is_called_now\n"
			       "ffffffff81000900 T __lock_text_end\n"
			       "ffffffff81000900 T _etext\n"
			       "ffffffff82000000 D tasklist_lock\n"
			       "ffffffff82000040 d other_data\n"
			       "ffffffff82000080 D __start_some_section\n"
			       "ffffffff82000100 B _end\n"
			       "ffffffffc0100000 t in_module\t[xfs]\n"
			       "ffffffffc0000000 t bpf_prog_0123_begin\t[bpf]\n";

static struct symbols *symbols_from(const char *text, uint64_t anchor)
{
	return symbols_new(&(struct symbol_sources){ .kallsyms = file_of_text(text) },
			   &(struct kernel_identity){ .anchor = anchor });
}

static const char *name_at(struct symbols *symbols, uint64_t address)
{
	const struct symbol *symbol = symbols_find(symbols, address);

	return symbol ? symbol->name : "none";
}

TEST(an_address_beyond_a_symbols_end_has_no_name)
{
	struct symbols *symbols = symbols_from(kallsyms, TEXT);

	assert_string_equal(name_at(symbols, TEXT + 0xff), "array_map_lookup_elem");
	assert_string_equal(name_at(symbols, TEXT + 0x108), "none");
	assert_string_equal(name_at(symbols, TEXT + 0x600), "__schedule");
	assert_string_equal(name_at(symbols, TEXT + 0x900), "none");
	assert_string_equal(name_at(symbols, 0xffffffff82000000), "tasklist_lock");
	assert_string_equal(name_at(symbols, 0xffffffff82000008), "tasklist_lock");
	assert_string_equal(name_at(symbols, 0xffffffff82000088), "none");
	assert_string_equal(name_at(symbols, 0xffffffff82000108), "none");
	assert_string_equal(symbols_find(symbols, 0xffffffffc0100010)->module, "xfs");
	assert_string_equal(name_at(symbols, 0xffffffffc0080000), "none");
	symbols_free(symbols);
}

TEST(variables_in_an_executable_data_section_are_no_functions)
{
	struct symbols *symbols = symbols_from("ffffffff81000000 T _stext\n"
					       "ffffffff81000000 t array_map_lookup_elem\n"
					       "ffffffff81000100 T _etext\n"
					       "ffffffff82000000 T _sdata\n"
					       "ffffffff82000000 T tasklist_lock\n"
					       "ffffffff82000040 t large_table\n"
					       "ffffffff82004000 T __start_some_section\n"
					       "ffffffff82004100 T _edata\n"
					       "ffffffff82004100 t init_function\n"
					       "ffffffff82005000 B _end\n",
					       TEXT);

	assert_false(symbols_find(symbols, 0xffffffff82000000)->is_text);
	assert_string_equal(name_at(symbols, 0xffffffff82003000), "large_table");
	assert_string_equal(name_at(symbols, 0xffffffff82004008), "none");
	assert_true(symbols_find(symbols, 0xffffffff82004100)->is_text);
	symbols_free(symbols);
}

TEST(the_caller_is_found_by_symbol_and_section)
{
	static const struct {
		__u64 frames[7];
		const char *caller;
	} cases[] = {
		{ { 0xffffffffc0000010, TEXT + 0x210, TEXT + 0x810, TEXT + 0x120 }, "alloc_fd" },
		{ { TEXT + 0x210, TEXT + 0x310, TEXT + 0x810, TEXT + 0x710, TEXT + 0x120,
		    TEXT + 0x710 },
		  "alloc_fd" },
		{ { TEXT + 0x810, TEXT + 0x410, TEXT + 0x610, TEXT + 0x710 }, "__schedule" },
		{ { TEXT + 0x710, TEXT + 0x510 }, "down_the_garden_path" },
		/* A call that ends its function returns to the start of the next. */
		{ { TEXT + 0x810, TEXT + 0x200 }, "alloc_fd" },
	};
	struct symbols *symbols = symbols_from(kallsyms, TEXT);
	struct profile *profile = profile_new(WAITER_KEYS);
	struct stack_shape shape = { .max_frames = 1 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct stack *stack =
			symbols_name_stack(symbols, profile, cases[i].frames, 7, &shape);

		assert_string_equal(stack->frames[stack->caller]->function, cases[i].caller);
		assert_int_equal(stack->nr - stack->shown, 1);
	}
	assert_null(symbols_name_stack(symbols, profile, cases[0].frames, 3, &shape));
	profile_free(profile);
	symbols_free(symbols);
}

TEST(a_file_from_another_boot_is_moved_and_loses_its_modules)
{
	struct symbols *symbols = symbols_from(kallsyms, TEXT + 0x200000);

	assert_string_equal(name_at(symbols, TEXT + 0x200120), "alloc_fd");
	assert_string_equal(name_at(symbols, 0xffffffffc0100010), "none");
	assert_string_equal(name_at(symbols, 0xffffffffc0300010), "none");
	symbols_free(symbols);
}

TEST(line_ends_and_blank_lines_do_not_matter)
{
	struct symbols *symbols =
		symbols_from("\xef\xbb\xbf\r\nFFFFFFFF81000000 t array_map_lookup_elem\r\n\r\n"
			     "  ffffffffc0000000  t  last  [mod] ",
			     TEXT);

	assert_string_equal(name_at(symbols, TEXT), "array_map_lookup_elem");
	assert_string_equal(symbols_find(symbols, 0xffffffffc0000000)->module, "mod");
	symbols_free(symbols);
}

TEST(a_file_that_does_not_fit_is_refused_with_the_reason)
{
	static const char *const cases[][2] = {
		{ "", "has no symbols" },
		{ "ffffffff81000000 t a\nhello world\n", ":2: not a line" },
		{ "0000000000000000 t a\n", "are zero" },
		{ "ffffffff81000000 t a\n", "is missing" },
		{ "ffffffff81000040 t array_map_lookup_elem\n", "at another address" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct symbols *symbols;
		const char *message;

		symbols = symbols_from(cases[i][0], TEXT);
		message = taken_error();
		assert_null(symbols);
		assert_contains(message, cases[i][1]);
	}
}

RUN_TESTS(T(an_address_beyond_a_symbols_end_has_no_name),
	  T(variables_in_an_executable_data_section_are_no_functions),
	  T(the_caller_is_found_by_symbol_and_section),
	  T(a_file_from_another_boot_is_moved_and_loses_its_modules),
	  T(line_ends_and_blank_lines_do_not_matter),
	  T(a_file_that_does_not_fit_is_refused_with_the_reason))
