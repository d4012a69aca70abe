/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Splitting a wait along its lock's log.
 *
 * N waiters that each outlast N holders have N^2 parts. So beyond a few dozen waiters, a wait is
 * charged exactly only for its long segments, and for the rest at evenly spaced points: an unbiased
 * estimate, whose cost does not depend on the number of waiters.
 */
#pragma once

#include "blame/lock_state.h"

/*
 * Adds to @shares how @waiting's time from @from to @to is to be charged. If @is_coarse, a wait with
 * many parts gets only a few points, however few the waiters are.
 */
void split_wait(const struct lock_state *lock, const struct waiting *waiting, uint64_t from,
		uint64_t to, bool is_coarse, struct shares *shares);

/* Bounds the log, by charging its older part to the shares of the open waits. */
void trim_log(struct lock_state *lock);
