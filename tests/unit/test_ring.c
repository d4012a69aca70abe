// SPDX-License-Identifier: BSD-2-Clause
/* The reader of the holder events, against writers that work on plain memory as the hooks do. */
#include <pthread.h>
#include <sched.h>

#include "sources/holders/ring.h"
#include "unit.h"

#define NR_CPUS 2
#define SIZE	128
#define LOST	0

struct rig {
	struct ring_reader reader;
	struct holder_ring rings[NR_CPUS];
	struct holder_event events[NR_CPUS * SIZE];
	struct ring_pause pause;
	vec(uint64_t) times; /* of the events that were delivered */
};

static void note_event(void *context, const struct holder_event *event)
{
	struct rig *rig = context;

	assert_true(!event || event->lock == ~event->time);
	vec_push(&rig->times, event ? event->time : LOST);
}

static int set_up(void **state)
{
	struct rig *rig = *state = memset(aligned_alloc(CACHE_LINE, sizeof(*rig)), 0, sizeof(*rig));

	rig->reader = (struct ring_reader){ .rings = rig->rings,
					    .events = rig->events,
					    .pause = &rig->pause,
					    .nr_rings = NR_CPUS,
					    .ring_size = SIZE,
					    .handle = note_event,
					    .context = rig };
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	ring_reader_free(&rig->reader);
	vec_free(&rig->times);
	free(rig);
	return 0;
}

/* A writer can be preempted between any two of these three steps. */
static uint64_t advance(struct rig *rig, int cpu)
{
	return __atomic_fetch_add(&rig->rings[cpu].head, 1, __ATOMIC_RELAXED);
}

static struct holder_event *claim(struct rig *rig, int cpu, uint64_t position)
{
	struct holder_event *event = &rig->events[(size_t)cpu * SIZE + position % SIZE];

	if (__sync_val_compare_and_swap(&event->kind, HOLDER_NONE, HOLDER_RESERVED))
		return NULL;
	event->position = position;
	return event;
}

static void commit(struct holder_event *event, uint64_t time)
{
	event->time = time;
	event->lock = ~time;
	store_release(&event->kind, HOLDER_RELEASE);
}

static bool has_room(struct rig *rig, int cpu)
{
	return rig->rings[cpu].head - __atomic_load_n(&rig->rings[cpu].tail, __ATOMIC_ACQUIRE) <
	       SIZE - RING_SLACK;
}

static void emit(struct rig *rig, int cpu, uint64_t time)
{
	struct holder_event *event;

	while (!(event = claim(rig, cpu, advance(rig, cpu))))
		;
	commit(event, time);
}

/* Events at the times from @first to @last, which are drained one by one. */
static uint64_t run(struct rig *rig, uint64_t first, uint64_t last)
{
	uint64_t nr_discarded = 0;

	for (uint64_t time = first; time <= last; time++) {
		assert_true(has_room(rig, 0));
		emit(rig, 0, time);
		nr_discarded += rings_drain(&rig->reader, time);
	}
	return nr_discarded;
}

#define assert_times(rig, ...)                                                   \
	do {                                                                     \
		const uint64_t wanted[] = { __VA_ARGS__ };                       \
		assert_int_equal((rig)->times.nr, ARRAY_SIZE(wanted));           \
		assert_memory_equal((rig)->times.items, wanted, sizeof(wanted)); \
		(rig)->times.nr = 0;                                             \
	} while (0)

TEST(the_rings_are_merged_by_time_up_to_the_limit)
{
	struct rig *rig = *state;

	emit(rig, 1, 1);
	emit(rig, 1, 4);
	emit(rig, 0, 2);
	emit(rig, 0, 3);
	emit(rig, 0, 5);
	rings_drain(&rig->reader, 4);
	assert_times(rig, 1, 2, 3, 4);
	rings_drain(&rig->reader, 9);
	assert_times(rig, 5);
}

