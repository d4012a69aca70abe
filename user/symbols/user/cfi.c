// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/cfi.h"

#include <dwarf.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/ucontext.h>

#ifdef __aarch64__
enum {
	DWARF_BX = 19,
	DWARF_FP = 29,
	DWARF_LR = 30,
	DWARF_SP = 31
};
#else
enum {
	DWARF_BX = 3,
	DWARF_LR = 5,
	DWARF_FP = 6,
	DWARF_SP = 7
};
#endif

enum location {
	IS_UNDEFINED,
	IS_UNCHANGED,
	IS_SAVED,
	IS_IN_LR,
	IS_AT_FP,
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
	if (nr == 1 && ops->atom == DW_OP_regx && ops->number == DWARF_LR)
		return IS_IN_LR;
	if (nr != 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return IS_COMPUTED;
	if (ops[1].atom == DW_OP_breg0 + DWARF_FP && !ops[1].number)
		return IS_AT_FP;
	if (ops[1].atom != DW_OP_plus_uconst)
		return IS_COMPUTED;
	*offset = (int32_t)ops[1].number;
	return IS_SAVED;
}

/* Fails if the register is saved somewhere that a rule cannot express. */
static bool locate_nearby(Dwarf_Frame *frame, int number, int16_t *offset)
{
	int32_t wide = 0;
	enum location location = locate(frame, number, &wide);

	*offset = (int16_t)wide;
	return location <= IS_SAVED && *offset == wide;
}

/* The kernel has left a ucontext_t at the stack pointer. arm64 returns through the vDSO instead. */
static struct unwind_rule signal_rule(void)
{
#ifdef __x86_64__
	int32_t sp = offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]), word = sizeof(greg_t);

	return (struct unwind_rule){ .kind = UNWIND_SIGNAL,
				     .cfa_offset = sp,
				     .ra_offset = (REG_RIP - REG_RSP) * word,
				     .fp_offset = (int16_t)((REG_RBP - REG_RSP) * word),
				     .bx_offset = (int16_t)((REG_RBX - REG_RSP) * word) };
#else
	return (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
#endif
}

/* In an x86 PLT entry, the CFA is 8 bytes further from the stack pointer after the entry's push. */
static bool follow_plt(const Dwarf_Op *ops, size_t nr, uint64_t address, struct unwind_rule *rule)
{
	if (nr != 9 || ops[0].atom != DW_OP_breg0 + DWARF_SP || ops[1].atom != DW_OP_breg16 ||
	    ops[2].atom != DW_OP_lit15 || ops[5].atom != DW_OP_ge)
		return false;
	rule->kind = UNWIND_FROM_SP;
	rule->cfa_offset =
		(int32_t)ops[0].number + ((int)(address % 16) >= ops[4].atom - DW_OP_lit0 ? 8 : 0);
	return true;
}

static bool find_cfa(Dwarf_Frame *frame, uint64_t address, struct unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t nr;

	if (dwarf_frame_cfa(frame, &ops, &nr) || !nr)
		return false;
	if (nr == 2 && ops[0].atom == DW_OP_breg0 + DWARF_FP && ops[1].atom == DW_OP_deref) {
		rule->kind = UNWIND_REALIGNED;
		rule->cfa_offset = (int32_t)ops[0].number;
		return locate(frame, DWARF_FP, &(int32_t){ 0 }) == IS_AT_FP;
	}
	if (!locate_nearby(frame, DWARF_FP, &rule->fp_offset))
		return false;
	if (nr != 1 || ops->atom != DW_OP_bregx)
		return follow_plt(ops, nr, address, rule);
	if (ops->number == DWARF_SP)
		rule->kind = UNWIND_FROM_SP;
	else if (ops->number == DWARF_FP)
		rule->kind = UNWIND_FROM_FP;
	else if (ops->number == DWARF_BX)
		rule->kind = UNWIND_FROM_BX;
	else
		return false;
	rule->cfa_offset = (int32_t)ops->number2;
	return true;
}

static struct unwind_rule rule_of(Dwarf_Frame *frame, uint64_t address)
{
	struct unwind_rule rule = {};
	bool is_signal = false;
	int column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	enum location return_address = locate(frame, column, &rule.ra_offset);

	if (is_signal)
		return signal_rule();
	if (return_address == IS_UNDEFINED)
		return (struct unwind_rule){ .kind = UNWIND_OUTERMOST };
	if (return_address >= IS_AT_FP || (return_address == IS_UNCHANGED && column != DWARF_LR) ||
	    !find_cfa(frame, address, &rule))
		return (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
	/* Hardly any frame needs BX to be unwound, so the rule is useful even if BX is lost. */
	if (!locate_nearby(frame, DWARF_BX, &rule.bx_offset))
		rule.bx_offset = 0;
	return rule;
}

bool cfi_rule(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *rule)
{
	Dwarf_Frame *frame;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return false;
	*rule = rule_of(frame, address);
	free(frame);
	return true;
}
