/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading the command line. */
#pragma once

#include "cli/arguments.h"

/* The first word may be a subcommand. The result points into @argv. Free it even if this fails. */
int arguments_parse(struct arguments *given, int argc, char **argv);
void arguments_free(struct arguments *given);
