// SPDX-License-Identifier: BSD-2-Clause
#include "cli/options.h"

#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/units.h"
#include "output/metrics.h"

#define DEFAULT_SLICES MAX_SLOWEST

/* The flight recorder keeps this many of the slowest waits, if they last a tenth of the trigger. */
#define RECORDED_WAITS	64
#define TRIGGER_DIVISOR 10

#define EXPLAIN_KEYS                                                                         \
	(STACK_KEYS | LOCK_KEYS | KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS) | HOLDER_KEYS | \
	 CGROUP_KEYS)

static void warn_of_extension(const char *path)
{
	static const struct {
		const char *extensions, *remedy;
	} others[] = {
		{ ".svg .png .jpg .jpeg .pdf",
		  "For a flame graph name it .html, or give --format folded to flamegraph.pl" },
		{ ".lockstat .db .sqlite .sqlite3 .data", "To keep a profile, give --save" },
		{ ".tsv .xls .xlsx .ods .parquet", "For a spreadsheet name it .csv" },
		{ ".xml .yaml .yml .toml .jsonl .ndjson", "For a program, give --format json" },
		{ ".gz .bz2 .xz .zst .zip", "Pipe the report to the compressor" },
	};
	const char *extension = strrchr(path, '.');
	size_t length = extension ? strlen(extension) : 0;

	for (size_t i = 0; extension && i < ARRAY_SIZE(others); i++)
		for (const char *at = others[i].extensions; at; at = strchr(at + 1, '.'))
			if (strcspn(at, " ") == length && !strncasecmp(at, extension, length))
				log_warning(
					"there is no format for %s, so %s gets a text table. %s",
					extension, path, others[i].remedy);
}

static const struct format *choose_format(const struct arguments *given)
{
	const struct format *format = given->format;

	if (given->report.separator)
		return format_separated();
	if (given->mode == MODE_SERVE)
		return format_named("prometheus");
	if (!format && given->output)
		format = format_of_file(given->output);
	if (!format && given->output)
		warn_of_extension(given->output);
	return format ?: format_named("table");
}

/* The keys that the user asked for, or the default ones. */
static struct key_list asked_keys(const struct arguments *given, const struct format *format)
{
	struct key_list by = given->query.by;
	bool of_holders;

	if (given->owners && given->threads)
		key_list_keep(&by, ~KEY_BIT(KEY_THREAD));
	if (given->owners)
		key_list_add(&by, KEY_HOLDER);
	if (format->traits & IS_CUMULATIVE) {
		key_list_add(&by, KEY_TYPE);
		key_list_add(&by, KEY_CLASS);
	}
	if (!by.nr)
		by = (struct key_list)KEY_LIST2(KEY_TYPE, KEY_CALLER);
	of_holders = (by.bits & HOLDER_KEYS) && !(by.bits & STACK_KEYS);
	if (format->traits & NEEDS_STACKS) {
		key_list_add(&by, KEY_TYPE);
		key_list_add(&by, of_holders ? KEY_HOLDER_SITE : KEY_CALLER);
		key_list_add(&by, of_holders ? KEY_HOLDER_STACK : KEY_STACK);
	}
	return by;
}

static bool shows_stacks(const struct arguments *given, const struct format *format)
{
	return given->mode != MODE_DIFF && !(format->traits & IS_CUMULATIVE);
}

static struct key_list choose_keys(const struct arguments *given, const struct format *format)
{
	struct key_list by = asked_keys(given, format);

