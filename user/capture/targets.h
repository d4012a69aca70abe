/* SPDX-License-Identifier: BSD-2-Clause */
/* Telling the hooks which tasks to report. */
#pragma once

#include "capture/config.h"
#include "capture/hooks.h"

int select_tasks(struct hooks *hooks, const struct capture_config *config);
