/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An executable or a library of a traced process. It is read, never mapped, since its owner may
 * truncate it. Addresses are the file's own, as addr2line takes them.
 */
#pragma once

#include "bpf/abi/user_stacks.h"
#include "profile/profile.h"
#include "symbols/user/functions.h"
#include "runtimes/runtime.h"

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

/* @next is where the frame goes on: a return address, unless it @is_exact. */
struct unwind_rule elf_file_rule(struct elf_file *file, uint64_t next, bool is_exact);

/* @address is that of an instruction, so one less than a return address. */
bool elf_file_function(struct elf_file *file, uint64_t address, struct function *function);
/* The function that the instruction before @return_address calls, or NULL. After a tail call, it has no frame. */
const char *elf_file_callee(struct elf_file *file, uint64_t return_address);
const struct source *elf_file_source(struct elf_file *file, struct profile *profile,
				     uint64_t address, const char *function);

/* The global variable, or its member, at @offset in the file's mapping. */
bool elf_file_lock_name(struct elf_file *file, uint64_t offset, char *name, size_t size);

/* For the runtimes. It is valid for as long as @file. */
struct program elf_file_as_program(struct elf_file *file);
