/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Unwinding the frames of a managed process. Compiles for BPF and the host. */
#pragma once

#include "bpf/abi/managed.h"

#define FREE_SEGMENT	 0xff
#define MAX_SEGMENT_HOPS 64

/* A stub that keeps a frame pointer has a smaller frame than any interpreted method. */
#define MAX_STUB_FRAME 64

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define KNOWS_INSTRUCTIONS false
#else
#define KNOWS_INSTRUCTIONS true
#endif

#define X86_RETURN	0xc3
#define X86_STACK_PROBE 0x248489 /* mov %eax, OFFSET(%rsp) */

/* The blob that has the code at @address, or 0. */
static __always_inline __u64 find_blob(struct managed_view view, __u64 address)
{
	const struct managed_code *code = &view.layout->code;
	__u64 start = 0, map = 0, segment;

	for (int i = 0; i < MAX_CODE_HEAPS; i++) {
		if (address >= code->heaps[i].start && address < code->heaps[i].end) {
			start = code->heaps[i].start;
			map = code->heaps[i].segment_map;
		}
	}
	segment = (address - start) >> code->segment_shift;
	for (int i = 0; start && i < MAX_SEGMENT_HOPS; i++) {
		__u64 hop = view.read(view.context, map + segment, 1);

		if (!hop)
			return start + (segment << code->segment_shift) + code->block_header_size;
		if (hop == FREE_SEGMENT)
			break;
		segment -= hop;
	}
	return 0;
}

/* Such a field has either the address, or its offset from the blob. */
static __always_inline __u64 read_blob_address(struct managed_view view, __u64 blob,
					       struct managed_field field)
{
	return read_field(view, blob, field) + (field.size < sizeof(__u64) ? blob : 0);
}

static __always_inline bool is_compiled_method(struct managed_view view, __u64 blob)
{
	const struct managed_code *code = &view.layout->code;

	return read_field(view, blob, code->header_size) == code->method_header_size;
}

static __always_inline __u32 count_unloads(struct managed_view view)
{
	return read_field(view, view.layout->code.unloads,
			  (struct managed_field){ .size = sizeof(__u32) });
}

static __always_inline __u32 method_tag(struct managed_view view, __u64 body)
{
	const struct managed_code *code = &view.layout->code;
	__u64 constants = read_field(view, body, code->body_constants);
	__u32 tag = class_tag(view, read_field(view, constants, code->constants_class));

	return tag ? hash_mix(tag, read_field(view, body, code->body_name)) >> 32 | 1 : 0;
}

static __always_inline bool has_return_opcode(__u64 bytes)
{
	const __u64 ones = 0x0101010101010101ULL, others = bytes ^ X86_RETURN * ones;

	return (others - ones) & ~others & 0x80 * ones;
}

/*
 * The frame's size in bytes at the instruction @pc, which is no call. 0 if the frame may be half built,
 * or may be gone: at most 16 bytes of code lie between popping it and returning.
 */
static __always_inline __u32 interrupted_frame_size(struct managed_view view, __u64 blob, __u64 pc,
						    __u32 size)
{
	const struct managed_code *code = &view.layout->code;
	__u64 bytes = read_word(view, pc);
	__s16 complete = (__s16)read_field(view, blob, code->frame_complete);

	if (!KNOWS_INSTRUCTIONS || complete < 0)
		return 0;
	if (pc < read_blob_address(view, blob, code->code_start) + complete)
		return (bytes & 0xffffff) == X86_STACK_PROBE ? sizeof(__u64) : 0;
	return has_return_opcode(bytes) || has_return_opcode(read_word(view, pc + 8)) ? 0 : size;
}

