// SPDX-License-Identifier: BSD-2-Clause
#include "capture/hooks/snapshot.h"

#include <unistd.h>

#include "base/file.h"

#define MAX_SURVEY_SIZE (MAX_PIDS * sizeof(struct task_survey))

static int compare_ids(const void *a, const void *b)
{
	return order_of(((const struct task_survey *)a)->thread.id,
			((const struct task_survey *)b)->thread.id);
}

const struct task_survey *survey_find(const struct survey *survey, uint32_t tid)
{
	const struct task_survey key = { .thread.id = tid };

	return bsearch(&key, survey->items, survey->nr, sizeof(key), compare_ids);
}

int survey_take(struct survey *survey, struct hooks *hooks, enum survey_scope scope)
{
	int err, fd = hooks_open_survey(hooks, scope);
	size_t size = 0;

	*survey = (struct survey){};
	if (fd < 0)
		return fd;
	survey->items = (struct task_survey *)read_fd(fd, MAX_SURVEY_SIZE, &size);
	err = survey->items ? 0 : -errno;
	survey->nr = survey->items ? size / sizeof(*survey->items) : 0;
	vec_sort(survey, compare_ids);
	close(fd);
	survey->is_valid = !err;
	return err;
}
