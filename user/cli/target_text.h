/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing a trace's target back as options, for the commands that a report suggests. */
#pragma once

#include "cli/arguments.h"

#define TARGET_TEXT_SIZE 256

/* The result points into @options and @command. */
struct target_text target_text_of(const struct arguments *given, char options[TARGET_TEXT_SIZE],
				  char command[TARGET_TEXT_SIZE]);
