// SPDX-License-Identifier: BSD-2-Clause
#include "cli/option_table.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "runtimes/runtimes.h"

#define A_TIME "a time such as 10, 1.5s, 500ms or 2m"
#define A_MOMENT \
	"an offset such as 90s, a time of day such as 03:15 or 03:15:07, or a date and time such as '2026-01-31 03:15'"
#define MAX_SAMPLE_HZ 10000
#define MIN_OVERHEAD  0.01
#define MAX_SKIP      100

/* What separates the items of a list. A name may have spaces in it. */
#define NAMES ",\t\r\n"
#define WORDS " " NAMES

/* The caller appends the option's list of choices to this. */
#define A_CHOICE "one of: "

/*
 * Each kind of wait has two indexes: the even one gives its family's name, the odd one its own.
 * The names of the two groups follow the last kind.
 */
static const char *nth_type(unsigned int n)
{
	unsigned int kind = n / 2;
	const struct wait_kind_info *info = wait_kind_info(kind);

	if (kind > NR_LOCK_TYPES)
		return NULL;
	if (kind == NR_LOCK_TYPES)
		return wait_group_name(n % 2 ? GROUP_OTHER : GROUP_USER);
	if (kind == WAIT_UNKNOWN)
		return "";
	if (n % 2)
		return info->name;
	if (info->family == kind && strcmp(info->name, info->family_name) != 0)
		return info->family_name;
	return "";
}

static const char *nth_key(unsigned int n)
{
	return n < nr_keys() ? key_title(n) : NULL;
}

static const char *nth_field(unsigned int n)
{
	return n < NR_FIELDS ? field_info(n)->name : NULL;
}

static const char *nth_format(unsigned int n)
{
	return format_at(n) ? format_at(n)->name : NULL;
}

const char *option_choices(const struct option_spec *spec, char buffer[CHOICES_SIZE])
{
	const char *choice;

	*buffer = '\0';
	for (unsigned int n = 0; spec->choice && (choice = spec->choice(n)); n++)
		if (*choice)
			text_join(buffer, CHOICES_SIZE, " ", choice);
	return buffer;
}

#define APPLY(name) static const char *name(struct arguments *given, const char *value)

/* An option that only stores something. */
#define APPLY_DOING(name, action) \
	APPLY(name)               \
	{                         \
		action;           \
		return NULL;      \
	}

APPLY_DOING(ignore, (void)given)
APPLY_DOING(set_all_cpus, given->all_cpus = true)
APPLY_DOING(set_children, given->capture.with_children = true)
APPLY_DOING(add_cgroup, vec_push(&given->capture.cgroups, value))
APPLY_DOING(add_function, vec_push(&given->query.filter.functions, value))
APPLY_DOING(set_user_stacks, given->user_stacks = true)
APPLY_DOING(set_user_locks, given->user_stacks = given->capture.user_locks = true)
APPLY_DOING(set_other_waits, given->capture.other_waits = true)
APPLY_DOING(set_budget, given->capture.budget = true)
APPLY_DOING(set_explain, given->report.explains = true)
APPLY_DOING(by_owner, given->owners = true)
APPLY_DOING(by_lock, key_list_add(&given->query.by, KEY_LOCK))
APPLY_DOING(by_cgroup, key_list_add(&given->query.by, KEY_CGROUP))
APPLY_DOING(set_histograms, given->report.histograms = true)
APPLY_DOING(set_output, given->output = value)
APPLY_DOING(set_quiet, given->report.quiet = true)
APPLY_DOING(raise_verbosity, given->verbosity++)
APPLY_DOING(set_vmlinux, given->symbols.vmlinux = value)
APPLY_DOING(set_kallsyms, given->symbols.kallsyms = value)
APPLY_DOING(set_lines, given->report.lines = true)
APPLY_DOING(add_input, vec_push(&given->inputs, value))
APPLY_DOING(set_save, given->save = value)
APPLY_DOING(set_save_dir, given->save_dir = value)
APPLY_DOING(set_listen, given->listen = value)
APPLY_DOING(set_force, given->force = true)
APPLY_DOING(set_help, given->help = true)
APPLY_DOING(set_version, given->version = true)

static bool parse_count(const char *text, uint32_t least, uint32_t most, uint32_t *count)
{
	uint64_t number;

	if (!parse_number(text, 10, most, &number) || number < least)
		return false;
	*count = number;
	return true;
}

static const char *add_id(struct number_list *list, const char *value)
{
	uint32_t id;

	if (!parse_count(value, 1, INT32_MAX, &id))
		return "an id as ps shows it";
	vec_push(list, id);
	return NULL;
}

