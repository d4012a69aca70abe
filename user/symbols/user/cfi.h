/* SPDX-License-Identifier: BSD-2-Clause */
/* Turning DWARF call frame information into the rules that the hooks can follow. */
#pragma once

#include <elfutils/libdw.h>

#include "bpf/abi/user_stacks.h"

/* Fails if @cfi, which may be NULL, does not cover @address. */
bool cfi_rule(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *rule);
