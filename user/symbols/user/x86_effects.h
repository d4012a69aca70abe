/* SPDX-License-Identifier: BSD-2-Clause */
/* What an x86-64 instruction reads and writes. An uncommon one is assumed to change all its operands. */
#pragma once

#include "symbols/user/x86_instruction.h"

#define X86_CMPXCHG 0x0fb0

struct x86_effects {
	unsigned int reads, writes; /* sets of registers */
	bool loads, stores;
};

struct x86_effects x86_effects_of(const struct x86_fields *fields);
