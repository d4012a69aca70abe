// SPDX-License-Identifier: BSD-2-Clause
#include "cli/load.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/suggestions.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/reading.h"
#include "locks/names.h"
#include "profile/intervals.h"
#include "symbols/user/late_names.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

/* The mount directories of the hierarchies that a trace can use on a cgroup v1 machine. */
static const char *const v1_folders[] = { "perf_event", "unified", "cpu,cpuacct", "cpu",
					  "cpuacct",	"memory",  "pids" };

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
	if (KEY_BIT(key) & CGROUP_KEYS)
		return "Give perf record --all-cgroups, or use --save with a cgroup file system mounted, and with -o for holders";
	if (key == KEY_USER_CALLER)
		return "Trace with -U and --save, or give perf record --call-graph dwarf";
	if (KEY_BIT(key) & HOLDER_KEYS)
		return "Trace with -o and --save";
	if (key != KEY_NODE && (KEY_BIT(key) & ATTRIBUTE_KEYS))
		return "Only a live trace has it, and perf.data never does. Trace with --save";
	return "Trace with --save, or record with perf lock record -a";
}

static int check_contents(const struct options *options, const char *path,
			  const struct profile *profile)
{
	const struct query *query = &options->query;
	uint32_t needed = (query->by.bits & ~options->optional_keys) | filter_needs(&query->filter);
	uint32_t missing = needed & ~profile->keys;

	if (options->capture.budget && !profile->budget.is_kept)
		return fail(
			-EINVAL,
			"%s has no budget, and perf.data never does. Trace with --budget and --save",
			path);
	if (options->capture.other_waits && !profile->has_other_waits)
		return fail(
			-EINVAL,
			"%s has no other waits, and perf.data never does. Trace with -w and --save",
			path);
	if (options->capture.user_locks && !profile->has_user_locks)
		return fail(
			-EINVAL,
			"%s has no user locks, and perf.data never does. Trace with -u and --save",
			path);
	if (missing)
		return fail(-EINVAL, "%s does not tell waits apart by %s. %s", path,
			    key_title(__builtin_ctz(missing)), remedy_for(__builtin_ctz(missing)));
	if (query->nr_slowest && !profile->slowest.limit)
		return fail(-EINVAL, "%s has no single waits. Trace with --slowest and --save",
			    path);
	if (query->nr_slowest != EVERY_WAIT && query->nr_slowest > profile->slowest.limit)
		log_warning("%s has only the %zu slowest waits", path, profile->slowest.limit);
	return 0;
}

static bool names_instances(const struct string_list *locks)
{
	uint64_t address;

	vec_for_each(value, locks)
		if (**value == '&' || (strchr(*value, '[') && !strstr(*value, "[]")) ||
		    parse_number(*value, 16, UINT64_MAX, &address))
			return true;
	return false;
}

static int select_intervals(const struct options *options, const char *path,
			    struct profile *profile)
{
	struct query query = options->query;

	if (!options->capture.by_second)
		intervals_drop(profile);
	if (!time_range_is_set(&options->given->range))
		return 0;
	query.with_sites = false;
	key_list_keep(&query.by, ~options->optional_keys);
	if (profile->intervals.are_brief &&
	    (!query_fits_intervals(&query, profile) || names_instances(&options->given->locks) ||
	     options->capture.budget))
		return fail(
			-EINVAL,
			"the intervals of %s have only type, caller and class, and no budget. With --from and --to leave out other keys and filters, or trace with -I and --save",
			path);
	return profile_slice(profile, &options->given->range, path);
}

/* What -L, -p and -G mean is known only once the whole file has been read. */
static bool is_resolved_late(const struct options *options)
{
	return options->given->locks.nr || options->query.filter.pids.nr ||
	       options->query.filter.cgroups.nr;
}

/* A filter that is resolved late needs more waits to choose from. With holders, they are capped. */
static size_t slowest_to_keep(const struct options *options)
{
	if (!options->query.nr_slowest || !is_resolved_late(options) || options->given->save)
		return options->query.nr_slowest;
	return options->capture.keys & HOLDER_KEYS ? MAX_SLOWEST : EVERY_WAIT;
}