TEST(a_writer_that_is_preempted_before_its_commit_stalls_nothing)
{
	struct rig *rig = *state;
	struct holder_event *stuck = claim(rig, 0, advance(rig, 0));

	assert_int_equal(run(rig, 2, 10 * SIZE), 0);
	assert_int_equal(rig->times.nr, 10 * SIZE - 1);
	assert_in_range(rig->reader.skipped.nr, 1, 3);
	rig->times.nr = 0;
	commit(stuck, 1);
	rings_drain(&rig->reader, UINT64_MAX);
	assert_times(rig, 1);
	assert_int_equal(run(rig, 2000, 2000 + 3 * SIZE), 0);
	assert_int_equal(rig->times.nr, 3 * SIZE + 1);
	assert_int_equal(rig->reader.skipped.nr, 0);
}

TEST(a_writer_that_is_preempted_before_it_has_its_slot_is_late_or_counted)
{
	struct rig *rig = *state;
	uint64_t position = advance(rig, 0);

	run(rig, 2, 3);
	commit(claim(rig, 0, position), 1);
	rings_drain(&rig->reader, 3);
	assert_times(rig, 2, 3, 1);

	position = advance(rig, 0);
	run(rig, 11, 10 + 3 * SIZE);
	commit(claim(rig, 0, position), 10);
	assert_int_equal(run(rig, 1001, 1000 + 2 * SIZE), 1);
	assert_int_equal(rig->times.nr, 5 * SIZE);
}

TEST(a_writer_that_is_only_interrupted_keeps_its_place)
{
	struct rig *rig = *state;
	struct holder_event *outer = claim(rig, 0, advance(rig, 0));

	emit(rig, 0, 6);
	rings_drain(&rig->reader, 4);
	commit(outer, 5);
	rings_drain(&rig->reader, 9);
	assert_times(rig, 5, 6);
}

TEST(after_a_pause_only_names_are_kept_and_the_loss_is_announced)
{
	struct rig *rig = *state;

	for (int time = 1; time <= 5; time++)
		emit(rig, time % 2, time);
	rig->events[1].kind = HOLDER_THREAD_NAME;
	rig->pause.since = 2;
	assert_int_equal(rings_drain(&rig->reader, 1), 2);
	assert_times(rig, 1, 2, 4, LOST);
	assert_int_equal(rig->pause.since, 0);
}

TEST(a_sample_comes_before_the_events_of_the_five_microseconds_before_it)
{
	struct rig *rig = *state;

	emit(rig, 0, 4999);
	emit(rig, 0, 5001);
	emit(rig, 1, 10000);
	rig->events[SIZE].kind = HOLDER_SAMPLE;
	rings_drain(&rig->reader, UINT64_MAX);
	assert_times(rig, 4999, 10000, 5001);
}

TEST(a_pause_keeps_the_name_of_a_process_too)
{
	struct rig *rig = *state;

	emit(rig, 0, 5);
	rig->events[0].kind = HOLDER_PROCESS_NAME;
	rig->pause.since = 2;
	assert_int_equal(rings_drain(&rig->reader, 9), 0);
	assert_times(rig, 5, LOST);
}

#define NR_EVENTS 200000

static void *write_events(void *rig)
{
	for (uint64_t time = 1; time <= NR_EVENTS; time++) {
		while (!has_room(rig, 0))
			sched_yield();
		emit(rig, 0, time);
	}
	return NULL;
}

TEST(a_concurrent_writers_events_all_come_once_and_in_order)
{
	struct rig *rig = *state;
	pthread_t writer;

	assert_int_equal(pthread_create(&writer, NULL, write_events, rig), 0);
	while (rig->times.nr < NR_EVENTS) {
		assert_int_equal(rings_drain(&rig->reader, UINT64_MAX), 0);
		sched_yield();
	}
	pthread_join(writer, NULL);
	for (size_t i = 0; i < NR_EVENTS; i++)
		assert_int_equal(rig->times.items[i], i + 1);
}

#undef T
#define T(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(T(the_rings_are_merged_by_time_up_to_the_limit),
	  T(a_writer_that_is_preempted_before_its_commit_stalls_nothing),
	  T(a_writer_that_is_preempted_before_it_has_its_slot_is_late_or_counted),
	  T(a_writer_that_is_only_interrupted_keeps_its_place),
	  T(after_a_pause_only_names_are_kept_and_the_loss_is_announced),
	  T(a_sample_comes_before_the_events_of_the_five_microseconds_before_it),
	  T(a_pause_keeps_the_name_of_a_process_too),
	  T(a_concurrent_writers_events_all_come_once_and_in_order))
