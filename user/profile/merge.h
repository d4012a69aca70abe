/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding up profiles from many runs or hosts. */
#pragma once

#include "profile/profile.h"

/* The sum tells rows apart by those of @keys that all its parts have. */
struct merger *merger_new(uint32_t keys);

/* Copies all that it needs. */
void merger_add(struct merger *merger, const struct profile *part);

/* Frees the merger. The caller owns the sum. */
struct profile *merger_finish(struct merger *merger);

/* The same for the intervals of one run. What was open or blocked is as in the last of them. */
struct profile *merger_finish_as_one(struct merger *merger);

size_t merger_size(const struct merger *merger); /* in rows */
