/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the objects of the kernel's other waits are found. */
#pragma once

#include "bpf/abi/sleeps.h"
#include "kernel/types.h"

void other_settings_fill(struct other_settings *settings, struct btf *btf);