	for_each_key_in(key, format->keys)
		key_list_add(&by, key);
	/* Two locks with the same name can have different types. */
	if (given->mode == MODE_DIFF && (by.bits & LOCK_KEYS))
		key_list_add(&by, KEY_TYPE);
	if (!shows_stacks(given, format))
		return by;
	if (given->user_stacks && !(by.bits & HOLDER_KEYS) && !(format->traits & NEEDS_STACKS))
		key_list_add(&by, KEY_USER_CALLER);
	/* Source lines are shown for callers, so --lines needs that key. */
	if (given->report.lines && !(by.bits & HOLDER_KEYS)) {
		key_list_add(&by, KEY_TYPE);
		key_list_add(&by, KEY_CALLER);
	}
	if (given->verbosity && key_list_has(&by, KEY_CALLER))
		key_list_add(&by, KEY_STACK);
	if (given->verbosity && key_list_has(&by, KEY_HOLDER_SITE))
		key_list_add(&by, KEY_HOLDER_STACK);
	return by;
}

/* The hooks filter a live trace. A file contains all its waits, so the query has to filter it. */
static struct filter choose_filter(const struct arguments *given)
{
	const struct capture_config *capture = &given->capture;
	struct filter filter = given->query.filter;

	if (!(MODE_BIT(given->mode) & FILE_MODES))
		return filter;
	filter.pids = capture->pids;
	filter.tids = capture->tids;
	filter.cpus = capture->cpus;
	filter.cgroups = capture->cgroups;
	filter.names = capture->names;
	filter.rejected_types = capture->types ? ~capture->types : 0;
	return filter;
}

static struct query choose_query(const struct arguments *given, const struct format *format)
{
	struct query query = given->query;

	query.by = choose_keys(given, format);
	query.filter = choose_filter(given);
	query.with_sites = shows_stacks(given, format) &&
			   (given->verbosity || given->report.lines) &&
			   (query.by.bits & HOLDER_KEYS) && !(query.by.bits & SITE_KEYS);
	query.shows_handover = format->traits & SHOWS_HANDOVER;
	if (!query.sort.nr)
		field_list_add(&query.sort, FIELD_WAIT_TOTAL);
	if ((format->traits & NEEDS_SLOWEST) && !query.nr_slowest)
		query.nr_slowest = EVERY_WAIT;
	return query;
}

static struct report_options choose_report(const struct options *options)
{
	static const struct field_list perf_fields = {
		.fields = { FIELD_CONTENDED, FIELD_WAIT_TOTAL, FIELD_WAIT_MAX, FIELD_AVG_WAIT },
		.nr = 4,
	};
	struct report_options report = options->given->report;
	const struct query *query = &options->query;

	report.verbose = options->given->verbosity;
	report.command_line = options->given->capture.command_line;
	report.in_intervals = options->interval;
	report.has_default_fields = !report.fields.nr;
	if (!report.fields.nr && options->format == format_named("csv"))
		for (int field = 0; field < NR_FIELDS; field++)
			if (field_applies(field, query->by.bits & HOLDER_KEYS) &&
			    !field_info(field)->on_request)
				field_list_add(&report.fields, field);
	if (!report.fields.nr)
		report.fields = perf_fields;
	for (unsigned int i = 0; i < query->sort.nr; i++)
		field_list_add(&report.fields, query->sort.fields[i]);
	return report;
}

static struct capture_config choose_capture(const struct options *options)
{
	const struct arguments *given = options->given;
	struct capture_config capture = given->capture;
	bool needs_all_keys = options->format->traits & NEEDS_ALL_KEYS;
	bool wants_all_keys = needs_all_keys || given->save || given->mode == MODE_TOP;
	bool wants_seconds = needs_all_keys || given->save || given->mode == MODE_DIFF ||
			     time_range_is_set(&given->range);

