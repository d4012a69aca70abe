/* SPDX-License-Identifier: BSD-2-Clause */
/* The x86-64 instructions that spinlocks are made of. */
#pragma once

#include "symbols/user/elf_file.h"
#include "symbols/user/x86_instruction.h"

/* How an atomic instruction could be taking a lock. */
enum x86_attempt {
	X86_NO_ATTEMPT,
	X86_COMPARES,  /* LOCK CMPXCHG of a value that is not known to be 1 */
	X86_EXCHANGES, /* XCHG of such a value, whose result is tested */
	X86_SETS,      /* either of those with a 1, or LOCK BTS */
};

/* Returns the instruction's length, or 0. */
unsigned int x86_read_at(struct elf_file *file, uint64_t address, struct x86_fields *fields);

bool x86_is_pause(const struct x86_fields *fields);
bool x86_is_atomic(const struct x86_fields *fields);

/* The address of an atomic instruction that ends at @address, or 0. Operands can look like one. */
uint64_t x86_atomic_before(struct elf_file *file, uint64_t address, struct x86_fields *fields);

enum x86_attempt x86_attempt_at(struct elf_file *file, uint64_t address);