/* Takes space-separated ids, or one name. */
APPLY(add_processes)
{
	char *rest = arena_strdup(&given->arena, value);

	if (value[strspn(value, "0123456789 -")]) {
		vec_push(&given->capture.names, value);
		return NULL;
	}
	for (const char *word; (word = strtok_r(rest, " ", &rest));)
		if (add_id(&given->capture.pids, word))
			return "an id as ps shows it, or the name of a process";
	return NULL;
}

APPLY(add_tid)
{
	return add_id(&given->capture.tids, value);
}

APPLY(add_cpus)
{
	size_t length = strcspn(value, "-");
	const char *from = arena_strndup(&given->arena, value, length);
	uint32_t first, last;

	if (!parse_count(from, 0, MAX_CPUS - 1, &first) ||
	    !parse_count(value[length] ? value + length + 1 : from, first, MAX_CPUS - 1, &last))
		return "a CPU or a rising range of them, as in 0,2-5";
	while (first <= last)
		vec_push(&given->capture.cpus, first++);
	return NULL;
}

APPLY(set_duration)
{
	if (!parse_time(value, &given->duration) || !given->duration)
		return A_TIME ", above 0";
	return NULL;
}

APPLY(set_interval)
{
	if (!parse_time(value, &given->interval) || given->interval < 10 * NS_PER_MS)
		return A_TIME ", of at least 10ms";
	return NULL;
}

APPLY(set_min_wait)
{
	return parse_time(value, &given->capture.min_wait) ? NULL : A_TIME;
}

APPLY(add_type)
{
	given->capture.types |= wait_kinds_named(value);
	return wait_kinds_named(value) ? NULL : A_CHOICE;
}

/* Commas and spaces separate locks, except inside brackets or in a name that a runtime defines. */
APPLY(add_locks)
{
	size_t before = given->locks.nr;

	while (*(value += strspn(value, WORDS))) {
		size_t length = spaced_lock_name_length(value) ?: text_span_outside(value, WORDS);

		vec_push(&given->locks, arena_strndup(&given->arena, value, length));
		value += length;
	}
	return given->locks.nr > before ? NULL : "at least one lock";
}

APPLY(add_key)
{
	int key = key_named(value);

	if (key < 0)
		return A_CHOICE;
	for (unsigned int i = 0; i < key_info(key)->preceded_by.nr; i++)
		key_list_add(&given->query.by, key_info(key)->preceded_by.keys[i]);
	key_list_add(&given->query.by, key);
	given->threads &= key != KEY_THREAD;
	return NULL;
}

APPLY(by_thread)
{
	given->threads |= !key_list_has(&given->query.by, KEY_THREAD);
	key_list_add(&given->query.by, KEY_THREAD);
	return NULL;
}

APPLY(set_slowest)
{
	if (!parse_count(value, 1, MAX_SLOWEST, &given->capture.nr_slowest))
		return "a number from 1 to " stringify(MAX_SLOWEST);
	given->query.nr_slowest = given->capture.nr_slowest;
	return NULL;
}

APPLY(add_injection)
{
	size_t length = strcspn(value, "@");
	struct injection injection = { .lock = value + length + 1 };

	if (!value[length] || !*injection.lock ||
	    !parse_time(arena_strndup(&given->arena, value, length), &injection.ns) ||
	    !injection.ns || injection.ns > MAX_DELAY)
		return "TIME@LOCK, such as 100us@tasklist_lock, with a unit and at most 10ms";
	vec_push(&given->capture.injections, injection);
	return NULL;
}

static const char *add_field_to(struct field_list *list, const char *value)
{
	int field = field_named(value);

	if (field < 0)
		return A_CHOICE;
	field_list_add(list, field);
	return NULL;
}

APPLY(add_field)
{
	return add_field_to(&given->report.fields, value);
}

APPLY(add_sort_field)
{
	return add_field_to(&given->query.sort, value);
}

APPLY(set_limit)
{
	uint32_t limit;

	if (!parse_count(value, 1, INT32_MAX, &limit))
		return "a number of rows, 1 or more";
	given->query.limit = limit;
	return NULL;
}

APPLY(set_format)
{
	given->format = format_named(value);
	return given->format ? NULL : A_CHOICE;
}

APPLY(set_separator)
{
	given->report.separator = strcmp(value, "\\t") ? value : "\t";
	if (!*value || strpbrk(value, ":+.\n"))
		return "a separator without ':', '+' or '.', which occur in the fields";
	return NULL;
}

