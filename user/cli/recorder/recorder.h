/* SPDX-License-Identifier: BSD-2-Clause */
/* The flight recorder: keeps a trace's last minute, and saves it when there is a stall. */
#pragma once

#include "output/metrics.h"

/* Makes the folder, and checks that it can be written. @filter must outlive the recorder. */
struct recorder *recorder_new(uint64_t trigger, const char *folder, const struct filter *filter);
void recorder_free(struct recorder *recorder);

/* An interval_consumer. It never fails: a stall that cannot be saved is logged and counted. */
int recorder_add(void *recorder, struct profile *interval);

/* Any thread may read the counts. */
const struct stall_counts *recorder_counts(const struct recorder *recorder);
