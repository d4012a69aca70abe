// SPDX-License-Identifier: BSD-2-Clause
/* Adding up the intervals of one trace. */
#include <sys/param.h>

#include "profile/intervals.h"
#include "profile/merge.h"
#include "unit.h"

static struct profile *new_interval(void)
{
	struct profile *interval = profile_new(ALWAYS_KEYS | LOCK_KEYS | STACK_KEYS);

	interval->duration = NS_PER_SEC;
	interval->is_interval = true;
	profile_add_run(interval, &(struct run){ .duration = NS_PER_SEC });
	return interval;
}

static void add_and_free(struct merger *merger, struct profile *interval)
{
	profile_name_locks(interval);
	merger_add_interval(merger, interval);
	profile_free(interval);
}

TEST(a_lock_whose_main_caller_changes_is_one_lock_with_the_name_of_the_greatest)
{
	const char *const callers[] = { "rare", "main", "other" };
	struct merger *merger = merger_new_for_trace(UINT32_MAX);
	struct profile *sum;

	for (size_t i = 0; i < ARRAY_SIZE(callers); i++) {
		struct profile *interval = new_interval();

		add_wait(interval,
			 (struct subject){ .stack = STACK(interval, callers[i]),
					   .lock = profile_lock(
						   interval, &(struct lock){ .address = 0x1000 }) },
			 (struct span){ .total = i == 1 ? 100 : 1 });
		add_and_free(merger, interval);
	}
	sum = merger_finish(merger);
	assert_int_equal(sum->rows.nr, 3);
	assert_ptr_equal(sum->rows.items[0].subject.lock, sum->rows.items[2].subject.lock);
	assert_string_equal(sum->rows.items->subject.lock->name, "lock@main");
	profile_free(sum);
}

TEST(a_note_with_a_new_figure_in_each_interval_stands_once)
{
	struct merger *merger = merger_new_for_trace(UINT32_MAX);
	struct profile *sum;

	for (int i = 0; i < 10; i++) {
		struct profile *interval = new_interval();

		profile_note_on(interval, i % 2 ? "read" : "write",
				i < 4 ? NOTE_ROUTINE : NOTE_PASSING, "restarted about %d times", i);
		add_and_free(merger, interval);
	}
	sum = merger_finish(merger);
	assert_int_equal(sum->notes.nr, 2);
	assert_contains(sum->notes.items->text, "about 4 times");
	profile_free(sum);
}

TEST(a_deadlock_that_has_ended_leaves_a_note)
{
	struct merger *merger = merger_new_for_trace(UINT32_MAX);
	struct profile *sum;

	for (int i = 0; i < 9; i++) {
		struct profile *interval = new_interval();
		const struct subject step = { .lock = profile_lock(interval,
								   &(struct lock){ .name = "a" }) };

		if (i % 3 < 2)
			vec_push(&interval->rows, deadlock_row(&step, NULL));
		add_and_free(merger, interval);
	}
	sum = merger_finish(merger);
	assert_int_equal(rows_count(&sum->rows, VIEW_DEADLOCKS), 0);
	assert_int_equal(sum->notes.nr, 1);
	assert_contains(sum->notes.items->text, "deadlock on a ended about 2");
	profile_free(sum);
}

TEST(the_intervals_of_a_week_are_of_about_one_length)
{
	const uint64_t week = 7 * 24 * 3600;
	struct brief_intervals seconds = { .whole = profile_new(ALWAYS_KEYS) };
	uint64_t longest = 0;

	for (uint64_t end = 1; end <= week; end++)
		brief_intervals_cut(&seconds, end * NS_PER_SEC);
	vec_for_each(interval, &seconds.whole->intervals)
		longest = MAX(longest, interval->part->duration / NS_PER_SEC);
	assert_in_range(longest, 2, 4 * week / seconds.whole->intervals.nr);
	profile_free(seconds.whole);
}

