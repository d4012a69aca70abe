/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the fields of the lock tracepoints lie, from a recording's own copy of their formats. */
#pragma once

#include "perfdata/header.h"

/* Reads the tracing data. Fails without a word if it is malformed. */
bool perf_formats_read(struct perf_header *header, struct bytes bytes);

/* The layout that every kernel so far has had, for a recording that has lost its tracing data. */
struct event_format perf_usual_format(uint64_t id);
