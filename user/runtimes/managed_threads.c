// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/managed_threads.h"

#include "base/units.h"
#include "bpf/abi/managed_locks.h"

/* After a search in vain, the threads are not read again for this many times as long as it took. */
#define FRESH_FACTOR 10

static __u64 read_once(void *context, __u64 address, __u32 size)
{
	struct thread_search *search = context;
	size_t nr = search->values.nr;
	void **value = map_at_pair(&search->values, address, size);

	if (search->values.nr != nr)
		*value = (void *)search->live.read(search->live.context, address, size);
	return (uintptr_t)*value;
}

static struct managed_view remembering(struct thread_search *search, struct managed_view view)
{
	search->live = view;
	return (struct managed_view){ .layout = view.layout, .read = read_once, .context = search };
}

/* What is remembered may be out of date, so it only points to a candidate. */
static uint64_t search_owner(struct thread_search *search, struct managed_view view,
			     const struct managed_wait *wait)
{
	const struct managed_view remembered = remembering(search, view);
	uint64_t thread = 0;

	for (uint32_t i = 0; i < MAX_MANAGED_THREADS; i++) {
		thread = managed_thread_at(remembered, i, thread);
		if (!thread || (managed_thread_owns(remembered, wait, thread) &&
				managed_thread_owns(view, wait, thread)))
			return thread;
	}
	return 0;
}

uint64_t managed_find_owner(struct thread_search *search, struct managed_view view,
			    struct managed_wait *wait)
{
	uint64_t thread = managed_wait_owner(view, wait), start;

	if (thread || !wait->owner)
		return thread;
	thread = checked_thread(view, search->last_owner);
	if (thread && managed_thread_owns(view, wait, thread))
		return thread;

	thread = search->values.nr ? search_owner(search, view, wait) : 0;
	start = monotonic_ns();
	if (!thread && start >= search->fresh_until) {
		map_free(&search->values);
		thread = search_owner(search, view, wait);
		search->fresh_until = thread ? 0 : start + (monotonic_ns() - start) * FRESH_FACTOR;
	}
	search->last_owner = thread;
	return thread;
}

void managed_list_threads(struct thread_search *search, struct managed_view view,
			  struct thread_addresses *threads)
{
	const struct managed_view remembered = remembering(search, view);
	uint64_t thread = 0;

	map_free(&search->values);
	for (uint32_t i = 0;
	     i < MAX_MANAGED_THREADS && (thread = managed_thread_at(remembered, i, thread)); i++)
		vec_push(threads, thread);
}

void thread_search_free(struct thread_search *search)
{
	map_free(&search->values);
	*search = (struct thread_search){};
}
