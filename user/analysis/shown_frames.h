/* SPDX-License-Identifier: BSD-2-Clause */
/* The frames that a report on a result shows. */
#pragma once

#include "analysis/query.h"

typedef void frame_visitor(void *context, const struct frame *frame);

/* A frame may be visited more than once. */
void result_for_each_frame(const struct result *result, frame_visitor *visit, void *context);
