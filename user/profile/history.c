// SPDX-License-Identifier: BSD-2-Clause
#include "profile/history.h"

#include "profile/merge.h"

/* In rows and names. */
#define MAX_SIZE 150000

void history_add(struct history *history, struct profile *interval)
{
	vec_push(&history->intervals, interval);
	vec_push(&history->sizes, profile_size(interval));
	history->duration += interval->duration;
	history->size += profile_size(interval);
}

void history_trim(struct history *history, size_t nr, uint64_t duration)
{
	while (history->intervals.nr > 1) {
		struct profile *oldest = history->intervals.items[0];

		if (history->intervals.nr <= nr && history->size <= MAX_SIZE &&
		    history->duration - oldest->duration < duration)
			return;
		history->duration -= oldest->duration;
		history->size -= history->sizes.items[0];
		profile_free(oldest);
		vec_shift(&history->intervals);
		vec_shift(&history->sizes);
	}
}

void history_free(struct history *history)
{
	vec_for_each(interval, &history->intervals)
		profile_free(*interval);
	vec_free(&history->intervals);
	vec_free(&history->sizes);
	*history = (struct history){};
}

struct profile *history_sum(const struct history *history, bool keeps_intervals)
{
	struct merger *merger =
		keeps_intervals ? merger_new_for_trace(UINT32_MAX) : merger_new(UINT32_MAX);

	vec_for_each(interval, &history->intervals) {
		if (keeps_intervals)
			merger_add_interval(merger, *interval);
		else
			merger_add(merger, *interval);
	}
	return merger_finish(merger);
}
