/* SPDX-License-Identifier: BSD-2-Clause */
/* Walking all that a profile points to. */
#pragma once

#include "profile/profile.h"

typedef void subject_visitor(void *context, const struct subject *subject);
typedef void stack_visitor(void *context, const struct stack *stack);

/* Visits the subjects of rows, blame, slowest waits and the stall, but not of intervals. */
void profile_for_each_subject(const struct profile *profile, subject_visitor *visit, void *context);

/* Visits the stacks of waiters, holders and chains, also in intervals. Stacks may repeat. */
void profile_for_each_stack(const struct profile *profile, stack_visitor *visit, void *context);
