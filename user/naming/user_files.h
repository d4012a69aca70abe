/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that the hooks have met in user stacks, by their ids. */
#pragma once

#include "hooks/tables.h"
#include "symbols/user/elf_file.h"

struct user_files *user_files_new(const struct hooks *hooks, bool with_lines);
void user_files_free(struct user_files *files);

/* The rule for @frame, which lies in @mapping of the task @pid. */
struct unwind_rule user_files_rule(struct user_files *files, uint64_t frame,
				   const struct user_mapping *mapping, int pid);

/* NULL for generated code, and if the file cannot be read. */
struct elf_file *user_files_elf(struct user_files *files, uint64_t frame);

/* Perf maps may have grown. */
void user_files_expire(struct user_files *files);

/*
 * Closes and unlists the files that no hook has met since the last call. They are opened again on
 * demand. Frees the ids of those that were unlisted before, unless they were kept since the last call,
 * and returns whether it has freed any.
 */
bool user_files_sweep(struct user_files *files);
void user_files_keep_id(struct user_files *files, uint64_t frame);
bool user_files_is_unlisted(const struct user_files *files, uint64_t frame);

const struct frame *user_files_name(struct user_files *files, struct profile *profile,
				    uint64_t frame);

/* To the frames that were named since the last call. Reading DWARF is too slow to do as they come. */
void user_files_add_lines(struct user_files *files, struct profile *profile);
