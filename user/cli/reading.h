/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading a profile from a file of either kind. */
#pragma once

#include "perfdata/reading.h"

/* "-" is stdin. */
struct profile *read_profile(const char *path, const struct reading *reading);

bool is_saved_profile(const char *path);