TEST(brief_rows_differ_only_by_caller_class_type_context_host_and_lost_keys)
{
	struct profile *whole = profile_new(WAITER_KEYS);
	const struct stack *stack = STACK(whole, "take", "outer");
	const struct lock *rtnl =
		profile_lock(whole, &(struct lock){ .address = 1, .name = "rtnl" });
	const struct lock *unnamed =
		profile_lock(whole, &(struct lock){ .address = 2, .name = "lock@other" });
	const struct lock *user =
		profile_lock(whole, &(struct lock){ .address_space = 7, .name = "lock@other" });
	const struct lock *element =
		profile_lock(whole, &(struct lock){ .address_space = 7, .name = "a[1]" });
	const struct {
		struct subject subject;
		const char *class;
	} cases[] = {
		{ { .stack = stack, .lock = rtnl }, "rtnl" },
		{ { .stack = STACK(whole, "other"), .lock = rtnl }, "rtnl" },
		{ { .stack = stack, .lock = rtnl, .type = WAIT_SEMAPHORE }, "rtnl" },
		{ { .stack = stack, .lock = rtnl, .context = CONTEXT_SOFTIRQ }, "rtnl" },
		{ { .stack = stack, .lock = rtnl, .host = "box" }, "rtnl" },
		{ { .stack = stack, .lock = rtnl, .lost = KEY_BIT(KEY_CALLER) }, "rtnl" },
		{ { .stack = stack, .lock = unnamed }, "lock@take" },
		{ { .stack = stack, .lock = user }, "lock@other" },
		{ { .stack = stack, .lock = element }, "a[]" },
	};
	struct brief_intervals brief = { .whole = whole };
	const struct rows *rows;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct subject alike = cases[i].subject;

		alike.cpu = 1;
		alike.stack = profile_stack(whole, alike.stack->frames, 1, 0, 0);
		brief_intervals_at(&brief, &cases[i].subject)->count++;
		brief_intervals_at(&brief, &alike)->count++;
	}
	brief_intervals_cut(&brief, 1);
	rows = &whole->intervals.items->part->rows;
	assert_int_equal(rows->nr, ARRAY_SIZE(cases));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct subject *kept = &rows->items[i].subject;
		struct subject wanted = cases[i].subject;

		assert_int_equal(rows->items[i].stats.count, 2);
		assert_string_equal(kept->lock->name, cases[i].class);
		assert_int_equal(kept->lock->address_space,
				 wanted.lock->address_space ? ANY_ADDRESS_SPACE : 0);
		wanted.lock = kept->lock;
		wanted.stack = profile_stack(whole, wanted.stack->frames, 1, 0, 0);
		assert_true(subjects_are_equal(kept, &wanted));
	}
	profile_free(whole);
}

TEST(a_wait_that_is_found_late_is_open_at_each_earlier_cut_at_which_it_was_old_enough)
{
	static const struct {
		uint64_t nr, ms;
	} open[] = { { 0, 0 }, { 2, 1009 + 10 }, { 2, 2009 + 1010 }, { 1, 2010 }, { 0, 0 } };
	struct brief_intervals brief = { .whole = profile_new(ALWAYS_KEYS) };
	const struct subject subject = { .type = WAIT_MUTEX };

	for (uint64_t end = 1; end <= ARRAY_SIZE(open); end++) {
		brief_intervals_at(&brief, &subject)->count++;
		brief_intervals_add_open(&brief, &(struct subject){ .type = WAIT_SPINLOCK }, 1);
		brief_intervals_cut(&brief, end * NS_PER_SEC);
	}
	brief_intervals_add_past(&brief, &subject, 991 * NS_PER_MS, 3999 * NS_PER_MS);
	brief_intervals_add_past(&brief, &subject, 1990 * NS_PER_MS, 4000 * NS_PER_MS);
	for (size_t i = 0; i < ARRAY_SIZE(open); i++) {
		const struct rows *rows = &brief.whole->intervals.items[i].part->rows;

		assert_int_equal(rows->nr, open[i].nr ? 3 : 2);
		if (!open[i].nr)
			continue;
		assert_int_equal(rows->items[2].stats.unfinished, open[i].nr);
		assert_int_equal(rows->items[2].stats.open, open[i].ms * NS_PER_MS);
	}
	profile_free(brief.whole);
}

