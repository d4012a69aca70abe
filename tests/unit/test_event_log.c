// SPDX-License-Identifier: BSD-2-Clause
/* A replay reads each fact as the trace has read it. */
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "eventlog/event_log.h"

#define NR_STEPS    20
#define NR_READINGS 12

/* A few ids and values, so that facts repeat, change within a step, and return to 0. */
static void read_facts(struct event_log *log, uint64_t *seed)
{
	for (int i = 0; i < NR_READINGS; i++) {
		uint64_t id = next_random(seed) % 3, value = next_random(seed) % 3;
		uint64_t live = event_log_is_replayed(log) ? 99 : value;

		assert_int_equal(event_log_number(log, RECORD_FIRST_RUN, id, live), value);
	}
}

TEST(also_if_it_changes_within_a_step)
{
	char folder[] = "/tmp/lockstat-test-XXXXXX", path[sizeof(folder) + 4];
	struct event_log *log;
	union record record;
	uint64_t seed = 1;

	assert_non_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/log", folder);
	log = event_log_create(path);
	for (int step = 0; step < NR_STEPS; step++) {
		read_facts(log, &seed);
		event_log_write(log, RECORD_DRAIN, &(struct logged_step){});
	}
	event_log_free(log);

	log = event_log_open(path);
	unlink(path);
	rmdir(folder);
	seed = 1;
	for (int step = 0; step < NR_STEPS; step++) {
		assert_int_equal(event_log_next(log, &record), RECORD_DRAIN);
		read_facts(log, &seed);
	}
	event_log_free(log);
}

RUN_TESTS(T(also_if_it_changes_within_a_step))
