/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The tasks that were asleep before tracing began. No hook has seen their waits begin, and on a
 * hung machine they are all there is to report. early_source makes their rows, and other sources
 * query it through these functions.
 */
#pragma once

#include "sources/sleeps/stuck.h"

struct early_sleeps;

struct early_sleep {
	enum budget_value part; /* BUDGET_IDLE if the thread was in no such sleep */
	uint64_t start;		/* since when it counts as that */
	uint64_t end;		/* 0 while it goes on */
};

/* @has_exited says that the sleep is over, even if no hook has seen it end. */
struct early_sleep early_sleep_of(const struct early_sleeps *sleeps, uint32_t tid, bool has_exited);

/* Adds to @threads the sleepers that at @time still waited for a lock that may name its owner. */
void early_sleeps_list_stuck(const struct early_sleeps *sleeps, uint64_t time,
			     struct stuck_threads *threads);

/* The stack of an EARLY_PLACE(), or NULL if that can no longer be read. */
const struct stack *early_sleeps_stack_at(struct early_sleeps *sleeps, uint32_t place);

/* From @now on, the sleeps on a condition that have the frames @stack have another class. */
void early_sleeps_reclassify(struct early_sleeps *sleeps, const struct stack *stack, uint64_t now);
