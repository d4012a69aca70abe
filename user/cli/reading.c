// SPDX-License-Identifier: BSD-2-Clause
#include "cli/reading.h"

#include "base/error.h"
#include "base/units.h"
#include "bpf/abi/maps.h"
#include "perfdata/header.h"
#include "perfdata/perf_data.h"
#include "store/store.h"

static bool starts_as(struct input *input, const char *magic)
{
	const void *bytes = input_peek(input, strlen(magic));

	return bytes && !memcmp(bytes, magic, strlen(magic));
}

static struct profile *read_saved(struct input *input, const struct reading *reading)
{
	struct profile *profile;
	char time[TIME_TEXT_SIZE];

	if (reading->stack_skip >= 0) {
		error_raise(
			-EINVAL,
			"%s has its stacks as they were trimmed when it was traced. Leave out --stack-skip",
			input->name);
		return NULL;
	}
	profile = store_read(input, reading->max_frames ?: MAX_FRAMES);
	for (size_t i = 0; profile && i < profile->runs.nr; i++) {
		if (reading->min_wait <= profile->runs.items[i].min_wait)
			continue;
		error_raise(
			-EINVAL,
			"%s has sums, from which waits below %s cannot be taken out. Give --min-wait when tracing, or see --hist",
			input->name, format_time_short(time, reading->min_wait));
		profile_free(profile);
		return NULL;
	}
	return profile;
}

/* By gzip, zstd, xz or bzip2. */
static bool is_compressed(struct input *input)
{
	return starts_as(input, "\x1f\x8b") || starts_as(input, "\x28\xb5\x2f\xfd") ||
	       starts_as(input, "\xfd\x37zXZ") || starts_as(input, "BZh");
}

static void raise_unknown_format(struct input *input)
{
	if (input->error)
		return;
	if (!input_peek(input, 1))
		error_raise(-EINVAL, "%s is empty. Copy, save or record it again", input->name);
	else if (starts_as(input, PERF_MAGIC_SWAPPED))
		error_raise(
			-EINVAL,
			"%s was recorded on a machine of the other byte order. Read it there, with perf",
			input->name);
	else if (starts_as(input, PERF_MAGIC_OLD))
		error_raise(
			-EINVAL,
			"%s is in the format of perf before Linux 3.4. Record it with a newer perf",
			input->name);
	else if (is_compressed(input))
		error_raise(-EINVAL, "%s is packed as a whole. Unpack it, into -i - if you like",
			    input->name);
	else
		error_raise(
			-EINVAL,
			"%s is neither a saved profile nor a perf.data file%s. Give a file that --save or perf record wrote",
			input->name,
			input_peek(input, strlen(STORE_MAGIC)) ? "" : ", or is cut short");
}

static struct profile *read_either(struct input *input, const struct reading *reading)
{
	if (starts_as(input, STORE_MAGIC))
		return read_saved(input, reading);
	if (!starts_as(input, PERF_MAGIC))
		raise_unknown_format(input);
	else if (reading->force || !input_check_owner(input))
		return perf_data_read(input, reading);
	return NULL;
}

struct profile *read_profile(const char *path, const struct reading *reading)
{
	struct input input;
	struct profile *profile = input_open(&input, path) ? NULL : read_either(&input, reading);

	input_close(&input);
	return profile;
}

bool is_saved_profile(const char *path)
{
	struct input input;
	bool is_saved = !input_open(&input, path) && starts_as(&input, STORE_MAGIC);

	input_close(&input);
	return is_saved;
}
