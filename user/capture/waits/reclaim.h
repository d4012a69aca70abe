/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Giving the ids of quiet rows and stacks back to the hooks, so that a long run's tables do not
 * silt up.
 */
#pragma once

#include "capture/hooks/hooks.h"

struct reclaim *reclaim_new(struct hooks *hooks);
void reclaim_free(struct reclaim *reclaim);

/* These say what is still in use, until the next pass. */
void reclaim_keep_row(struct reclaim *reclaim, uint32_t id);
void reclaim_keep_stack(struct reclaim *reclaim, uint32_t id);

/* Is told of each id before it is used again. */
typedef void reclaim_listener(void *context, enum id_pool pool, uint32_t id);

/* Passes must lie so far apart that a hook which was running at one is done by the next. */
void reclaim_pass(struct reclaim *reclaim, reclaim_listener *forget, void *context);
