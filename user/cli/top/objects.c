// SPDX-License-Identifier: BSD-2-Clause
#include "cli/top/objects.h"

#include <stdio.h>

#include "base/text.h"

/* A row is labelled with a lock's object if that lock has this percentage of the row's time. */
#define MAIN_SHARE 80

struct row_locks {
	const struct row *main;
	uint64_t time;
	size_t nr;
};

void objects_find(struct objects *objects, const struct query *query, struct profile *profile)
{
	struct query finer = *query;
	char name[ESCAPED_CELL_SIZE];

	*objects = (struct objects){};
	if (!key_list_has(&query->by, KEY_CLASS))
		return;
	key_list_add(&finer.by, KEY_LOCK);
	finer.sort = (struct field_list){ .fields = { FIELD_WAIT_TOTAL }, .nr = 1 };
	objects->by_lock = query_run(&finer, profile);
	vec_for_each(row, &objects->by_lock->rows) {
		struct row_locks **locks;

		row_name(&query->by, &row->subject, name);
		locks = (struct row_locks **)map_at(&objects->rows, name, strlen(name));
		if (!*locks) {
			*locks = arena_alloc(&objects->rows.entries, sizeof(**locks));
			(*locks)->main = row;
		}
		(*locks)->time += stats_time(&row->stats);
		(*locks)->nr++;
	}
}

void objects_free(struct objects *objects)
{
	result_free(objects->by_lock);
	map_free(&objects->rows);
}

const char *objects_text(const struct objects *objects, const char *name, char buffer[OBJECT_SIZE])
{
	const struct row_locks *locks = map_get(&objects->rows, name, strlen(name));
	const struct lock *lock = locks ? locks->main->subject.lock : NULL;

	if (!lock || !lock->instance)
		return "";
	if (stats_time(&locks->main->stats) * 100 >= locks->time * MAIN_SHARE)
		return text_escape(buffer, OBJECT_SIZE,
				   lock->path ? basename(lock->path) : lock->instance, "");
	snprintf(buffer, OBJECT_SIZE, "%zu locks", locks->nr);
	return buffer;
}
