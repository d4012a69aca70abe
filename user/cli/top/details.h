/* SPDX-License-Identifier: BSD-2-Clause */
/* The details page for a row of lockstat top. */
#pragma once

#include <stdio.h>

#include "cli/top/recent.h"

/* Writes the figures, histogram, holders and stacks of the row @name, over the whole history. */
void write_details(FILE *out, const struct history *history, const struct query *query,
		   const char *name);