TEST(too_many_intervals_become_brief_and_are_then_joined_within_their_runs)
{
	struct profile *whole = profile_new(WAITER_KEYS);
	const uint64_t per_run = 1001, nr = 25 * per_run;
	uint64_t end = 0, nr_when_brief = 0;

	for (uint64_t i = 0; i < nr; i++) {
		struct profile *part = profile_new(whole->keys);

		part->duration = 1;
		vec_push(&part->rows, (struct row){ .stats.count = 1 });
		vec_push(&part->rows, (struct row){ .stats = { .unfinished = 1, .open = i + 1 } });
		intervals_add(whole,
			      &(struct interval){ .part = part, .run = i / per_run, .start = i });
		if (whole->intervals.are_brief && !nr_when_brief) {
			nr_when_brief = whole->intervals.nr;
			assert_int_equal(nr_when_brief, i + 1);
		}
	}
	assert_in_range(whole->intervals.nr, 1, nr_when_brief);
	vec_for_each(interval, &whole->intervals) {
		const struct profile *part = interval->part;

		assert_int_equal(interval->start, end);
		end += part->duration;
		assert_int_equal(interval->run, (end - 1) / per_run);
		assert_int_equal(part->keys, intervals_keys(whole));
		assert_int_equal(part->rows.nr, 2);
		assert_int_equal(part->rows.items[0].stats.count, part->duration);
		assert_int_equal(part->rows.items[1].stats.open, end);
	}
	assert_int_equal(end, nr);
	profile_free(whole);
}

TEST(the_next_interval_starts_with_only_the_names_and_the_lasting_notes)
{
	struct profile *profile = new_interval();
	const struct stack *stack = STACK(profile, "take");
	unsigned int kinds = 0;

	for (enum note_kind kind = NOTE_LIMIT; kind <= NOTE_ROUTINE; kind++)
		profile_note(profile, kind, "note %d", kind);
	add_wait(profile, (struct subject){}, (struct span){ .total = 1 });
	vec_push(&profile->blame, (struct row){});
	vec_push(&profile->slowest, (struct slow){});
	budget_add(&profile->budget, &(struct budget_row){});
	profile->diagnostics[NR_DIAGNOSTICS - 1] = profile->costs[NR_COSTS - 1] = 1;
	profile_clear(profile);
	assert_false(profile->rows.nr || profile->blame.nr || profile->slowest.nr ||
		     profile->budget.rows.nr);
	assert_false(profile->runs.nr || profile->duration || profile_bad(profile));
	assert_false(profile->diagnostics[NR_DIAGNOSTICS - 1] || profile->costs[NR_COSTS - 1]);
	vec_for_each(note, &profile->notes)
		kinds += 1 << note->kind;
	assert_int_equal(kinds, 1 << NOTE_LIMIT | 1 << NOTE_HINT);
	assert_ptr_equal(STACK(profile, "take"), stack);
	profile_free(profile);
}

RUN_TESTS(T(a_lock_whose_main_caller_changes_is_one_lock_with_the_name_of_the_greatest),
	  T(a_note_with_a_new_figure_in_each_interval_stands_once),
	  T(a_deadlock_that_has_ended_leaves_a_note),
	  T(the_intervals_of_a_week_are_of_about_one_length),
	  T(brief_rows_differ_only_by_caller_class_type_context_host_and_lost_keys),
	  T(a_wait_that_is_found_late_is_open_at_each_earlier_cut_at_which_it_was_old_enough),
	  T(too_many_intervals_become_brief_and_are_then_joined_within_their_runs),
	  T(the_next_interval_starts_with_only_the_names_and_the_lasting_notes))
