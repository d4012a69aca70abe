/* SPDX-License-Identifier: BSD-2-Clause */
/* --help, generated from the option table. */
#pragma once

#include <stdio.h>

void write_help(FILE *out);
