// SPDX-License-Identifier: BSD-2-Clause
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "unit.h"
#include "base/pattern.h"

TEST(times_are_read_with_their_unit)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} good[] = { { "10", 10000000000 },
		     { "1.5s", 1500000000 },
		     { "500ms", 500000000 },
		     { "2m", 120000000000 },
		     { ".3us", 300 },
		     { "7ns", 7 },
		     { "1h", 3600000000000 },
		     { "5 ms", 5000000 },
		     { "5sec", 5000000000 },
		     { "1m30s", 90000000000 },
		     { "1 h 2 min 0.5 s", 3720500000000 },
		     { "1s5\u00b5s", 1000005000 } };
	static const char *const bad[] = {
		"",    "s", "-1",	    "1e3",  "0x10",    "1.2.3", "5 parsecs", "5mss", "nan",
		"inf", ".", "99999999999h", "1m30", "1 500ms", "30s1m", "1s1s",	     "1m s"
	};
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_true(parse_time(good[i].text, &ns));
		assert_int_equal(ns, good[i].ns);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(parse_time(bad[i], &ns));
}

TEST(times_are_written_as_perf_writes_them)
{
	char text[TIME_TEXT_SIZE];

	assert_string_equal(format_time(text, 999), "999 ns");
	assert_string_equal(format_time(text, 192670), "192.67 us");
	assert_string_equal(format_time(text, 1500000000), "1.50 s ");
	assert_string_equal(format_time(text, 90000000000), "1.50 m ");
	assert_string_equal(format_time_short(text, 7200000000000), "2.00 h");
}

TEST(only_printable_utf8_passes_unescaped)
{
	static const char *const cases[][2] = {
		{ "caf\xc3\xa9 \xf0\x9f\x94\x92", "caf\xc3\xa9 \xf0\x9f\x94\x92" },
		{ "\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" }, /* the 8-bit CSI */
		/* NOLINTNEXTLINE(misc-misleading-bidirectional) */
		{ "\xe2\x80\xae", "\\xe2\\x80\\xae" }, /* right-to-left override */
		{ "\xc0\xaf", "\\xc0\\xaf" },	       /* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" }, /* a surrogate */
		{ "cut\xe2\x82", "cut\\xe2\\x82" },
		{ "\xff\\x41,", "\\xff\\x5cx41\\x2c" },
	};
	char text[64];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(text_escape(text, sizeof(text), cases[i][0], ","), cases[i][1]);
	assert_string_equal(text_escape(text, 10, "\n\n\n", ""), "\\x0a\\x0a");
}

TEST(a_map_keeps_its_values_as_it_grows)
{
	struct map map = {};
	void **first = map_at_number(&map, 0);

	for (uintptr_t i = 0; i < 10000; i++)
		*map_at_number(&map, i << 32) = (void *)(i + 1);
	for (uintptr_t i = 0; i < 10000; i++)
		assert_ptr_equal(map_get_number(&map, i << 32), i + 1);
	assert_ptr_equal(*first, 1);
	assert_null(map_get_number(&map, 1));
	map_free(&map);
}

TEST(a_star_stands_for_any_text_anywhere_in_a_pattern)
{
	const char *const matching[] = { "abcab", "*",	   "a*",     "*ab",   "a*b",
					 "*c*",	  "ab*ab", "*a*c*b", "abc*ab" };
	const char *const others[] = { "", "abca", "abcabc", "b*", "*a", "abc*cab", "*c*c*" };

	for (size_t i = 0; i < ARRAY_SIZE(matching); i++)
		assert_true(name_matches("abcab", matching[i]));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(name_matches("abcab", others[i]));
	assert_false(name_matches(NULL, "*"));
	assert_true(function_matches("__mutex_lock.constprop.0", "*_lock"));
	assert_true(function_matches("__mutex_lock.constprop.0", "mutex_lock"));
}

RUN_TESTS(T(a_star_stands_for_any_text_anywhere_in_a_pattern), T(times_are_read_with_their_unit),
	  T(times_are_written_as_perf_writes_them), T(only_printable_utf8_passes_unescaped),
	  T(a_map_keeps_its_values_as_it_grows))
