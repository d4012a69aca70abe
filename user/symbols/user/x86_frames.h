/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Unwind rules for x86-64 code that has no call frame information, as musl has none. The code is
 * followed from an address to where it returns, and what it pops on the way is its frame.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/abi/user_stacks.h"

/* Returns false if the bytes at @address cannot be read. */
typedef bool code_reader(const void *context, uint64_t address, void *bytes, size_t size);

/* @address is a return address, unless it @is_exact. Fails if no way leads to a return, or two disagree. */
bool x86_frame_rule(code_reader *read, const void *context, uint64_t address, bool is_exact,
		    struct unwind_rule *rule);
