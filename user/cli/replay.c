// SPDX-License-Identifier: BSD-2-Clause
/* A trace whose events come from an event log. It feeds a live trace's sinks, on one thread. */
#include "capture/replay.h"

#include <errno.h>

#include "cli/commands.h"
#include "cli/recorder/recorder.h"
#include "cli/report_sink.h"
#include "output/metrics.h"
#include "profile/merge.h"

struct sinks {
	const struct options *options;
	struct report_sink report;
	struct recorder *recorder; /* NULL without --trigger */
};

static int deliver(void *context, struct profile *profile)
{
	struct sinks *sinks = context;
	const struct options *options = sinks->options;
	int err = 0;

	if (sinks->recorder)
		err = recorder_add(sinks->recorder, profile_copy(profile));
	if (!err && options->interval && options->given->save)
		err = report_sink_keep(&sinks->report, profile_copy(profile));
	if (!err)
		err = report_sink_write(&sinks->report, &options->query, profile);
	profile_free(profile);
	return err;
}

static int open_recorder(struct sinks *sinks)
{
	const struct options *options = sinks->options;

	sinks->recorder = recorder_new(options->given->trigger, options->given->save_dir,
				       &options->query.filter);
	if (!sinks->recorder)
		return -EINVAL;
	if (sinks->report.report.metrics)
		metrics_show_stalls(sinks->report.report.metrics, recorder_counts(sinks->recorder));
	return 0;
}

int run_replay(const struct options *options)
{
	struct sinks sinks = { .options = options };
	int err = report_sink_open(&sinks.report, options);

	if (!err && options->given->trigger)
		err = open_recorder(&sinks);
	if (!err)
		err = replay_log(&options->capture, options->needed_keys, deliver, &sinks);
	report_sink_close(&sinks.report);
	recorder_free(sinks.recorder);
	return err ? EXIT_LOCKSTAT : 0;
}
