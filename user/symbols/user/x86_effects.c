// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/x86_effects.h"

/* %rax, %rcx, %rdx, %rsi, %rdi, and %r8 to %r11 */
#define CALLER_SAVED 0x0fc7

#define LEA 0x8d

enum {
	READS_REG = 1,
	WRITES_REG = 2,
	READS_RM = 4,
	WRITES_RM = 8,
	CHANGES_REG = READS_REG | WRITES_REG,
	CHANGES_RM = READS_RM | WRITES_RM,
};

static unsigned int operand_access(const struct x86_fields *fields)
{
	switch (fields->opcode) {
	case 0x00 ... 0x37: /* arithmetic; XOR of a register with itself is the usual way to load 0 */
		if ((fields->opcode & ~3) == 0x30 && fields->reg == fields->rm)
			return WRITES_REG;
		return fields->opcode & 6 ? CHANGES_REG | READS_RM : READS_REG | CHANGES_RM;
	case 0x38 ... 0x3d: /* CMP, TEST */
	case 0x84 ... 0x85:
	case 0xa8 ... 0xa9:
		return READS_REG | READS_RM;
	case 0x70 ... 0x7f: /* jumps, NOPs, prefetches */
	case 0x0f80 ... 0x0f8f:
	case 0xe9 ... 0xeb:
	case 0x90:
	case 0x0f18 ... 0x0f1f:
		return 0;
	case 0x88 ... 0x89: /* MOV in its various forms, LEA */
		return READS_REG | WRITES_RM;
	case 0x63:
	case 0x8a ... LEA:
	case 0xb0 ... 0xbf:
	case 0x0fb6 ... 0x0fb7:
	case 0x0fbe ... 0x0fbf:
		return WRITES_REG | READS_RM;
	case 0xc6 ... 0xc7:
		return WRITES_RM;
	case 0x80 ... 0x83: /* the groups with CMP and TEST */
		return fields->extension == 7 ? READS_RM : CHANGES_RM;
	case 0xf6 ... 0xf7:
		return fields->extension ? CHANGES_RM : READS_RM;
	case 0xc0 ... 0xc1: /* shifts, INC, DEC, SETcc, BTS */
	case 0xd0 ... 0xd3:
	case 0xfe ... 0xff:
	case 0x0f90 ... 0x0f9f:
	case 0x0fba:
		return CHANGES_RM;
	case X86_CMPXCHG ... X86_CMPXCHG + 1:
		return READS_REG | CHANGES_RM;
	default:
		return CHANGES_REG | CHANGES_RM;
	}
}

struct x86_effects x86_effects_of(const struct x86_fields *fields)
{
	unsigned int access = operand_access(fields);
	unsigned int reg = X86_BIT(fields->reg < 0 ? X86_AX : fields->reg);
	unsigned int rm = fields->rm < 0 ? 0 : X86_BIT(fields->rm);
	struct x86_effects effects = {
		.reads = fields->address_registers | (access & READS_REG ? reg : 0) |
			 (access & READS_RM ? rm : 0),
		.writes = (access & WRITES_REG ? reg : 0) | (access & WRITES_RM ? rm : 0),
		.loads = fields->has_address && (access & READS_RM) && fields->opcode != LEA,
		.stores = fields->has_address && (access & WRITES_RM),
	};

	if (fields->opcode == 0xe8 || (fields->opcode == 0xff && fields->extension == 2))
		return (struct x86_effects){ .reads = CALLER_SAVED, .writes = CALLER_SAVED };
	if ((fields->opcode & ~1) == X86_CMPXCHG)
		effects.writes |= X86_BIT(X86_AX);
	return effects;
}