/* The part of the filter that can be applied to the slowest waits while the file is being read. */
static struct filter early_filter(const struct options *options)
{
	struct filter filter = options->given->save ? (struct filter){} : options->query.filter;

	if (filter.pids.nr)
		filter.pids.nr = filter.tids.nr = filter.names.nr = 0;
	filter.cgroups.nr = 0;
	return filter;
}

uint32_t load_keys(const struct options *options)
{
	uint32_t keys = keys_and_origins(options->capture.keys);

	/* -L matches names, and a lock may be named after its caller. */
	if (options->given->locks.nr)
		keys |= LOCK_KEYS | STACK_KEYS;
	if (options->query.filter.pids.nr)
		keys |= KEY_BIT(KEY_THREAD);
	if (options->given->mode == MODE_DIFF)
		keys |= KEY_BIT(KEY_CLASS);
	if (options->given->noise_floor >= 0)
		keys |= KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_CPU);
	return keys;
}

struct profile *load_profile(const struct options *options, const char *path)
{
	bool shows_progress = !options->report.quiet && text_is_terminal(STDERR_FILENO);
	const struct filter early = early_filter(options);
	const struct reading reading = {
		.keys = load_keys(options),
		.max_frames = options->given->has_max_stack ? options->capture.max_stack : 0,
		.stack_skip = options->capture.stack_skip,
		.min_wait = options->capture.min_wait,
		.nr_slowest = slowest_to_keep(options),
		.filter = &early,
		.symbols = options->given->symbols,
		.by_second = options->capture.by_second,
		.force = options->given->force,
		.progress = shows_progress ? show_progress : NULL,
	};
	struct profile *profile = read_profile(path, &reading);
	const char *name = strcmp(path, "-") ? path : "stdin";

	if (shows_progress)
		fputs(TEXT_CLEAR_LINE, stderr);
	if (!profile)
		return NULL;
	add_late_names(profile, options->capture.with_lines);
	if (check_contents(options, name, profile) || select_intervals(options, name, profile)) {
		profile_free(profile);
		return NULL;
	}
	return profile;
}

/* As in a live run, a variable's name matches every lock inside that variable. */
static bool stands_for(const char *value, const char *name)
{
	for (size_t i = 0; i < nr_short_lock_names; i++)
		if (!strcmp(value, short_lock_names[i][0]))
			value = short_lock_names[i][1];
	return lock_name_is_in(name, value);
}

static bool add_names(struct filter *filter, const char *value, const struct profile *profile,
		      struct suggestions *best)
{
	struct map seen = {};
	bool found = false;

