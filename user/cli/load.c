// SPDX-License-Identifier: BSD-2-Clause
#include "cli/load.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/suggestions.h"
#include "base/text.h"
#include "base/units.h"
#include "files/reading.h"
#include "symbols/lock_names.h"

static void show_progress(uint64_t position, uint64_t size)
{
	fprintf(stderr, TEXT_CLEAR_LINE "reading: %" PRIu64 " MiB", position >> 20);
	if (size)
		fprintf(stderr, " of %" PRIu64 ", %" PRIu64 "%%", size >> 20,
			100 * position / size);
	fputc('\r', stderr);
}

static const char *remedy_for(enum key key)
{
	if (KEY_BIT(key) & (KEY_BIT(KEY_CGROUP) | KEY_BIT(KEY_HOLDER_CGROUP)))
		return "Give perf record --all-cgroups, or use --save with a cgroup file system mounted, and with -o for holders";
	if (KEY_BIT(key) & HOLDER_KEYS)
		return "Trace with -o and --save";
	return "Trace with --save, or record with perf lock record -a";
}

static int check_contents(const struct options *options, const char *path,
			  const struct profile *profile)
{
	struct query query = options->query;
	uint32_t missing;

	query.with_sites = false;
	missing = (query_needs(&query) & ~options->optional_keys) | filter_needs(&query.filter);
	missing &= ~profile->keys;
	if (missing)
		return fail(-EINVAL, "%s does not tell waits apart by %s. %s", path,
			    key_title(__builtin_ctz(missing)), remedy_for(__builtin_ctz(missing)));
	if (query.nr_slowest && !profile->slowest.limit)
		return fail(-EINVAL, "%s has no single waits. Trace with --slowest and --save",
			    path);
	if (query.nr_slowest != EVERY_WAIT && query.nr_slowest > profile->slowest.limit)
		log_warning("%s has only the %zu slowest waits", path, profile->slowest.limit);
	return 0;
}

static const struct filter no_filter;

/* Which locks -L means is known only at the end. Holders are kept for a limited number of waits. */
static size_t slowest_to_keep(const struct options *options)
{
	if (!options->query.nr_slowest || !options->locks.nr || options->save)
		return options->query.nr_slowest;
	return options_keys(options) & HOLDER_KEYS ? MAX_SLOWEST : EVERY_WAIT;
}

uint32_t load_keys(const struct options *options)
{
	/* -L goes by names, and a lock may be named after its caller. */
	return options_keys(options) | (options->locks.nr ? LOCK_KEYS | STACK_KEYS : 0);
}

struct profile *load_profile(const struct options *options, const char *path)
{
	bool shows_progress = !options->report.quiet && text_is_terminal(STDERR_FILENO);
	const struct reading reading = {
		.keys = load_keys(options),
		.max_frames = options->has_max_stack ? options->capture.max_stack : 0,
		.stack_skip = options->capture.stack_skip,
		.min_wait = options->capture.min_wait,
		.nr_slowest = slowest_to_keep(options),
		.filter = options->save ? &no_filter : &options->query.filter,
		.symbols = options->symbols,
		.force = options->force,
		.progress = shows_progress ? show_progress : NULL,
	};
	struct profile *profile = read_profile(path, &reading);

	if (shows_progress)
		fputs(TEXT_CLEAR_LINE, stderr);
	if (!profile || !check_contents(options, strcmp(path, "-") ? path : "stdin", profile))
		return profile;
	profile_free(profile);
	return NULL;
}

/* As in a live run, a variable's name stands for every lock in it. */
static bool stands_for(const char *value, const char *name)
{
	for (size_t i = 0; i < nr_short_lock_names; i++)
		if (!strcmp(value, short_lock_names[i][0]))
			value = short_lock_names[i][1];
	return name && starts_with(name, value) && strchr("+.[", name[strlen(value)]);
}

static bool add_names(struct filter *filter, const char *value, const struct profile *profile,
		      struct suggestions *best)
{
	struct map seen = {};
	bool found = false;

	vec_for_each(row, &profile->rows) {
		const char *name = row->subject.lock ? row->subject.lock->name : NULL;
		void **is_seen = map_at_number(&seen, (uintptr_t)name);

		if (*is_seen || !name)
			continue;
		*is_seen = (void *)name;
		suggest(best, name);
		if (stands_for(value, name)) {
			vec_push(&filter->lock_names, name);
			found = true;
		}
	}
	map_free(&seen);
	return found;
}

static int add_lock(struct filter *filter, const char *value, struct profile *const *profiles,
		    size_t nr)
{
	struct suggestions best = { .wanted = value };
	bool found = false;
	uint64_t address;

	for (size_t i = 0; i < nr; i++)
		found |= add_names(filter, value, profiles[i], &best);
	if (found)
		return 0;
	if (starts_with(value, LOCK_AT) || *value == '&')
		vec_push(&filter->lock_names, value);
	else if (parse_number(value, 16, UINT64_MAX - 1, &address) && address >> 63)
		vec_push(&filter->lock_ranges, (struct range){ address, address + 1 });
	else
		return suggestions_fail(&best, "lock that was waited for", "");
	return 0;
}

static bool has_cgroup(const struct profile *profile, const char *cgroup)
{
	vec_for_each(row, &profile->rows)
		if (row->subject.cgroup && cgroup_contains(cgroup, row->subject.cgroup))
			return true;
	return false;
}

int load_filter(const struct options *options, struct profile *const *profiles, size_t nr,
		struct filter *filter)
{
	int err = 0;

	vec_for_each(cgroup, &filter->cgroups)
		if (!has_cgroup(profiles[0], *cgroup) && !has_cgroup(profiles[nr - 1], *cgroup))
			log_warning(
				"-G: nothing in the cgroup '%s' has waited. Give a path as --lock-cgroup prints it",
				*cgroup);
	vec_for_each(value, &options->locks)
		err = err ?: add_lock(filter, *value, profiles, nr);
	return err;
}
