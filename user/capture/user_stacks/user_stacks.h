/* SPDX-License-Identifier: BSD-2-Clause */
/* User space's part in user stacks: finishing those that lack rules, and naming them. */
#pragma once

#include "capture/hooks/hooks.h"

struct user_stacks *user_stacks_new(struct hooks *hooks, bool with_lines);
void user_stacks_free(struct user_stacks *stacks);

/* Unwinds the copies that the hooks have made, and gives them the rules. */
void user_stacks_drain(struct user_stacks *stacks);

/* Call it about once a second, and whenever the profile @is_new. */
void user_stacks_expire(struct user_stacks *stacks, bool is_new);

/* @kernel_part, with the user stack @id below it. */
const struct stack *user_stacks_name(struct user_stacks *stacks, struct profile *profile,
				     const struct stack *kernel_part, uint32_t id);

/* Counts the waits whose user stack is incomplete, by reason. */
void user_stacks_count(struct profile *profile);
