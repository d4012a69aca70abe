// SPDX-License-Identifier: BSD-2-Clause
#include "naming/late_copies.h"

#include "base/units.h"
#include "bpf/abi/managed_frames.h"
#include "naming/sleeper_copies.h"

/* A postponed copy takes the room of new ones, so it is given up after this long. */
#define MOST_POSTPONED NS_PER_SEC

/* The hook has left out the script's frames if the process was not known yet. It may still be asleep. */
static void add_late_script(struct copy_unwinder *unwinder, const struct user_copy *late,
			    struct stack_entry *entry)
{
	const struct managed_process *process = managed_processes_of(unwinder->processes, late);
	struct sleeper_request request = { .switches = late->switches };
	struct stack_entry *whole = hooks_stack(unwinder->hooks, NO_STACK);
	uint64_t nr_busy_reads = managed_processes_nr_busy_reads(unwinder->processes);
	struct user_copy *copy;

	if (!process || !process->ops->scripts || entry == whole || frame_form(*entry->frames))
		return;
	copy = copy_sleeper(unwinder, late->pid, &request);
	if (!copy || !copy->size ||
	    !add_sleepers_script(unwinder, copy, &request, whole, &(struct script_lock){}) ||
	    managed_processes_nr_busy_reads(unwinder->processes) != nr_busy_reads)
		return;
	memcpy(entry->frames, whole->frames, whole->nr_frames * sizeof(*whole->frames));
	entry->nr_frames = whole->nr_frames;
	entry->user_status = whole->user_status;
}

/*
 * A copy has only the addresses of its managed frames' methods. Unless its thread is still in the same
 * sleep, their classes may be unloaded since, and others be in their place.
 */
static bool is_outdated(struct copy_unwinder *unwinder, const struct user_copy *late)
{
	const struct managed_process *process = managed_processes_of(unwinder->processes, late);
	struct sleeper_request request = { .switches = late->switches };

	return process_is_compiled(process) && count_unloads(process->view) != late->nr_unloads &&
	       !copy_sleeper(unwinder, late->pid, &request);
}

static void finish_stack(struct copy_unwinder *unwinder, const struct user_copy *late,
			 struct stack_entry *entry)
{
	uint32_t nr_certain = entry->nr_frames;

	entry->user_status = unwind_copy(unwinder, late, entry);
	while (nr_certain < entry->nr_frames && !frame_form(entry->frames[nr_certain]))
		nr_certain++;
	if (nr_certain < entry->nr_frames && is_outdated(unwinder, late)) {
		entry->nr_frames = nr_certain;
		entry->user_status = USER_UNREADABLE;
	}
	add_late_script(unwinder, late, entry);
}

/* Returns false if it postpones the copy. */
static bool drain_copy(struct late_copies *copies, struct user_copy *copy,
		       struct postponed_copy *postponed, uint64_t now)
{
	struct copy_unwinder *unwinder = copies->unwinder;
	uint64_t nr_busy_reads = managed_processes_nr_busy_reads(unwinder->processes);
	struct stack_entry *entry = hooks_stack(unwinder->hooks, copy->stack);

	/* A stack with no id is unwound into the unused entry 0, to learn its rules. */
	if (copy->stack == NO_STACK)
		*postponed = (struct postponed_copy){};
	else if (!postponed->deadline)
		*postponed = (struct postponed_copy){ .deadline = now + MOST_POSTPONED,
						      .nr_frames = entry->nr_frames };
	entry->nr_frames = postponed->nr_frames;
	finish_stack(unwinder, copy, entry);
	if (managed_processes_nr_busy_reads(unwinder->processes) != nr_busy_reads &&
	    now < postponed->deadline) {
		entry->user_status = USER_PENDING;
		return false;
	}
	postponed->deadline = 0;
	__atomic_store_n(&copy->state, COPY_FREE, __ATOMIC_RELEASE);
	managed_names_keep(copies->names, entry);
	return true;
}

bool late_copies_drain(struct late_copies *copies)
{
	uint64_t now = monotonic_ns();
	bool has_postponed = false;

	for (size_t i = 0; i < NR_STACK_COPIES; i++) {
		struct user_copy *copy = &copies->slots[i];
		struct postponed_copy *postponed = &copies->postponed[i];

		/* Pairs with the release in publish_copy(), in bpf/user_stacks/copy.h. */
		if (__atomic_load_n(&copy->state, __ATOMIC_ACQUIRE) != COPY_READY)
			continue;
		/* After one has failed, another try at the others would most likely fail too. */
		if (!has_postponed || now >= postponed->deadline)
			has_postponed |= !drain_copy(copies, copy, postponed, now);
	}
	return has_postponed;
}
