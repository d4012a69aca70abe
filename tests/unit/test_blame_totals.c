// SPDX-License-Identifier: BSD-2-Clause
/* From the shares of single waits to a profile's rows of blame. */
#include "blame/totals.h"
#include "bpf/abi/throttle.h"
#include "unit.h"

#define SHIFT	 10 /* of the sampling period */
#define PERIOD	 (1 << SHIFT)
#define START	 1000000
#define ROW	 1
#define UNKNOWN	 0
#define HANDOVER (-1)
#define PROCESS	 100 /* the rows up to this id are its threads */

#define LOCKER(n)                                    \
	[n] = { .id = (n),                           \
		.is_named = true,                    \
		.thread = { .id = (n), .pid = (n) }, \
		.process = { .id = 50, .pid = 50 } }
static const struct locker lockers[] = { LOCKER(1), LOCKER(2), LOCKER(3) };
#define BY(n) .holder = &lockers[n]

struct rig {
	struct profile *profile;
	struct blame_totals *totals;
};

/* Ids above 2 have no stack. */
static const struct stack *stack_named(void *profile, uint32_t id, enum site_kind kind)
{
	return id > 2 ? NULL : STACK(profile, id == 1 ? "one" : "two");
}

static const struct lock *lock_named(void *profile, uint64_t address, uint8_t type)
{
	return address ? profile_lock(profile, &(struct lock){ .address = address }) : NULL;
}

static struct subject row_named(void *profile, uint32_t id)
{
	const struct task_name thread = { .id = id, .pid = (int)id };
	const struct task_name process = { .id = PROCESS, .pid = PROCESS };

	return (struct subject){ .thread = task_of_name(profile, &thread),
				 .process = task_of_name(profile, &process) };
}

static struct blame_totals *totals_new(struct profile *profile)
{
	const struct blame_names names = { .context = profile,
					   .task = task_of_name,
					   .cgroup = no_cgroup,
					   .stack = stack_named,
					   .lock = lock_named,
					   .row = row_named };

	return blame_totals_new(profile, &names, 4);
}

static int set_up(void **state)
{
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));

	rig->profile =
		profile_new(KEY_BIT(KEY_HOLDER) | KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS));
	rig->profile->slowest.limit = 4;
	rig->totals = totals_new(rig->profile);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	blame_totals_free(rig->totals);
	profile_free(rig->profile);
	free(rig);
	return 0;
}

/* The wait is as long as its shares. */
static void add(struct rig *rig, struct holder_event *end, struct share *items, size_t nr)
{
	const struct shares shares = { .items = items, .nr = nr };

	end->row = end->row ?: ROW;
	end->start = end->start ?: START;
	end->time = end->start + shares_time(&shares);
	blame_totals_add(rig->totals, end, &shares, &(struct holds_list){});
}

#define END(...) (&(struct holder_event){ __VA_ARGS__ })
#define SAMPLED	 .period_shift = SHIFT
#define ADD(end, ...)                                  \
	add(rig, end, (struct share[]){ __VA_ARGS__ }, \
	    sizeof((struct share[]){ __VA_ARGS__ }) / sizeof(struct share))

#define SUMS(...) (&(struct stats){ __VA_ARGS__ })

static void close_row(struct rig *rig, uint32_t row, const struct stats *sums)
{
	const struct subject subject = row_named(rig->profile, row);

	blame_totals_close_row(rig->totals, row, &subject, sums, false);
}

static int pid_of(const struct holder *holder)
{
	if (!holder)
		return UNKNOWN;
	return holder_is_handover(holder) ? HANDOVER : holder->thread->pid;
}

/* The only row of that holder. */
static const struct row *blame_on(const struct rig *rig, int pid)
{
	const struct row *found = NULL;

	vec_for_each(row, &rig->profile->blame) {
		if (pid_of(row->subject.holder) != pid)
			continue;
		assert_null(found);
		found = row;
	}
	assert_non_null(found);
	return found;
}

