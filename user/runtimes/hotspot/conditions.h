/* SPDX-License-Identifier: BSD-2-Clause */
/* The conditions of java.util.concurrent.locks. See struct managed_ops. */
#pragma once

#include "runtimes/managed.h"

uint64_t jvm_lock_of_condition(void *jvm, const struct managed_wait *wait);
void jvm_list_queued(void *jvm, const struct managed_wait *lock, struct thread_addresses *threads);
