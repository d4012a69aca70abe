// SPDX-License-Identifier: BSD-2-Clause
#include "profile/reason.h"

#include "base/memory.h"

#define MAX_REASONS 32

static bool has_detail(const struct reason *reason)
{
	return reason->stack || reason->chain;
}

void reasons_add(struct reasons *reasons, const struct reason *reason)
{
	struct reason added = *reason, *smallest = &added, dropped;

	vec_for_each(known, reasons) {
		if (known->state == added.state && known->stack == added.stack &&
		    known->chain == added.chain) {
			known->time += added.time;
			return;
		}
		if (has_detail(known) && known->time < smallest->time)
			smallest = known;
	}
	if (reasons->nr < MAX_REASONS || !has_detail(&added)) {
		vec_push(reasons, added);
		return;
	}
	dropped = (struct reason){ .time = smallest->time, .state = smallest->state };
	*smallest = added;
	reasons_add(reasons, &dropped);
}

static int compare_reasons(const void *left, const void *right)
{
	const struct reason *a = left, *b = right;

	if (a->time != b->time)
		return order_of(b->time, a->time);
	return order_of(a->state, b->state);
}

void reasons_sort(struct reasons *reasons)
{
	vec_sort(reasons, compare_reasons);
}

uint64_t reasons_time(const struct reasons *reasons, enum holder_state state)
{
	uint64_t time = 0;

	vec_for_each(reason, reasons)
		if (reason->state == state)
			time += reason->time;
	return time;
}

const char *state_name(enum holder_state state)
{
	static const char *const names[NR_STATES] = { "unknown", "running",  "runnable",
						      "asleep",	 "handover", "queued" };

	return names[state % NR_STATES];
}

const char *site_kind_name(enum site_kind kind)
{
	static const char *const names[NR_SITE_KINDS] = { NULL, "taken", "released" };

	return names[kind % NR_SITE_KINDS];
}