static void check_stats(const struct stats *found, const struct stats *wanted)
{
	uint64_t time = 0;

	assert_int_equal(found->count, wanted->count);
	assert_int_equal(found->total, wanted->total);
	assert_int_equal(found->min, wanted->min);
	assert_int_equal(found->max, wanted->max);
	assert_int_equal(found->failed, wanted->failed);
	assert_int_equal(found->unfinished, wanted->unfinished);
	assert_int_equal(found->open, wanted->open);
	assert_int_equal(found->observed, wanted->observed);
	assert_int_equal(found->estimated, wanted->estimated);
	vec_for_each(reason, &found->reasons)
		time += reason->time;
	assert_int_equal(time, wanted->total + wanted->open);
}

#define assert_blame(pid, ...) check_stats(&blame_on(rig, pid)->stats, SUMS(__VA_ARGS__))

TEST(a_wait_has_one_part_for_each_holder_and_for_the_handover)
{
	struct rig *rig = *state;

	ADD(END(), { .time = 1, .observed = true }, { .time = 2, .state = STATE_HANDOVER },
	    { BY(1), .time = 40, .observed = true }, { BY(1), .time = 80, .estimated = true },
	    { BY(1), .time = 160, .observed = true, .estimated = true }, { BY(2), .time = 5 });
	ADD(END(.flags = END_FAILED | END_ESTIMATED), { BY(2), .time = 700 });
	ADD(END(.flags = END_FAILED | END_UNFINISHED, SAMPLED), { BY(3), .time = 30 });
	ADD(END(.flags = END_FAILED | END_UNFINISHED | END_STILL_OPEN), { BY(3), .time = 9 });
	close_row(rig, ROW, SUMS(.count = 3, .total = 288 + 700 + 30));
	assert_blame(UNKNOWN, .count = 1, .total = 1, .min = 1, .max = 1);
	assert_blame(HANDOVER, .count = 1, .total = 2, .min = 2, .max = 2);
	assert_blame(1, .count = 1, .total = 280, .min = 280, .max = 280, .observed = 200,
		     .estimated = 240);
	assert_blame(2, .count = 2, .total = 705, .min = 5, .max = 700, .failed = 1,
		     .estimated = 700);
	assert_blame(3, .count = 1, .total = 30, .min = 30, .max = 30, .unfinished = 2, .open = 9);
}

TEST(the_percentiles_are_those_of_the_parts)
{
	struct rig *rig = *state;

	ADD(END(), { BY(1), .time = 20 });
	ADD(END(), { BY(1), .time = 1000 }, { BY(2), .time = 90000 });
	ADD(END(), { BY(1), .time = 50000 });
	close_row(rig, ROW, SUMS(.count = 3, .total = 141020));
	assert_in_range(stats_percentile(&blame_on(rig, 1)->stats, 50), 800, 1250);
}

TEST(a_holder_has_a_row_for_each_site_and_kind_of_site)
{
	struct rig *rig = *state;
	const struct {
		const struct stack *site;
		uint32_t kind;
	} wanted[] = { { STACK(rig->profile, "one"), SITE_TAKEN },
		       { STACK(rig->profile, "two"), SITE_TAKEN },
		       { STACK(rig->profile, "two"), SITE_RELEASED },
		       { NULL, SITE_UNKNOWN } };

	ADD(END(), { BY(1), .time = 1, .site = 1, .site_kind = SITE_TAKEN },
	    { BY(1), .time = 2, .site = 2, .site_kind = SITE_TAKEN },
	    { BY(1), .time = 3, .site = 2, .site_kind = SITE_RELEASED },
	    { BY(1), .time = 4, .site = 3, .site_kind = SITE_RELEASED });
	close_row(rig, ROW, SUMS(.count = 1, .total = 10));
	assert_int_equal(rig->profile->blame.nr, ARRAY_SIZE(wanted));
	vec_for_each(row, &rig->profile->blame) {
		assert_ptr_equal(row->subject.holder->site, wanted[row->stats.total - 1].site);
		assert_int_equal(row->subject.holder->site_kind, wanted[row->stats.total - 1].kind);
	}
}

