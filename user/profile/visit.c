// SPDX-License-Identifier: BSD-2-Clause
#include "profile/visit.h"

struct walk {
	stack_visitor *visit;
	void *context;
};

void profile_for_each_subject(const struct profile *profile, subject_visitor *visit, void *context)
{
	vec_for_each(row, &profile->rows)
		visit(context, &row->subject);
	vec_for_each(row, &profile->blame)
		visit(context, &row->subject);
	vec_for_each(slow, &profile->slowest)
		visit(context, &slow->subject);
	visit(context, &profile->stall.wait.subject);
}

static void visit_stack(const struct walk *walk, const struct stack *stack)
{
	if (stack)
		walk->visit(walk->context, stack);
}

static void visit_subject(void *walk, const struct subject *subject)
{
	visit_stack(walk, subject->stack);
	visit_stack(walk, subject_site(subject));
}

static void visit_reason(const struct walk *walk, const struct reason *reason)
{
	visit_stack(walk, reason->stack);
	for (const struct link *link = reason->chain; link; link = link->next) {
		visit_stack(walk, link->stack);
		if (link->holder)
			visit_stack(walk, link->holder->site);
	}
}

static void visit_reasons(const struct walk *walk, const struct rows *rows)
{
	vec_for_each(row, rows)
		vec_for_each(reason, &row->stats.reasons)
			visit_reason(walk, reason);
}

void profile_for_each_stack(const struct profile *profile, stack_visitor *visit, void *context)
{
	struct walk walk = { .visit = visit, .context = context };

	profile_for_each_subject(profile, visit_subject, &walk);
	visit_reasons(&walk, &profile->rows);
	visit_reasons(&walk, &profile->blame);
	vec_for_each(slow, &profile->slowest)
		visit_reason(&walk, &slow->reason);
	visit_reason(&walk, &profile->stall.wait.reason);
	vec_for_each(interval, &profile->intervals)
		profile_for_each_stack(interval->part, visit, context);
}
