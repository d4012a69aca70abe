// SPDX-License-Identifier: BSD-2-Clause
/* The data of the page's timeline. Runs lie end to end on it. */
#include <sys/param.h>

#include "base/units.h"
#include "output/columns.h"
#include "output/json_subjects.h"

#define MAX_CLASSES 6
#define MAX_MARKS   20

/* The index of @label among @classes, or their number. */
static size_t index_of(json_object *classes, const char *label)
{
	size_t nr = json_object_array_length(classes);
	json_object *wanted = js_text(label);

	for (size_t i = nr; i-- > 0;)
		if (json_object_equal(json_object_array_get_idx(classes, i), wanted))
			nr = i;
	json_object_put(wanted);
	return nr;
}

static json_object *new_classes(const struct query *query, struct profile *profile)
{
	struct result *result = query_run(query, profile);
	json_object *classes = js_array();
	char label[LABEL_SIZE];

	vec_for_each(row, &result->rows) {
		const char *name = key_label(query->by.keys[0], &row->subject, label);
		size_t nr = json_object_array_length(classes);

		if (nr < MAX_CLASSES && index_of(classes, name) == nr)
			js_append(classes, js_text(name));
	}
	result_free(result);
	return classes;
}

/*
 * "wait_ns" has an item for each of @classes, and one for the rest. A long wait is spread over the
 * intervals that it spans: @shown is the time of open waits that earlier intervals already have.
 */
static json_object *new_interval(const struct query *query, const struct profile *whole,
				 const struct interval *interval, json_object *classes,
				 uint64_t shown[MAX_CLASSES + 1])
{
	struct result *result = query_run(query, interval->part);
	json_object *object = js_object(), *waiting = js_array();
	bool is_dated = whole->runs.items[interval->run].start;
	char label[LABEL_SIZE], date[DATE_TEXT_SIZE];
	uint64_t ended[MAX_CLASSES + 1] = {}, open[MAX_CLASSES + 1] = {};

	vec_for_each(row, &result->rows) {
		size_t i = index_of(classes, key_label(query->by.keys[0], &row->subject, label));

		ended[i] += stats_own_time(&row->stats);
		open[i] += row->stats.open;
	}
	for (size_t i = 0; i <= json_object_array_length(classes); i++) {
		js_append(waiting,
			  js_number(ended[i] + open[i] - MIN(ended[i] + open[i], shown[i])));
		shown[i] = open[i];
	}
	js_put(object, "start", is_dated ? js_text(format_date(date, interval->start)) : NULL);
	js_put(object, "duration_ns", js_number(interval->part->duration));
	js_put(object, "wait_ns", waiting);
	result_free(result);
	return object;
}

/* Where the wait ends on the timeline. An unfinished one ends a moment after its last interval. */
static uint64_t end_offset(const struct profile *profile, const struct slow *slow)
{
	uint64_t end = slow->start + slow->length, passed = 0, found = 0;

	vec_for_each(interval, &profile->intervals) {
		uint64_t duration = interval->part->duration;

		if (end >= interval->start && slow->start < interval->start + duration &&
		    !strcmp(slow->subject.host ?: "", profile->runs.items[interval->run].host))
			found = passed + (end - interval->start);
		passed += duration;
	}
	return found;
}

static json_object *new_mark(const struct profile *profile, const struct slow *slow)
{
	json_object *object = js_object();
	char date[DATE_TEXT_SIZE];

	js_put(object, "start", js_text(start_text(slow, date)));
	js_put(object, "end_offset_ns", js_number(end_offset(profile, slow)));
	js_put(object, "wait_ns", js_number(slow->length));
	js_put(object, "lock", js_key(KEY_LOCK, &slow->subject));
	js_put(object, "thread", js_key(KEY_THREAD, &slow->subject));
	return object;
}

json_object *js_timeline(const struct result *result)
{
	struct profile *profile = result->profile;
	enum key key = profile->keys & KEY_BIT(KEY_CLASS) ? KEY_CLASS : KEY_TYPE;
	struct query query = { .by = KEY_LIST(key),
			       .sort = { .fields = { FIELD_WAIT_TOTAL }, .nr = 1 },
			       .filter = result->query.filter };
	json_object *object, *classes, *intervals, *marks;
	uint64_t shown[MAX_CLASSES + 1] = {};
	struct result *slowest;

	if (!profile->intervals.nr)
		return NULL;
	object = js_object();
	if (!query_fits_intervals(&query, profile))
		return object;
	classes = new_classes(&query, profile);
	intervals = js_array();
	vec_for_each(interval, &profile->intervals) {
		if (interval > profile->intervals.items && interval->run != interval[-1].run)
			memset(shown, 0, sizeof(shown));
		js_append(intervals, new_interval(&query, profile, interval, classes, shown));
	}
	query.nr_slowest = MAX_MARKS;
	slowest = query_run(&query, profile);
	marks = js_array();
	vec_for_each(slow, &slowest->slowest)
		js_append(marks, new_mark(profile, slow));
	result_free(slowest);
	js_put(object, "are_brief", js_bool(profile->intervals.are_brief));
	js_put(object, "classes", classes);
	js_put(object, "intervals", intervals);
	js_put(object, "slowest", marks);
	return object;
}
