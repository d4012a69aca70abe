/* SPDX-License-Identifier: BSD-2-Clause */
/* The tasks of lockstat's pid namespace, as the task iterator finds them. */
#pragma once

#include "capture/hooks/hooks.h"

/* Sorted by the hooks' id. */
struct survey {
	struct task_survey *items;
	size_t nr;
	bool is_valid; /* a survey of only the waiters can be empty and valid */
};

/* The caller frees survey->items, and reports an error. After one, the survey is empty. */
int survey_take(struct survey *survey, struct hooks *hooks, enum survey_scope scope);

const struct task_survey *survey_find(const struct survey *survey, uint32_t tid);
