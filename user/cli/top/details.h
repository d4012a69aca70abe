/* SPDX-License-Identifier: BSD-2-Clause */
/* The page that a row of lockstat top opens to. */
#pragma once

#include <stdio.h>

#include "cli/top/history.h"

/* All that the history knows of the row @name: its figures, histogram, holders and stacks. */
void write_details(FILE *out, const struct history *history, const struct query *query,
		   const char *name);
