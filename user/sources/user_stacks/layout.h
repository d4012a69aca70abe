/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the hooks find a process's mappings and files in the kernel's structures. */
#pragma once

#include "bpf/abi/user_stacks.h"
#include "kernel/types.h"

int user_settings_fill(struct user_settings *settings, const struct btf *btf);
