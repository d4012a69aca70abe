// SPDX-License-Identifier: BSD-2-Clause
#include "cli/parse.h"

#include <getopt.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/option_table.h"

#define SEE_HELP "See lockstat --help"

/* getopt's code for an option with no letter is this plus its index in the table. */
#define FIRST_LONG_CODE 256

static const struct {
	const char *subcommand, *phrase;
} modes[NR_MODES] = {
	[MODE_TRACE] = { .phrase = "when tracing" },
	[MODE_FILE] = { .phrase = "with -i" },
	[MODE_MERGE] = { .subcommand = "merge", .phrase = "in merge" },
	[MODE_DIFF] = { .subcommand = "diff", .phrase = "in diff" },
	[MODE_TOP] = { .subcommand = "top", .phrase = "in top" },
	[MODE_SERVE] = { .subcommand = "serve", .phrase = "in serve" },
	[MODE_DOCTOR] = { .subcommand = "doctor", .phrase = "in doctor" },
};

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

static const char *spec_title(struct arguments *given, const struct option_spec *spec)
{
	if (spec->letter)
		return arena_printf(&given->arena, "-%c/--%s", spec->letter, spec->name);
	return arena_printf(&given->arena, "--%s", spec->name);
}

static int apply_one(struct arguments *given, const struct option_spec *spec, const char *value)
{
	const char *expected = spec->apply(given, value);
	char choices[CHOICES_SIZE];

	if (!expected)
		return 0;
	return fail(-EINVAL, "%s: '%s' is not valid. Give %s%s", spec_title(given, spec), value,
		    expected, option_choices(spec, choices));
}

static char *trim_spaces(char *text)
{
	size_t length;

	text += strspn(text, " ");
	for (length = strlen(text); length && text[length - 1] == ' ';)
		text[--length] = '\0';
	return text;
}

static int apply(struct arguments *given, const struct option_spec *spec, const char *value)
{
	bool is_empty = true;
	char *rest;
	int err;

	if (!spec->separators)
		return apply_one(given, spec, value);
	rest = arena_strdup(&given->arena, value);
	for (char *item; (item = strtok_r(rest, spec->separators, &rest));) {
		item = trim_spaces(item);
		if (!*item)
			continue;
		is_empty = false;
		err = apply_one(given, spec, item);
		if (err)
			return err;
	}
	if (is_empty)
		return fail(-EINVAL, "%s: the list is empty. Give at least one value",
			    spec_title(given, spec));
	return 0;
}

static int reject(struct arguments *given, int code, const char *word)
{
	const struct option_spec *spec = spec_of(optopt);

	if (spec)
		return fail(-EINVAL, "%s %s. " SEE_HELP, spec_title(given, spec),
			    code == ':' ? "needs a value" : "takes no value");
	if (optopt == 'D' || !strcmp(word, "--dump-raw-trace"))
		return fail(
			-EINVAL,
			"perf's -D/--dump-raw-trace is not offered, as lockstat adds events up. List single waits with --slowest, or raw events with perf script -D");
	if (optopt)
		return fail(-EINVAL, "unknown option -%c. " SEE_HELP, optopt);
	return fail(-EINVAL, "unknown or ambiguous option %s. " SEE_HELP, word);
}

static int read_arguments(struct arguments *given, int argc, char **argv, bool *is_given)
{
	struct option *longs = arena_alloc(&given->arena, (option_table_size + 1) * sizeof(*longs));
	char *letters = arena_alloc(&given->arena, 2 * option_table_size + sizeof("+:"));
	bool takes_files = given->mode == MODE_MERGE || given->mode == MODE_DIFF;
	/* "+" stops at the command, whose own options follow. ":" silences getopt's messages. */
	char *letter = stpcpy(letters, takes_files ? ":" : "+:");
	size_t nr = 0;
	int code;

	for (size_t i = 0; i < option_table_size; i++) {
		const struct option_spec *spec = &option_table[i];

		if (spec->name)
			longs[nr++] = (struct option){ .name = spec->name,
						       .has_arg = !!spec->value,
						       .val = code_of(spec) };
		if (spec->letter)
			letter += sprintf(letter, "%c%s", spec->letter, spec->value ? ":" : "");
	}

	optind = 0;
	while ((code = getopt_long(argc, argv, letters, longs, NULL)) != -1) {
		int err;

		if (code == '?' || code == ':')
			return reject(given, code, argv[optind - 1]);
		err = apply(given, spec_of(code), optarg);
		if (err)
			return err;
		is_given[spec_of(code) - option_table] = true;
	}
	while (takes_files && optind < argc)
		vec_push(&given->inputs, argv[optind++]);
	given->command = optind < argc ? argv + optind : NULL;
	return 0;
}

static const char *join(struct arena *arena, int argc, char **argv)
{
	char line[MAX_COMMAND_LINE] = "lockstat";

	for (int i = 1; i < argc; i++)
		text_join(line, sizeof(line), " ", argv[i]);
	return arena_strdup(arena, line);
}

static int check_given(struct arguments *given, const bool *is_given)
{
	for (size_t i = 0; i < option_table_size; i++)
		if (is_given[i] && option_table[i].modes &&
		    !(option_table[i].modes & MODE_BIT(given->mode)))
			return fail(-EINVAL, "%s is of no use %s. Leave it out",
				    spec_title(given, &option_table[i]), modes[given->mode].phrase);
	return 0;
}

int arguments_parse(struct arguments *given, int argc, char **argv)
{
	bool *is_given;
	int err;

	*given = (struct arguments){
		.capture = { .max_stack = DEFAULT_FRAMES,
			     .stack_skip = -1,
			     .spin_sample_hz = DEFAULT_SAMPLE_HZ,
			     .max_overhead = DEFAULT_OVERHEAD },
		.fail_above = -1,
		.noise_floor = -1,
		.listen = DEFAULT_LISTEN,
	};
	given->capture.command_line = join(&given->arena, argc, argv);
	for (int mode = 0; argc > 1 && mode < NR_MODES; mode++)
		if (modes[mode].subcommand && !strcmp(argv[1], modes[mode].subcommand))
			given->mode = mode;
	if (given->mode != MODE_TRACE)
		argc--, argv++;

	is_given = arena_alloc(&given->arena, option_table_size);
	err = read_arguments(given, argc, argv, is_given);
	if (err || given->help || given->version)
		return err;
	if (given->mode == MODE_TRACE && given->inputs.nr)
		given->mode = MODE_FILE;
	if (given->command && given->mode != MODE_TRACE)
		return fail(
			-EINVAL,
			"'%s' is not an option, and no command is run %s. To trace a command with a subcommand's name, put -- first",
			given->command[0], modes[given->mode].phrase);
	return check_given(given, is_given);
}

void arguments_free(struct arguments *given)
{
	vec_free(&given->capture.pids);
	vec_free(&given->capture.tids);
	vec_free(&given->capture.names);
	vec_free(&given->capture.cpus);
	vec_free(&given->capture.cgroups);
	vec_free(&given->capture.injections);
	filter_free(&given->query.filter);
	vec_free(&given->locks);
	vec_free(&given->inputs);
	arena_free(&given->arena);
}
