// SPDX-License-Identifier: BSD-2-Clause
/* The visitor of stacks, by which names and lines that are found later reach all of a profile. */
#include "profile/visit.h"
#include "unit.h"

struct census {
	struct profile *profile;
	struct map visited;
	unsigned int nr_made;
};

static const struct stack *new_stack(struct census *census)
{
	char name[16];

	snprintf(name, sizeof(name), "f%u", census->nr_made++);
	return STACK(census->profile, name);
}

static const struct holder *new_holder(struct census *census)
{
	return profile_holder(census->profile, &(struct holder){ .site = new_stack(census) });
}

static struct subject new_subject(struct census *census)
{
	return (struct subject){ .stack = new_stack(census), .holder = new_holder(census) };
}

static struct reason new_reason(struct census *census)
{
	const struct link *chain = NULL;

	for (int i = 0; i < 2; i++)
		chain = profile_link(census->profile, &(struct link){ .holder = new_holder(census),
								      .stack = new_stack(census),
								      .next = chain });
	return (struct reason){ .stack = new_stack(census), .chain = chain, .time = 1 };
}

static void add_row(struct census *census, struct rows *rows)
{
	struct row row = { .subject = new_subject(census) };
	const struct reason reason = new_reason(census);

	reasons_add(&row.stats.reasons, &reason);
	vec_push(rows, row);
}

static struct slow new_slow_wait(struct census *census)
{
	return (struct slow){ .subject = new_subject(census), .reason = new_reason(census) };
}

static void note_visit(void *census, const struct stack *stack)
{
	*map_at_number(&((struct census *)census)->visited, (uintptr_t)stack) = census;
}

TEST(every_stack_is_visited_also_in_chains_and_intervals)
{
	struct profile *profile = profile_new(ALWAYS_KEYS), *part = profile_new(ALWAYS_KEYS);
	struct census census = { .profile = profile };

	add_row(&census, &profile->rows);
	add_row(&census, &profile->blame);
	add_row(&census, &part->rows);
	add_row(&census, &part->blame);
	vec_push(&profile->intervals, (struct interval){ .part = part });
	vec_push(&profile->slowest, new_slow_wait(&census));
	profile->stall.wait = new_slow_wait(&census);

	profile_for_each_stack(profile, note_visit, &census);
	assert_int_equal(census.nr_made, 6 * 7);
	assert_int_equal(census.visited.nr, census.nr_made);
	map_free(&census.visited);
	profile_free(profile);
}

RUN_TESTS(T(every_stack_is_visited_also_in_chains_and_intervals))
