/* SPDX-License-Identifier: BSD-2-Clause */
/* --help, made from the table of options. */
#pragma once

#include <stdio.h>

void write_help(FILE *out);