TEST(a_holder_without_a_name_is_unknown_unless_it_is_a_context_of_a_cpu)
{
	const struct locker nameless = { .id = 7 }, idle = { .id = locker_id(0, 3, CONTEXT_TASK) },
			    interrupt = { .id = locker_id(7, 3, CONTEXT_IRQ) };
	struct rig *rig = *state;
	const struct row *rows;

	ADD(END(), { .holder = &nameless, .time = 1 }, { .holder = &idle, .time = 2 },
	    { .holder = &interrupt, .time = 3 });
	close_row(rig, ROW, SUMS(.count = 1, .total = 6));
	rows = rig->profile->blame.items;
	assert_int_equal(rig->profile->blame.nr, 3);
	assert_null(rows[0].subject.holder);
	assert_int_equal(rows[1].subject.holder->context, CONTEXT_TASK);
	assert_int_equal(rows[1].subject.holder->thread->pid, 0);
	assert_int_equal(rows[2].subject.holder->context, CONTEXT_IRQ);
	assert_null(rows[2].subject.holder->thread);
}

TEST(a_chain_begins_with_the_queued_writer_and_ends_before_a_lock_without_a_name)
{
	const struct step nameless = { BY(1) };
	const struct step step = { BY(3),      .next = &nameless,  .lock = 0x20,
				   .stack = 2, .type = WAIT_MUTEX, .state = STATE_ASLEEP };
	struct rig *rig = *state;
	const struct link *link;

	ADD(END(.lock = 0x10), { BY(1), .time = 5, .queued_writer = &lockers[2], .chain = &step });
	close_row(rig, ROW, SUMS(.count = 1, .total = 5));
	link = blame_on(rig, 1)->stats.reasons.items->chain;
	assert_true(link->lock->address == 0x10 && link->type == WAIT_RWSEM_WRITE);
	assert_true(pid_of(link->holder) == 2 && link->state == STATE_QUEUED && link->observed);
	link = link->next;
	assert_true(link->lock->address == 0x20 && link->type == WAIT_MUTEX);
	assert_true(pid_of(link->holder) == 3 && link->state == STATE_ASLEEP && !link->observed);
	assert_ptr_equal(link->stack, STACK(rig->profile, "two"));
	assert_null(link->next);
}

TEST(waits_without_events_go_to_the_unknown_holder_with_their_average_length)
{
	struct rig *rig = *state;

	ADD(END(.overlap = 30), { BY(1), .time = 100 });
	ADD(END(.flags = END_NESTED), { BY(2), .time = 30 });
	close_row(rig, ROW, SUMS(.count = 2 + 4, .total = 130 + 220, .overlap = 30 + 20));
	assert_int_equal(rig->profile->blame.nr, 2);
	assert_blame(1, .count = 1, .total = 100, .min = 100, .max = 100);
	assert_blame(UNKNOWN, .count = 4, .total = 200, .min = 50, .max = 50);
}

TEST(all_blame_of_a_row_with_estimated_sums_is_an_estimate)
{
	struct rig *rig = *state;

	ADD(END(), { BY(1), .time = 100 });
	close_row(rig, ROW, SUMS(.count = 1, .total = 100, .estimated = 1));
	assert_blame(1, .count = 1, .total = 100, .min = 100, .max = 100, .estimated = 100);
}

TEST(a_sampled_wait_stands_for_a_period_of_its_like_unless_it_is_as_long)
{
	struct rig *rig = *state;

	/* 8 and 2.56 such waits fill a period, and the row's sums show twice as many. */
	ADD(END(SAMPLED, .flags = END_FAILED), { BY(1), .time = 128, .observed = true });
	ADD(END(SAMPLED), { BY(2), .time = 100 }, { .time = 300 });
	ADD(END(SAMPLED), { BY(3), .time = PERIOD });
	close_row(rig, ROW, SUMS(.count = 23, .total = 5 * PERIOD));
	assert_blame(1, .count = 16, .failed = 16, .total = 2048, .min = 128, .max = 128,
		     .observed = 2048, .estimated = 2048);
	assert_blame(2, .count = 6, .total = 512, .min = 100, .max = 100, .estimated = 512);
	assert_blame(UNKNOWN, .count = 6, .total = 1536, .min = 300, .max = 300, .estimated = 1536);
	assert_blame(3, .count = 1, .total = PERIOD, .min = PERIOD, .max = PERIOD);
}

