// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/user_chains.h"

#include <asm/perf_regs.h>

#ifdef __aarch64__
enum {
	REGISTER_PC = PERF_REG_ARM64_PC,
	REGISTER_SP = PERF_REG_ARM64_SP,
	REGISTER_FP = PERF_REG_ARM64_X29,
	REGISTER_BX = PERF_REG_ARM64_X19,
	REGISTER_LR = PERF_REG_ARM64_LR
};
#else
enum {
	REGISTER_PC = PERF_REG_X86_IP,
	REGISTER_SP = PERF_REG_X86_SP,
	REGISTER_FP = PERF_REG_X86_BP,
	REGISTER_BX = PERF_REG_X86_BX,
	REGISTER_LR = PERF_REG_X86_DI
};
#endif

#define WORD sizeof(uint64_t)

struct user_chain {
	int32_t pid;
	struct user_regs regs; /* all 0 if @words are a call chain rather than a stack copy */
	size_t nr;
	uint64_t words[];
};

/* The sample has the registers of the event's mask, in the order of their bits. */
static uint64_t register_of(const struct sample *sample, unsigned int number)
{
	uint64_t mask = sample->attr->sample_regs_user;
	int index = __builtin_popcountll(mask & ((1ULL << number) - 1));

	if (!(mask >> number & 1))
		return 0;
	return bytes_number_at(sample->user_regs, WORD * index, WORD);
}

struct user_chain *user_chain_new(const struct sample *sample)
{
	bool has_copy = sample->user_stack.left && register_of(sample, REGISTER_SP);
	struct bytes words = has_copy ? sample->user_stack : sample->chain;
	struct user_chain *chain;

	while (!has_copy && words.left && bytes_u64(&words) != PERF_CONTEXT_USER)
		;
	if (words.left < WORD)
		return NULL;
	chain = must(malloc(sizeof(*chain) + words.left));
	*chain = (struct user_chain){ .pid = sample->pid, .nr = words.left / WORD };
	if (has_copy)
		chain->regs = (struct user_regs){
			.pc = register_of(sample, REGISTER_PC),
			.sp = register_of(sample, REGISTER_SP),
			.lr = register_of(sample, REGISTER_LR),
			.fp.value = register_of(sample, REGISTER_FP),
			.bx.value = register_of(sample, REGISTER_BX),
			.is_exact = true,
		};
	memcpy(chain->words, words.at, words.left);
	return chain;
}

struct walk {
	const struct user_chain *chain;
	struct processes *processes;
	struct profile *profile;
	const struct frame *frames[MAX_USER_FRAMES + 2];
	uint32_t nr;
	bool ran_out;
};

static bool read_copy(void *context, __u64 address, __u64 *word)
{
	struct walk *walk = context;
	uint64_t offset = address - walk->chain->regs.sp;

	walk->ran_out = offset / WORD >= walk->chain->nr && address > walk->chain->regs.sp;
	if (offset / WORD >= walk->chain->nr || offset % WORD)
		return false;
	*word = walk->chain->words[offset / WORD];
	return true;
}

static enum user_status unwind_copy(struct walk *walk)
{
	struct user_regs regs = walk->chain->regs;
	enum user_status status = USER_NONE;
	struct unwind_rule rule = {};
	struct user_place place;

	while (!status && walk->nr < MAX_USER_FRAMES) {
		if (!processes_find(walk->processes, walk->chain->pid, &regs, &place))
			return rule.kind == UNWIND_FRAME_POINTER ? USER_NO_RULE : USER_UNREADABLE;
		walk->frames[walk->nr++] = user_frame_at(walk->profile, &place, false);
		rule = user_rule_at(&place);
		status = unwind_frame(&regs, &rule, read_copy, walk);
	}
	if (status == USER_UNREADABLE && walk->ran_out)
		return USER_NO_ROOM;
	return status ?: USER_TOO_DEEP;
}

static bool keeps_frame_pointer(const struct unwind_rule *rule)
{
	return rule->kind == UNWIND_FROM_FP || rule->kind == UNWIND_FRAME_POINTER;
}

/*
 * The kernel follows the frame pointer register whatever it holds, so a frame is trusted only if
 * its callee keeps a frame pointer. The exception is an innermost function that leaves the register
 * untouched, as system call wrappers do: the chain is then valid, but lacks that function's caller.
 */
static enum user_status follow_chain(struct walk *walk)
{
	struct unwind_rule last = {};

	for (size_t i = 0; i < walk->chain->nr && walk->nr < MAX_USER_FRAMES; i++) {
		const struct user_regs regs = { .pc = walk->chain->words[i], .is_exact = !i };
		struct user_place place;
		struct unwind_rule rule;

		if (!processes_find(walk->processes, walk->chain->pid, &regs, &place))
			return USER_NO_RULE;
		rule = user_rule_at(&place);
		if (i && !keeps_frame_pointer(&last)) {
			if (i > 1 || last.kind != UNWIND_FROM_SP || last.fp_offset ||
			    !keeps_frame_pointer(&rule))
				return last.kind == UNWIND_NO_FILE ? USER_NO_FILE : USER_NO_RULE;
			walk->frames[walk->nr++] = user_marker(walk->profile, GAP_NO_FRAME_POINTER);
		}
		walk->frames[walk->nr++] = user_frame_at(walk->profile, &place, false);
		if (rule.kind == UNWIND_OUTERMOST)
			return USER_COMPLETE;
		last = rule;
	}
	if (walk->nr >= MAX_USER_FRAMES)
		return USER_TOO_DEEP;
	return last.kind == UNWIND_NO_FILE ? USER_NO_FILE : USER_NO_RULE;
}

const struct stack *user_chain_name(const struct user_chain *chain, struct processes *processes,
				    struct profile *profile)
{
	struct walk walk = { .chain = chain, .processes = processes, .profile = profile };
	enum user_status status = chain->regs.sp ? unwind_copy(&walk) : follow_chain(&walk);

	return walk.nr ? user_stack_of(profile, walk.frames, walk.nr, status) : NULL;
}
