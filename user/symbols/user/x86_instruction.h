/* SPDX-License-Identifier: BSD-2-Clause */
/* A minimal x86-64 decoder: instruction lengths, operands, control flow, and changes of the stack pointer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* An instruction has at most 15 bytes, but the decoder reads on before it rejects a longer one. */
#define X86_FETCH_SIZE 32

enum {
	X86_AX = 0,
	X86_BX = 3,
	X86_SP = 4,
	X86_BP = 5
};

/* The bits of a REX prefix. */
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

/* For sets of registers. */
#define X86_BIT(reg) (1U << (reg))

struct x86_fields {
	unsigned int opcode; /* with 0x0f in its second byte if it starts with that */
	unsigned int rex;
	unsigned int extension;	 /* the ModRM byte's middle field */
	int reg, rm;		 /* the registers that the ModRM byte or the opcode names, or -1 */
	bool is_locked, repeats; /* its prefixes */
	bool has_address;	 /* in place of @rm */
	unsigned int address_registers;
	int64_t immediate;
};

/* Returns the instruction's length, or 0. */
unsigned int x86_read_fields(const uint8_t code[X86_FETCH_SIZE], struct x86_fields *fields);

struct x86_instruction {
	enum {
		X86_UNKNOWN, /* also any other change of the stack pointer, and a jump to a computed address */
		X86_PLAIN,
		X86_PUSH,
		X86_POP,       /* @operand is the register */
		X86_ADD_TO_SP, /* @operand is the amount */
		X86_CALL,
		X86_JUMP, /* for these two, @operand is the distance from the next instruction */
		X86_BRANCH,
		X86_RETURN,
	} kind;
	unsigned int length;
	int64_t operand;
};

struct x86_instruction x86_decode(const uint8_t code[X86_FETCH_SIZE]);
