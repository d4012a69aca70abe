// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/x86_instruction.h"

#include <string.h>

#define MAX_LENGTH	    15
#define OPERAND_SIZE_PREFIX 0x66
#define LOCK_PREFIX	    0xf0
#define REPEAT_PREFIX	    0xf3
#define ESCAPE		    0x0f

/*
 * What follows each opcode:
 *   m     a ModRM byte
 *   b, z  an immediate of 1 byte (b), or of 2 or 4 bytes (z)
 *   B, Z  a ModRM byte and such an immediate
 *   -     nothing
 *   x     the instruction is not decoded
 */
/* clang-format off */
static const char one_byte[] =
	"mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx"
	"xxxxxxxxxxxxxxxx" "----------------" "xxxmxxxxzZbBxxxx" "bbbbbbbbbbbbbbbb"
	"BZxBmmmmmmmmxmxx" "----------x-xx--" "xxxx----bz------" "bbbbbbbbzzzzzzzz"
	"BBx-xxBZxxxxxxxx" "mmmmxxxxmmmmmmmm" "xxxxxxxxzzxbxxxx" "xxxxx-mm--xx--mm";
static const char two_bytes[] =
	"xxxxx-xxxxxxxmxx" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "x-xxxxxxxxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm-xxxxmmmm"
	"zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "xx-mBmxxxxxmBmmm" "mmxmxxmmmxBmmmmm"
	"mmBmBBBm--------" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx";
/* clang-format on */

_Static_assert(sizeof(one_byte) == 257 && sizeof(two_bytes) == 257, "each opcode needs a letter");

static bool is_prefix(uint8_t byte)
{
	return byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", byte);
}

/* Returns the length of the ModRM byte and of the address that follows it. */
static unsigned int read_operands(const uint8_t *code, struct x86_fields *fields)
{
	unsigned int mode = code[0] >> 6, rm = code[0] & 7;
	bool has_index = mode != 3 && rm == X86_SP;
	unsigned int base = has_index ? code[1] & 7 : rm, high = fields->rex & REX_B ? 8 : 0;
	unsigned int index = (code[1] >> 3 & 7) | (fields->rex & REX_X ? 8 : 0);
	bool is_absolute = !mode && base == X86_BP;
	unsigned int displacement = 0;

	fields->extension = code[0] >> 3 & 7;
	fields->reg = (int)(fields->extension | (fields->rex & REX_R ? 8 : 0));
	fields->has_address = mode != 3;
	if (mode == 3)
		fields->rm = (int)(rm | high);
	else if (!is_absolute)
		fields->address_registers = X86_BIT(base | high);
	if (has_index && index != X86_SP)
		fields->address_registers |= X86_BIT(index);
	if (mode == 1)
		displacement = 1;
	else if (mode == 2 || is_absolute)
		displacement = 4;
	return 1 + has_index + displacement;
}

static unsigned int immediate_size(char form, const struct x86_fields *fields, bool is_short)
{
	/* In the opcode groups 0xf6 and 0xf7, only TEST has an immediate. */
	if ((fields->opcode | 1) == 0xf7 && !fields->extension)
		form = fields->opcode & 1 ? 'z' : 'b';
	if ((fields->opcode & ~7) == 0xb8 && (fields->rex & REX_W))
		return 8;
	if (form == 'z' || form == 'Z')
		return is_short && !(fields->rex & REX_W) ? 2 : 4;
	return form == 'b' || form == 'B';
}

unsigned int x86_read_fields(const uint8_t code[X86_FETCH_SIZE], struct x86_fields *fields)
{
	unsigned int at = 0, size;
	bool is_short = false;
	int32_t word;
	char form;

	for (; at < MAX_LENGTH && is_prefix(code[at]); at++)
		is_short |= code[at] == OPERAND_SIZE_PREFIX;
	*fields = (struct x86_fields){ .rex = code[at] >> 4 == 4 ? code[at] : 0,
				       .reg = -1,
				       .rm = -1 };
	fields->is_locked = memchr(code, LOCK_PREFIX, at);
	fields->repeats = memchr(code, REPEAT_PREFIX, at);
	at += !!fields->rex;
	fields->opcode = code[at++];
	if (fields->opcode == ESCAPE) {
		fields->opcode = ESCAPE << 8 | code[at];
		form = two_bytes[code[at++]];
	} else {
		form = one_byte[fields->opcode];
	}
	if (strchr("mBZ", form))
		at += read_operands(code + at, fields);
	else if ((fields->opcode & ~15) == 0x50 || (fields->opcode & ~15) == 0xb0)
		fields->reg = (int)((fields->opcode & 7) | (fields->rex & REX_B ? 8 : 0));
	size = immediate_size(form, fields, is_short);
	memcpy(&word, code + at, sizeof(word));
	fields->immediate = size == 1 ? (int8_t)word : word;
	return form != 'x' && at + size <= MAX_LENGTH ? at + size : 0;
}

/*
 * Whether a 64-bit instruction has %rsp as a register operand, other than as the source of a MOV.
 * In an opcode group, the ModRM byte's middle field extends the opcode and is not a register.
 */
static bool may_write_sp(const struct x86_fields *fields)
{
	bool is_group = (fields->opcode & ~3) == 0x80 || fields->opcode >= 0xc0;

	if (!(fields->rex & REX_W))
		return false;
	return (fields->rm == X86_SP && fields->opcode != 0x8b) ||
	       (fields->reg == X86_SP && fields->opcode != 0x89 && !is_group);
}

struct x86_instruction x86_decode(const uint8_t code[X86_FETCH_SIZE])
{
	struct x86_fields fields;
	unsigned int length = x86_read_fields(code, &fields), opcode = fields.opcode;
	unsigned int extension = opcode == 0xff ? fields.extension : 0;
	struct x86_instruction decoded = { .kind = X86_PLAIN,
					   .length = length,
					   .operand = fields.immediate };
	bool adjusts_sp =
		(opcode == 0x81 || opcode == 0x83) && fields.rm == X86_SP && (fields.rex & REX_W);

	if (adjusts_sp && (!fields.extension || fields.extension == 5)) {
		decoded.kind = X86_ADD_TO_SP;
		if (fields.extension) /* SUB, not ADD */
			decoded.operand = -fields.immediate;
		return decoded;
	}
	if (!length || may_write_sp(&fields) || (extension >= 3 && extension != 6))
		decoded.kind = X86_UNKNOWN;
	else if ((opcode & ~7) == 0x50 || opcode == 0x68 || opcode == 0x6a || extension == 6)
		decoded.kind = X86_PUSH;
	else if ((opcode & ~7) == 0x58)
		decoded.kind = X86_POP;
	else if (opcode == 0xe8 || extension == 2)
		decoded.kind = X86_CALL;
	else if (opcode == 0xe9 || opcode == 0xeb)
		decoded.kind = X86_JUMP;
	else if ((opcode & ~15) == 0x70 || (opcode & ~15) == (ESCAPE << 8 | 0x80))
		decoded.kind = X86_BRANCH;
	else if (opcode == 0xc3)
		decoded.kind = X86_RETURN;
	if (decoded.kind == X86_POP)
		decoded.operand = fields.reg;
	return decoded;
}
