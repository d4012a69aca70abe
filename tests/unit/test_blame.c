// SPDX-License-Identifier: BSD-2-Clause
/* Journals written by hand, whose right blame can be read off their times. */
#include <string.h>

#include "blame/totals.h"
#include "unit.h"

#define LOCK  0xffff000000001000
#define OTHER 0xffff000000002000
#define MS    1000000ULL

struct story {
	struct profile *profile;
	struct blame_totals *totals;
	struct blame *blame;
	uint64_t starts[16];
	struct stats waits[16]; /* each actor is its own row */
	struct result *result;
};

static const struct task *task_named(void *profile, const struct task_name *name)
{
	return profile_task(profile, name->id, 0, &(struct task){ name->pid, name->comm });
}

static const char *cgroup_named(void *profile, uint64_t id)
{
	return NULL;
}

static const struct stack *stack_named(void *profile, uint32_t id, enum site_kind kind)
{
	return id == 1 ? STACK(profile, "reclaim") : STACK(profile, "io");
}

static const struct lock *lock_named(void *profile, uint64_t address, uint8_t type)
{
	return profile_lock(profile, &(struct lock){ .address = address });
}

static void tell(struct story *story, struct holder_event *entry)
{
	entry->lock = entry->lock ?: LOCK;
	if (entry->kind == HOLDER_WAIT_BEGIN)
		story->starts[entry->locker] = entry->time;
	if (entry->kind == HOLDER_WAIT_END) {
		entry->start = story->starts[entry->locker];
		entry->row = entry->locker;
		stats_add_wait(&story->waits[entry->locker],
			       &(struct span){ .total = entry->time - entry->start });
	}
	blame_follow(story->blame, entry);
}

#define AT(ms, who, what, ...)               \
	tell(&story, &(struct holder_event){ \
			     .kind = (what), .locker = (who), .time = (ms)*MS, __VA_ARGS__ })
#define MUTEX .type = WAIT_MUTEX

static struct story begin_story(void)
{
	struct story story = { .profile = profile_new(KEY_BIT(KEY_HOLDER)) };

	story.totals =
		blame_totals_new(story.profile,
				 &(struct blame_names){ story.profile, task_named, cgroup_named,
							stack_named, lock_named },
				 0);
	story.blame = blame_new(blame_totals_add, story.totals);
	for (uint32_t id = 1; id < ARRAY_SIZE(story.starts); id++)
		for (int kind = HOLDER_THREAD_NAME; kind <= HOLDER_PROCESS_NAME; kind++)
			blame_follow(story.blame, &(struct holder_event){
							  .kind = kind,
							  .locker = id,
							  .name = { .id = id, .pid = (int)id } });
	return story;
}

/* Checks that the blame adds up. */
static void judge(struct story *story)
{
	struct query query = {};
	uint64_t total = 0;

	for (uint32_t id = 0; id < ARRAY_SIZE(story->waits); id++) {
		blame_totals_close_row(story->totals, id, &(struct subject){}, &story->waits[id]);
		total += story->waits[id].total;
		stats_free(&story->waits[id]);
	}
	key_list_add(&query.by, KEY_HOLDER);
	story->result = query_run(&query, story->profile);
	assert_int_equal(story->result->own_time, total);
}

/* 0 for [unknown]. */
static const struct stats *blame_on(const struct story *story, int pid)
{
	static const struct stats none;

	vec_for_each(row, &story->result->rows)
		if (pid == (row->subject.holder ? row->subject.holder->thread->pid : 0))
			return &row->stats;
	return &none;
}

static void end_story(struct story *story)
{
	result_free(story->result);
	blame_free(story->blame);
	blame_totals_free(story->totals);
	profile_free(story->profile);
}

