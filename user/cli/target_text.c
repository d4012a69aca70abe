// SPDX-License-Identifier: BSD-2-Clause
#include "cli/target_text.h"

#include "base/text.h"

#define MAX_SHOWN_COMMAND 50
#define NEEDS_QUOTES	  " \t\n\"'\\$`*?[]{}()<>|&;#~!"

static void add_word(char text[TARGET_TEXT_SIZE], const char *before, const char *word)
{
	size_t length = strlen(text);

	snprintf(text + length, TARGET_TEXT_SIZE - length,
		 strpbrk(word, NEEDS_QUOTES) ? "%s'%s' " : "%s%s ", before,
		 strchr(word, '\'') ? "..." : word);
}

static void add_numbers(char text[TARGET_TEXT_SIZE], const char *option,
			const struct number_list *numbers)
{
	char list[TARGET_TEXT_SIZE / 2] = "", number[24];

	vec_for_each(each, numbers) {
		snprintf(number, sizeof(number), "%" PRIu64, *each);
		if (strlen(list) + sizeof(number) < sizeof(list))
			text_join(list, sizeof(list), ",", number);
	}
	if (*list)
		add_word(text, option, list);
}

struct target_text target_text_of(const struct arguments *given, char options[TARGET_TEXT_SIZE],
				  char command[TARGET_TEXT_SIZE])
{
	const struct capture_config *capture = &given->capture;
	bool is_file = given->inputs.nr;

	*options = *command = '\0';
	if (is_file)
		add_word(options, "-i ",
			 given->mode == MODE_MERGE ? given->save ?: "FILE" :
						     given->inputs.items[given->inputs.nr - 1]);
	if (given->from_text)
		add_word(options, "--from ", given->from_text);
	if (given->to_text)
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
	if (!is_file && !given->command)
		add_word(options, "-d ", "10");
	for (char **word = given->command; word && *word; word++)
		add_word(command, "", *word);
	if (*command)
		command[strlen(command) - 1] = '\0';
	return (struct target_text){ options,
				     !*command				 ? NULL :
				     strlen(command) > MAX_SHOWN_COMMAND ? "COMMAND" :
									   command,
				     is_file };
}