	capture.keys = query_needs(&options->query);
	capture.keys |= keys_and_origins(capture.keys & CGROUP_KEYS);
	if (given->report.explains) {
		capture.keys |= EXPLAIN_KEYS;
		capture.budget = MODE_BIT(given->mode) & LIVE_MODES;
		capture.with_children |= capture.pids.nr || capture.names.nr;
	}
	if (wants_all_keys)
		capture.keys |= (WAITER_KEYS & ~keys_with(KEY_ON_REQUEST)) |
				(capture.keys & HOLDER_KEYS ? HOLDER_KEYS : 0);
	capture.user_locks |= capture.budget || (capture.types & lock_types_in(GROUP_USER));
	capture.other_waits |= capture.budget || (capture.types & lock_types_in(GROUP_OTHER));
	if (given->user_stacks || capture.user_locks)
		capture.keys |= KEY_BIT(KEY_USER_CALLER);
	if (given->mode == MODE_SERVE)
		capture.keys |= STACK_KEYS | format_named("pprof")->keys |
				(given->owners ? HOLDER_KEYS : 0);
	if (capture.nr_rows) {
		capture.nr_stacks = capture.nr_rows;
	} else if (wants_all_keys || given->report.explains) {
		capture.nr_stacks = FULL_KEY_STACKS;
		capture.nr_rows = FULL_KEY_ROWS;
		capture.fits_machine = !wants_all_keys;
	} else {
		capture.nr_stacks = capture.nr_rows = DEFAULT_ROWS;
	}
	if (options->query.nr_slowest == EVERY_WAIT)
		capture.nr_slowest = DEFAULT_SLICES;
	if (!capture.types)
		capture.types = ALL_WAIT_KINDS;
	capture.starts_command = given->command;
	capture.filters_locks = given->locks.nr;
	capture.with_lines = given->report.lines || given->report.explains;
	capture.has_intervals = options->interval;
	capture.by_second = wants_seconds && !options->interval;
	if (given->trigger) {
		capture.samples_holders_early = !(capture.keys & HOLDER_KEYS);
		capture.keys |= EXPLAIN_KEYS;
		capture.trigger = given->trigger;
		capture.least_slow = capture.nr_slowest ? 0 : given->trigger / TRIGGER_DIVISOR;
		capture.nr_slowest = MAX(capture.nr_slowest, RECORDED_WAITS);
	}
	return capture;
}

static int check_format(const struct options *options)
{
	const struct arguments *given = options->given;
	const struct format *format = options->format;
	uint32_t labels = METRICS_KEYS | METRICS_OPTIONAL_KEYS |
			  (given->mode == MODE_SERVE ? KEY_BIT(KEY_HOLDER) : 0);

	if (given->report.separator && given->format && given->format != format_named("table"))
		return fail(-EINVAL, "-x is a format of its own. Leave out -x or --format");
	if (given->report.explains && !(format->traits & EXPLAINS))
		return fail(-EINVAL, "--explain has no format %s. Give one of: table json html",
			    format->name);
	if (given->mode == MODE_DIFF && !format->write_diff)
		return fail(-EINVAL, "diff has no format %s. Give one of: table json csv html",
			    format->name);
	if ((format->traits & IS_CUMULATIVE) &&
	    ((options->query.by.bits & ~labels) || options->query.limit))
		return fail(
			-EINVAL,
			"metrics have all rows, by class and type, and if you ask by cgroup, unit, container, pod or service. Leave out -E and the other keys");
	if (options->interval && !(format->traits & HAS_INTERVALS))
		return fail(
			-EINVAL,
			"-I does not go with the format %s. Give one of: table json csv prometheus",
			format->name);
	return 0;
}

static int check_inputs(const struct options *options)
{
	const struct arguments *given = options->given;
	const struct capture_config *capture = &given->capture;

	if (capture->with_children && !capture->pids.nr && !capture->names.nr &&
	    !options->traces_command)
		return fail(-EINVAL, "--children needs processes whose children it adds. Give -p");
	if (options->capture.budget && (MODE_BIT(given->mode) & LIVE_MODES) &&
	    (capture->types || capture->cpus.nr))
		return fail(
			-EINVAL,
			"a budget needs all waits of its threads. Leave out -Y and -C, or --save the trace and filter that");
	if (given->mode == MODE_FILE && given->inputs.nr > 1)
		return fail(-EINVAL, "-i takes one file. Add several up with lockstat merge");
	if (given->mode == MODE_MERGE && !given->inputs.nr)
		return fail(-EINVAL, "merge needs files, as in: lockstat merge --save OUT IN...");
	if (given->mode == MODE_DIFF && given->inputs.nr != 2)
		return fail(-EINVAL, "diff needs two files, as in: lockstat diff BEFORE AFTER");
	if (given->noise_floor >= 0 && given->fail_above < 0)
		return fail(-EINVAL,
			    "--noise-floor only narrows what --fail-above fails on. Give that too");
	if (given->range.to.kind && given->range.to.kind != MOMENT_OF_DAY &&
	    given->range.to.kind == given->range.from.kind &&
	    given->range.to.ns <= given->range.from.ns)
		return fail(-EINVAL,
			    "--to is not after --from. Give the end of the part, not its length");
	return 0;
}

