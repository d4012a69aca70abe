// SPDX-License-Identifier: BSD-2-Clause
/*
 * The pairing rules against a model. The model is a program that takes locks, one inside another,
 * and so knows every wait. Its events go to the rules, some of them dropped or repeated.
 */
#include "bpf/abi/pairing.h"
#include "unit.h"
#include "profile/wait_kind.h"

#define TID   7
#define STEPS 20000

struct trial {
	struct cpu_waiters cpu;
	struct waiter task;
	uint64_t seed, now, next_lock;
	unsigned int loss, repeats; /* percentages */

	/* What the pairing rules reported. */
	__u32 lost_ends, lost_begins;
	/* What the model has done. */
	unsigned int dropped_ends, dropped_begins, repeated_begins, repeated_ends;
	unsigned int damage, exact;
};

static bool chance(struct trial *run, unsigned int percent)
{
	return next_random(&run->seed) % 100 < percent;
}

static void deliver_begin(struct trial *run, enum context level, __u64 lock, __u32 flags,
			  bool queued)
{
	__u8 lock_flags = lock_flags_of(flags);
	struct waiter *waiter = lock_spins(lock_flags) ? &run->cpu.contexts[level] : &run->task;
	struct wait *wait;

	run->lost_ends +=
		cpu_drop_from(&run->cpu, lock_spins(lock_flags) ? level + 1 : CONTEXT_TASK);
	wait = waiter_continued(waiter, lock, flags, queued);
	if (wait)
		wait_change_phase(wait, run->now);
	else
		wait_open(
			waiter_make_room(waiter, lock, wait_kind_of_flags(flags), &run->lost_ends),
			lock, flags, TID, run->now);
}

static bool deliver_end(struct trial *run, enum context level, __u64 lock, struct span *span)
{
	struct waiter *on_cpu = &run->cpu.contexts[level];
	struct wait *wait = waiter_match(on_cpu, lock, TID, &run->lost_ends);

	if (!wait && level == CONTEXT_TASK)
		wait = waiter_match(&run->task, lock, TID, &run->lost_ends);
	if (!wait) {
		run->lost_begins++;
		return false;
	}
	assert_true(wait_measure(wait, run->now, span));
	wait_close(wait);
	if (!waiter_enclose(on_cpu, span) && level == CONTEXT_TASK)
		waiter_enclose(&run->task, span);
	return true;
}

static __u64 take_lock(struct trial *run, enum context level, __u8 lock_flags, __u64 lock);

static __u64 new_lock(struct trial *run)
{
	return run->next_lock += 64;
}

/* Advances time within a wait, with random interrupts and inner waits. Returns the inner time. */
static __u64 linger(struct trial *run, enum context level, __u8 lock_flags, __u64 lock)
{
	__u64 inner = 0;

	run->now += 1 + next_random(&run->seed) % 1000;
	if (level < CONTEXT_NMI && chance(run, 20)) {
		enum context above = level + 1 + next_random(&run->seed) % (CONTEXT_NMI - level);

		take_lock(run, above, chance(run, 50) ? LOCK_SPIN : LOCK_SPIN | LOCK_WRITER,
			  new_lock(run));
	}
	if (lock_flags == LOCK_SPIN || chance(run, 50))
		return 0;
	if (lock_spins(lock_flags))
		inner = take_lock(run, level, LOCK_SPIN, lock + RWLOCK_SPINLOCK_OFFSET);
	else if (lock_flags == (LOCK_RT | LOCK_READER))
		inner = take_lock(run, level, LOCK_RT, new_lock(run));
	else /* A semaphore shares its address with its spinlock; with losses that is ambiguous. */
		inner = take_lock(run, level, LOCK_SPIN,
				  !lock_flags && !run->loss && !run->repeats ? lock :
									       new_lock(run));
	run->now += 5;
	return inner;
}

