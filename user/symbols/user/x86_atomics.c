// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/x86_atomics.h"

#include "bpf/abi/spins.h"
#include "symbols/user/elf_internal.h"
#include "symbols/user/flow.h"
#include "symbols/user/x86_effects.h"

/* In bytes: a constant is loaded at most so long before its use. */
#define CONSTANT_REACH 96

/* In instructions. */
#define MAX_WAY_TO_TEST 4

#define BIT_TEST_GROUP 0x0fba
#define BTS_EXTENSION  5

unsigned int x86_read_at(struct elf_file *file, uint64_t address, struct x86_fields *fields)
{
	uint8_t code[X86_FETCH_SIZE] = {};
	bool is_read = elf_file_read(file, address, code, sizeof(code));
	unsigned int length = x86_read_fields(code, fields);

	return is_read ? length : 0;
}

bool x86_is_pause(const struct x86_fields *fields)
{
	return fields->repeats && fields->opcode == 0x90;
}

static bool is_exchange(const struct x86_fields *fields)
{
	return (fields->opcode & ~1) == 0x86 && fields->has_address;
}

bool x86_is_atomic(const struct x86_fields *fields)
{
	return fields->is_locked || is_exchange(fields);
}

uint64_t x86_atomic_before(struct elf_file *file, uint64_t address, struct x86_fields *fields)
{
	for (unsigned int size = MAX_ATOMIC_SIZE; size; size--)
		if (x86_read_at(file, address - size, fields) == size && x86_is_atomic(fields))
			return address - size;
	return 0;
}

static bool is_rex(uint8_t byte)
{
	return byte >> 4 == 4;
}

/*
 * Looks backwards for the instruction that has set the register, and returns 0, 1, or -1 for any other
 * value. Instructions are not told from operands.
 */
static int constant_in(struct elf_file *file, uint64_t address, unsigned int reg)
{
	static const uint8_t one[] = { 1, 0, 0, 0 };
	uint8_t code[CONSTANT_REACH];

	if (!elf_file_read(file, address - sizeof(code), code, sizeof(code)))
		return -1;
	for (size_t at = sizeof(code) - 2; at > 0; at--) {
		unsigned int rex = is_rex(code[at - 1]) ? code[at - 1] : 0, modrm = code[at + 1];
		unsigned int low = reg & 7;

		if (!!(rex & REX_B) != reg >> 3)
			continue;
		if (code[at] == 0xb8 + low && at + 1 + sizeof(one) <= sizeof(code))
			return memcmp(code + at + 1, one, sizeof(one)) ? -1 : 1;
		if (code[at] == 0xb0 + low && code[at + 1] == 1)
			return 1;
		if (code[at] == 0x31 && modrm == (0xc0 | low << 3 | low))
			return 0;
		if (code[at] == 0x89 && (modrm & 0xc7) == (0xc0 | low))
			reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
	}
	return -1;
}

static bool tests_register(const struct x86_fields *fields, int reg)
{
	switch (fields->opcode) {
	case 0x3c ... 0x3d: /* CMP and TEST of %rax with a constant */
	case 0xa8 ... 0xa9:
		return reg == X86_AX;
	case 0x88 ... 0x89: /* unoptimized code first stores it */
		return reg == fields->reg && fields->has_address;
	case 0x80 ... 0x85: /* arithmetic with a constant, TEST and DEC: all set the flags */
	case 0xf6 ... 0xf7:
	case 0xfe ... 0xff:
		return reg == fields->rm;
	default:
		return false;
	}
}

/* Whether the code at @address tests the register, after at most some jumps, NOPs and copies of it. */
static bool is_tested(struct elf_file *file, uint64_t address, int reg)
{
	struct x86_fields fields;

	for (int i = 0; i < MAX_WAY_TO_TEST && x86_read_at(file, address, &fields); i++) {
		const struct flow flow = elf_file_flow(file, address);

		if (tests_register(&fields, reg))
			return true;
		if (fields.opcode == 0x89 && fields.reg == reg && !fields.has_address)
			reg = fields.rm;
		else if (flow.kind == FLOW_BRANCHES || x86_effects_of(&fields).writes)
			return false;
		address = flow.kind == FLOW_JUMPS ? flow.target : flow.next;
	}
	return false;
}

/* A queue's consumer exchanges a 0 for its work, and a plain atomic store ignores the old value. */
enum x86_attempt x86_attempt_at(struct elf_file *file, uint64_t address)
{
	struct x86_fields fields;
	unsigned int length = x86_read_at(file, address, &fields);
	int stored;

	if (!length || !x86_is_atomic(&fields))
		return X86_NO_ATTEMPT;
	if (fields.opcode == BIT_TEST_GROUP)
		return fields.extension == BTS_EXTENSION ? X86_SETS : X86_NO_ATTEMPT;
	stored = constant_in(file, address, fields.reg);
	if ((fields.opcode & ~1) == X86_CMPXCHG)
		return stored == 1 ? X86_SETS : X86_COMPARES;
	if (!is_exchange(&fields) || !stored || !is_tested(file, address + length, fields.reg))
		return X86_NO_ATTEMPT;
	return stored == 1 ? X86_SETS : X86_EXCHANGES;
}