static int check_recorder(const struct options *options)
{
	const struct arguments *given = options->given;

	if (given->save_dir && (!given->trigger || !*given->save_dir))
		return fail(
			-EINVAL,
			"--save-dir takes a folder for the flight recorder, as in: --trigger 1s --save-dir DIR");
	if (given->trigger && !given->save_dir)
		return fail(-EINVAL,
			    "--trigger needs a folder for the profiles. Give --save-dir DIR");
	if (given->trigger && !options->interval)
		return fail(-EINVAL,
			    "--trigger needs intervals. Give -I 1s, or use lockstat serve");
	return 0;
}

static int check_replay(const struct arguments *given)
{
	const struct capture_config *capture = &given->capture;

	if (!capture->debug.replay_path)
		return 0;
	if (given->mode != MODE_TRACE || given->command || given->duration ||
	    capture->debug.log_path)
		return fail(
			-EINVAL,
			"a replay goes through its whole log, once. Leave out the command, the subcommand, -d and log-events");
	if (config_has_tasks(capture) || capture->cgroups.nr || capture->cpus.nr ||
	    given->locks.nr || capture->injections.nr)
		return fail(
			-EINVAL,
			"a replay has no hooks to apply -p, --tid, -G, -C, -L or -J. Give --save, and filter that file");
	return 0;
}

static int check_fields(const struct options *options)
{
	const struct field_list *fields = &options->report.fields;
	bool with_holders = options->query.by.bits & HOLDER_KEYS;

	for (unsigned int i = 0; i < fields->nr; i++)
		if (!field_applies(fields->fields[i], with_holders))
			return fail(-EINVAL, "the field '%s' is for rows %s",
				    field_info(fields->fields[i])->name,
				    with_holders ? "of waiters. Leave it out, or the holders" :
						   "of holders. Add -o");
	return 0;
}

int options_derive(const struct arguments *given, struct options *options)
{
	const struct capture_config *capture = &given->capture;
	const struct format *format = choose_format(given);

	*options = (struct options){
		.given = given,
		.format = format,
		.interval = given->interval,
		.duration = given->duration,
		.query = choose_query(given, format),
		.optional_keys = format->keys & ~asked_keys(given, format).bits,
		.traces_command = given->command && !given->all_cpus && !capture->cpus.nr &&
				  !config_has_tasks(capture) && !capture->cgroups.nr,
	};
	if (!given->interval && (given->mode == MODE_TOP || given->mode == MODE_SERVE))
		options->interval = NS_PER_SEC;
	if (!given->duration && given->report.explains && !given->command && !given->interval)
		options->duration = EXPLAIN_DURATION;
	options->needed_keys = query_needs(&options->query) & ~options->optional_keys;
	options->report = choose_report(options);
	options->report.target = target_text_of(given, options->target, options->command);
	options->capture = choose_capture(options);
	if (given->owners && (given->query.by.bits & HOLDER_KEYS) &&
	    !key_list_has(&given->query.by, KEY_HOLDER) && !options->report.quiet)
		log_warning(
			"-o splits the rows by holding thread as well. The holder keys of --by work without it, so leave out -o for fewer rows");
	if (check_inputs(options) || check_recorder(options) || check_replay(given) ||
	    check_format(options) || check_fields(options))
		return -EINVAL;
	return 0;
}
