// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/kernel/vmlinux.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

static size_t note_padded(uint32_t size)
{
	return ((size_t)size + 3) & ~(size_t)3;
}

void build_id_from_bytes(struct build_id *id, const unsigned char *bytes, size_t size)
{
	for (size_t i = 0; i < size && i < sizeof(id->bytes); i++) {
		id->bytes[i] = bytes[i];
		sprintf(id->text + 2 * i, "%02x", bytes[i]);
	}
}

static void build_id_from_notes(struct build_id *id, const void *notes, size_t size)
{
	Elf64_Nhdr note;

	for (size_t at = 0; at + sizeof(note) <= size;) {
		const unsigned char *name = (const unsigned char *)notes + at + sizeof(note);

		memcpy(&note, name - sizeof(note), sizeof(note));
		at += sizeof(note) + note_padded(note.n_namesz) + note_padded(note.n_descsz);
		if (at > size || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
		    memcmp(name, "GNU", sizeof("GNU")) != 0)
			continue;
		build_id_from_bytes(id, name + sizeof("GNU"), note.n_descsz);
		return;
	}
}

struct build_id build_id_from_text(const char *text)
{
	struct build_id id = {};
	unsigned char bytes[sizeof(id.bytes)];
	size_t size = strlen(text) / 2;

	if (size > sizeof(bytes) || strspn(text, "0123456789abcdef") != strlen(text))
		return id;
	for (size_t i = 0; i < size; i++)
		bytes[i] = strtoul((char[]){ text[2 * i], text[2 * i + 1], '\0' }, NULL, 16);
	build_id_from_bytes(&id, bytes, size);
	return id;
}

struct build_id running_build_id(const char *module)
{
	char path[128] = "/sys/kernel/notes", *notes;
	struct build_id id = {};
	size_t size;

	if (module)
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", module);
	notes = read_file(path, 1 << 20, &size);
	if (notes)
		build_id_from_notes(&id, notes, size);
	free(notes);
	return id;
}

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
		err = check_build_id(elf, path, wanted) ?: read_symbols(table, elf, path);
	elf_end(elf);
	close(fd);
	return err;
}
