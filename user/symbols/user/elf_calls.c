// SPDX-License-Identifier: BSD-2-Clause
/* Which function a call instruction in an ELF file calls. Only x86-64's are decoded. */
#include "symbols/user/demangle.h"
#include "symbols/user/elf_file.h"
#include "symbols/user/elf_internal.h"

#define OFFSET_SIZE	sizeof(int32_t)
#define MAX_OPCODE_SIZE 8

/* Opcodes, each followed by an offset from the instruction's end. */
#define CALL		  "\xe8"
#define CALL_THROUGH_SLOT "\xff\x15"

/* A PLT entry's jump through its GOT slot: plain, after endbr64, or after endbr64 and bnd. */
static const char *const plt_jumps[] = { "\xff\x25", "\xf3\x0f\x1e\xfa\xff\x25",
					 "\xf3\x0f\x1e\xfa\xf2\xff\x25" };

/* The address that the instruction at @start refers to, or 0 if it has another @opcode. */
static uint64_t operand_at(const struct elf_file *file, uint64_t start, const char *opcode)
{
	size_t length = strlen(opcode);
	char code[MAX_OPCODE_SIZE + OFFSET_SIZE];
	int32_t offset;

	if (!elf_file_read(file, start, code, length + OFFSET_SIZE) ||
	    memcmp(code, opcode, length) != 0)
		return 0;
	memcpy(&offset, code + length, OFFSET_SIZE);
	return start + length + OFFSET_SIZE + offset;
}

static uint64_t operand_before(const struct elf_file *file, uint64_t end, const char *opcode)
{
	return operand_at(file, end - OFFSET_SIZE - strlen(opcode), opcode);
}

/* The symbol that a relocation in the section @name binds @slot to, or NULL. */
static const char *symbol_of_slot(Elf *elf, const char *name, uint64_t slot)
{
	GElf_Shdr header = {}, table;
	Elf_Data *data = elf_getdata(elf_find_section(elf, name, &header), NULL);
	Elf_Scn *symbols = elf_getscn(elf, header.sh_link);
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(data, i, &relocation); i++)
		if (relocation.r_offset == slot && gelf_getshdr(symbols, &table) &&
		    gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation.r_info),
				&symbol))
			return elf_strptr(elf, table.sh_link, symbol.st_name);
	return NULL;
}

static const char *find_callee(struct elf_file *file, uint64_t return_address)
{
	uint64_t target = operand_before(file, return_address, CALL);
	uint64_t slot = operand_before(file, return_address, CALL_THROUGH_SLOT);
	struct function function;
	const char *symbol;

	if (target && elf_file_function(file, target, &function) && function.address == target)
		return function.name;
	for (size_t i = 0; target && !slot && i < ARRAY_SIZE(plt_jumps); i++)
		slot = operand_at(file, target, plt_jumps[i]);
	if (!slot)
		return NULL;
	symbol = symbol_of_slot(file->main.elf, ".rela.plt", slot);
	if (symbol)
		return symbol;
	return symbol_of_slot(file->main.elf, ".rela.dyn", slot);
}

const char *elf_file_callee(struct elf_file *file, uint64_t return_address)
{
	const char **known = (const char **)map_at_number(&file->callees, return_address);
	const char *symbol = NULL;
	GElf_Ehdr header;
	char *name;

	if (!*known) {
		if (gelf_getehdr(file->main.elf, &header) && header.e_machine == EM_X86_64)
			symbol = find_callee(file, return_address);
		name = demangle(symbol ?: "");
		*known = arena_strdup(&file->callees.entries, name);
		free(name);
	}
	return **known ? *known : NULL;
}
