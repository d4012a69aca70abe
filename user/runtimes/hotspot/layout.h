/* SPDX-License-Identifier: BSD-2-Clause */
/* The operations of struct managed_ops that find out where a JVM keeps what. */
#pragma once

#include "runtimes/managed.h"

void *jvm_open(struct process_memory *memory, const struct program *library, uint64_t bias);
void jvm_close(void *jvm);
const struct managed_layout *jvm_find_layout(void *jvm, const struct managed_sample *sample);
bool jvm_has_virtual_threads(void *jvm);
