/* SPDX-License-Identifier: BSD-2-Clause */
/* Naming the user frames of a saved profile, from files that were not there when it was traced. */
#pragma once

#include "profile/profile.h"

void add_late_names(struct profile *profile, bool with_lines);
