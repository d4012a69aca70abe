/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading the header of a perf.data file, with its list of events and its sections. */
#pragma once

#include "perfdata/header.h"

/* Leaves @input at the first record. Free the header even if this fails. */
int perf_header_read(struct perf_header *header, struct input *input);
