/* SPDX-License-Identifier: BSD-2-Clause */
/* The descriptors and the memory that this process may use. */
#pragma once

#include <stdint.h>

/* Raises the soft limit to the hard limit. The sampler needs two descriptors for each CPU. */
void raise_descriptor_limit(void);

/* The bytes still available, on the machine and in this process's memory cgroups. */
uint64_t memory_available(void);
