// SPDX-License-Identifier: BSD-2-Clause
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "cli/reading.h"
#include "output/report.h"
#include "profile/merge.h"
#include "profile/slice.h"
#include "store/store.h"

const char *path_of(const uint8_t *bytes, size_t size)
{
	static char path[64];
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", 0);
	if (ftruncate(fd, 0) || pwrite(fd, bytes, size, 0) != (ssize_t)size)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static void report(FILE *out, struct profile *profile, uint32_t keys, size_t choice)
{
	static const char *const formats[] = { "table", "json",	 "csv", "folded",
					       "pprof", "trace", "html" };
	const struct format *format = format_named(formats[choice % ARRAY_SIZE(formats)]);
	struct report_options options = { .separator = ",", .verbose = true, .histograms = true };
	struct query query = { .nr_slowest = 5, .limit = 20 };
	struct result *result;

	for_each_key_in(key, UINT32_MAX)
		if (keys & profile->keys & KEY_BIT(key))
			key_list_add(&query.by, key);
	for (int field = 0; field < NR_FIELDS; field++)
		field_list_add(&options.fields, field);
	result = query_run(&query, profile);
	/* The command line ensures that a profile has the keys that these formats need. */
	if (!(format->traits & (NEEDS_STACKS | NEEDS_ALL_KEYS)) ||
	    !(~profile->keys & (STACK_KEYS | ALWAYS_KEYS)))
		format->write(out, result, &options);
	write_separated(out, result, &options);
	result_free(result);
}

void read_and_use(const uint8_t *bytes, size_t size)
{
	const struct reading reading = { .keys = keys_without(0),
					 .stack_skip = -1,
					 .nr_slowest = 5,
					 .by_second = true,
					 .filter = &(struct filter){} };
	struct profile *profiles[NR_SIDES] = { read_profile(path_of(bytes, size), &reading) };
	struct query by_type = {};
	struct merger *merger;
	struct diff *diff;
	size_t choice = 0;
	FILE *out;

	if (!profiles[BEFORE])
		return;
	for (size_t i = 0; i < size; i++)
		choice += bytes[i];
	out = must(fopen("/dev/null", "w"));
	merger = merger_new(reading.keys);
	merger_add(merger, profiles[BEFORE]);
	profiles[AFTER] = merger_finish(merger);
	report(out, profiles[BEFORE], WAITER_KEYS, choice);
	report(out, profiles[AFTER], reading.keys, choice / 7);
	key_list_add(&by_type.by, KEY_TYPE);
	diff = diff_new(&by_type, profiles, 1);
	write_diff_table(out, diff, &(struct report_options){});
	diff_free(diff);
	if (!(choice % 16) && store_write(out, profiles[AFTER]))
		abort();
	if (!profile_slice(
		    profiles[AFTER],
		    &(struct time_range){ .from = { MOMENT_OFFSET, choice % 3 * NS_PER_SEC } },
		    "it"))
		report(out, profiles[AFTER], reading.keys, choice / 49);
	error_take();
	fclose(out);
	profile_free(profiles[BEFORE]);
	profile_free(profiles[AFTER]);
}
