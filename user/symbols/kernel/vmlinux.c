// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/kernel/vmlinux.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

static Elf_Scn *next_section(Elf *elf, Elf_Scn *section, uint32_t type, GElf_Shdr *header)
{
	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, header) && header->sh_type == type)
			break;
	return section;
}

static int check_build_id(Elf *elf, const char *path, const struct build_id *wanted)
{
	struct build_id id = {};
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while (!id.text[0] && (section = next_section(elf, section, SHT_NOTE, &header))) {
		const Elf_Data *data = elf_getdata(section, NULL);

		if (data && data->d_buf)
			build_id_from_notes(&id, data->d_buf, data->d_size);
	}
	if (!wanted->text[0])
		log_warning("the kernel shows no build ID, so %s cannot be checked against it",
			    path);
	else if (strcmp(id.text, wanted->text) != 0)
		return fail(
			-EINVAL,
			"%s is not this kernel: its build ID is %s, not %s. Give the vmlinux of the same build",
			path, id.text[0] ? id.text : "missing", wanted->text);
	return 0;
}

static int read_symbols(struct symtab *table, Elf *elf, const char *path)
{
	GElf_Shdr header, home;
	Elf_Scn *section = next_section(elf, NULL, SHT_SYMTAB, &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Sym entry;

	if (!data)
		return fail(
			-EINVAL,
			"%s has no symbol table. Give an unstripped vmlinux, as in the kernel's debug package",
			path);
	for (int i = 0; gelf_getsym(data, i, &entry); i++) {
		struct symbol symbol = {
			.address = entry.st_value,
			.name = elf_strptr(elf, header.sh_link, entry.st_name),
			.size = entry.st_size,
		};

		if (!symbol.name || !symbol.name[0] || entry.st_shndx == SHN_UNDEF ||
		    entry.st_shndx >= SHN_LORESERVE ||
		    !gelf_getshdr(elf_getscn(elf, entry.st_shndx), &home) ||
		    !(home.sh_flags & SHF_ALLOC))
			continue;
		symbol.is_text = home.sh_flags & SHF_EXECINSTR;
		symtab_add(table, &symbol);
	}
	return 0;
}

int vmlinux_read(struct symtab *table, const char *path, const struct build_id *wanted)
{
	int err, fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf;

	if (fd < 0)
		return fail(-errno, "cannot open %s: %m. Check the path given to --vmlinux", path);
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (!elf || elf_kind(elf) != ELF_K_ELF)
		err = fail(
			-EINVAL,
			"%s is not an ELF file. Give the uncompressed vmlinux from the kernel's debug package, not vmlinuz",
			path);
	else
		err = check_build_id(elf, path, wanted);
	if (!err)
		err = read_symbols(table, elf, path);
	elf_end(elf);
	close(fd);
	return err;
}
