/* SPDX-License-Identifier: BSD-2-Clause */
/* The field offsets of the lock tracepoints, from the recording's own copy of their formats. */
#pragma once

#include "perfdata/header.h"

/* Reads the tracing data. If it is malformed, returns false without raising an error. */
bool perf_formats_read(struct perf_header *header, struct bytes bytes);

/* The layout that every kernel so far has had, for a recording that has lost its tracing data. */
struct event_format perf_usual_format(uint64_t id);
