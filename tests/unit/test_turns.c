// SPDX-License-Identifier: BSD-2-Clause
/* Inferring locks and pools from the hooks' counts of turns. docs/spinning.md has the rules. */
#include <unistd.h>

#include "base/units.h"
#include "bpf/abi/turns.h"
#include "sources/source.h"
#include "unit.h"

#define START (1000 * NS_PER_SEC)

/* It is not in the table of stacks, so an inference has no effect but its record in the event log. */
#define STACK_ID 5

#define NO_CHANGE (-1)

struct rig {
	struct kernel kernel;
	struct capture_context context;
	struct turn_place *place;
	void *turns;
	FILE *log;
	uint64_t now;
};

/* Times are in ms, and the last turn is at the time of the next look. */
struct counts {
	uint32_t nr_turns, time, percent, held, nr_led;
};

static const struct counts of_a_lock = { .nr_turns = 12, .time = 100, .percent = 70, .held = 100 };

static int set_up(void **state)
{
	const struct settings settings = { .nr_budget_slots = 1, .user_locks = true };
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));
	char folder[] = "/tmp/lockstat-test-XXXXXX", path[64];
	struct hooks *hooks;

	assert_non_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/log", folder);
	rig->kernel = (struct kernel){ .nr_cpus = 1, .log = event_log_create(path) };
	rig->log = fopen(path, "re");
	unlink(path);
	rmdir(folder);
	rig->context.hooks = rig->context.naming.hooks = hooks = hooks_new(&rig->kernel, &settings);
	rig->context.naming.user_locks.hooks = hooks;
	turns_source.declare(hooks, NULL);
	hooks_allocate(hooks);
	rig->place = (struct turn_place *)hooks_table(hooks, "turn_places") + NR_TURN_PLACES - 1;
	rig->turns = turns_source.open(&rig->context);
	rig->now = START;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	turns_source.close(rig->turns);
	hooks_free(rig->context.hooks);
	event_log_free(rig->kernel.log);
	fclose(rig->log);
	free(rig);
	return 0;
}

/* Returns the enum inference that a look after @ms has logged, or NO_CHANGE. */
static int look_after(struct rig *rig, uint64_t ms)
{
	int inference = NO_CHANGE;
	char line[128];

	rig->now += ms * NS_PER_MS;
	turns_source.drain(rig->turns, rig->now);
	event_log_flush(rig->kernel.log);
	for (clearerr(rig->log); fgets(line, sizeof(line), rig->log);) {
		uint64_t value;

		if (strncmp(line, "inference", strlen("inference")) != 0)
			continue;
		value = strtoull(strrchr(line, '=') + 1, NULL, 0);
		assert_int_equal(inference, NO_CHANGE);
		assert_int_equal((uint32_t)value, STACK_ID);
		inference = (int)(value >> 32);
	}
	return inference;
}

static int look_at(struct rig *rig, struct counts evidence)
{
	uint64_t next_look = rig->now + NS_PER_SEC;

	*rig->place = (struct turn_place){ .place = 1,
					   .stack = STACK_ID,
					   .nr_turns = evidence.nr_turns,
					   .nr_led = evidence.nr_led,
					   .first_turn = next_look - evidence.time * NS_PER_MS,
					   .last_turn = next_look,
					   .slept = 100 * NS_PER_MS,
					   .for_turns = evidence.percent * NS_PER_MS,
					   .held = evidence.held * NS_PER_MS };
	return look_after(rig, 1000);
}

TEST(enough_turns_make_a_place_a_lock_and_several_holders_make_it_a_pool)
{
	const struct {
		struct counts evidence;
		int inference;
	} cases[] = {
		{ { 12, 100, 70, 100, 0 }, IS_LOCK },  { { 11, 100, 70, 100, 0 }, NO_CHANGE },
		{ { 12, 99, 70, 100, 0 }, NO_CHANGE }, { { 12, 100, 69, 100, 0 }, NO_CHANGE },
		{ { 12, 200, 70, 259, 0 }, IS_LOCK },  { { 12, 200, 70, 261, 0 }, IS_POOL },
		{ { 12, 100, 70, 100, 6 }, IS_LOCK },  { { 12, 100, 70, 100, 7 }, IS_LED },
		{ { 12, 100, 70, 200, 7 }, IS_POOL },
	};
	struct rig *rig = *state;

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		assert_int_equal(look_at(rig, cases[n].evidence), cases[n].inference);
		turns_source.resume(rig->turns, true);
	}
}

TEST(an_inference_lasts_until_the_share_of_turns_has_halved)
{
	const struct {
		uint32_t percent;
		int inference;
	} steps[] = { { 70, IS_LOCK },
		      { 36, NO_CHANGE },
		      { 34, IS_NO_LOCK },
		      { 69, NO_CHANGE },
		      { 70, IS_LOCK } };
	struct counts evidence = of_a_lock;
	struct rig *rig = *state;

	for (size_t n = 0; n < ARRAY_SIZE(steps); n++) {
		evidence.percent = steps[n].percent;
		assert_int_equal(look_at(rig, evidence), steps[n].inference);
		turns_source.resume(rig->turns, false);
	}
}

TEST(a_pause_of_a_quarter_second_and_four_holds_ends_it_and_clears_the_evidence)
{
	const struct {
		uint32_t hold, pause;
	} cases[] = { { 10, 250 }, { 100, 400 } };
	struct rig *rig = *state;

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		uint32_t time = 12 * cases[n].hold;

		assert_int_equal(look_at(rig, (struct counts){ 12, time, 70, time, 0 }), IS_LOCK);
		assert_int_equal(look_after(rig, cases[n].pause), NO_CHANGE);
		assert_int_equal(look_after(rig, 20), IS_NO_LOCK);
		assert_memory_equal(rig->place,
				    (&(struct turn_place){ .place = 1, .stack = STACK_ID }),
				    sizeof(*rig->place));
	}
}

TEST(a_pause_clears_enough_turns_that_have_proved_nothing_but_lets_a_few_add_up)
{
	struct rig *rig = *state;

	for (uint32_t nr_turns = 11; nr_turns <= 12; nr_turns++) {
		assert_int_equal(look_at(rig, (struct counts){ nr_turns, 100, 10, 0, 0 }),
				 NO_CHANGE);
		assert_int_equal(look_after(rig, 300), NO_CHANGE);
		assert_int_equal(rig->place->nr_turns, nr_turns < 12 ? nr_turns : 0);
	}
}

TEST(a_place_that_another_has_evicted_is_no_longer_a_lock)
{
	struct rig *rig = *state;

	assert_int_equal(look_at(rig, of_a_lock), IS_LOCK);
	*rig->place = (struct turn_place){ .place = 2, .stack = STACK_ID + 1 };
	assert_int_equal(look_after(rig, 20), IS_NO_LOCK);
	assert_int_equal(look_after(rig, 20), NO_CHANGE);
}

#undef T
#define T(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(T(enough_turns_make_a_place_a_lock_and_several_holders_make_it_a_pool),
	  T(an_inference_lasts_until_the_share_of_turns_has_halved),
	  T(a_pause_of_a_quarter_second_and_four_holds_ends_it_and_clears_the_evidence),
	  T(a_pause_clears_enough_turns_that_have_proved_nothing_but_lets_a_few_add_up),
	  T(a_place_that_another_has_evicted_is_no_longer_a_lock))
