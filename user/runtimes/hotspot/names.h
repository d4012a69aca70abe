/* SPDX-License-Identifier: BSD-2-Clause */
/* The operations of struct managed_ops that name things in a JVM. */
#pragma once

#include "runtimes/managed.h"

size_t jvm_name_frames(void *jvm, const __u64 words[2],
		       struct method_frame frames[MAX_INLINED_FRAMES]);
bool jvm_name_class(void *jvm, const __u64 words[2], char name[MANAGED_NAME_SIZE]);
bool jvm_name_thread(void *jvm, uint64_t thread, char name[MANAGED_NAME_SIZE]);
