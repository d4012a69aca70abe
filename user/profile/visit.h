/* SPDX-License-Identifier: BSD-2-Clause */
/* Walking all that a profile points to. */
#pragma once

#include "profile/profile.h"

typedef void subject_visitor(void *context, const struct subject *subject);
typedef void stack_visitor(void *context, const struct stack *stack);

/* Those of its rows, its blame and its single waits, but not those of its intervals. */
void profile_for_each_subject(const struct profile *profile, subject_visitor *visit, void *context);

/* The stacks of waiters, of holders and of their chains, in its intervals too. A stack may come more than once. */
void profile_for_each_stack(const struct profile *profile, stack_visitor *visit, void *context);
