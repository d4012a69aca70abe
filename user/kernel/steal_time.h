/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "kernel/kernel.h"

/* The resolution of the times in /proc/stat. */
uint64_t clock_tick(void);

/* How long the hypervisor has kept this guest's CPUs from running since boot. */
uint64_t read_steal_time(const struct kernel *kernel);