TEST(nested_waits_get_their_part_of_the_time_that_samples_stand_for)
{
	struct rig *rig = *state;

	ADD(END(SAMPLED), { BY(1), .time = 512 });
	for (int i = 0; i < 3; i++)
		ADD(END(SAMPLED, .flags = END_NESTED), { BY(2), .time = 512 });
	close_row(rig, ROW, SUMS(.count = 16, .total = 8 * PERIOD));
	assert_int_equal(rig->profile->blame.nr, 1);
	assert_blame(1, .count = 4, .total = 2048, .min = 512, .max = 512, .estimated = 2048);
}

TEST(after_a_loss_of_events_samples_stand_for_no_more_than_their_periods)
{
	struct rig *rig = *state;

	ADD(END(SAMPLED), { BY(1), .time = 512 });
	blame_totals_close_row(rig->totals, ROW, &(struct subject){},
			       SUMS(.count = 8, .total = 4 * PERIOD), true);
	assert_blame(1, .count = 2, .total = PERIOD, .min = 512, .max = 512, .estimated = PERIOD);
	assert_blame(UNKNOWN, .count = 6, .total = 3 * PERIOD, .min = 512, .max = 512);
}

TEST(only_a_late_wait_multiplies_its_holds_by_its_weight)
{
	struct rig *rig = *state;

	for (int is_late = 0; is_late < 2; is_late++) {
		struct holds_of holds = { BY(1 + is_late), .holds = { 1, 100, 100 } };

		blame_totals_add(
			rig->totals,
			END(SAMPLED, .row = ROW, .time = 256, .stands_for_many = is_late,
			    .flags = is_late ? EVENT_IS_LATE : 0),
			&(struct shares){ .items = &(struct share){ .time = 256 }, .nr = 1 },
			&(struct holds_list){ .items = &holds, .nr = 1 });
	}
	close_row(rig, ROW, SUMS(.count = 68, .total = 17 * PERIOD));
	assert_memory_equal(&blame_on(rig, 1)->stats.holds, (&(struct holds){ 1, 100, 100 }),
			    sizeof(struct holds));
	/* A quarter of a period, in one slice of 16. */
	assert_memory_equal(&blame_on(rig, 2)->stats.holds, (&(struct holds){ 64, 6400, 100 }),
			    sizeof(struct holds));
}

static void begin_next_interval(struct rig *rig, uint64_t cut)
{
	struct blame_totals *closed = rig->totals;

	rig->totals = totals_new(rig->profile);
	blame_totals_carry(rig->totals, closed);
	blame_totals_carry_slowest(rig->totals, closed, cut);
	blame_totals_free(closed);
	rows_free(&rig->profile->blame);
}

TEST(a_wait_that_is_charged_an_interval_before_its_sums_is_not_charged_again)
{
	struct rig *rig = *state;

	for (uint32_t row = 1; row <= 2; row++) {
		ADD(END(.row = row), { BY(3), .time = 100 });
		ADD(END(.row = row, .overlap = 20), { BY(3), .time = 70 });
		close_row(rig, row, SUMS(.count = 1, .total = 100));
	}
	begin_next_interval(rig, 0);
	ADD(END(.row = 2, SAMPLED), { BY(1), .time = 512 });
	close_row(rig, 1, SUMS(.count = 1 + 2, .total = 70 + 16, .overlap = 20));
	close_row(rig, 2, SUMS(.count = 1 + 4, .total = 70 + 2048, .overlap = 20));
	assert_blame(UNKNOWN, .count = 2, .total = 16, .min = 8, .max = 8);
	assert_blame(1, .count = 4, .total = 2048, .min = 512, .max = 512, .estimated = 2048);
}

TEST(an_excess_is_carried_over_only_once)
{
	struct rig *rig = *state;
	uint32_t row;

	ADD(END(.row = 7), { BY(1), .time = 100 });
	begin_next_interval(rig, 0);
	assert_true(blame_totals_nth_row(rig->totals, 0, &row));
	assert_int_equal(row, 7);
	assert_false(blame_totals_nth_row(rig->totals, 1, &row));
	begin_next_interval(rig, 0);
	assert_false(blame_totals_nth_row(rig->totals, 0, &row));
}

