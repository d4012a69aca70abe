/* SPDX-License-Identifier: BSD-2-Clause */
/* The native frames of user stacks, and what their files say about their code and variables. */
#pragma once

#include "eventlog/event_log.h"
#include "naming/user_files.h"
#include "symbols/user/elf_file.h"
#include "symbols/user/loops.h"

struct managed_process;

struct user_code {
	struct user_files *files;
	struct event_log *log;
	struct map frames; /* by the hooks' word, in the present profile */
	struct map words;  /* the reverse */
};

const struct frame *user_code_name_frame(struct user_code *code, struct profile *profile,
					 uint64_t word);

/* The file of a frame from user_code_name_frame(), or NULL. */
struct elf_file *user_code_file_of(struct user_code *code, const struct frame *frame);
struct elf_file *user_code_file(struct user_code *code, uint32_t id);

/* As elf_file_leads_to_call(). Only one @callee may ever be asked about for a frame. */
bool user_code_leads_to_call(struct user_code *code, const struct frame *frame, const char *callee);

/* The loop that the code at @frame is in. */
enum loop_kind user_code_loop_at(struct user_code *code, const struct frame *frame);

/* The function that @frame called, or NULL. After a tail call, it is missing from the stack. */
const char *user_code_callee(struct user_code *code, const struct frame *frame);

/* The word for user_code_name_variable() of @address in @process, or 0. */
uint64_t user_code_variable_at(struct user_code *code, const struct managed_process *process,
			       uint64_t address);

/*
 * Names a lock that is a global variable. @word is a file id and an offset, encoded like a frame.
 * Returns NULL if the lock has no name. The name may be in @buffer.
 */
const char *user_code_name_variable(struct user_code *code, uint64_t word, char *buffer,
				    size_t size);

/* Call it when the profile starts over, and at the end. */
void user_code_forget_frames(struct user_code *code);
