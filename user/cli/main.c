// SPDX-License-Identifier: BSD-2-Clause
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/parse.h"

typedef int runner(const struct options *options);

static runner *const runners[NR_MODES] = {
	[MODE_TRACE] = run_trace,   [MODE_FILE] = run_report, [MODE_MERGE] = run_report,
	[MODE_DIFF] = run_diff,	    [MODE_TOP] = run_top,     [MODE_SERVE] = run_serve,
	[MODE_DOCTOR] = run_doctor,
};

static int run(const struct arguments *given)
{
	struct options options;
	int status = 0;

	log_set_level(LOG_WARNING + given->verbosity);
	if (given->help)
		write_help(stdout);
	else if (given->version)
		puts("lockstat " LOCKSTAT_VERSION);
	else if (options_derive(given, &options))
		status = EXIT_LOCKSTAT;
	else if (given->capture.debug.replay_path)
		status = run_replay(&options);
	else
		status = runners[given->mode](&options);
	if (!fflush(stdout))
		return status;
	error_raise(-errno, "cannot write to stdout: %m. Send it elsewhere");
	return EXIT_LOCKSTAT;
}

/* Otherwise a file opened later could become fd 1 or 2, and receive the report or the messages. */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
	struct arguments given;
	int status;

	fill_closed_streams();
	status = arguments_parse(&given, argc, argv) ? EXIT_LOCKSTAT : run(&given);
	errors_print(LOG_ERROR);
	arguments_free(&given);
	return status;
}