/* Describes the frame at @regs, if that is in a blob. @frame->words must be 0. */
static __always_inline void describe_compiled(struct managed_view view, struct managed_frame *frame,
					      __u64 blob, const struct user_regs *regs)
{
	const struct managed_code *code = &view.layout->code;
	__u32 size = (__u16)read_field(view, blob, code->frame_words) * sizeof(__u64);

	if (size && regs->is_exact)
		size = interrupted_frame_size(view, blob, regs->pc, size);
	if (size && regs->sp) {
		frame->rule = FRAME_POINTER_RULE;
		frame->rule.kind = UNWIND_FROM_SP;
		frame->rule.cfa_offset = (__s32)size;
		if (size == sizeof(__u64))
			frame->rule.fp_offset = 0;
	}
	if (!is_compiled_method(view, blob)) {
		if (regs->is_exact && !size && regs->fp.value - regs->sp < MAX_STUB_FRAME)
			frame->rule = FRAME_POINTER_RULE;
		return;
	}
	frame->compile_id = read_field(view, blob, code->compile_id);
	frame->form = FORM_COMPILED;
	if (regs->pc == read_blob_address(view, blob, code->deopt_handlers[0]) ||
	    regs->pc == read_blob_address(view, blob, code->deopt_handlers[1]))
		frame->pc_slot = regs->sp + (__u32)read_field(view, blob, code->saved_pc);
}

/* Finds the form and the rule of the frame at @regs. A stub has a rule but no form. */
static __always_inline void managed_frame_find(struct managed_view view,
					       struct managed_frame *frame,
					       const struct user_regs *regs)
{
	const struct managed_code *code = &view.layout->code;
	__u64 address = user_code_address(regs), blob;

	*frame = (struct managed_frame){ .rule.kind = UNWIND_UNSUPPORTED };
	if (address >= code->interpreter.start && address < code->interpreter.end) {
		frame->form = FORM_INTERPRETED;
		frame->rule = FRAME_POINTER_RULE;
	} else if (regs->pc == code->entry_return) {
		frame->rule = FRAME_POINTER_RULE;
	} else if ((blob = find_blob(view, address))) {
		describe_compiled(view, frame, blob, regs);
	}
}

/* Reads what the stack has of the frame. Returns false if that fails. */
static __always_inline bool managed_frame_read(const struct managed_layout *layout,
					       struct managed_frame *frame, struct user_regs *regs,
					       stack_reader *read, void *context)
{
	const struct managed_code *code = &layout->code;
	struct saved_register *fp = &regs->fp;

	frame->pc = regs->pc;
	if (frame->form != FORM_INTERPRETED)
		return !frame->pc_slot || read(context, frame->pc_slot, &frame->pc);
	if (fp->slot && !read(context, fp->slot, &fp->value))
		return false;
	fp->slot = 0;
	return fp->value > regs->sp &&
	       read(context, fp->value + code->bytecode_slot * sizeof(__u64), &frame->pc) &&
	       read(context, fp->value + code->method_slot * sizeof(__u64), &frame->method) &&
	       read(context, fp->value + code->caller_sp_slot * sizeof(__u64), &frame->caller_sp);
}

/* Sets @frame->words. At an instruction that is no call, the stack lacks the present bytecode. */
static __always_inline void managed_frame_encode(struct managed_view view,
						 struct managed_frame *frame, __u32 file,
						 bool is_exact)
{
	const struct managed_code *code = &view.layout->code;
	__u64 body, bytecode, id = frame->compile_id & COMPILE_ID_MASK;

	if (frame->form == FORM_COMPILED) {
		frame->words[0] = managed_word(FORM_COMPILED, file,
					       id << CODE_OFFSET_BITS | (frame->pc - code->start));
		frame->words[0] |= is_exact ? FRAME_IS_EXACT : 0;
		return;
	}
	body = read_field(view, frame->method, code->method_body);
	bytecode = frame->pc - body - code->body_header_size;
	if (is_exact || bytecode >= read_field(view, body, code->body_size))
		bytecode = NO_BYTECODE;
	frame->words[0] = managed_word(FORM_INTERPRETED, file, body);
	frame->words[1] = tag_word(file, method_tag(view, body), bytecode);
}

/* Like unwind_frame(). The interpreter may have made room for its locals in the caller's frame. */
static __always_inline enum user_status unwind_managed_frame(struct user_regs *regs,
							     const struct managed_frame *frame,
							     stack_reader *read, void *context)
{
	enum user_status status = unwind_frame(regs, &frame->rule, read, context);

	if (frame->form == FORM_INTERPRETED)
		regs->sp = frame->caller_sp;
	return status;
}