static const char *set_percentage(double *percentage, const char *value)
{
	char *end;

	*percentage = strtod(value, &end);
	if (end > value && (!*end || !strcmp(end, "%")) && *percentage >= 0)
		return NULL;
	return "a percentage, such as 10";
}

APPLY(set_fail_above)
{
	return set_percentage(&given->fail_above, value);
}

APPLY(set_noise_floor)
{
	return set_percentage(&given->noise_floor, value);
}

APPLY(set_trigger)
{
	if (!parse_time(value, &given->trigger) || given->trigger < NS_PER_MS)
		return A_TIME ", of at least 1ms";
	return NULL;
}

APPLY(set_from)
{
	given->from_text = value;
	return moment_parse(value, &given->range.from) ? NULL : A_MOMENT;
}

APPLY(set_to)
{
	given->to_text = value;
	return moment_parse(value, &given->range.to) ? NULL : A_MOMENT;
}

APPLY(set_rows)
{
	uint64_t rows;

	if (!parse_size(value, MAX_ROWS, &rows) || !rows)
		return "a number from 1 to " stringify(MAX_ROWS) ", such as 64k";
	given->capture.nr_rows = rows;
	return NULL;
}

APPLY(set_max_stack)
{
	given->has_max_stack = true;
	if (!parse_count(value, 1, MAX_FRAMES, &given->capture.max_stack))
		return "a number from 1 to " stringify(MAX_FRAMES);
	return NULL;
}

APPLY(set_stack_skip)
{
	uint32_t skip;

	if (!parse_count(value, 0, MAX_SKIP, &skip))
		return "a number from 0 to " stringify(MAX_SKIP);
	given->capture.stack_skip = (int)skip;
	return NULL;
}

APPLY(set_sample_rate)
{
	if (!parse_count(value, 0, MAX_SAMPLE_HZ, &given->capture.spin_sample_hz))
		return "a rate from 0 to " stringify(MAX_SAMPLE_HZ);
	return NULL;
}

APPLY(set_max_overhead)
{
	double *percent = &given->capture.max_overhead;

	if (set_percentage(percent, value) || *percent < MIN_OVERHEAD || *percent > 100)
		return "a percentage from " stringify(MIN_OVERHEAD) " to 100";
	return NULL;
}

APPLY(set_stack_cache)
{
	static const char *const modes[] = {
		[CACHE_ON] = "on", [CACHE_OFF] = "off", [CACHE_CHECK] = "check"
	};

	for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++) {
		if (!strcasecmp(value, modes[mode])) {
			given->capture.stack_cache = mode;
			return NULL;
		}
	}
	return "one of: on off check";
}

APPLY(add_debug_switch)
{
	if (!debug_switch_set(&given->capture.debug, value))
		return "one of the switches in docs/testing.md";
	return NULL;
}

/* The sets of modes that accept an option. */
#define REPORTING (MODE_BIT(MODE_TRACE) | MODE_BIT(MODE_FILE) | MODE_BIT(MODE_MERGE))
#define WRITING	  (REPORTING | MODE_BIT(MODE_DIFF))
#define GROUPING  (WRITING | MODE_BIT(MODE_SERVE))
#define RECORDING (MODE_BIT(MODE_TRACE) | MODE_BIT(MODE_SERVE))

/* clang-format off */
#define GROUP(heading) { .help = (heading) }

