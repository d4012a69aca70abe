// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/shown_frames.h"

static void visit_stack(const struct stack *stack, bool whole, frame_visitor *visit, void *context)
{
	if (!stack)
		return;
	for (uint32_t i = stack->shown; i < stack->nr; i++)
		if (whole || i == stack->caller)
			visit(context, stack->frames[i]);
}

static void visit_rows(const struct result *result, frame_visitor *visit, void *context)
{
	vec_for_each(row, &result->rows) {
		for_each_key(key, &result->by) {
			const struct key_value value = key_get(*key, &row->subject);

			if (value.shape == VALUE_CALLER || value.shape == VALUE_SITE ||
			    value.shape == VALUE_STACK)
				visit_stack(value.stack, value.shape == VALUE_STACK, visit,
					    context);
		}
		vec_for_each(reason, &row->stats.reasons)
			visit_stack(reason->stack, true, visit, context);
	}
}

void result_for_each_frame(const struct result *result, frame_visitor *visit, void *context)
{
	visit_rows(result, visit, context);
	if (result->sites)
		visit_rows(result->sites, visit, context);
	vec_for_each(slow, &result->slowest)
		visit_stack(slow->subject.stack, true, visit, context);
	vec_for_each(spin, &result->spins)
		visit_stack(spin->subject.stack, key_list_has(&result->by, KEY_STACK), visit,
			    context);
	vec_for_each(task, &result->blocked)
		visit_stack(task->subject.stack, true, visit, context);
}
