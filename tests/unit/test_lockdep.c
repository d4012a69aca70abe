// SPDX-License-Identifier: BSD-2-Clause
#include "unit.h"

#include "perfdata/lockdep.h"

/* Events by letter: a acquire, t trylock, r read acquire, c contended, g acquired, - release. */
static struct event event_of(char letter, uint64_t time)
{
	struct event event = { .time = time, .lock = 0x1000, .kind = EVENT_ACQUIRE };

	if (letter == 't' || letter == 'r')
		event.value = letter == 't' ? 1 : 2;
	else if (letter == 'c')
		event.kind = EVENT_CONTENDED;
	else if (letter == 'g')
		event.kind = EVENT_ACQUIRED;
	else if (letter == '-')
		event.kind = EVENT_RELEASE;
	return event;
}

/* Lists the failure counters that were hit, and each wait as the indexes of its begin and end. */
static const char *outcome_of(const char *letters)
{
	static char outcome[256];
	struct held_locks held = {};
	size_t used = 0;

	*outcome = '\0';
	for (int i = 0; letters[i]; i++) {
		const struct event event = event_of(letters[i], i), *begin;
		enum failure failure = lockdep_check(&held, &event, &begin);

		if (failure != NR_FAILURES)
			used += sprintf(outcome + used, "%s ", failure_name(failure));
		if (begin)
			used += sprintf(outcome + used, "%d-%d ", (int)begin->time, i);
	}
	vec_free(&held);
	return outcome;
}

TEST(a_wait_lasts_from_contended_to_acquired_or_to_the_release_of_a_failure)
{
	assert_string_equal(outcome_of("ag-acg-"), "4-5 ");
	assert_string_equal(outcome_of("ac-ag-"), "1-2 ");
}

TEST(tries_readers_and_what_began_before_the_recording_are_in_order)
{
	assert_string_equal(outcome_of("t-t-"), "");
	assert_string_equal(outcome_of("rgrg--"), "");
	assert_string_equal(outcome_of("g-ag-"), "");
	assert_string_equal(outcome_of("cg-"), "0-1 ");
}

TEST(each_event_out_of_order_counts_once_and_the_next_wait_is_whole)
{
	assert_string_equal(outcome_of("agag-acg-"), "acquire 6-7 ");
	assert_string_equal(outcome_of("agg-acg-"), "acquired 5-6 ");
	assert_string_equal(outcome_of("accg-acg-"), "contended 2-3 6-7 ");
	assert_string_equal(outcome_of("ag--acg-"), "release 5-6 ");
}

RUN_TESTS(T(a_wait_lasts_from_contended_to_acquired_or_to_the_release_of_a_failure),
	  T(tries_readers_and_what_began_before_the_recording_are_in_order),
	  T(each_event_out_of_order_counts_once_and_the_next_wait_is_whole))
