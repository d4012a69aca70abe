// SPDX-License-Identifier: BSD-2-Clause
#include "cli/commands.h"
#include "cli/option_table.h"

static int run(struct options *options)
{
	log_set_level(LOG_WARNING + options->verbosity);
	if (options->help)
		write_help(stdout);
	else if (options->version)
		puts("lockstat " LOCKSTAT_VERSION);
	else
		return run_trace(options);
	if (!fflush(stdout))
		return 0;
	log_error("cannot write to stdout: %m");
	return EXIT_LOCKSTAT;
}

int main(int argc, char **argv)
{
	struct options options;
	int status = options_parse(&options, argc, argv) ? EXIT_LOCKSTAT : run(&options);

	options_free(&options);
	return status;
}
