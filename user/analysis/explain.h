/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether locks are why the threads are slow, and which. */
#pragma once

#include "analysis/explanation.h"

/* Covers the waits and threads that pass the filter of @result. */
struct explanation *explain(const struct result *result);
void explanation_free(struct explanation *explanation);

const char *level_name(enum level level); /* NULL if it is unknown */
