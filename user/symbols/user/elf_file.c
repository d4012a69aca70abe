// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/elf_file.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "symbols/debuginfod.h"
#include "symbols/source_lines.h"
#include "symbols/user/cfi.h"
#include "symbols/user/elf_internal.h"
#include "base/untrusted.h"
#include "symbols/user/x86_frames.h"

#ifdef __aarch64__
#define MACHINE EM_AARCH64
#else
#define MACHINE EM_X86_64
#endif

#define LOADER_ENTRY_SIZE 64

#define DEBUG_FOLDER "/usr/lib/debug"

static void image_close(struct image *image)
{
	if (image->elf) {
		elf_end(image->elf);
		close(image->fd);
	}
	*image = (struct image){};
}

static bool is_bounded(Elf *elf)
{
	size_t nr_sections, nr_segments;
	GElf_Shdr header;

	if (elf_getshdrnum(elf, &nr_sections) || nr_sections > MAX_SECTIONS ||
	    elf_getphdrnum(elf, &nr_segments) || nr_segments > MAX_SECTIONS)
		return false;
	for_each_section(section, elf)
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_NOBITS && header.sh_size > MAX_DEBUG_INFO_SIZE) ||
		    (header.sh_type != SHT_NOBITS && header.sh_type != SHT_PROGBITS &&
		     header.sh_size > MAX_SECTION_SIZE))
			return false;
	return true;
}

/* Takes ownership of @fd, which may be -1. */
static bool image_open(struct image *image, int fd)
{
	const void *bytes;
	GElf_Ehdr header;
	ssize_t size;

	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	*image = (struct image){ .elf = elf_begin(fd, ELF_C_READ, NULL), .fd = fd };
	if (!image->elf)
		close(fd);
	if (!gelf_getehdr(image->elf, &header) || header.e_machine != MACHINE ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || !is_bounded(image->elf)) {
		image_close(image);
		return false;
	}
	size = dwelf_elf_gnu_build_id(image->elf, &bytes);
	if (size > 0)
		build_id_from_bytes(&image->build_id, bytes, size);
	return true;
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	for_each_section(section, elf)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    !strcmp(elf_strptr(elf, names, header->sh_name) ?: "", name))
			return section;
	return NULL;
}

static bool image_open_build(struct image *image, const struct build_id *wanted, int fd)
{
	if (image_open(image, fd) && strcmp(image->build_id.text, wanted->text) != 0)
		image_close(image);
	return image->elf;
}

static __printf(4, 5) bool try_image(struct image *image, const struct build_id *wanted, int root,
				     const char *format, ...)
{
	char path[PATH_MAX];
	struct stat status;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	return image_open_build(image, wanted, open_in_root(root, path, &status));
}

static bool try_debuginfod(struct image *image, const struct build_id *wanted)
{
	return image_open_build(image, wanted,
				debuginfod_is_set_up() ? open_debug_file(wanted) : -1);
}

/* perf record copies the binaries that a recording uses to its build ID cache. */
static bool try_perf_cache(struct image *image, const struct build_id *wanted, int root)
{
	char folder[PATH_MAX];

	return try_image(image, wanted, root, "%s/elf",
			 perf_cache_folder(wanted, folder, sizeof(folder)));
}

static bool try_build_id(struct image *image, const struct build_id *wanted, int root)
{
	return try_image(image, wanted, root, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", wanted->text,
			 wanted->text + 2);
}

/* Only the build ID can tell that a debug file belongs to this build. */
static bool find_debug_file(struct elf_file *file, const char *path, int root)
{
	const struct build_id *id = &file->main.build_id;
	const char *slash = strrchr(path, '/');
	int folder = slash ? (int)(slash - path) : 0;
	const char *link;
	GElf_Word crc;

	if (!*id->text || try_build_id(&file->debug, id, root))
		return file->debug.elf;
	link = dwelf_elf_gnu_debuglink(file->main.elf, &crc);
	return link &&
	       (try_image(&file->debug, id, root, "%.*s/.debug/%s", folder, path, link) ||
		try_image(&file->debug, id, root, DEBUG_FOLDER "%.*s/%s", folder, path, link) ||
		try_image(&file->debug, id, root, "%.*s/%s", folder, path, link));
}

