// SPDX-License-Identifier: BSD-2-Clause
#include "cli/options.h"

#include <getopt.h>
#include <string.h>

#include "cli/option_table.h"

#define SEE_HELP "See lockstat --help"

/* getopt's code for an option with no letter is this plus its place in the table. */
#define FIRST_LONG_CODE 256

static int code_of(const struct option_spec *spec)
{
	return spec->letter ?: FIRST_LONG_CODE + (int)(spec - option_table);
}

static const struct option_spec *spec_of(int code)
{
	for (size_t i = 0; i < option_table_size; i++)
		if (option_table[i].name && code_of(&option_table[i]) == code)
			return &option_table[i];
	return NULL;
}

static const char *spec_title(struct options *options, const struct option_spec *spec)
{
	if (spec->letter)
		return arena_printf(&options->arena, "-%c/--%s", spec->letter, spec->name);
	return arena_printf(&options->arena, "--%s", spec->name);
}

static int apply_one(struct options *options, const struct option_spec *spec, const char *value)
{
	const char *expected = spec->apply(options, value);

	return expected ? fail(-EINVAL, "%s: '%s' is not valid. Give %s", spec_title(options, spec),
			       value, expected) :
			  0;
}

static int apply(struct options *options, const struct option_spec *spec, const char *value)
{
	char *rest, *item;
	int err = 0;

	if (!spec->is_list)
		return apply_one(options, spec, value);
	item = strtok_r(arena_strdup(&options->arena, value), ", ", &rest);
	if (!item)
		return fail(-EINVAL, "%s: the list is empty. Give at least one value",
			    spec_title(options, spec));
	for (; item && !err; item = strtok_r(NULL, ", ", &rest))
		err = apply_one(options, spec, item);
	return err;
}

static int reject(struct options *options, int code, const char *word)
{
	const struct option_spec *spec = spec_of(optopt);

	if (spec)
		return fail(-EINVAL, "%s %s. " SEE_HELP, spec_title(options, spec),
			    code == ':' ? "needs a value" : "takes no value");
	if (optopt)
		return fail(-EINVAL, "unknown option -%c. " SEE_HELP, optopt);
	return fail(-EINVAL, "unknown or ambiguous option %s. " SEE_HELP, word);
}

static int read_arguments(struct options *options, int argc, char **argv)
{
	struct option *longs =
		arena_alloc(&options->arena, (option_table_size + 1) * sizeof(*longs));
	char *letters = arena_alloc(&options->arena, 2 * option_table_size + sizeof("+:"));
	/* Stop at the first plain word, and leave the messages to us. */
	char *letter = stpcpy(letters, "+:");
	size_t nr = 0;
	int code;

	for (const struct option_spec *spec = option_table; spec < option_table + option_table_size;
	     spec++) {
		if (spec->name)
			longs[nr++] =
				(struct option){ spec->name, !!spec->value, NULL, code_of(spec) };
		if (spec->letter)
			letter += sprintf(letter, "%c%s", spec->letter, spec->value ? ":" : "");
	}

	optind = 0;
	while ((code = getopt_long(argc, argv, letters, longs, NULL)) != -1) {
		int err = code == '?' || code == ':' ? reject(options, code, argv[optind - 1]) :
						       apply(options, spec_of(code), optarg);

		if (err)
			return err;
	}
	options->command = optind < argc ? argv + optind : NULL;
	return 0;
}

static int choose_format(struct options *options)
{
	if (options->report.separator && options->format &&
	    options->format != format_named("table"))
		return fail(-EINVAL, "-x is a format of its own. Leave out -x or --format");
	if (options->report.separator)
		options->format = format_separated();
	if (!options->format && options->output)
		options->format = format_of_file(options->output);
	options->format = options->format ?: format_named("table");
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

static void choose_keys(struct options *options)
{
	struct key_list *by = &options->query.by;

	if (options->owners && options->threads)
		key_list_remove(by, KEY_THREAD);
	if (options->owners)
		key_list_add(by, KEY_HOLDER);
	if (!by->nr) {
		key_list_add(by, KEY_TYPE);
		key_list_add(by, KEY_CALLER);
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

int options_parse(struct options *options, int argc, char **argv)
{
	int err;

	*options = (struct options){
		.capture = { .nr_rows = DEFAULT_ROWS,
			     .max_stack = DEFAULT_FRAMES,
			     .stack_skip = -1,
			     .spin_sample_hz = DEFAULT_SAMPLE_HZ },
	};
	err = read_arguments(options, argc, argv) ?: choose_format(options);
	if (err)
		return err;
	options->capture.types = options->capture.types ?: ALL_LOCK_TYPES;
	options->capture.filters_locks = options->locks.nr;
	options->report.verbose = options->verbosity;
	choose_keys(options);
	return choose_fields(options);
}

void options_free(struct options *options)
{
	vec_free(&options->capture.pids);
	vec_free(&options->capture.tids);
	vec_free(&options->capture.cpus);
	vec_free(&options->capture.locks);
	vec_free(&options->capture.cgroups);
	vec_free(&options->capture.injections);
	vec_free(&options->query.functions);
	vec_free(&options->query.lock_names);
	vec_free(&options->query.lock_ranges);
	vec_free(&options->locks);
	arena_free(&options->arena);
}

bool options_trace_command(const struct options *options)
{
	const struct capture_config *capture = &options->capture;

	return options->command && !options->all_cpus && !capture->cpus.nr && !capture->pids.nr &&
	       !capture->tids.nr && !capture->cgroups.nr;
}
