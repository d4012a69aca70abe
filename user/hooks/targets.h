/* SPDX-License-Identifier: BSD-2-Clause */
/* Telling the hooks which tasks to report. */
#pragma once

#include "hooks/config.h"
#include "hooks/tables.h"

void targets_declare(struct hooks *hooks);

/* Adds the tasks' ids in lockstat's pid namespace to @selected. Warns about untraced children. */
int select_tasks(struct hooks *hooks, const struct capture_config *config,
		 struct number_list *selected);