struct elf_file *elf_file_new(int fd, const char *path, int root)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));
	GElf_Phdr segment;
	GElf_Shdr header;
	int own_root;

	if (!image_open(&file->main, fd)) {
		free(file);
		return NULL;
	}
	for (int i = 0; gelf_getphdr(file->main.elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			vec_push(&file->segments, segment);
	if (elf_find_section(file->main.elf, ".eh_frame", &header) &&
	    header.sh_size <= MAX_SECTION_SIZE)
		file->eh_frame = dwarf_getcfi_elf(file->main.elf);
	elf_file_read_go_table(file);
	file->name = must(strdup(basename(path)));
	if (!find_debug_file(file, path, root) && (own_root = open_root(0)) >= 0) {
		find_debug_file(file, path, own_root);
		close(own_root);
	}
	return file;
}

struct elf_file *elf_file_find(const struct object_file *wanted)
{
	const struct build_id id = build_id_from_text(wanted->build_id ?: "");
	struct elf_file *file = NULL;
	struct image image = {};
	int root = open_root(0);
	GElf_Shdr header;

	if (*id.text &&
	    (try_image(&image, &id, root, "%s", wanted->path) || try_build_id(&image, &id, root) ||
	     try_perf_cache(&image, &id, root) || try_debuginfod(&image, &id)))
		file = elf_file_new(dup(image.fd), wanted->path, -1);
	if (file && !file->debug.elf && !elf_find_section(file->main.elf, ".debug_info", &header))
		try_debuginfod(&file->debug, &id);
	image_close(&image);
	if (root >= 0)
		close(root);
	return file;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	dwarf_end(file->dwarf);
	dwarf_end(file->shared_dwarf);
	dwarf_cfi_end(file->eh_frame);
	image_close(&file->main);
	image_close(&file->debug);
	image_close(&file->shared);
	vec_free(&file->segments);
	vec_free(&file->functions);
	vec_free(&file->variables);
	map_free(&file->variable_types);
	map_free(&file->callees);
	map_free(&file->text_pointers);
	free(file->name);
	free(file);
}

const char *elf_file_build_id(const struct elf_file *file)
{
	return *file->main.build_id.text ? file->main.build_id.text : NULL;
}

uint64_t elf_file_address(const struct elf_file *file, uint64_t offset)
{
	vec_for_each(segment, &file->segments)
		if ((segment->p_flags & PF_X) && offset - segment->p_offset <= segment->p_filesz)
			return offset - segment->p_offset + segment->p_vaddr;
	return offset;
}

uint64_t elf_file_variable_offset(const struct elf_file *file, uint64_t address)
{
	vec_for_each(segment, &file->segments)
		if ((segment->p_flags & PF_W) && address - segment->p_vaddr < segment->p_memsz)
			return address - segment->p_vaddr + segment->p_offset;
	return 0;
}

static Dwarf *open_dwarf(Elf *elf)
{
	uint64_t size = 0;
	GElf_Shdr header;
	GElf_Chdr packed;

	for_each_section(section, elf) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
			continue;
		if (!gelf_getchdr(section, &packed) || packed.ch_size >= MAX_DEBUG_INFO_SIZE)
			return NULL;
		size += packed.ch_size;
	}
	return elf && size < MAX_DEBUG_INFO_SIZE ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

/* Opens dwz's file here, since libdw would open any path that the untrusted file names. */
static bool open_shared_dwarf(struct elf_file *file)
{
	struct build_id id = {};
	const void *bytes;
	const char *path;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &path, &bytes);
	int root;

	if (size <= 0)
		return !size;
	build_id_from_bytes(&id, bytes, size);
	root = open_root(0);
	if (try_image(&file->shared, &id, root, "%s", path) ||
	    try_build_id(&file->shared, &id, root))
		file->shared_dwarf = open_dwarf(file->shared.elf);
	if (root >= 0)
		close(root);
	dwarf_setalt(file->dwarf, file->shared_dwarf);
	return file->shared_dwarf;
}