TEST(each_holder_is_charged_for_its_own_hold_once_for_each_waiter)
{
	struct story story = begin_story();

	for (int waiter = 2; waiter <= 6; waiter++)
		AT(0, waiter, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(1000, 1, HOLDER_RELEASE);
	for (int waiter = 2; waiter <= 6; waiter++) {
		AT(1000 + 3 * (waiter - 2) + 1, waiter, HOLDER_WAIT_END, MUTEX);
		AT(1000 + 3 * (waiter - 1), waiter, HOLDER_RELEASE);
	}
	judge(&story);
	assert_int_equal(blame_on(&story, 1)->total, 5000 * MS);
	assert_int_equal(blame_on(&story, 1)->observed, 5000 * MS);
	assert_int_equal(blame_on(&story, 2)->total, 4 * (2 * MS));
	assert_int_equal(blame_on(&story, 5)->total, 2 * MS);
	assert_int_equal(reasons_time(&blame_on(&story, 0)->reasons, STATE_HANDOVER), 15 * MS);
	end_story(&story);
}

TEST(a_release_that_comes_after_the_next_holders_end_gives_only_its_site)
{
	struct story story = begin_story();
	uint64_t with_site = 0;

	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(0, 3, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(10, 2, HOLDER_WAIT_END, MUTEX);
	AT(10, 1, HOLDER_RELEASE, .stack = 1);
	AT(11, 1, HOLDER_RELEASE);
	AT(50, 3, HOLDER_WAIT_END, MUTEX);
	judge(&story);
	vec_for_each(row, &story.profile->blame)
		with_site += subject_site(&row->subject) ? row->stats.total : 0;
	assert_int_equal(with_site, 10 * MS);
	assert_int_equal(blame_on(&story, 1)->total, 20 * MS);
	assert_int_equal(blame_on(&story, 2)->total, 40 * MS);
	assert_int_equal(blame_on(&story, 2)->observed, 0);
	end_story(&story);
}

TEST(time_in_which_the_lock_changed_hands_unseen_is_charged_to_nobody)
{
	struct story story = begin_story();

	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(10, 2, HOLDER_WAIT_PHASE, MUTEX, .other = 1);
	AT(30, 2, HOLDER_WAIT_PHASE, MUTEX, .other = 3);
	AT(70, 2, HOLDER_WAIT_END, MUTEX);
	judge(&story);
	assert_int_equal(blame_on(&story, 1)->total, 10 * MS);
	assert_int_equal(blame_on(&story, 0)->total, 20 * MS);
	assert_int_equal(blame_on(&story, 3)->total, 40 * MS);
	end_story(&story);
}

TEST(a_spinlocks_last_user_is_not_blamed_for_a_long_hold)
{
	struct story story = begin_story();

	AT(1, 1, HOLDER_WAIT_BEGIN, .type = WAIT_SPINLOCK);
	AT(1, 1, HOLDER_WAIT_END, .type = WAIT_SPINLOCK);
	AT(2, 2, HOLDER_WAIT_BEGIN, .type = WAIT_SPINLOCK);
	AT(7, 2, HOLDER_WAIT_END, .type = WAIT_SPINLOCK);
	/* For a short one it is, or blaming nobody for anything would pass. */
	tell(&story, &(struct holder_event){ .kind = HOLDER_WAIT_BEGIN,
					     .locker = 3,
					     .time = 7 * MS + 100,
					     .type = WAIT_SPINLOCK });
	tell(&story, &(struct holder_event){ .kind = HOLDER_WAIT_END,
					     .locker = 3,
					     .time = 7 * MS + 400,
					     .type = WAIT_SPINLOCK });
	judge(&story);
	assert_int_equal(blame_on(&story, 2)->total, 300);
	assert_int_equal(blame_on(&story, 0)->total, 5 * MS);
	end_story(&story);
}

TEST(a_reader_that_shows_itself_late_gets_its_states_and_its_stack)
{
	struct story story = begin_story();
	const struct reasons *reasons;

	AT(0, 2, HOLDER_WAIT_BEGIN, .type = WAIT_RWSEM_WRITE);
	AT(60, 1, HOLDER_STATE, .state = STATE_RUNNABLE, .was = STATE_ASLEEP);
	AT(90, 1, HOLDER_STATE, .state = STATE_RUNNING, .was = STATE_RUNNABLE, .stack = 1);
	AT(100, 1, HOLDER_RELEASE);
	AT(100, 2, HOLDER_WAIT_END, .type = WAIT_RWSEM_WRITE);
	judge(&story);
	reasons = &blame_on(&story, 1)->reasons;
	assert_int_equal(reasons_time(reasons, STATE_ASLEEP), 60 * MS);
	assert_int_equal(reasons_time(reasons, STATE_RUNNABLE), 30 * MS);
	assert_int_equal(reasons_time(reasons, STATE_RUNNING), 10 * MS);
	assert_string_equal(stack_caller(reasons->items[0].stack)->function, "reclaim");
	end_story(&story);
}

TEST(a_deadlock_shows_as_a_chain_that_comes_back)
{
	struct story story = begin_story();
	const struct link *chain;

	AT(0, 1, HOLDER_WAIT_BEGIN, MUTEX, .other = 2, .state = STATE_ASLEEP);
	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 1, .state = STATE_ASLEEP, .lock = OTHER);
	blame_link_open_waits(story.blame, 100 * MS);
	AT(100, 1, HOLDER_WAIT_END, MUTEX, .flags = END_FAILED);
	AT(100, 2, HOLDER_WAIT_END, MUTEX, .flags = END_FAILED, .lock = OTHER);
	judge(&story);
	chain = blame_on(&story, 2)->reasons.items[0].chain;
	assert_int_equal(chain->lock->address, OTHER);
	assert_int_equal(chain->holder->thread->pid, 1);
	assert_int_equal(chain->next->holder->thread->pid, 2);
	assert_null(chain->next->next);
	end_story(&story);
}

TEST(a_starved_waiter_is_split_among_thousands_of_holds)
{
	struct story story = begin_story();

	AT(0, 1, HOLDER_WAIT_BEGIN, MUTEX);
	for (uint64_t round = 0; round < 5000; round++) {
		AT(4 * round, 2, HOLDER_WAIT_BEGIN, MUTEX);
		AT(4 * round, 2, HOLDER_WAIT_END, MUTEX);
		AT(4 * round + 3, 3, HOLDER_WAIT_BEGIN, MUTEX);
		AT(4 * round + 3, 3, HOLDER_WAIT_END, MUTEX);
	}
	AT(20000, 1, HOLDER_WAIT_END, MUTEX);
	judge(&story);
	assert_int_equal(blame_on(&story, 2)->total, 15000 * MS);
	assert_int_equal(blame_on(&story, 3)->total, 5000 * MS);
	end_story(&story);
}

TEST(any_events_add_up)
{
	static const uint8_t types[] = { WAIT_MUTEX, WAIT_SPINLOCK, WAIT_RWSEM_READ,
					 WAIT_RWSEM_WRITE, WAIT_SEMAPHORE };
	struct story story = begin_story();
	uint64_t seed = 1, time = 0;

	for (int i = 0; i < 300000; i++) {
		struct holder_event entry = { .time = time += next_random(&seed) % 100000 };

		entry.kind = HOLDER_WAIT_BEGIN +
			     next_random(&seed) % (HOLDER_STATE + 1 - HOLDER_WAIT_BEGIN);
		entry.locker = 1 + next_random(&seed) % 8;
		entry.other = next_random(&seed) % 9;
		entry.lock = next_random(&seed) % 2 ? LOCK : OTHER;
		entry.type = types[next_random(&seed) % ARRAY_SIZE(types)];
		entry.flags = next_random(&seed) % 4 &
			      (entry.kind == HOLDER_WAIT_END ? END_FAILED : END_NESTED);
		entry.state = next_random(&seed) % STATE_HANDOVER;
		entry.was = next_random(&seed) % STATE_HANDOVER;
		entry.stack = next_random(&seed) % 3;
		tell(&story, &entry);
		if (!(next_random(&seed) % 50000))
			blame_forget(story.blame);
	}
	judge(&story);
	/* What nobody is charged for goes to [unknown], which alone would add up too. */
	for (int pid = 1; pid <= 8; pid++)
		assert_true(blame_on(&story, pid)->total > 0);
	end_story(&story);
}

RUN_TESTS(T(each_holder_is_charged_for_its_own_hold_once_for_each_waiter),
	  T(a_release_that_comes_after_the_next_holders_end_gives_only_its_site),
	  T(time_in_which_the_lock_changed_hands_unseen_is_charged_to_nobody),
	  T(a_spinlocks_last_user_is_not_blamed_for_a_long_hold),
	  T(a_reader_that_shows_itself_late_gets_its_states_and_its_stack),
	  T(a_deadlock_shows_as_a_chain_that_comes_back),
	  T(a_starved_waiter_is_split_among_thousands_of_holds), T(any_events_add_up))
