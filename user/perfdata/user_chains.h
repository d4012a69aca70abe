/* SPDX-License-Identifier: BSD-2-Clause */
/* The user stack of a sample: from its copy of the stack if it has one, else from its call chain. */
#pragma once

#include "perfdata/processes.h"
#include "perfdata/sample.h"

/* Returns NULL if the sample has no user stack. The result is freed with free(). */
struct user_chain *user_chain_new(const struct sample *sample);

/* @processes must be as they were at the sample's time. Returns NULL if no frame is known. */
const struct stack *user_chain_name(const struct user_chain *chain, struct processes *processes,
				    struct profile *profile);
