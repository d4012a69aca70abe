/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An executable or a library of a traced process. It is read, never mapped, since its owner may
 * truncate it. Addresses are the file's own, as addr2line takes them.
 */
#pragma once

#include "bpf/abi/user_stacks.h"
#include "profile/profile.h"
#include "symbols/user/functions.h"

/*
 * Takes over @fd. Its debug file is looked for under @root, which may be -1, and under lockstat's own.
 * Returns NULL if it is no ELF file of this machine, and raises no error.
 */
struct elf_file *elf_file_new(int fd, const char *path, int root);

/* That very build or its debug file, if this machine or debuginfod has either. It may take long. */
struct elf_file *elf_file_find(const struct object_file *wanted);

void elf_file_free(struct elf_file *file);

const char *elf_file_build_id(const struct elf_file *file); /* NULL if it has none */
uint64_t elf_file_address(const struct elf_file *file, uint64_t offset);

/* @address is that of an instruction, so one less than a return address. */
struct unwind_rule elf_file_rule(struct elf_file *file, uint64_t address);
bool elf_file_function(struct elf_file *file, uint64_t address, struct function *function);
const struct source *elf_file_source(struct elf_file *file, struct profile *profile,
				     uint64_t address, const char *function);
