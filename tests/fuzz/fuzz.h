/* SPDX-License-Identifier: BSD-2-Clause */
/* What the libFuzzer targets share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* A path that reads as these bytes, until the next call. */
const char *path_of(const uint8_t *bytes, size_t size);

/* Reads the bytes as a file of any kind, and does with the profile all that lockstat can. */
void read_and_use(const uint8_t *bytes, size_t size);
