// SPDX-License-Identifier: BSD-2-Clause
/*
 * An id is freed in two steps. One pass removes it from the index, so that no new wait finds it. A
 * later pass puts it on the free list, unless a hook that had already found it has used it
 * meanwhile. Clearing an index slot can hide the entries later in its probe sequence, which only
 * causes duplicates.
 */
#include "sources/waits/reclaim.h"

#include <string.h>

#include "hooks/logging.h"

enum {
	IS_KEPT = 1 << 0,
	IS_FREE = 1 << 1,
	WAS_UNLISTED = 1 << 2, /* out of the index since the previous pass */
};

struct reclaim {
	struct hooks *hooks;
	__u64 *index_slots, *free_ids;
	uint8_t *rows, *stacks; /* by id */
};

struct pool {
	enum id_pool kind;
	uint8_t *states;
	uint32_t first, nr_taken, size;
	__u64 *free_list;
};

void reclaim_declare(struct hooks *hooks)
{
	const struct settings *settings = &hooks->settings;

	if (!settings->reuses_ids) {
		hooks_size_table(hooks, "index_slots", settings->nr_index_slots);
		return;
	}
	hooks_add_table(hooks, "index_slots", settings->nr_index_slots, sizeof(__u64));
	hooks_add_table(hooks, "free_ids", pool_start(settings, NR_POOLS), sizeof(__u64));
}

struct reclaim *reclaim_new(struct hooks *hooks)
{
	struct reclaim *reclaim = xcalloc(1, sizeof(*reclaim));

	reclaim->hooks = hooks;
	reclaim->index_slots = hooks_table(hooks, "index_slots");
	reclaim->free_ids = hooks_table(hooks, "free_ids");
	reclaim->rows = xcalloc(hooks_nr_rows(hooks), 1);
	reclaim->stacks = xcalloc(1 + hooks->settings.nr_stacks, 1);
	return reclaim;
}

void reclaim_free(struct reclaim *reclaim)
{
	if (!reclaim)
		return;
	free(reclaim->rows);
	free(reclaim->stacks);
	free(reclaim);
}

void reclaim_keep_row(struct reclaim *reclaim, uint32_t id)
{
	if (id < hooks_nr_rows(reclaim->hooks))
		reclaim->rows[id] |= IS_KEPT;
}

void reclaim_keep_stack(struct reclaim *reclaim, uint32_t id)
{
	const struct stack_entry *entry;

	if (id > reclaim->hooks->settings.nr_stacks)
		return;
	reclaim->stacks[id] |= IS_KEPT;
	if (!reclaim->hooks->settings.user.nr_frames)
		return;
	entry = hooks_stack(reclaim->hooks, id);
	if (entry->user_status)
		reclaim->stacks[entry->kernel_part] |= IS_KEPT;
	if (entry->user_status == USER_LINK)
		reclaim->stacks[entry->frames[0]] |= IS_KEPT;
}

static struct pool open_pool(struct reclaim *reclaim, enum id_pool kind)
{
	const struct settings *settings = &reclaim->hooks->settings;
	struct pool pool = {
		.kind = kind,
		.states = kind == POOL_STACKS ? reclaim->stacks : reclaim->rows,
		.first = 1 + (kind == POOL_COARSE_ROWS ? settings->nr_rows : 0),
		.nr_taken = hooks_nr_taken_ids(reclaim->hooks, kind),
		.size = pool_size(settings, kind),
		.free_list = reclaim->free_ids + pool_start(settings, kind),
	};

	for (uint32_t i = 0; i < pool.size; i++) {
		uint64_t free_id = __atomic_load_n(&pool.free_list[i], __ATOMIC_RELAXED);

		if (free_id)
			pool.states[pool.first - 1 + free_id] = IS_FREE;
	}
	return pool;
}

static void keep_rows_of_open_waits(struct reclaim *reclaim)
{
	const struct hooks *hooks = reclaim->hooks;

	for (size_t i = 0; i < hooks_nr_waiters(hooks); i++) {
		const struct waiter *waiter = hooks_waiter(hooks, i);

		if (waiter->outer.lock)
			reclaim_keep_row(reclaim, waiter->outer.row);
		if (wait_is_deferred(&waiter->outer))
			reclaim_keep_stack(reclaim, hooks_sleep_of(&waiter->outer)->stack);
		if (waiter->inner.lock)
			reclaim_keep_row(reclaim, waiter->inner.row);
	}
}

