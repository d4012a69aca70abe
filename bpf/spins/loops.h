/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Whether the code around a sampled address looks like a spin loop. */
#pragma once

#include "bpf/common/memory.h"

enum spin_sign {
	NO_SIGN,
	IN_TIGHT_LOOP, /* a few instructions that repeat until a value changes */
	AT_HINT,       /* an instruction that tells the CPU that it is in a spin loop */
};

#define CODE_REACH 16

#ifdef __TARGET_ARCH_arm64

#define INSTRUCTION_ALIGNMENT 4

static __always_inline enum spin_sign sign_at(__u32 code, __u64 ip, int distance)
{
	return code == 0xd503203f /* yield */ || code == 0xd503205f /* wfe */ ||
			       code == 0xd5033fdf /* isb */ ?
		       AT_HINT :
		       NO_SIGN;
}

#else

#define INSTRUCTION_ALIGNMENT 1

#define PAUSE	      0x90f3
#define TEST_JNZ_MASK 0xf0ffc0fe
#define TEST_JNZ_BACK 0xf075c084 /* TEST of two registers, and a JNZ by -16 to -1 */
#define JUMP_MASK     0xf0fe0000
#define JUMP_BACK     0xf0740000 /* any two bytes, and such a JZ or JNZ */
#define JUMP_END      4

/* Enough for a load, a test and a jump. */
#define MAX_POLL_SIZE 14

/* MOV, MOVZX, MOVSX, CMP or TEST, from memory. */
static __always_inline bool is_read(__u32 code)
{
	__u8 opcode;

	if ((code & 0xf0) == 0x40 || (code & 0xff) == 0x66)
		code >>= 8;
	if ((code & 0xf6ff) == 0xb60f)
		return (code >> 16 & 0xff) < 0xc0;
	opcode = code;
	if ((code >> 8 & 0xff) >= 0xc0)
		return false;
	if ((opcode & ~3) == 0x80)
		return (code >> 11 & 7) == 7;
	return (opcode & ~1) == 0x8a || opcode == 0x63 || (opcode & ~3) == 0x38 || opcode == 0xf6;
}

/* @distance is from the sampled address to @code. */
static __always_inline enum spin_sign sign_at(__u32 code, __u64 ip, int distance)
{
	int end = distance + JUMP_END, start = end + (__s8)(code >> 24);

	if ((__u16)code == PAUSE)
		return AT_HINT;
	if ((code & JUMP_MASK) != JUMP_BACK || end <= 0 || start > 0)
		return NO_SIGN;
	if ((code & TEST_JNZ_MASK) == TEST_JNZ_BACK)
		return IN_TIGHT_LOOP;
	return end - start <= MAX_POLL_SIZE && is_read(peek_user(ip + start, sizeof(code))) ?
		       IN_TIGHT_LOOP :
		       NO_SIGN;
}

#endif

struct sign_search {
	__u64 ip;
	__u32 sign;
};

static long look_for_sign(__u32 i, struct sign_search *search)
{
	int distance = (int)(i * INSTRUCTION_ALIGNMENT) - CODE_REACH;
	__u32 sign = sign_at(peek_user(search->ip + distance, sizeof(__u32)), search->ip, distance);

	if (sign > search->sign)
		search->sign = sign;
	return sign == AT_HINT;
}

/* Instructions are not told from their operands, so user space checks the loop. */
__noinline int find_spin_sign(__u64 ip)
{
	struct sign_search search = { .ip = ip };

	bpf_loop(2 * CODE_REACH / INSTRUCTION_ALIGNMENT, look_for_sign, &search, 0);
	return search.sign;
}
