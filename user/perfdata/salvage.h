/* SPDX-License-Identifier: BSD-2-Clause */
/* A file keeps the events' formats at its end, so one that is cut short has only their numbers. */
#pragma once

#include "perfdata/records.h"

/*
 * Tells the begin and the end event by their samples, if it can, and goes back to the first record.
 */
int perf_salvage_formats(struct perf_records *records);
