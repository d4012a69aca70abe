// SPDX-License-Identifier: BSD-2-Clause
/* What the options mean together. */
#include <string.h>

#include "base/units.h"
#include "cli/options.h"
#include "output/metrics.h"

#define DEFAULT_SLICES MAX_SLOWEST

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

static int choose_format(struct options *options)
{
	if (options->report.separator && options->format &&
	    options->format != format_named("table"))
		return fail(-EINVAL, "-x is a format of its own. Leave out -x or --format");
	if (options->mode == MODE_SERVE)
		options->format = format_named("prometheus");
	if (options->report.separator)
		options->format = format_separated();
	if (!options->format && options->output)
		options->format = format_of_file(options->output);
	if (!options->format && options->output)
		warn_of_extension(options->output);
	options->format = options->format ?: format_named("table");
	if (!options->format->write)
		return fail(
			-ENOTSUP,
			"this lockstat was built without the format %s. Install %s and build it again",
			options->format->name, options->format->library);
	return 0;
}

static int choose_fields(struct options *options)
{
	static const struct field_list perf_fields = {
		{ FIELD_CONTENDED, FIELD_WAIT_TOTAL, FIELD_WAIT_MAX, FIELD_AVG_WAIT }, 4
	};
	struct field_list *fields = &options->report.fields, *sort = &options->query.sort;
	bool with_holders = options->query.by.bits & HOLDER_KEYS;

	if (!fields->nr && options->format == format_named("csv"))
		for (int field = 0; field < NR_FIELDS; field++)
			if (field_applies(field, with_holders))
				field_list_add(fields, field);
	if (!fields->nr)
		*fields = perf_fields;
	if (!sort->nr)
		field_list_add(sort, FIELD_WAIT_TOTAL);
	for (unsigned int i = 0; i < sort->nr; i++)
		field_list_add(fields, sort->fields[i]);
	for (unsigned int i = 0; i < fields->nr; i++)
		if (!field_applies(fields->fields[i], with_holders))
			return fail(-EINVAL, "the field '%s' is for rows %s",
				    field_info(fields->fields[i])->name,
				    with_holders ? "of waiters. Leave it out, or the holders" :
						   "of holders. Add -o");
	return 0;
}

static void add_keys_of_format(struct options *options)
{
	const struct format *format = options->format;
	struct key_list *by = &options->query.by;
	bool of_holders = (by->bits & HOLDER_KEYS) && !(by->bits & STACK_KEYS);

	if (format->traits & NEEDS_STACKS) {
		key_list_add(by, KEY_TYPE);
		key_list_add(by, of_holders ? KEY_HOLDER_SITE : KEY_CALLER);
		key_list_add(by, of_holders ? KEY_HOLDER_STACK : KEY_STACK);
	}
	options->optional_keys = format->keys & ~by->bits;
	for_each_key_in(key, format->keys)
		key_list_add(by, key);
}

static void choose_keys(struct options *options)
{
	struct key_list *by = &options->query.by;

	if (options->owners && options->threads)
		key_list_keep(by, ~KEY_BIT(KEY_THREAD));
	if (options->owners)
		key_list_add(by, KEY_HOLDER);
	if (options->format->traits & IS_CUMULATIVE) {
		key_list_add(by, KEY_TYPE);
		key_list_add(by, KEY_CLASS);
		return;
	}
	if (!by->nr) {
		key_list_add(by, KEY_TYPE);
		key_list_add(by, KEY_CALLER);
	}
	add_keys_of_format(options);
	if (options->mode == MODE_DIFF) {
		/* Two locks of one name can be of two types. */
		if (by->bits & LOCK_KEYS)
			key_list_add(by, KEY_TYPE);
		return;
	}
	/* A line belongs to a caller. */
	if (options->report.lines && !(by->bits & HOLDER_KEYS)) {
		key_list_add(by, KEY_TYPE);
		key_list_add(by, KEY_CALLER);
	}
	if (options->report.verbose && key_list_has(by, KEY_CALLER))
		key_list_add(by, KEY_STACK);
	if (options->report.verbose && key_list_has(by, KEY_HOLDER_SITE))
		key_list_add(by, KEY_HOLDER_STACK);
	options->query.with_sites = (options->report.verbose || options->report.lines) &&
				    (by->bits & HOLDER_KEYS) && !(by->bits & SITE_KEYS);
}

