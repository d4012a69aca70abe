/* SPDX-License-Identifier: BSD-2-Clause */
/* Copying what one profile's rows point to into another profile. NULL stays NULL. */
#pragma once

#include "profile/profile.h"

/* The caller sets the first three members, and zeroes the rest. */
struct importer {
	struct profile *into;
	bool keeps_each_comm; /* a task that has changed its name is another task */
	bool is_of_one_trace; /* locks at one address merge even if their lock@ names differ */
	struct map frames;    /* by name */
	struct map stacks;    /* the current source's stacks to their copies */
};

const struct stack *import_stack(struct importer *importer, const struct stack *stack);
const struct task *import_task(struct importer *importer, const struct task *task);
struct reason import_reason(struct importer *importer, const struct reason *reason);

/* Keeps only what @keys need, and the holder. */
struct subject import_subject(struct importer *importer, const struct subject *subject,
			      uint32_t keys);

/* Call it before the profile that was copied from is freed. */
void importer_forget_source(struct importer *importer);

void importer_free(struct importer *importer);