/* One wait, from begin to end. Returns its length. */
static __u64 take_lock(struct trial *run, enum context level, __u8 lock_flags, __u64 lock)
{
	bool drop_begin = chance(run, run->loss), drop_end = chance(run, run->loss);
	unsigned int phases =
		lock_flags == LOCK_MUTEX && !drop_begin ? next_random(&run->seed) % 5 : 0;
	bool spinning = lock_flags == LOCK_MUTEX || lock_spins(lock_flags);
	unsigned int damage = run->damage;
	__u64 start = run->now;
	struct span truth = {}, seen = {};

	if (!drop_begin && chance(run, run->repeats)) {
		deliver_begin(run, level, lock, lock_flags | spinning, false);
		run->repeated_begins++;
	}
	for (unsigned int phase = 0; phase <= phases; phase++, spinning = !spinning) {
		__u64 phase_start = run->now;

		if (!drop_begin)
			deliver_begin(run, level, lock, lock_flags | spinning, phase);
		truth.overlap += linger(run, level, lock_flags, lock);
		truth.spin += spinning ? run->now - phase_start : 0;
	}
	truth.total = run->now - start;

	run->dropped_begins += drop_begin && !drop_end;
	run->dropped_ends += drop_end && !drop_begin;
	if (!drop_end) {
		/* A wait whose own events arrive is exact, whatever is lost around it. */
		assert_int_equal(deliver_end(run, level, lock, &seen), !drop_begin);
		if (!drop_begin) {
			assert_int_equal(seen.total, truth.total);
			assert_int_equal(seen.spin, truth.spin);
			if (damage == run->damage)
				assert_int_equal(seen.overlap, truth.overlap);
			run->exact++;
		}
		if (chance(run, run->repeats)) {
			assert_false(deliver_end(run, level, lock, &seen));
			run->repeated_ends++;
		}
	}
	run->damage += drop_begin || drop_end;
	return truth.total;
}

static void simulate(uint64_t seed, unsigned int loss, unsigned int repeats)
{
	static const __u8 types[] = { 0,       LOCK_SPIN,  LOCK_SPIN | LOCK_READER, LOCK_READER,
				      LOCK_RT, LOCK_MUTEX, LOCK_RT | LOCK_READER };
	struct trial run = { .seed = seed, .now = 1, .loss = loss, .repeats = repeats };

	for (int step = 0; step < STEPS; step++) {
		take_lock(&run, CONTEXT_TASK, types[next_random(&run.seed) % ARRAY_SIZE(types)],
			  new_lock(&run));
	}
	run.lost_ends += cpu_drop_from(&run.cpu, CONTEXT_TASK) + waiter_drop(&run.task);
	assert_int_equal(run.lost_ends, run.dropped_ends + run.repeated_begins);
	assert_int_equal(run.lost_begins, run.dropped_begins + run.repeated_ends);
	assert_true(run.exact > STEPS / 4);
}

TEST(nested_waits_are_all_measured_exactly)
{
	for (uint64_t seed = 1; seed <= 10; seed++)
		simulate(seed, 0, 0);
}

TEST(each_dropped_or_repeated_event_is_counted_and_harms_no_other_wait)
{
	for (uint64_t seed = 1; seed <= 40; seed++)
		simulate(seed, seed % 4 * 10, seed % 5 * 5);
}

TEST(a_new_wait_on_the_same_mutex_does_not_continue_one_whose_end_was_lost)
{
	struct trial run = { .now = 1 };
	struct span span = {};

	deliver_begin(&run, CONTEXT_TASK, 64, LOCK_MUTEX | LOCK_SPIN, false);
	deliver_begin(&run, CONTEXT_TASK, 64, LOCK_MUTEX, true);
	run.now = 5000000000;
	deliver_begin(&run, CONTEXT_TASK, 64, LOCK_MUTEX | LOCK_SPIN, false);
	run.now += 300;
	assert_true(deliver_end(&run, CONTEXT_TASK, 64, &span));
	assert_int_equal(span.total, 300);
	assert_int_equal(run.lost_ends, 1);
}

TEST(a_clock_that_goes_backwards_gives_no_wait)
{
	struct wait wait;
	struct span span;

	wait_open(&wait, 64, LOCK_SPIN, TID, 1000);
	assert_false(wait_measure(&wait, 999, &span));
}

RUN_TESTS(T(nested_waits_are_all_measured_exactly),
	  T(each_dropped_or_repeated_event_is_counted_and_harms_no_other_wait),
	  T(a_new_wait_on_the_same_mutex_does_not_continue_one_whose_end_was_lost),
	  T(a_clock_that_goes_backwards_gives_no_wait))