	for_each_row_in(row, &profile->rows, VIEW_WAITS) {
		const struct lock *lock = row->subject.lock;
		const char *name = lock ? lock->name : NULL;
		void **is_seen = map_at_number(&seen, (uintptr_t)name);

		if (*is_seen || !name)
			continue;
		*is_seen = (void *)name;
		suggest(best, name);
		if (stands_for(value, name) ||
		    (lock->class && stands_for(value, lock->class->name))) {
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
	if (parse_number(value, 16, UINT64_MAX - 1, &address) &&
	    (address >> 63 || (address && profiles[0]->has_user_locks)))
		vec_push(&filter->lock_ranges,
			 (struct range){ .start = address, .end = address + 1 });
	else if (starts_with(value, LOCK_AT) || *value == '&' ||
		 (rows_count(&profiles[0]->rows, VIEW_BLOCKED) &&
		  (profiles[0]->has_user_locks || profiles[0]->has_other_waits)))
		vec_push(&filter->lock_names, value);
	else
		return suggestions_fail(&best, "lock that was waited for", "");
	return 0;
}

static bool has_cgroup(struct profile *const *profiles, size_t nr, const char *cgroup)
{
	for (size_t i = 0; i < nr; i++)
		vec_for_each(row, &profiles[i]->rows)
			if (row->subject.cgroup &&
			    cgroup_contains(cgroup, row->subject.cgroup->path))
				return true;
	return false;
}

/* A profile's paths are relative to their hierarchy's root, which v1 mounts one level deeper. */
static const char *find_cgroup(struct profile *const *profiles, size_t nr, const char *path)
{
	const char *below = path + strlen(CGROUP_MOUNT);

	if (has_cgroup(profiles, nr, path))
		return path;
	if (!starts_with(path, CGROUP_MOUNT) || (*below && *below != '/'))
		return NULL;
	if (has_cgroup(profiles, nr, below))
		return below;
	below += strspn(below, "/");
	for (size_t i = 0; i < ARRAY_SIZE(v1_folders); i++)
		if (cgroup_contains(v1_folders[i], below) &&
		    has_cgroup(profiles, nr, below + strlen(v1_folders[i])))
			return below + strlen(v1_folders[i]);
	return NULL;
}

static void add_if_named(struct filter *filter, const char *name, const struct cgroup *cgroup,
			 struct map *seen)
{
	void **is_seen = map_at_number(seen, (uintptr_t)cgroup);

	if (cgroup && !*is_seen && cgroup_has_name(cgroup, name))
		vec_push(&filter->cgroups, cgroup->path);
	*is_seen = filter;
}

/* Selects the cgroups of the unit, container or pod @name, and returns true if there are any. */
static bool add_named_cgroups(struct filter *filter, const char *name,
			      struct profile *const *profiles, size_t nr)
{
	size_t before = filter->cgroups.nr;
	struct map seen = {};

	for (size_t i = 0; i < nr; i++) {
		vec_for_each(row, &profiles[i]->rows)
			add_if_named(filter, name, row->subject.cgroup, &seen);
		vec_for_each(row, &profiles[i]->budget.rows)
			add_if_named(filter, name, row->cgroup, &seen);
	}
	map_free(&seen);
	return filter->cgroups.nr > before;
}

static void add_cgroup(struct filter *filter, const char *path, struct profile *const *profiles,
		       size_t nr)
{
	const char *found = find_cgroup(profiles, nr, path);

	if (!found && add_named_cgroups(filter, path, profiles, nr))
		return;
	if (!found)
		log_warning(
			"-G: nothing in the cgroup '%s' has waited. Give a path as --lock-cgroup prints it, or a unit, container or pod",
			path);
	vec_push(&filter->cgroups, found ?: path);
}

/* As in a live run, spaces separate paths, unless the whole value is the path of a cgroup. */
static void resolve_cgroups(struct filter *filter, struct profile *const *profiles, size_t nr)
{
	struct string_list values = filter->cgroups;

	filter->cgroups = (struct string_list){};
	vec_for_each(value, &values) {
		char *rest = arena_strdup(&profiles[0]->arena, *value);
		const char *separators = find_cgroup(profiles, nr, *value) ? "" : " ";

		for (const char *path; (path = strtok_r(rest, separators, &rest));)
			add_cgroup(filter, path, profiles, nr);
	}
	vec_free(&values);
}

/* As in a live run, a thread id selects the thread's process. */
static void resolve_pids(struct filter *filter, const struct profile *profile)
{
	vec_for_each(pid, &filter->pids) {
		uint64_t found = 0;

		vec_for_each(row, &profile->rows) {
			const struct subject *subject = &row->subject;

			if (subject->process && (uint64_t)subject->process->pid == *pid) {
				found = *pid;
				break;
			}
			if (subject->process && subject->thread &&
			    (uint64_t)subject->thread->pid == *pid)
				found = subject->process->pid;
		}
		if (found)
			*pid = found;
	}
}

int load_query(const struct options *options, struct profile *const *profiles, size_t nr,
	       struct query *query)
{
	struct filter *filter = &query->filter;

	*query = options->query;
	*filter = filter_copy(&options->query.filter);
	resolve_cgroups(filter, profiles, nr);
	for (size_t i = 0; i < nr; i++)
		resolve_pids(filter, profiles[i]);
	vec_for_each(value, &options->given->locks) {
		int err = add_lock(filter, *value, profiles, nr);

		if (err)
			return err;
	}
	return 0;
}