const struct option_spec option_table[] = {
	GROUP("What to trace"),
	{ .name = "explain", .apply = set_explain, .modes = REPORTING,
	  .help = "say whether locks are the problem, which ones, and what to try. Traces for 10 s, "
		  "unless -d or a command is given" },
	{ .name = "all-cpus", .letter = 'a', .apply = set_all_cpus,
	  .help = "the whole system; the default with no target and no command" },
	{ .name = "cpu", .letter = 'C', .value = "LIST", .apply = add_cpus, .separators = WORDS,
	  .help = "waits that begin on these CPUs, as in 0,2-5" },
	{ .name = "pid", .letter = 'p', .value = "LIST", .apply = add_processes, .separators = NAMES,
	  .help = "these processes, by id or name, and the threads and children that they start" },
	{ .name = "children", .apply = set_children, .modes = LIVE_MODES,
	  .help = "with -p: also the descendants that exist already" },
	{ .name = "tid", .value = "LIST", .apply = add_tid, .separators = WORDS,
	  .help = "these threads" },
	{ .name = "cgroup-filter", .letter = 'G', .value = "LIST", .apply = add_cgroup, .separators = NAMES,
	  .help = "these cgroups, units, containers or pods" },
	{ .name = "duration", .letter = 'd', .value = "TIME", .apply = set_duration, .modes = LIVE_MODES,
	  .help = "stop after TIME: 10, 1.5s, 500ms, 2m" },
	{ .name = "interval", .letter = 'I', .value = "TIME", .apply = set_interval,
	  .modes = MODE_BIT(MODE_TRACE) | MODE_BIT(MODE_TOP),
	  .help = "a report for each interval of this length" },
	{ .name = "spin-sample", .value = "HZ", .apply = set_sample_rate, .modes = LIVE_MODES,
	  .help = "how often to sample for spinning that fires no tracepoint; "
		  "0 for never (default: " stringify(DEFAULT_SAMPLE_HZ) ")" },
	{ .name = "max-overhead", .value = "PERCENT", .apply = set_max_overhead, .modes = LIVE_MODES,
	  .help = "the share of CPU time above which user stacks, sleeps and holders are sampled; "
		  "100 records every wait (default: " stringify(DEFAULT_OVERHEAD) ")" },
	{ .name = "user-locks", .letter = 'u', .apply = set_user_locks,
	  .help = "also the locks of user space: pthread mutexes and those of runtimes; implies -U" },
	{ .name = "other-waits", .letter = 'w', .apply = set_other_waits,
	  .help = "also the kernel's waits that fire no lock tracepoint: folios, sockets, file locks and more" },
	{ .name = "budget", .apply = set_budget,
	  .help = "also say where all of the threads' time went; implies -u and -w" },
	{ .name = "use-bpf", .letter = 'b', .apply = ignore, .modes = LIVE_MODES,
	  .help = "trace live; accepted for compatibility with perf" },

	GROUP("Which waits"),
	{ .name = "type-filter", .letter = 'Y', .value = "LIST", .apply = add_type, .separators = WORDS,
	  .choice = nth_type,
	  .help = "lock types: " CHOICES },
	{ .name = "lock-filter", .letter = 'L', .value = "LIST", .apply = add_locks,
	  .help = "locks, by address, by any name that is printed, or as &slab_cache" },
	{ .name = "callstack-filter", .letter = 'S', .value = "LIST", .apply = add_function, .separators = WORDS,
	  .help = "parts of the name of a function in the stack, or frames as they are printed" },
	{ .name = "min-wait", .value = "TIME", .apply = set_min_wait,
	  .help = "only waits at least this long, such as 1ms" },

	GROUP("Rows"),
	{ .name = "by", .value = "KEYS", .apply = add_key, .separators = WORDS, .choice = nth_key, .modes = GROUPING,
	  .help = "a row for each mix of: " CHOICES " (default: caller)" },
	{ .name = "threads", .letter = 't', .apply = by_thread, .modes = WRITING,
	  .help = "as --by thread" },
	{ .name = "lock-addr", .letter = 'l', .apply = by_lock, .modes = WRITING,
	  .help = "as --by lock" },
	{ .name = "lock-cgroup", .apply = by_cgroup, .modes = GROUPING,
	  .help = "as --by cgroup" },
	{ .name = "lock-owner", .letter = 'o', .apply = by_owner,
	  .help = "as --by holder: who held the locks, and why; with -v also their stacks" },
	{ .name = "field", .letter = 'F', .value = "LIST", .apply = add_field, .separators = WORDS, .choice = nth_field,
	  .modes = REPORTING,
	  .help = "columns: " CHOICES },
	{ .name = "key", .letter = 'k', .value = "LIST", .apply = add_sort_field, .separators = WORDS,
	  .choice = nth_field, .modes = REPORTING,
	  .help = "sort by these fields (default: wait_total)" },
	{ .name = "entries", .letter = 'E', .value = "N", .apply = set_limit, .modes = WRITING,
	  .help = "only the first N rows" },
	{ .name = "hist", .apply = set_histograms, .modes = REPORTING,
	  .help = "a histogram under each row" },
	{ .name = "slowest", .value = "N", .apply = set_slowest, .modes = REPORTING,
	  .help = "also list the N longest single waits" },

	GROUP("Output"),
	{ .name = "format", .value = "F", .apply = set_format, .choice = nth_format, .modes = WRITING,
	  .help = "one of: " CHOICES " (default: by the extension of --output, else table)" },
	{ .name = "field-separator", .letter = 'x', .value = "SEP", .apply = set_separator, .modes = REPORTING,
	  .help = "perf's CSV dialect" },
	{ .name = "output", .value = "FILE", .apply = set_output, .modes = WRITING,
	  .help = "write the report there, not to stdout" },
	{ .name = "listen", .value = "ADDRESS", .apply = set_listen, .modes = MODE_BIT(MODE_SERVE),
	  .help = "in serve: PORT or HOST:PORT (default: " DEFAULT_LISTEN ")" },
	{ .name = "quiet", .letter = 'q', .apply = set_quiet,
	  .help = "rows only" },
	{ .name = "verbose", .letter = 'v', .apply = raise_verbosity,
	  .help = "stacks and the debug section; twice, libbpf's messages too" },

	GROUP("Files"),
	{ .name = "save", .value = "FILE", .apply = set_save, .modes = REPORTING,
	  .help = "keep the whole profile, as an SQLite database" },
	{ .name = "trigger", .value = "TIME", .apply = set_trigger, .modes = RECORDING,
	  .help = "with -I or serve: save the last minute when a wait lasts this long, or there is a deadlock" },
	{ .name = "save-dir", .value = "DIR", .apply = set_save_dir, .modes = RECORDING,
	  .help = "where --trigger saves" },
	{ .name = "input", .letter = 'i', .value = "FILE", .apply = add_input, .modes = MODE_BIT(MODE_FILE),
	  .help = "report on a saved profile or a perf.data file; - is stdin" },
	{ .name = "from", .value = "TIME", .apply = set_from, .modes = FILE_MODES,
	  .help = "only the part of a file from this offset or time of day on: 90s, 03:15:07" },
	{ .name = "to", .value = "TIME", .apply = set_to, .modes = FILE_MODES,
	  .help = "report on a file up to this time" },
	{ .name = "force", .letter = 'f', .apply = set_force,
	  .help = "read a recording that belongs to another user" },
	{ .name = "fail-above", .value = "PERCENT", .apply = set_fail_above, .modes = MODE_BIT(MODE_DIFF),
	  .help = "in diff: exit with 1 if the total or any row rose by more than this share of the total" },
	{ .name = "noise-floor", .value = "PERCENT", .apply = set_noise_floor, .modes = MODE_BIT(MODE_DIFF),
	  .help = "make --fail-above ignore changes within noise, and rows below this share of the threads' time" },

	GROUP("Stacks and symbols"),
	{ .name = "user-stacks", .letter = 'U', .apply = set_user_stacks,
	  .modes = REPORTING | MODE_BIT(MODE_TOP) | MODE_BIT(MODE_SERVE),
	  .help = "user frames under the kernel's, and a column for the user-caller" },
	{ .name = "lines", .apply = set_lines, .modes = REPORTING,
	  .help = "source file, line and inlined frames" },
	{ .name = "max-stack", .value = "N", .apply = set_max_stack,
	  .help = "frames to keep (default: " stringify(DEFAULT_FRAMES) ")" },
	{ .name = "stack-skip", .value = "N", .apply = set_stack_skip,
	  .help = "drop exactly N frames, instead of the tracing and locking ones" },
	{ .name = "stack-cache", .value = "MODE", .apply = set_stack_cache, .modes = LIVE_MODES,
	  .help = "check compares every cached stack with the unwinder's; one of: on off check" },
	{ .name = "vmlinux", .value = "FILE", .apply = set_vmlinux,
	  .help = "take symbols from this ELF file" },
	{ .name = "kallsyms", .value = "FILE", .apply = set_kallsyms,
	  .help = "take symbols from a copy of /proc/kallsyms, or a System.map" },

	GROUP("Other"),
	{ .name = "map-nr-entries", .letter = 'M', .value = "N", .apply = set_rows,
	  .help = "rows and stacks that the kernel has room for (default: " stringify(DEFAULT_ROWS) "; "
		  "more with --save)" },
	{ .name = "inject-delay", .letter = 'J', .value = "TIME@LOCK", .apply = add_injection, .separators = WORDS,
	  .modes = LIVE_MODES,
	  .help = "hold LOCK for TIME longer, at most 10ms, each time that a traced wait gets it" },
	{ .name = "debug", .value = "LIST", .apply = add_debug_switch, .separators = WORDS, .modes = LIVE_MODES,
	  .help = "force fallbacks and faults, for tests" },
	{ .name = "help", .letter = 'h', .apply = set_help,
	  .help = "print this help" },
	{ .name = "version", .apply = set_version,
	  .help = "print the version" },
};
/* clang-format on */

const size_t option_table_size = ARRAY_SIZE(option_table);
