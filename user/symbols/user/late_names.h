/* SPDX-License-Identifier: BSD-2-Clause */
/* Naming user frames after tracing: from files that have since appeared, or from debuginfod. */
#pragma once

#include "profile/profile.h"

void add_late_names(struct profile *profile, bool with_lines);
