/* SPDX-License-Identifier: BSD-2-Clause */
/* A JVM's performance counters, which jstat prints. */
#pragma once

#include "runtimes/hotspot/tables.h"

/* The address of the counter's value. 0 if there is none, as with -XX:-UsePerfData. */
uint64_t vm_find_counter(struct vm_tables *tables, const char *name);
