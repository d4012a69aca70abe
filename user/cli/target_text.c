// SPDX-License-Identifier: BSD-2-Clause
#include "cli/target_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define MAX_SHOWN_COMMAND 50
#define NEEDS_QUOTES	  " \t\n\"'\\$`*?[]{}()<>|&;#~!"

/* Truncates what does not fit, which is_cut() detects. */
static void add_text(char text[TARGET_TEXT_SIZE], const char *more)
{
	text_join(text, TARGET_TEXT_SIZE, "", more);
}

static bool is_cut(const char text[TARGET_TEXT_SIZE])
{
	return strlen(text) == TARGET_TEXT_SIZE - 1;
}

static void add_word(char text[TARGET_TEXT_SIZE], const char *before, const char *word)
{
	const char *quote = !*word || strpbrk(word, NEEDS_QUOTES) ? "'" : "";

	add_text(text, before);
	add_text(text, quote);
	for (; *word; word++)
		add_text(text, *word == '\'' ? "'\"'\"'" : (char[]){ *word, '\0' });
	add_text(text, quote);
	add_text(text, " ");
}

static void add_numbers(char text[TARGET_TEXT_SIZE], const char *option,
			const struct number_list *numbers)
{
	char number[24];

	vec_for_each(each, numbers) {
		snprintf(number, sizeof(number), "%" PRIu64, *each);
		add_text(text, each == numbers->items ? option : ",");
		add_text(text, number);
	}
	add_text(text, numbers->nr ? " " : "");
}

static void add_duration(char text[TARGET_TEXT_SIZE], uint64_t duration)
{
	char seconds[32];

	snprintf(seconds, sizeof(seconds), "%.9g", (double)duration / NS_PER_SEC);
	add_word(text, "-d ", seconds);
}

/* Returns a placeholder if the input has no name by which it could be read again. */
static const char *input_name(const struct arguments *given)
{
	const char *name =
		given->mode == MODE_MERGE ? given->save : given->inputs.items[given->inputs.nr - 1];

	return name && strcmp(name, "-") != 0 ? name : "FILE";
}

struct target_text target_text_of(const struct arguments *given, char options[TARGET_TEXT_SIZE],
				  char command[TARGET_TEXT_SIZE])
{
	const struct capture_config *capture = &given->capture;
	bool is_file = given->inputs.nr, is_sum = given->mode == MODE_MERGE;
	struct target_text text = { .is_file = is_file };

	*options = *command = '\0';
	if (is_file)
		add_word(options, "-i ", input_name(given));
	/* The file that merge saves has only that time range already. */
	if (given->from_text && !is_sum)
		add_word(options, "--from ", given->from_text);
	if (given->to_text && !is_sum)
		add_word(options, "--to ", given->to_text);
	if (given->all_cpus && !is_file)
		add_word(options, "", "-a");
	add_numbers(options, "-p ", &capture->pids);
	vec_for_each(name, &capture->names)
		add_word(options, "-p ", *name);
	if (!is_file && (capture->pids.nr || capture->names.nr))
		add_word(options, "", "--children");
	add_numbers(options, "--tid ", &capture->tids);
	vec_for_each(cgroup, &capture->cgroups)
		add_word(options, "-G ", *cgroup);
	if (!is_file && (given->duration || !given->command))
		add_duration(options, given->duration ?: EXPLAIN_DURATION);
	for (char **word = given->command; word && *word; word++)
		add_word(command, "", *word);
	if (*command) {
		command[strlen(command) - 1] = '\0';
		text.command = strlen(command) > MAX_SHOWN_COMMAND ? "COMMAND" : command;
	}
	text.options = is_cut(options) ? "TARGET " : options;
	return text;
}
