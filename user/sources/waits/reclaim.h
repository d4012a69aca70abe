/* SPDX-License-Identifier: BSD-2-Clause */
/* Returning the ids of idle rows and stacks to the hooks, so that the tables do not fill up. */
#pragma once

#include "hooks/tables.h"

void reclaim_declare(struct hooks *hooks);
struct reclaim *reclaim_new(struct hooks *hooks);
void reclaim_free(struct reclaim *reclaim);

/* These mark an id as still in use, until the next pass. */
void reclaim_keep_row(struct reclaim *reclaim, uint32_t id);
void reclaim_keep_stack(struct reclaim *reclaim, uint32_t id);

/* Called with each id before it is reused. */
typedef void reclaim_listener(void *context, enum id_pool pool, uint32_t id);

/* Passes must be far enough apart that a hook running during one has finished by the next. */
void reclaim_pass(struct reclaim *reclaim, reclaim_listener *forget, void *context);
