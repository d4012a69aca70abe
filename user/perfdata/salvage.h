/* SPDX-License-Identifier: BSD-2-Clause */
/* The event formats are at the end of a perf.data file, so a truncated one has only event ids. */
#pragma once

#include "perfdata/records.h"

/* Identifies the begin and end events from their samples if it can, then rewinds @records. */
int perf_salvage_formats(struct perf_records *records);
