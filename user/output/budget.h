/* SPDX-License-Identifier: BSD-2-Clause */
/* The budget in words. */
#pragma once

#include <stdio.h>

#include "analysis/query.h"

#define BUDGET_TEXT_SIZE 192

/* "kernel locks 71%, running 22%": the parts that reach half a percent, largest first. */
const char *budget_text(const struct budget_row *row, bool with_idle, const char *separator,
			char buffer[BUDGET_TEXT_SIZE]);

/* "8 threads, 3.00 s" */
const char *budget_scope(const struct result *result, char buffer[BUDGET_TEXT_SIZE]);

/* A line each on sampling, throttling and steal time, where they matter. */
void write_budget_caveats(FILE *out, const struct result *result, const char *indent);

void write_budget(FILE *out, const struct result *result);
