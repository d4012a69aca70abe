/* SPDX-License-Identifier: BSD-2-Clause */
/* The descriptors and the memory that this process may use. */
#pragma once

#include <stdint.h>

/* To the hard limit. The sampler needs two for each CPU. */
void raise_descriptor_limit(void);

/* How many bytes more the machine and this process's memory cgroups have room for. */
uint64_t memory_available(void);
