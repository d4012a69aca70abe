/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading the command line. */
#pragma once

#include "cli/arguments.h"

/* The first word may be a subcommand. @given points into @argv. Free @given even on failure. */
int arguments_parse(struct arguments *given, int argc, char **argv);
void arguments_free(struct arguments *given);
