// SPDX-License-Identifier: BSD-2-Clause
#include "cli/help.h"

#include <string.h>

#include "cli/option_table.h"

#define HELP_COLUMN 31
#define LINE_WIDTH  80

static const char usage[] =
	"Usage: lockstat [options] [--] [command ...]\n"
	"       lockstat -i FILE [options]       report on a saved profile or perf.data\n"
	"       lockstat diff BEFORE AFTER       compare two files\n"
	"       lockstat merge --save OUT IN...  add up files from many runs or hosts\n"
	"       lockstat top [options]           a live screen\n"
	"       lockstat serve [options]         Prometheus metrics and pprof over HTTP\n"
	"       lockstat doctor                  what this kernel and this user allow\n"
	"\n"
	"Shows which locks are waited for, where, for how long, and who holds them.\n"
	"A command is traced, along with its descendants; with -a, -C, -p, --tid or -G\n"
	"it only sets the duration. Without one, tracing lasts until -d or Ctrl-C.\n"
	"Lists split on commas or spaces, and a repeated option adds to its list.\n";

static const char examples[] =
	"\nExamples:\n"
	"  lockstat -ab sleep 10                 the whole system for 10 s, by caller\n"
	"  lockstat --explain -p 1234            are locks why that is slow?\n"
	"  lockstat -v -E 3 make -j8             the three worst stacks of a command\n"
	"  lockstat -p 1234 -d 5 -t              one process, by thread\n"
	"  lockstat -d 10 --by lock,caller       which lock, taken where\n"
	"  lockstat -p 1234 -d 5 -o              who holds that process up, and why\n"
	"  lockstat -d 1m --min-wait 1ms --hist  how long the long waits are\n"
	"  lockstat -d 10 -o --save slow.lockstat\n"
	"  lockstat -i slow.lockstat --output slow.html\n"
	"  lockstat serve --trigger 1s --save-dir stalls\n"
	"\n"
	"Exit status: the command's, or else 0; 125 if lockstat itself fails; 1 if\n"
	"diff --fail-above finds a regression.\n";

static void write_wrapped(FILE *out, const char *text, int column)
{
	if (column >= HELP_COLUMN)
		column = LINE_WIDTH;
	else
		column += fprintf(out, "%*s", HELP_COLUMN - column, "");

	while (*text) {
		int length = (int)strcspn(text, " ");

		if (column + 1 + length > LINE_WIDTH)
			column = fprintf(out, "\n%*s", HELP_COLUMN, "") - 1;
		column += fprintf(out, " %.*s", length, text);
		text += length + (text[length] == ' ');
	}
	fputc('\n', out);
}

static void write_option(FILE *out, const struct option_spec *spec)
{
	const char *mark = strstr(spec->help, CHOICES);
	char choices[CHOICES_SIZE], text[2 * CHOICES_SIZE];
	int column;

	if (spec->letter)
		column = fprintf(out, "  -%c, --%s", spec->letter, spec->name);
	else
		column = fprintf(out, "      --%s", spec->name);
	if (spec->value)
		column += fprintf(out, " %s", spec->value);
	if (mark)
		snprintf(text, sizeof(text), "%.*s%s%s", (int)(mark - spec->help), spec->help,
			 option_choices(spec, choices), mark + strlen(CHOICES));
	write_wrapped(out, mark ? text : spec->help, column);
}

void write_help(FILE *out)
{
	fputs(usage, out);
	for (size_t i = 0; i < option_table_size; i++) {
		if (option_table[i].name)
			write_option(out, &option_table[i]);
		else
			fprintf(out, "\n%s:\n", option_table[i].help);
	}
	fputs(examples, out);
}
