// SPDX-License-Identifier: BSD-2-Clause
#include "naming/user_code.h"

#include "bpf/abi/managed.h"
#include "naming/managed_processes.h"

const struct frame *user_code_name_frame(struct user_code *code, struct profile *profile,
					 uint64_t word)
{
	const struct frame **frame = (const struct frame **)map_at_number(&code->frames, word);

	/* Look up an unnamed frame again, since its perf map may have grown. */
	if (!*frame || (!(*frame)->function && !(*frame)->file->build_id)) {
		*frame = user_files_name(code->files, profile, word);
		*map_at_number(&code->words, (uintptr_t)*frame) = (void *)word;
	}
	return *frame;
}

/* 0 for a marker frame, which only says why a stack ends. */
static uint64_t word_of(const struct user_code *code, const struct frame *frame)
{
	return (uintptr_t)map_get_number(&code->words, (uintptr_t)frame);
}

struct elf_file *user_code_file(struct user_code *code, uint32_t id)
{
	return user_files_elf(code->files, (uint64_t)id << FRAME_FILE_SHIFT);
}

struct elf_file *user_code_file_of(struct user_code *code, const struct frame *frame)
{
	uint64_t word = word_of(code, frame);

	return word ? user_files_elf(code->files, word) : NULL;
}

const char *user_code_callee(struct user_code *code, const struct frame *frame)
{
	struct elf_file *file = user_code_file_of(code, frame);

	return event_log_name(code->log, RECORD_CALLEE, word_of(code, frame),
			      file ? elf_file_callee(file, frame->address) : NULL);
}

enum loop_kind user_code_loop_at(struct user_code *code, const struct frame *frame)
{
	struct elf_file *file = user_code_file_of(code, frame);

	return event_log_number(code->log, RECORD_LOOP, word_of(code, frame),
				file ? elf_file_loop_at(file, frame->address) : LOOP_UNKNOWN);
}

bool user_code_leads_to_call(struct user_code *code, const struct frame *frame, const char *callee)
{
	struct elf_file *file = user_code_file_of(code, frame);

	return event_log_number(code->log, RECORD_LEADS_TO_CALL, word_of(code, frame),
				file && elf_file_leads_to_call(file, frame->address, callee));
}

uint64_t user_code_variable_at(struct user_code *code, const struct managed_process *process,
			       uint64_t address)
{
	uint64_t word = managed_word(FORM_NATIVE, process->code.file, 0);
	struct elf_file *file = user_files_elf(code->files, word);
	uint64_t offset = file ? elf_file_variable_offset(file, address - process->bias) : 0;

	return offset ? word | offset : 0;
}

const char *user_code_name_variable(struct user_code *code, uint64_t word, char *buffer,
				    size_t size)
{
	struct elf_file *file = user_files_elf(code->files, word);
	bool is_named = file && elf_file_lock_name(file, word & USER_ADDRESS_MASK, buffer, size);

	return event_log_name(code->log, RECORD_VARIABLE, word, is_named ? buffer : NULL);
}

void user_code_forget_frames(struct user_code *code)
{
	map_free(&code->frames);
	map_free(&code->words);
}
