// SPDX-License-Identifier: BSD-2-Clause
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/option_table.h"

typedef int runner(struct options *options);

static const struct {
	const char *name;
	runner *run;
} subcommands[] = {
	{ "doctor", run_doctor },
};

static int run(runner *subcommand, struct options *options)
{
	int status = 0;

	log_set_level(LOG_WARNING + options->verbosity);
	if (options->help)
		write_help(stdout);
	else if (options->version)
		puts("lockstat " LOCKSTAT_VERSION);
	else
		status = subcommand(options);
	if (!fflush(stdout))
		return status;
	log_error("cannot write to stdout: %m. Send it elsewhere");
	return EXIT_LOCKSTAT;
}

/* Or a file that is opened later would get the messages, or the report. */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
	runner *subcommand = run_trace;
	struct options options;
	int status;

	fill_closed_streams();
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(subcommands); i++)
		if (!strcmp(argv[1], subcommands[i].name))
			subcommand = subcommands[i].run;
	if (subcommand != run_trace)
		argc--, argv++;
	status = options_parse(&options, argc, argv) ? EXIT_LOCKSTAT : run(subcommand, &options);
	options_free(&options);
	return status;
}
