// SPDX-License-Identifier: BSD-2-Clause
/* Tracing into one report, or with -I into a report for each interval. */
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "cli/watch.h"
#include "symbols/debuginfod.h"
#include "symbols/user/late_names.h"

struct trace {
	const struct options *options;
	struct report_sink sink;
	struct command child;
	struct command *command; /* &child, or NULL if there is no command */
	struct session session;
};

static int prepare_command(struct trace *trace, const sigset_t *mask)
{
	const struct options *options = trace->options;
	bool stdout_to_stderr =
		(options->format->traits & FOR_MACHINES) && trace->sink.destination.is_stdout;
	int err;

	if (!options->given->command)
		return 0;
	err = command_prepare(&trace->child, options->given->command, mask, stdout_to_stderr);
	trace->command = err ? NULL : &trace->child;
	return err;
}

static int end_command(struct trace *trace, const siginfo_t *stop)
{
	return trace->command ? watch_end_command(trace->command, stop) : 0;
}

/* Puts the total wait in proportion to the duration. An empty report has a warning instead. */
static void write_closing_line(const struct options *options, const struct profile *profile)
{
	char duration[TIME_TEXT_SIZE], time[TIME_TEXT_SIZE];
	uint64_t waited = 0;

	if (options->capture.budget || options->report.quiet ||
	    !rows_count(&profile->rows, VIEW_WAITS) || !text_is_terminal(STDERR_FILENO))
		return;
	for_each_row_in(row, &profile->rows, VIEW_WAITS)
		waited += stats_own_time(&row->stats);
	fprintf(stderr,
		"\nIn %s, waits took %s: %.2f CPUs' worth. --explain also looks at user-space locks and other waits.\n",
		format_time_short(duration, profile->duration), format_time_short(time, waited),
		profile_rate(profile, waited) / NS_PER_SEC);
}

static int report_once(struct trace *trace)
{
	struct session *session = &trace->session;
	siginfo_t stop = watch(session, trace->command, NULL);
	struct profile *profile;
	int err, status;

	collector_stop(session->collector);
	profile = interval_queue_take(session->queue);
	signals_allow(true);
	if (debuginfod_is_set_up())
		add_late_names(profile, trace->options->capture.with_lines);
	err = report_sink_write(&trace->sink, &session->query, profile);
	signals_allow(false);
	if (!err)
		write_closing_line(trace->options, profile);
	profile_free(profile);
	status = end_command(trace, &stop);
	return err ? EXIT_LOCKSTAT : status;
}

static int report_intervals(struct trace *trace)
{
	struct interval_writer *writer = interval_writer_start(&trace->session, &trace->sink);
	siginfo_t stop = writer ? watch(&trace->session, trace->command, writer) : (siginfo_t){};
	int err = session_stop(&trace->session);
	int status = end_command(trace, &stop);

	if (!writer || interval_writer_finish(writer, stop.si_signo) || err)
		return EXIT_LOCKSTAT;
	return status;
}

static int trace_and_report(struct trace *trace)
{
	const struct options *options = trace->options;
	struct session *session = &trace->session;
	sigset_t mask;

	signals_block(&mask);
	if (prepare_command(trace, &mask) ||
	    session_open(session, options, options->traces_command ? trace->child.pid : 0))
		return EXIT_LOCKSTAT;
	if (options->interval && options->given->save &&
	    session_add_sink(session, report_sink_keep, &trace->sink))
		return EXIT_LOCKSTAT;
	if (session_collect(session))
		return EXIT_LOCKSTAT;
	if (session->recorder && trace->sink.report.metrics)
		metrics_show_stalls(trace->sink.report.metrics, recorder_counts(session->recorder));
	if (trace->command && command_release(trace->command))
		return trace->command->status;
	return options->interval ? report_intervals(trace) : report_once(trace);
}

int run_trace(const struct options *options)
{
	struct trace trace = { .options = options };
	int status = EXIT_LOCKSTAT;

	if (!report_sink_open(&trace.sink, options))
		status = trace_and_report(&trace);
	if (trace.command)
		command_abandon(trace.command);
	session_stop(&trace.session);
	report_sink_close(&trace.sink);
	/* Do this last: detaching waits for every CPU, and one may be stuck on a spinlock. */
	session_close(&trace.session);
	return status;
}
