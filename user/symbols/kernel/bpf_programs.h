/* SPDX-License-Identifier: BSD-2-Clause */
/* kallsyms says where a BPF function starts. Only the bpf() system call says where it ends. */
#pragma once

#include "symbols/kernel/symtab.h"

/* Adds a boundary after each function of each loaded program. Without CAP_SYS_ADMIN, adds none. */
void bpf_programs_add_ends(struct symtab *table);
