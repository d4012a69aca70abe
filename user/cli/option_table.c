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
#define MAX_SKIP      100

/* What separates the items of a list. A name may have spaces in it. */
#define NAMES ",\t\r\n"
#define WORDS " " NAMES

/* The caller appends the option's list of choices to this. */
#define A_CHOICE "one of: "

/* Each kind has two indexes: the even one for its family's name, the odd one for its own. */
static const char *nth_type(unsigned int n)
{
	const struct wait_kind_info *info = wait_kind_info(n / 2);

	if (n / 2 > NR_LOCK_TYPES)
		return NULL;
	if (n / 2 == NR_LOCK_TYPES)
		return wait_group_name(n % 2 ? GROUP_OTHER : GROUP_USER);
	if (n / 2 == WAIT_UNKNOWN)
		return "";
	if (n % 2)
		return info->name;
	return info->family == n / 2 && strcmp(info->name, info->family_name) != 0 ?
		       info->family_name :
		       "";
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

/* A user lock's name can have commas and spaces, but only in brackets unless a runtime has given it. */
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
	return *value && !strpbrk(value, ":+.\n") ?
		       NULL :
		       "a separator without ':', '+' or '.', which occur in the fields";
}

static const char *set_percentage(double *percentage, const char *value)
{
	char *end;

	*percentage = strtod(value, &end);
	return end > value && (!*end || !strcmp(end, "%")) && *percentage >= 0 ?
		       NULL :
		       "a percentage, such as 10";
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
	return parse_count(value, 1, MAX_FRAMES, &given->capture.max_stack) ?
		       NULL :
		       "a number from 1 to " stringify(MAX_FRAMES);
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
	return parse_count(value, 0, MAX_SAMPLE_HZ, &given->capture.spin_sample_hz) ?
		       NULL :
		       "a rate from 0 to " stringify(MAX_SAMPLE_HZ);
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

#define REPORTING (MODE_BIT(MODE_TRACE) | MODE_BIT(MODE_FILE) | MODE_BIT(MODE_MERGE))

#define WRITING	 (REPORTING | MODE_BIT(MODE_DIFF))
#define GROUPING (WRITING | MODE_BIT(MODE_SERVE))

#define RECORDING (MODE_BIT(MODE_TRACE) | MODE_BIT(MODE_SERVE))

#define GROUP(heading)            \
	{                         \
		.help = (heading) \
	}

/* clang-format off */
const struct option_spec option_table[] = {
	GROUP("What to trace"),
	{ "explain", 0, NULL, set_explain, NULL,
	  "say whether locks are the problem, which ones, and what to try. Traces for 10 s, unless -d or a command is given",
	  REPORTING },
	{ "all-cpus", 'a', NULL, set_all_cpus, NULL,
	  "the whole system; the default with no target and no command" },
	{ "cpu", 'C', "LIST", add_cpus, WORDS, "waits that begin on these CPUs, as in 0,2-5" },
	{ "pid", 'p', "LIST", add_processes, NAMES,
	  "these processes, by id or name, and the threads and children that they start" },
	{ "children", 0, NULL, set_children, NULL, "with -p: also the descendants that exist already",
	  LIVE_MODES },
	{ "tid", 0, "LIST", add_tid, WORDS, "these threads" },
	{ "cgroup-filter", 'G', "LIST", add_cgroup, NAMES, "these cgroups and those below them" },
	{ "duration", 'd', "TIME", set_duration, NULL, "stop after TIME: 10, 1.5s, 500ms, 2m",
	  LIVE_MODES },
	{ "interval", 'I', "TIME", set_interval, NULL, "a report for each interval of this length",
	  MODE_BIT(MODE_TRACE) | MODE_BIT(MODE_TOP) },
	{ "spin-sample", 0, "HZ", set_sample_rate, NULL,
	  "how often to sample for spinning that fires no tracepoint; 0 for never (default: "
	  stringify(DEFAULT_SAMPLE_HZ) ")", LIVE_MODES },
	{ "user-locks", 'u', NULL, set_user_locks, NULL,
	  "also the locks of user space: pthread mutexes and those of runtimes; implies -U" },
	{ "other-waits", 'w', NULL, set_other_waits, NULL,
	  "also the kernel's waits that fire no lock tracepoint: folios, sockets, file locks and more" },
	{ "budget", 0, NULL, set_budget, NULL, "also say where all of the threads' time went; implies -u and -w" },
	{ "use-bpf", 'b', NULL, ignore, NULL, "trace live; accepted for compatibility with perf", LIVE_MODES },

	GROUP("Which waits"),
	{ "type-filter", 'Y', "LIST", add_type, WORDS, "lock types: " CHOICES,
	  .choice = nth_type },
	{ "lock-filter", 'L', "LIST", add_locks, NULL, "locks, by address, by any name that is printed, or as &slab_cache" },
	{ "callstack-filter", 'S', "LIST", add_function, WORDS,
	  "parts of the name of a function in the stack, or frames as they are printed" },
	{ "min-wait", 0, "TIME", set_min_wait, NULL, "only waits at least this long, such as 1ms" },

	GROUP("Rows"),
	{ "by", 0, "KEYS", add_key, WORDS, "a row for each mix of: " CHOICES " (default: caller)",
	  GROUPING, nth_key },
	{ "threads", 't', NULL, by_thread, NULL, "as --by thread", WRITING },
	{ "lock-addr", 'l', NULL, by_lock, NULL, "as --by lock", WRITING },
	{ "lock-cgroup", 0, NULL, by_cgroup, NULL, "as --by cgroup", GROUPING },
	{ "lock-owner", 'o', NULL, by_owner, NULL,
	  "as --by holder: who held the locks, and why; with -v also their stacks" },
	{ "field", 'F', "LIST", add_field, WORDS, "columns: " CHOICES, REPORTING, nth_field },
	{ "key", 'k', "LIST", add_sort_field, WORDS, "sort by these fields (default: wait_total)",
	  REPORTING, nth_field },
	{ "entries", 'E', "N", set_limit, NULL, "only the first N rows", WRITING },
	{ "hist", 0, NULL, set_histograms, NULL, "a histogram under each row", REPORTING },
	{ "slowest", 0, "N", set_slowest, NULL, "also list the N longest single waits",
	  REPORTING },

	GROUP("Output"),
	{ "format", 0, "F", set_format, NULL,
	  "one of: " CHOICES " (default: by the extension of --output, else table)", WRITING, nth_format },
	{ "field-separator", 'x', "SEP", set_separator, NULL, "perf's CSV dialect", REPORTING },
	{ "output", 0, "FILE", set_output, NULL, "write the report there, not to stdout",
	  WRITING },
	{ "listen", 0, "ADDRESS", set_listen, NULL,
	  "in serve: PORT or HOST:PORT (default: " DEFAULT_LISTEN ")", MODE_BIT(MODE_SERVE) },
	{ "quiet", 'q', NULL, set_quiet, NULL, "rows only" },
	{ "verbose", 'v', NULL, raise_verbosity, NULL,
	  "stacks and the debug section; twice, libbpf's messages too" },

	GROUP("Files"),
	{ "save", 0, "FILE", set_save, NULL, "keep the whole profile, as an SQLite database",
	  REPORTING },
	{ "trigger", 0, "TIME", set_trigger, NULL,
	  "with -I or serve: save the last minute when a wait lasts this long, or there is a deadlock", RECORDING },
	{ "save-dir", 0, "DIR", set_save_dir, NULL, "where --trigger saves", RECORDING },
	{ "input", 'i', "FILE", add_input, NULL,
	  "report on a saved profile or a perf.data file; - is stdin", MODE_BIT(MODE_FILE) },
	{ "from", 0, "TIME", set_from, NULL,
	  "only the part of a file from this offset or time of day on: 90s, 03:15:07", FILE_MODES },
	{ "to", 0, "TIME", set_to, NULL, "report on a file up to this time", FILE_MODES },
	{ "force", 'f', NULL, set_force, NULL, "read a recording that belongs to another user" },
	{ "fail-above", 0, "PERCENT", set_fail_above, NULL,
	  "in diff: exit with 1 if the total or any row rose by more than this share of the total", MODE_BIT(MODE_DIFF) },
	{ "noise-floor", 0, "PERCENT", set_noise_floor, NULL,
	  "make --fail-above ignore changes within noise, and rows below this share of the threads' time", MODE_BIT(MODE_DIFF) },

	GROUP("Stacks and symbols"),
	{ "user-stacks", 'U', NULL, set_user_stacks, NULL,
	  "user frames under the kernel's, and a column for the user-caller", REPORTING | MODE_BIT(MODE_TOP) | MODE_BIT(MODE_SERVE) },
	{ "lines", 0, NULL, set_lines, NULL, "source file, line and inlined frames", REPORTING },
	{ "max-stack", 0, "N", set_max_stack, NULL,
	  "frames to keep (default: " stringify(DEFAULT_FRAMES) ")" },
	{ "stack-skip", 0, "N", set_stack_skip, NULL,
	  "drop exactly N frames, instead of the tracing and locking ones" },
	{ "stack-cache", 0, "MODE", set_stack_cache, NULL,
	  "check compares every cached stack with the unwinder's; one of: on off check", LIVE_MODES },
	{ "vmlinux", 0, "FILE", set_vmlinux, NULL, "take symbols from this ELF file" },
	{ "kallsyms", 0, "FILE", set_kallsyms, NULL,
	  "take symbols from a copy of /proc/kallsyms, or a System.map" },

	GROUP("Other"),
	{ "map-nr-entries", 'M', "N", set_rows, NULL,
	  "rows and stacks that the kernel has room for (default: " stringify(DEFAULT_ROWS)
	  "; more with --save)" },
	{ "inject-delay", 'J', "TIME@LOCK", add_injection, WORDS,
	  "hold LOCK for TIME longer, at most 10ms, each time that a traced wait gets it",
	  LIVE_MODES },
	{ "debug", 0, "LIST", add_debug_switch, WORDS, "force fallbacks and faults, for tests",
	  LIVE_MODES },
	{ "help", 'h', NULL, set_help, NULL, "print this help" },
	{ "version", 0, NULL, set_version, NULL, "print the version" },
};
/* clang-format on */

const size_t option_table_size = ARRAY_SIZE(option_table);
