// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/cfi.h"

#include <dwarf.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/ucontext.h>

#ifdef __aarch64__
enum {
	DWARF_FP = 29,
	DWARF_SP = 31
};
#else
enum {
	DWARF_FP = 6,
	DWARF_SP = 7
};
#endif

enum location {
	IS_UNDEFINED,
	IS_UNCHANGED,
	IS_SAVED,
	IS_COMPUTED,
};

static enum location locate(Dwarf_Frame *frame, int number, int32_t *offset)
{
	Dwarf_Op room[3], *ops;
	size_t nr;

	if (dwarf_frame_register(frame, number, room, &ops, &nr))
		return IS_COMPUTED;
	if (!nr)
		return ops ? IS_UNDEFINED : IS_UNCHANGED;
	if (nr != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return IS_COMPUTED;
	*offset = (int32_t)ops[1].number;
	return IS_SAVED;
}

/* The kernel has left a ucontext_t at the stack pointer. */
static struct unwind_rule signal_rule(void)
{
#ifdef __x86_64__
	int32_t sp = offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]);

	return (struct unwind_rule){ UNWIND_SIGNAL, sp, (REG_RIP - REG_RSP) * (int)sizeof(greg_t),
				     (REG_RBP - REG_RSP) * (int)sizeof(greg_t) };
#else
	return (struct unwind_rule){ UNWIND_UNSUPPORTED };
#endif
}

static struct unwind_rule rule_of(Dwarf_Frame *frame)
{
	struct unwind_rule rule = {};
	bool is_signal = false;
	enum location return_address =
		locate(frame, dwarf_frame_info(frame, NULL, NULL, &is_signal), &rule.ra_offset);
	Dwarf_Op *cfa;
	size_t nr;

	if (is_signal)
		return signal_rule();
	if (return_address == IS_UNDEFINED)
		return (struct unwind_rule){ UNWIND_OUTERMOST };
	if (return_address == IS_COMPUTED ||
	    locate(frame, DWARF_FP, &rule.fp_offset) == IS_COMPUTED ||
	    dwarf_frame_cfa(frame, &cfa, &nr) || nr != 1 || cfa->atom != DW_OP_bregx ||
	    (cfa->number != DWARF_SP && cfa->number != DWARF_FP))
		return (struct unwind_rule){ UNWIND_UNSUPPORTED };
	rule.kind = cfa->number == DWARF_SP ? UNWIND_FROM_SP : UNWIND_FROM_FP;
	rule.cfa_offset = (int32_t)cfa->number2;
	return rule;
}

bool cfi_rule(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *rule)
{
	Dwarf_Frame *frame;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return false;
	*rule = rule_of(frame);
	free(frame);
	return true;
}
