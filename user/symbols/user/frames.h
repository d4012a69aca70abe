/* SPDX-License-Identifier: BSD-2-Clause */
/* The frames of a user stack, whether the hooks or perf took it. */
#pragma once

#include "symbols/user/elf_file.h"

#define ANONYMOUS_CODE "anonymous"

/* A place in a file, or in generated code. */
struct user_place {
	struct object_file file;
	struct elf_file *elf;		   /* NULL if the file cannot be read */
	const struct functions *functions; /* only for generated code */
	uint64_t offset;
	bool is_exact; /* @offset is that of an instruction, not a return address */
};

const struct frame *user_frame_at(struct profile *profile, const struct user_place *place,
				  bool with_lines);
struct unwind_rule user_rule_at(const struct user_place *place);

/* A placeholder frame that says why frames are missing. */
const struct frame *user_marker(struct profile *profile, enum gap gap);

/* @frames needs room for a last marker frame, if @status calls for one. Returns NULL if empty. */
const struct stack *user_stack_of(struct profile *profile, const struct frame **frames, uint32_t nr,
				  enum user_status status);

/* Appends @user_part to @kernel_part. Returns @kernel_part itself if either is NULL. */
const struct stack *user_stack_join(struct profile *profile, const struct stack *kernel_part,
				    const struct stack *user_part);

/* Counts the waits whose user stack is incomplete, by reason. */
void user_stacks_count(struct profile *profile);