Dwarf *elf_file_dwarf(struct elf_file *file)
{
	if (file->has_dwarf)
		return file->dwarf;
	file->has_dwarf = true;
	file->dwarf = open_dwarf(file->debug.elf ?: file->main.elf);
	if (file->dwarf && !open_shared_dwarf(file)) {
		dwarf_end(file->dwarf);
		file->dwarf = NULL;
	}
	return file->dwarf;
}

bool elf_file_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size)
{
	vec_for_each(segment, &file->segments) {
		uint64_t within = address - segment->p_vaddr;
		off_t offset = (off_t)(segment->p_offset + within);

		if (within < segment->p_filesz)
			return pread(file->main.fd, bytes, size, offset) == (ssize_t)size;
	}
	return false;
}

/* glibc's clone() ends its call frame information just before the system call. */
static bool rule_before_syscall(struct elf_file *file, uint64_t address, struct unwind_rule *rule)
{
	static const unsigned char syscall[] = { 0x0f, 0x05 };
	unsigned char code[sizeof(syscall)];

	address -= sizeof(syscall);
	return MACHINE == EM_X86_64 && elf_file_read(file, address, code, sizeof(code)) &&
	       !memcmp(code, syscall, sizeof(code)) && cfi_rule(file->eh_frame, address - 1, rule);
}

/* The entry code of glibc's dynamic linker has no call frame information. */
static bool is_loader_entry(const struct elf_file *file, uint64_t address)
{
	GElf_Ehdr header;

	return gelf_getehdr(file->main.elf, &header) && header.e_type == ET_DYN && header.e_entry &&
	       address - header.e_entry < LOADER_ENTRY_SIZE;
}

static bool read_code(const void *file, uint64_t address, void *bytes, size_t size)
{
	return elf_file_read(file, address, bytes, size);
}

struct unwind_rule elf_file_rule(struct elf_file *file, uint64_t next, bool is_exact)
{
	uint64_t address = next - !is_exact;
	struct unwind_rule rule;
	GElf_Shdr header;

	if (go_table_rule(&file->go, address, &rule) || cfi_rule(file->eh_frame, address, &rule) ||
	    rule_before_syscall(file, address, &rule))
		return rule;
	if (elf_find_section(file->debug.elf ?: file->main.elf, ".debug_frame", &header) &&
	    cfi_rule(dwarf_getcfi(elf_file_dwarf(file)), address, &rule))
		return rule;
	if (is_loader_entry(file, address))
		return (struct unwind_rule){ .kind = UNWIND_OUTERMOST };
	if (MACHINE == EM_X86_64 && x86_frame_rule(read_code, file, next, is_exact, &rule))
		return rule;
	return FRAME_POINTER_RULE;
}

static const struct source *go_source(struct elf_file *file, struct profile *profile,
				      uint64_t address)
{
	struct program_line lines[MAX_PROGRAM_LINES];
	size_t nr = elf_file_go_lines(file, address, lines);
	struct source *source;

	if (!nr)
		return NULL;
	source = arena_alloc(&profile->arena, sizeof(*source) + nr * sizeof(*source->lines));
	for (const struct program_line *line = lines; line < lines + nr; line++)
		source->lines[source->nr++] =
			(struct source_line){ .function = profile_string(profile, line->function),
					      .file = profile_string(profile, line->file),
					      .line = line->line };
	return source;
}

const struct source *elf_file_source(struct elf_file *file, struct profile *profile,
				     uint64_t address, const char *function)
{
	const struct source *source = go_source(file, profile, address);
	Dwarf *dwarf = source ? NULL : elf_file_dwarf(file);
	Dwarf_CU *next = NULL;
	Dwarf_Die unit;

	if (!dwarf)
		return source;
	if (dwarf_addrdie(dwarf, address, &unit))
		return find_source(profile, &unit, address, function);
	/* dwarf_addrdie() needs .debug_aranges, which clang does not write by default. */
	while (!dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL))
		if (dwarf_haspc(&unit, address) > 0)
			return find_source(profile, &unit, address, function);
	return NULL;
}