TEST(a_pool_keeps_the_process_of_any_thread_but_the_main_one)
{
	struct rig *rig = *state;
	const struct subject *subject;

	blame_totals_limit_pairs(rig->totals, 1);
	ADD(END(), { BY(1), .time = 1 });
	ADD(END(), { BY(1), .time = 2 }, { BY(2), .time = 4 });
	ADD(END(.row = 2), { BY(2), .time = 8 });
	ADD(END(.row = PROCESS), { BY(3), .time = 16 });
	close_row(rig, ROW, SUMS(.count = 2, .total = 7));
	blame_totals_finish(rig->totals);
	assert_blame(1, .count = 2, .total = 3, .min = 1, .max = 2);
	assert_int_equal(blame_on(rig, 1)->subject.lost, 0);
	assert_blame(2, .count = 2, .total = 12, .min = 4, .max = 8);
	subject = &blame_on(rig, 2)->subject;
	assert_true(!subject->thread && subject->process->pid == PROCESS);
	assert_int_equal(subject->lost, KEY_BIT(KEY_THREAD));
	subject = &blame_on(rig, 3)->subject;
	assert_true(!subject->thread && !subject->process);
	assert_int_equal(subject->lost, KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS));
}

TEST(pairs_are_limited_only_if_rows_have_a_thread_or_a_process)
{
	const enum key keys[] = { KEY_THREAD, KEY_PROCESS, KEY_LOCK };
	struct rig *rig = *state;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		rig->profile->keys = KEY_BIT(KEY_HOLDER) | KEY_BIT(keys[i]);
		begin_next_interval(rig, 0);
		blame_totals_limit_pairs(rig->totals, 0);
		ADD(END(.row = PROCESS), { BY(1), .time = 1 });
		close_row(rig, PROCESS, SUMS(.count = 1, .total = 1));
		blame_totals_finish(rig->totals);
		assert_int_equal(blame_on(rig, 1)->subject.lost,
				 keys[i] == KEY_LOCK ? 0 : KEY_BIT(keys[i]));
	}
}

TEST(sampled_waits_in_a_pool_are_scaled_to_the_sums_of_all_its_rows)
{
	struct rig *rig = *state;

	blame_totals_limit_pairs(rig->totals, 1);
	ADD(END(SAMPLED), { BY(1), .time = 512 });
	ADD(END(SAMPLED), { BY(2), .time = 512 });
	ADD(END(SAMPLED, .row = 2), { BY(3), .time = 512 });
	close_row(rig, ROW, SUMS(.count = 12, .total = 6 * PERIOD));
	close_row(rig, 2, SUMS(.count = 6, .total = 3 * PERIOD));
	blame_totals_finish(rig->totals);
	for (int pid = 1; pid <= 3; pid++)
		assert_blame(pid, .count = 6, .total = 3072, .min = 512, .max = 512,
			     .estimated = 3072);
}

static const struct slow *list_slow(struct rig *rig, uint64_t start, uint64_t length)
{
	struct slowest *slowest = &rig->profile->slowest;

	slowest->nr = 0;
	slowest_add(slowest, &(struct slow){ .start = start, .length = length });
	blame_totals_finish(rig->totals);
	return slowest->items;
}

TEST(a_slow_wait_gets_the_main_holder_of_the_wait_with_its_start_and_length)
{
	struct rig *rig = *state;
	const struct slow *slow;

	ADD(END(), { BY(1), .time = 35, .observed = true }, { BY(2), .time = 10, .observed = true },
	    { BY(2), .time = 30, .site = 1, .site_kind = SITE_TAKEN, .state = STATE_ASLEEP },
	    { BY(2), .time = 25, .site = 2, .site_kind = SITE_TAKEN, .observed = true });
	ADD(END(), { .time = 100 });
	ADD(END(), { BY(3), .time = 99 });
	ADD(END(.start = START + 1), { BY(3), .time = 100 });
	ADD(END(.flags = END_UNLISTED), { BY(3), .time = 200 });
	slow = list_slow(rig, START, 100);
	assert_int_equal(pid_of(slow->subject.holder), 2);
	assert_ptr_equal(slow->subject.holder->site, STACK(rig->profile, "one"));
	assert_int_equal(slow->subject.holder->site_kind, SITE_TAKEN);
	assert_int_equal(slow->reason.state, STATE_ASLEEP);
	assert_int_equal(slow->reason.time, 65);
	assert_int_equal(slow->observed, 35);
	assert_null(list_slow(rig, START, 200)->subject.holder);
}

