/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading what perf record has written. */
#pragma once

#include "base/input.h"
#include "perfdata/reading.h"

struct profile *perf_data_read(struct input *input, const struct reading *reading);
