// SPDX-License-Identifier: BSD-2-Clause
#include "cli/commands.h"
#include "cli/report_sink.h"
#include "cli/session.h"
#include "cli/watch.h"

struct trace {
	struct options *options;
	struct report_sink sink;
	struct command child, *command; /* NULL if there is none */
	struct session session;
};

static int prepare_command(struct trace *trace, const sigset_t *mask)
{
	struct options *options = trace->options;
	int err;

	if (!options->command)
		return 0;
	err = command_prepare(&trace->child, options->command, mask,
			      (options->format->traits & FOR_MACHINES) &&
				      trace->sink.destination.is_stdout);
	if (err)
		return err;
	trace->command = &trace->child;
	if (options_trace_command(options))
		vec_push(&options->capture.pids, trace->command->pid);
	return 0;
}

static int report(struct trace *trace, struct profile *profile)
{
	if (trace->options->query.filter.lock_names.nr && profile->failures[FAILURE_DATA])
		profile_note(
			profile, NOTE_HINT,
			"[overflow] may hold other locks than those of -L, as a name needs a row for every lock. Raise -M, add -Y, or give an address");
	return report_sink_write(&trace->sink, profile);
}

static int report_interval(void *context)
{
	struct trace *trace = context;
	int err = report(trace, capture_cut(trace->session.capture));

	capture_resume(trace->session.capture);
	return err;
}

static int report_end(struct trace *trace)
{
	struct profile *profile = capture_finish(trace->session.capture);
	int err;

	watch_allow_stops(true);
	err = report(trace, profile);
	watch_allow_stops(false);
	profile_free(profile);
	return err;
}

static int trace_and_report(struct trace *trace)
{
	struct watch watching = { trace->options, trace->session.capture, trace->command,
				  report_interval, trace };
	int err, status = 0;

	if (trace->command && command_release(trace->command))
		return trace->command->status;
	err = watch(&watching) ?: report_end(trace);
	if (trace->command)
		status = watch_end_command(trace->command, &watching.stop);
	return err ? EXIT_LOCKSTAT : status;
}

int run_trace(struct options *options)
{
	struct trace trace = { .options = options };
	int status = EXIT_LOCKSTAT;
	sigset_t mask;

	if (!report_sink_open(&trace.sink, options)) {
		watch_block_signals(&mask);
		if (!prepare_command(&trace, &mask) && !session_open(&trace.session, options))
			status = trace_and_report(&trace);
	}
	if (trace.command)
		command_abandon(trace.command);
	report_sink_close(&trace.sink);
	/* Last, since detaching needs every CPU to answer, and one may be stuck on a spinlock. */
	session_close(&trace.session);
	return status;
}
