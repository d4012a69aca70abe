// SPDX-License-Identifier: BSD-2-Clause
#include "cli/recorder/recorder.h"

#include <limits.h>
#include <malloc.h>
#include <sys/param.h>

#include "analysis/stall.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/recorder/folder.h"
#include "profile/history.h"

#define TIME_BEFORE (60 * NS_PER_SEC)

struct recorder {
	const char *folder;
	struct history history;
	struct stall_finder finder;
	bool has_stall;	   /* a stall was found, and is not yet saved */
	bool has_deadlock; /* in the last interval */
	uint64_t time_after;
	struct stall_counts counts;
};

struct recorder *recorder_new(uint64_t trigger, const char *folder, const struct filter *filter)
{
	struct recorder *recorder;

	if (folder_prepare(folder))
		return NULL;
	recorder = xcalloc(1, sizeof(*recorder));
	recorder->folder = folder;
	recorder->finder = (struct stall_finder){ .trigger = trigger, .filter = filter };
	return recorder;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	history_free(&recorder->history);
	stall_finder_free(&recorder->finder);
	free(recorder);
}

static void save(struct recorder *recorder)
{
	struct profile *sum = history_sum(&recorder->history, true);
	char text[STALL_TEXT_SIZE], path[PATH_MAX];

	profile_close_waits(sum);
	sum->is_interval = false;
	stall_text(&sum->stall.wait, text);
	if (rows_count(&sum->rows, VIEW_DEADLOCKS))
		text_join(text, sizeof(text), ". ", "A deadlock was found");
	if (folder_save(recorder->folder, sum, path)) {
		log_error("stall: %s. It is not saved, and tracing goes on: %s", text,
			  error_take().message);
		recorder->counts.unsaved++;
	} else {
		log_error("stall: %s. Saved as %s", text, path);
		recorder->counts.saved++;
	}
	profile_free(sum);
	malloc_trim(0);
	recorder->has_stall = false;
}

int recorder_add(void *self, struct profile *interval)
{
	/* An interval can end slightly early, which must not delay the save by a whole interval. */
	uint64_t slack = MIN(interval->duration, NS_PER_SEC) / 2;
	bool has_deadlock = rows_count(&interval->rows, VIEW_DEADLOCKS);
	struct recorder *recorder = self;

	/* A profile lists only the deadlocks at its end, so save now if one has just cleared. */
	if (recorder->has_stall && recorder->has_deadlock && !has_deadlock)
		save(recorder);
	recorder->has_deadlock = has_deadlock;
	recorder->time_after += interval->duration;
	if (stall_finder_follow(&recorder->finder, interval, !recorder->has_stall)) {
		recorder->has_stall = true;
		recorder->time_after = 0;
	}
	history_add(&recorder->history, interval);
	if (recorder->has_stall &&
	    (recorder->time_after + slack >= TIME_AFTER_STALL || !interval->is_interval))
		save(recorder);
	if (!recorder->has_stall)
		history_trim(&recorder->history, SIZE_MAX, TIME_BEFORE);
	return 0;
}

const struct stall_counts *recorder_counts(const struct recorder *recorder)
{
	return &recorder->counts;
}
