/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of the table format: details under a row, and the sections after the rows. */
#pragma once

#include "output/report.h"

/* Writes the stack if @whole, else only the caller's source line, if known. @stack may be NULL. */
void write_stack(FILE *out, const struct stack *stack, bool whole);

/*
 * Writes a line on what a holder was doing, with its share of @total unless that is 0. If @verbose,
 * adds the stack on which the holder slept.
 */
void write_reason(FILE *out, const struct reason *reason, uint64_t total, bool verbose);

void write_histogram(FILE *out, const struct histogram *histogram);

/* @placeholder is written if @task is NULL. */
void write_task(FILE *out, const char *placeholder, const struct task *task);

/* "for LOCK, held by TASK". @holder may be NULL. */
void write_lock_and_holder(FILE *out, const struct subject *subject, const struct task *holder);

/* Each writes nothing if its section is empty. */
void write_slowest(FILE *out, const struct result *result, bool verbose);
void write_stall(FILE *out, const struct result *result);
void write_spinning(FILE *out, const struct result *result);
void write_blocked(FILE *out, const struct result *result);
void write_deadlocks(FILE *out, const struct result *result);
void write_unclassified(FILE *out, const struct result *result, bool verbose);
void write_notes(FILE *out, const struct profile *profile, size_t first);

void write_explanation(FILE *out, const struct result *result,
		       const struct report_options *options);