TEST(only_slow_waits_that_have_ended_since_the_cut_are_carried_over)
{
	struct rig *rig = *state;

	ADD(END(), { BY(1), .time = 99 });
	ADD(END(), { BY(2), .time = 100 });
	ADD(END(.flags = END_UNFINISHED), { BY(3), .time = 101 });
	begin_next_interval(rig, START + 100);
	for (uint64_t length = 99; length <= 101; length++)
		assert_int_equal(pid_of(list_slow(rig, START, length)->subject.holder),
				 length == 100 ? 2 : UNKNOWN);
}

TEST(a_wait_is_slow_if_it_would_enter_the_list)
{
	struct rig *rig = *state;

	rig->profile->slowest.least = 10;
	begin_next_interval(rig, 0);
	assert_false(blame_totals_is_slow(rig->totals, END(.start = 5, .time = 15)));
	assert_true(blame_totals_is_slow(rig->totals, END(.start = 5, .time = 16)));
	for (uint64_t length = 20; length < 24; length++)
		ADD(END(), { BY(1), .time = length });
	assert_false(blame_totals_is_slow(rig->totals, END(.start = 5, .time = 25)));
	assert_true(blame_totals_is_slow(rig->totals, END(.start = 5, .time = 26)));
}

TEST(a_queued_writer_counts_among_the_eight_steps_of_a_chain)
{
	struct rig *rig = *state;
	struct step steps[8] = {};
	int nr = 0;

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		steps[i] = (struct step){ .lock = 0x20, .next = i ? &steps[i - 1] : NULL };
	ADD(END(.lock = 0x10),
	    { BY(1), .time = 5, .queued_writer = &lockers[2], .chain = &steps[7] });
	close_row(rig, ROW, SUMS(.count = 1, .total = 5));
	for (const struct link *link = blame_on(rig, 1)->stats.reasons.items->chain; link;
	     link = link->next)
		nr++;
	assert_int_equal(nr, 8);
}

#undef T
#define T(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(T(a_wait_has_one_part_for_each_holder_and_for_the_handover),
	  T(the_percentiles_are_those_of_the_parts),
	  T(a_holder_has_a_row_for_each_site_and_kind_of_site),
	  T(a_holder_without_a_name_is_unknown_unless_it_is_a_context_of_a_cpu),
	  T(a_chain_begins_with_the_queued_writer_and_ends_before_a_lock_without_a_name),
	  T(waits_without_events_go_to_the_unknown_holder_with_their_average_length),
	  T(all_blame_of_a_row_with_estimated_sums_is_an_estimate),
	  T(a_sampled_wait_stands_for_a_period_of_its_like_unless_it_is_as_long),
	  T(nested_waits_get_their_part_of_the_time_that_samples_stand_for),
	  T(after_a_loss_of_events_samples_stand_for_no_more_than_their_periods),
	  T(only_a_late_wait_multiplies_its_holds_by_its_weight),
	  T(a_wait_that_is_charged_an_interval_before_its_sums_is_not_charged_again),
	  T(an_excess_is_carried_over_only_once),
	  T(a_pool_keeps_the_process_of_any_thread_but_the_main_one),
	  T(pairs_are_limited_only_if_rows_have_a_thread_or_a_process),
	  T(sampled_waits_in_a_pool_are_scaled_to_the_sums_of_all_its_rows),
	  T(a_slow_wait_gets_the_main_holder_of_the_wait_with_its_start_and_length),
	  T(only_slow_waits_that_have_ended_since_the_cut_are_carried_over),
	  T(a_wait_is_slow_if_it_would_enter_the_list),
	  T(a_queued_writer_counts_among_the_eight_steps_of_a_chain))
