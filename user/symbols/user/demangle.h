/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

/* The name of a C++ or Rust function as it is written, without parameters. The caller frees it. */
char *demangle(const char *symbol);
