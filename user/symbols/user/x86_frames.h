/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Unwind rules for x86-64 code without call frame information, such as musl's. The instructions are
 * followed from an address to the function's return, and what they pop gives the frame's layout.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/abi/user_stacks.h"

/* Returns false if the bytes at @address cannot be read. */
typedef bool code_reader(const void *context, uint64_t address, void *bytes, size_t size);

/* @address is a return address unless @is_exact. Fails if no path returns, or if two disagree. */
bool x86_frame_rule(code_reader *read, const void *context, uint64_t address, bool is_exact,
		    struct unwind_rule *rule);
