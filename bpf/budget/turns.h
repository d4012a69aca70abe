/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Finding out whether threads take turns at a condition. bpf/abi/turns.h has the scheme. */
#pragma once

#include "bpf/abi/turns.h"
#include "bpf/budget/slots.h"
#include "bpf/futexes/call.h"
#include "bpf/holders/lockers.h"
#include "bpf/sleeps/first_runs.h"

/* A worker that wakes another, or sleeps again, this soon (in ns) after its own wake-up has done no work. */
#define MAX_CASCADE_TIME 50000

/* In place of a stack's hash, which is odd: a pause is only timed. */
#define PLACE_OF_PAUSE 2

ARRAY_MAP(turn_places, struct turn_place);

static __always_inline struct turn_place *slot_of_place(__u32 place)
{
	return array_at(&turn_places, (place >> 1) % NR_TURN_PLACES);
}

static __always_inline struct turn_place *find_place(__u32 place)
{
	struct turn_place *known = slot_of_place(place);

	return known && known->place == place ? known : NULL;
}

__noinline int turns_name_place(__u32 place, __u32 stack)
{
	struct turn_place *known = slot_of_place(place);

	if (!known || place == PLACE_OF_PAUSE)
		return 0;
	if (known->place != place)
		*known = (struct turn_place){ .place = place };
	WRITE_IF_CHANGED(known->stack, stack);
	return 0;
}

/* The time since the current task's last sleep on a condition, without that on the run queue. */
static __always_inline __u64 time_since_passing(const struct budget_slot *slot, __u64 now)
{
	__u64 delay = task_run_delay(bpf_get_current_task_btf()) - slot->condition.run_delay;
	__u64 time = now - slot->condition.resumed;

	return time > delay ? time - delay : 0;
}

/*
 * Likewise, without its sleeps on futexes. After a broadcast, the threads queue for the condition's
 * mutex and for its internal lock. Hundreds of them can do so at once, and hold nothing.
 */
static __always_inline __u64 time_at_work(const struct budget_slot *slot, __u64 now)
{
	__u64 time = time_since_passing(slot, now);

	return time > slot->condition.on_futexes ? time - slot->condition.on_futexes : 0;
}

/*
 * The current task falls asleep on a condition variable or a semaphore. @place is its stack's hash.
 * After a broadcast, all threads pass a barrier. At a lock, all but one go straight back to sleep.
 */
__noinline int turns_note_sleep(__u32 place)
{
	struct budget_slot *slot = budget_of(bpf_get_current_task());
	__u64 now = bpf_ktime_get_ns();
	struct turn_place *known;

	if (!slot)
		return 0;
	known = slot->condition.was_broadcast_to && slot->condition.place == place ?
			find_place(place) :
			NULL;
	if (known && time_at_work(slot, now) <= MAX_CASCADE_TIME)
		known->for_turns += slot->condition.resumed - slot->condition.start;
	slot->condition =
		(typeof(slot->condition)){ .place = place, .is_open = true, .start = now };
	return 0;
}

/* The current task falls asleep, in any call. If that is on a condition, it has been noted. */
static __always_inline void turns_note_any_sleep(struct task_struct *task)
{
	__u32 number = syscall_word(task, NUMBER_WORD);
	bool is_on_futex = number == __NR_futex;
	struct budget_slot *slot =
		is_on_futex || is_event_wait(task, number) ? budget_find(task->pid) : NULL;

	if (!slot)
		return;
	if (!is_on_futex)
		WRITE_IF_CHANGED(slot->condition.has_led, true);
	else if (slot->condition.resumed)
		slot->condition.on_futex_since = bpf_ktime_get_ns() - task_run_delay(task);
}

/* @task is woken. If it has slept on a condition since before the trace, opens that sleep. */
__noinline int turns_adopt_early_sleep(__u64 task, __u32 tid)
{
	struct first_run *entry = first_run_entry(tid);
	__u32 place = entry && entry->tid == tid && !entry->time ? entry->place : 0;
	struct budget_slot *slot = place ? budget_of(task) : NULL;

	if (!entry || !slot)
		return 0;
	entry->place = 0;
	turns_name_place(place, place);
	slot->condition =
		(typeof(slot->condition)){ .place = place, .is_open = true, .start = trace_start };
	return 0;
}

/* The thread @tid is woken. If its sleep @is_traced, the budget has that already. */
__noinline int turns_note_waking(__u32 tid, bool is_traced)
{
	struct budget_slot *slot = budget_find(tid), *waker;
	struct turn_place *known;
	__u64 now, held;

	if (!slot || !slot->condition.is_open || slot->condition.place == PLACE_OF_PAUSE ||
	    current_level() != CONTEXT_TASK)
		return 0;
	waker = budget_find(bpf_get_current_pid_tgid());
	if (!waker || waker->condition.place != slot->condition.place || waker->condition.is_open)
		return 0;
	now = bpf_ktime_get_ns();
	held = time_since_passing(waker, now);
	if (held <= MAX_CASCADE_TIME)
		return 0;
	if (!is_traced && !waker->condition.has_led)
		slot->times.for_turns += now - slot->condition.start;
	slot->condition.was_broadcast_to =
		(__u32)syscall_word(bpf_get_current_task_btf(), THIRD_WORD) > 1;
	slot->condition.has_turn = !slot->condition.was_broadcast_to;
	known = find_place(slot->condition.place);
	if (!known)
		return 0;
	known->nr_turns++;
	known->nr_led += waker->condition.has_led;
	known->first_turn = known->first_turn ?: now - held;
	known->last_turn = now;
	if (!waker->condition.has_woken)
		known->held += slot->condition.was_broadcast_to ? time_at_work(waker, now) : held;
	waker->condition.has_woken = true;
	return 0;
}

/* @task is about to run. If it @is_in_wait, the budget has its sleep already. */
static __always_inline void turns_note_run(struct budget_slot *slot, __u64 task, bool is_in_wait)
{
	struct turn_place *known;
	__u64 length;

	if (slot->condition.on_futex_since) {
		/* The two clocks can differ by more than a short sleep. */
		__s64 asleep =
			bpf_ktime_get_ns() - runnable_time(task) - slot->condition.on_futex_since;

		slot->condition.on_futexes += asleep > 0 ? asleep : 0;
		slot->condition.on_futex_since = 0;
	}
	if (!slot->condition.is_open)
		return;
	slot->condition.is_open = false;
	slot->condition.resumed = bpf_ktime_get_ns();
	length = slot->condition.resumed - slot->condition.start;
	if (slot->condition.place == PLACE_OF_PAUSE) {
		slot->times.paused += length;
		return;
	}
	slot->times.on_conditions += is_in_wait ? 0 : length;
	slot->condition.run_delay = runnable_time(task);
	known = find_place(slot->condition.place);
	if (known) {
		known->slept += length;
		known->for_turns += slot->condition.has_turn ? length : 0;
	}
}