/* A postponed copy has yet to be unwound into its entry. */
static void keep_pending_stacks(struct reclaim *reclaim)
{
	uint32_t nr = hooks_nr_taken_ids(reclaim->hooks, POOL_STACKS);

	for (uint32_t id = 1; reclaim->hooks->settings.user.nr_frames && id <= nr; id++)
		if (hooks_stack(reclaim->hooks, id)->user_status == USER_PENDING)
			reclaim_keep_stack(reclaim, id);
}

static void keep_stacks_of(struct reclaim *reclaim, const struct pool *rows)
{
	for (uint32_t id = rows->first; id < rows->first + rows->nr_taken; id++)
		if (!(rows->states[id] & IS_FREE))
			reclaim_keep_stack(reclaim, reclaim->hooks->rows[id].stack);
}

static void unlist(struct reclaim *reclaim)
{
	__u64 *slots = reclaim->index_slots;

	for (uint32_t i = 0; i < reclaim->hooks->settings.nr_index_slots; i++) {
		uint32_t id = __atomic_load_n(&slots[i], __ATOMIC_RELAXED) & INDEX_ID_MASK;
		uint8_t *state =
			id & INDEX_STACK ? &reclaim->stacks[id - INDEX_STACK] : &reclaim->rows[id];

		if (!id)
			continue;
		if (!(*state & (IS_KEPT | IS_FREE)))
			__atomic_store_n(&slots[i], 0, __ATOMIC_RELAXED);
		else
			*state |= IS_KEPT;
		*state &= ~WAS_UNLISTED;
	}
}

/*
 * The hooks consume the free list in order, and stop at an empty slot. The release pairs with the
 * exchange in take_free_id(), in bpf/common/index.h.
 */
static void close_pool(struct reclaim *reclaim, const struct pool *pool, reclaim_listener *forget,
		       void *context)
{
	uint64_t position =
		__atomic_load_n(&reclaim->hooks->usage->reused[pool->kind], __ATOMIC_RELAXED);

	for (uint32_t id = pool->first; id < pool->first + pool->nr_taken; id++) {
		uint8_t state = pool->states[id];

		pool->states[id] = state ? 0 : WAS_UNLISTED;
		if (state != WAS_UNLISTED)
			continue;
		forget(context, pool->kind, id);
		log_freed_id(reclaim->hooks, pool->kind, id);
		if (pool->kind == POOL_ROWS && hooks_have_lock_facts(reclaim->hooks))
			memset(&reclaim->hooks->lock_facts[id], 0, sizeof(struct lock_facts));
		while (__atomic_load_n(&pool->free_list[position % pool->size], __ATOMIC_RELAXED))
			position++;
		__atomic_store_n(&pool->free_list[position++ % pool->size], id - pool->first + 1,
				 __ATOMIC_RELEASE);
	}
}

void reclaim_pass(struct reclaim *reclaim, reclaim_listener *forget, void *context)
{
	struct pool pools[NR_POOLS];

	/* In a replay the index and the free lists are unused, and the log says what to free. */
	if (event_log_is_replayed(reclaim->hooks->log)) {
		vec_for_each(freed, &reclaim->hooks->freed_ids)
			forget(context, freed->pool, freed->id);
		reclaim->hooks->freed_ids.nr = 0;
		return;
	}
	keep_rows_of_open_waits(reclaim);
	keep_pending_stacks(reclaim);
	for (int kind = 0; kind < NR_POOLS; kind++)
		pools[kind] = open_pool(reclaim, kind);
	keep_stacks_of(reclaim, &pools[POOL_ROWS]);
	keep_stacks_of(reclaim, &pools[POOL_COARSE_ROWS]);
	unlist(reclaim);
	for (int kind = 0; kind < NR_POOLS; kind++)
		close_pool(reclaim, &pools[kind], forget, context);
}
