// SPDX-License-Identifier: BSD-2-Clause
/* The collector, with a fake source of waits. CI also runs this under ThreadSanitizer. */
#include <poll.h>
#include <pthread.h>

#include "base/units.h"
#include "capture/collector.h"
#include "unit.h"

#define NEVER (3600 * NS_PER_SEC)

struct fake_source {
	uint32_t rows_per_interval;
	uint32_t nr_intervals, nr_waits;
	uint64_t time;
};

/* Each wait is a new task's, and longer than all before it. */
static struct profile *make_interval(struct fake_source *source, bool is_last)
{
	struct profile *profile = profile_new(STACK_KEYS | KEY_BIT(KEY_THREAD) | ALWAYS_KEYS);
	const struct stack *stack = STACK(profile, "caller");

	profile->is_interval = !is_last;
	profile->duration = 1;
	profile->slowest.limit = 2;
	profile_add_run(profile, &(struct run){ .start = ++source->nr_intervals, .duration = 1 });
	for (uint32_t i = 0; i < source->rows_per_interval; i++) {
		uint32_t n = ++source->nr_waits;
		struct subject subject = { .stack = stack,
					   .thread = profile_task(
						   profile, n, 0,
						   &(struct task){ .pid = 1, .comm = "t" }) };

		add_wait(profile, subject, (struct span){ .total = n });
		if (i + 2 >= source->rows_per_interval)
			slowest_add(&profile->slowest,
				    &(struct slow){ .subject = subject, .length = n });
		source->time += n;
	}
	return profile;
}

static uint64_t drain(void *source)
{
	return NS_PER_MS;
}

static uint64_t count_waits(void *source)
{
	return ((struct fake_source *)source)->nr_waits;
}

static struct profile *cut(void *source)
{
	return make_interval(source, false);
}

static struct profile *finish(void *source)
{
	return make_interval(source, true);
}

struct sink {
	struct collector *collector;
	struct interval_queue *queue;
	uint64_t nr_profiles, nr_intervals, nr_waits, time, nr_lost, most_rows, longest;
	bool is_in_order, has_last;
};

static const struct collector_ops ops = {
	.drain = drain, .poll = count_waits, .cut = cut, .finish = finish
};

static struct sink start(struct fake_source *source, uint64_t interval, uint64_t duration)
{
	struct interval_queue *queue = interval_queue_new();

	return (struct sink){ .collector = collector_start(
				      &(struct collector_config){ .ops = &ops,
								  .context = source,
								  .interval = interval,
								  .duration = duration,
								  .queues = { queue },
								  .nr_queues = 1 }),
			      .queue = queue };
}

static void *take_all(void *context)
{
	struct sink *sink = context;

	sink->is_in_order = true;
	for (struct profile *profile; (profile = interval_queue_wait(sink->queue));) {
		uint64_t nr = 1 + profile->diagnostics[DIAG_MERGED_INTERVALS];

		sink->is_in_order &= !sink->has_last && profile->runs.nr == 1 &&
				     profile->runs.items->start == sink->nr_intervals + 1 &&
				     profile->runs.items->duration == nr;
		sink->has_last = !profile->is_interval;
		sink->nr_profiles++;
		sink->nr_intervals += nr;
		sink->nr_lost += profile->failures[FAILURE_DATA];
		sink->most_rows =
			sink->most_rows > profile->rows.nr ? sink->most_rows : profile->rows.nr;
		sink->longest = profile->slowest.items[0].length;
		vec_for_each(row, &profile->rows) {
			sink->nr_waits += row->stats.count;
			sink->time += row->stats.total;
		}
		profile_free(profile);
	}
	return NULL;
}

static void assert_all_arrived(const struct sink *sink, const struct fake_source *source)
{
	assert_true(sink->is_in_order && sink->has_last);
	assert_int_equal(sink->nr_intervals, source->nr_intervals);
	assert_int_equal(sink->nr_waits, source->nr_waits);
	assert_int_equal(sink->time, source->time);
	assert_int_equal(sink->longest, source->nr_waits);
	collector_free(sink->collector);
	interval_queue_free(sink->queue);
}

TEST(a_sink_on_another_thread_gets_every_wait_once_and_in_order)
{
	struct fake_source source = { .rows_per_interval = 3 };
	struct sink sink = start(&source, NS_PER_MS, 0);
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, take_all, &sink), 0);
	for (int i = 0; i < 500; i++) {
		collector_cut(sink.collector);
		collector_nr_waits(sink.collector);
	}
	collector_stop(sink.collector);
	pthread_join(thread, NULL);
	assert_true(source.nr_intervals > 500);
	assert_all_arrived(&sink, &source);
}

