/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a profile from a saved profile or a perf.data file. */
#pragma once

#include "perfdata/reading.h"

/* "-" is stdin. */
struct profile *read_profile(const char *path, const struct reading *reading);

bool is_saved_profile(const char *path);
