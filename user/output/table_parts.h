/* SPDX-License-Identifier: BSD-2-Clause */
/* What the rows of table.c and the sections of table_sections.c both write. */
#pragma once

#include "output/report.h"

/* The whole stack, or else only its caller's source, if that is known. @stack may be NULL. */
void write_stack(FILE *out, const struct stack *stack, bool whole);

/*
 * A line on what a holder did for so much of @total, and if @verbose, the stack on which it slept.
 */
void write_reason(FILE *out, const struct reason *reason, uint64_t total, bool verbose);

void write_histogram(FILE *out, const struct histogram *histogram);

/* Each writes nothing if it has nothing to say. */
void write_slowest(FILE *out, const struct result *result, bool verbose);
void write_spinning(FILE *out, const struct result *result);
void write_blocked(FILE *out, const struct result *result);
void write_notes(FILE *out, const struct profile *profile, size_t first);
