// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/activity_sites.h"

#include <sys/param.h>

#include "profile/user_caller.h"

static int compare_rows(const void *a, const void *b)
{
	return order_of((*(const struct row *const *)b)->stats.total,
			(*(const struct row *const *)a)->stats.total);
}

/* Identifies a site: the application's function, its frame if unnamed, or its module if generated. */
static uintptr_t site_of(const struct stack *stack)
{
	const struct frame *frame;

	if (!stack)
		return 0;
	frame = stack->frames[find_own_place(stack).frame];
	if (frame_is_generated(frame))
		return (uintptr_t)frame->module;
	return frame->function ? (uintptr_t)frame->function : (uintptr_t)frame;
}

void activity_sites_gather(struct activity_sites *sites, const struct result *result)
{
	struct filter any_service = result->query.filter;
	struct map indexes = {}, threads = {};
	vec(const struct row *) rows = {};

	/* What is unseen in unknown threads may be of any service. */
	any_service.service = NULL;
	for_each_row_in(row, &result->profile->rows, VIEW_ACTIVITIES)
		if (thread_is_wanted(row->subject.process ? &result->query.filter : &any_service,
				     row->subject.thread, row->subject.process,
				     row->subject.cgroup))
			vec_push(&rows, row);
	vec_sort(&rows, compare_rows);
	vec_for_each(row, &rows) {
		const struct subject *subject = &(*row)->subject;
		void **index = map_at_pair(&indexes, site_of(subject->stack),
					   (uintptr_t)subject->activity);
		struct activity_site *site;
		void **is_counted;

		if (!*index) {
			vec_push(sites, (struct activity_site){ .stack = subject->stack,
								.process = subject->process,
								.activity = subject->activity });
			*index = (void *)sites->nr;
		}
		site = &sites->items[(size_t)*index - 1];
		is_counted = map_at_pair(&threads, (uintptr_t)*index, (uintptr_t)subject->thread);
		site->threads += subject->thread && !*is_counted;
		site->time += (*row)->stats.total;
		site->has_other_processes |= subject->process != site->process;
		*is_counted = site;
	}
	vec_free(&rows);
	map_free(&indexes);
	map_free(&threads);
}

void activity_sites_add(struct activity_sites *sites, const struct activity_site *site)
{
	vec_for_each(known, sites) {
		if (known->activity == site->activity &&
		    site_of(known->stack) == site_of(site->stack)) {
			known->threads = MAX(known->threads, site->threads);
			known->time += site->time;
			return;
		}
	}
	vec_push(sites, *site);
}

void activity_sites_clear(struct activity_sites *sites, const struct stack *stack,
			  const struct activity *activity)
{
	vec_for_each(site, sites) {
		struct activity_site idle = *site;

		if (site->activity != activity || site_of(site->stack) != site_of(stack))
			continue;
		*site = sites->items[--sites->nr];
		idle.activity = &activity_idle;
		activity_sites_add(sites, &idle);
		return;
	}
}

static int compare_sites(const void *a, const void *b)
{
	return order_of(((const struct activity_site *)b)->time,
			((const struct activity_site *)a)->time);
}

void activity_sites_sort(struct activity_sites *sites)
{
	vec_sort(sites, compare_sites);
}

struct activity_site *activity_sites_find(const struct activity_sites *sites,
					  const struct activity *activity)
{
	vec_for_each(site, sites)
		if (site->activity == activity)
			return site;
	return NULL;
}

struct activity_sites activity_sites_total(const struct activity_sites *sites)
{
	struct activity_sites totals = {};

	vec_for_each(site, sites) {
		struct activity_site *total = activity_sites_find(&totals, site->activity);

		if (!total) {
			vec_push(&totals, *site);
			continue;
		}
		total->time += site->time;
		total->has_other_processes |=
			site->has_other_processes || site->process != total->process;
	}
	activity_sites_sort(&totals);
	return totals;
}
