/* SPDX-License-Identifier: BSD-2-Clause */
/* What the libFuzzer targets share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The path of a file with these contents, valid until the next call. */
const char *path_of(const uint8_t *bytes, size_t size);

/* Reads the bytes as any kind of input file, then reports, merges, diffs and saves the profile. */
void read_and_use(const uint8_t *bytes, size_t size);
