/* SPDX-License-Identifier: BSD-2-Clause */
/* Facts about loaded BPF programs that kallsyms lacks, from the bpf() system call. */
#pragma once

#include "symbols/kernel/symtab.h"

/* Adds a boundary after each function of each loaded program. Without CAP_SYS_ADMIN, adds none. */
void bpf_programs_add_ends(struct symtab *table);

/* Changes whenever the set of loaded programs does. Without CAP_SYS_ADMIN, it is 0. */
uint64_t bpf_programs_fingerprint(void);