bool options_trace_command(const struct options *options)
{
	const struct capture_config *capture = &options->capture;

	return options->command && !options->all_cpus && !capture->cpus.nr &&
	       !config_has_tasks(capture) && !capture->cgroups.nr;
}

static bool wants_all_keys(const struct options *options)
{
	return options->save || options->mode == MODE_TOP ||
	       (options->format->traits & NEEDS_ALL_KEYS);
}

uint32_t options_keys(const struct options *options)
{
	uint32_t keys = query_needs(&options->query);

	if (wants_all_keys(options))
		keys |= WAITER_KEYS | (keys & HOLDER_KEYS ? HOLDER_KEYS : 0);
	if (options->mode == MODE_SERVE)
		keys |= STACK_KEYS | format_named("pprof")->keys |
			(options->owners ? HOLDER_KEYS : 0);
	return keys;
}

static void choose_sizes(struct options *options)
{
	struct capture_config *capture = &options->capture;

	capture->nr_stacks = capture->nr_rows;
	if (!capture->nr_rows) {
		capture->nr_stacks = wants_all_keys(options) ? FULL_KEY_STACKS : DEFAULT_ROWS;
		capture->nr_rows = wants_all_keys(options) ? FULL_KEY_ROWS : DEFAULT_ROWS;
	}
	if (!(options->format->traits & NEEDS_SLOWEST) || capture->nr_slowest)
		return;
	capture->nr_slowest = DEFAULT_SLICES;
	options->query.nr_slowest = EVERY_WAIT;
}

/* The hooks filter a live trace. A file's waits are all there, so the query does. */
static int settle_files(struct options *options)
{
	struct capture_config *capture = &options->capture;
	struct filter *filter = &options->query.filter;
	size_t nr = options->inputs.nr;

	filter->pids = capture->pids;
	filter->tids = capture->tids;
	filter->cpus = capture->cpus;
	filter->cgroups = capture->cgroups;
	filter->names = capture->names;
	filter->rejected_types = ~capture->types;
	capture->pids = capture->tids = capture->cpus = (struct number_list){};
	capture->cgroups = capture->names = (struct string_list){};

	if (options->mode == MODE_FILE && nr > 1)
		return fail(-EINVAL, "-i takes one file. Add several up with lockstat merge");
	if (options->mode == MODE_MERGE && !nr)
		return fail(-EINVAL, "merge needs files, as in: lockstat merge --save OUT IN...");
	if (options->mode == MODE_DIFF && nr != 2)
		return fail(-EINVAL, "diff needs two files, as in: lockstat diff BEFORE AFTER");
	if (options->mode == MODE_DIFF && !options->format->write_diff)
		return fail(-EINVAL, "diff has no format %s. Give one of: table json csv html",
			    options->format->name);
	return 0;
}

static int settle_intervals(struct options *options)
{
	uint32_t labels = METRICS_KEYS | METRICS_OPTIONAL_KEYS |
			  (options->mode == MODE_SERVE ? KEY_BIT(KEY_HOLDER) : 0);
	const struct format *format = options->format;

	if (options->mode == MODE_TOP || options->mode == MODE_SERVE)
		options->interval = options->interval ?: NS_PER_SEC;
	options->capture.has_intervals = options->report.in_intervals = options->interval;
	if ((format->traits & IS_CUMULATIVE) &&
	    ((options->query.by.bits & ~labels) || options->query.limit))
		return fail(
			-EINVAL,
			"metrics have all rows, by class and type, and by cgroup if you ask. Leave out -E and the other keys");
	if (options->interval && !(format->traits & HAS_INTERVALS))
		return fail(
			-EINVAL,
			"-I does not go with the format %s. Give one of: table json csv prometheus",
			format->name);
	if (options->interval && options->save)
		return fail(-EINVAL,
			    "--save keeps one profile, and -I makes many. Leave out one of them");
	return 0;
}

int options_settle(struct options *options)
{
	int err = choose_format(options);

	if (err)
		return err;
	if (options->capture.with_children && !options->capture.pids.nr &&
	    !options->capture.names.nr && !options_trace_command(options))
		return fail(-EINVAL, "--children needs processes whose children it adds. Give -p");
	options->capture.types = options->capture.types ?: ALL_WAIT_KINDS;
	options->capture.filters_locks = options->locks.nr;
	options->report.verbose = options->verbosity;
	choose_keys(options);
	choose_sizes(options);
	if (MODE_BIT(options->mode) & FILE_MODES)
		err = settle_files(options);
	return err ?: settle_intervals(options) ?: choose_fields(options);
}