TEST(intervals_that_a_stuck_sink_leaves_are_merged_and_counted)
{
	struct fake_source source = { .rows_per_interval = 3 };
	struct sink sink = start(&source, NEVER, 0);

	for (int i = 0; i < 999; i++)
		collector_cut(sink.collector);
	collector_stop(sink.collector);
	assert_int_equal(interval_queue_length(sink.queue), 1000);
	take_all(&sink);
	assert_int_equal(sink.nr_profiles, 65);
	assert_int_equal(sink.nr_lost, 0);
	assert_all_arrived(&sink, &source);
}

TEST(ever_new_rows_behind_a_stuck_sink_lose_their_tasks_but_not_their_time)
{
	struct fake_source source = { .rows_per_interval = 10000 };
	struct sink sink = start(&source, NEVER, 0);

	for (int i = 0; i < 29; i++)
		collector_cut(sink.collector);
	collector_stop(sink.collector);
	take_all(&sink);
	assert_in_range(sink.nr_profiles, 2, 10);
	assert_in_range(sink.most_rows, 10000, 100000);
	assert_int_equal(sink.nr_lost,
			 300000 - 10000 * (sink.nr_profiles - 1) - (sink.most_rows - 1));
	assert_all_arrived(&sink, &source);
}

TEST(a_stuck_sink_does_not_hold_up_another)
{
	struct fake_source source = { .rows_per_interval = 3 };
	struct sink stuck = { .queue = interval_queue_new() },
		    other = { .queue = interval_queue_new() };
	pthread_t thread;

	stuck.collector =
		collector_start(&(struct collector_config){ .ops = &ops,
							    .context = &source,
							    .interval = NEVER,
							    .queues = { stuck.queue, other.queue },
							    .nr_queues = 2 });
	assert_int_equal(pthread_create(&thread, NULL, take_all, &other), 0);
	for (int i = 0; i < 200; i++)
		collector_cut(stuck.collector);
	collector_stop(stuck.collector);
	pthread_join(thread, NULL);
	assert_all_arrived(&other, &source);
	take_all(&stuck);
	assert_all_arrived(&stuck, &source);
}

TEST(the_duration_ends_collection_although_nobody_takes_a_profile)
{
	struct fake_source source = { .rows_per_interval = 1 };
	struct sink sink = start(&source, 0, 5 * NS_PER_MS);
	struct pollfd ready = { .fd = interval_queue_fd(sink.queue), .events = POLLIN };

	assert_int_equal(poll(&ready, 1, -1), 1);
	collector_cut(sink.collector);
	take_all(&sink);
	assert_int_equal(poll(&ready, 1, 0), 0);
	assert_int_equal(sink.nr_profiles, 1);
	assert_all_arrived(&sink, &source);
}

/* Once the sink has taken one there is room again, but a later interval must not pass the backlog. */
TEST(a_sink_that_catches_up_gets_the_intervals_in_order_and_is_woken_for_each)
{
	struct interval_queue *queue = interval_queue_new();
	struct pollfd ready = { .fd = interval_queue_fd(queue), .events = POLLIN };
	struct fake_source source = { .rows_per_interval = 1 };
	uint64_t nr_taken = 0;

	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 70; i++)
			interval_queue_push(queue, cut(&source));
		for (bool is_first = true; poll(&ready, 1, 0); is_first = false) {
			struct profile *profile = interval_queue_take(queue);

			assert_int_equal(profile->runs.items->start, nr_taken + 1);
			nr_taken += 1 + profile->diagnostics[DIAG_MERGED_INTERVALS];
			profile_free(profile);
			if (is_first)
				interval_queue_push(queue, cut(&source));
		}
		assert_int_equal(nr_taken, source.nr_intervals);
	}
	interval_queue_close(queue);
	assert_null(interval_queue_wait(queue));
	interval_queue_free(queue);
}

TEST(a_sink_that_keeps_up_never_gets_merged_intervals)
{
	struct interval_queue *queue = interval_queue_new();
	struct fake_source source = { .rows_per_interval = 5000 };

	for (int round = 0; round < 12; round++) {
		for (int i = 0; i < 2; i++)
			interval_queue_push(queue, cut(&source));
		for (struct profile *profile; (profile = interval_queue_take(queue));
		     profile_free(profile))
			assert_int_equal(profile->diagnostics[DIAG_MERGED_INTERVALS], 0);
	}
	interval_queue_free(queue);
}

RUN_TESTS(T(a_sink_that_catches_up_gets_the_intervals_in_order_and_is_woken_for_each),
	  T(a_sink_that_keeps_up_never_gets_merged_intervals),
	  T(a_sink_on_another_thread_gets_every_wait_once_and_in_order),
	  T(a_stuck_sink_does_not_hold_up_another),
	  T(intervals_that_a_stuck_sink_leaves_are_merged_and_counted),
	  T(ever_new_rows_behind_a_stuck_sink_lose_their_tasks_but_not_their_time),
	  T(the_duration_ends_collection_although_nobody_takes_a_profile))
