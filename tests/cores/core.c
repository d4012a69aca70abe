// SPDX-License-Identifier: BSD-2-Clause
#include "core.h"

#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/procfs.h>
#include <sys/user.h>
#include <unistd.h>

#include "base/map.h"
#include "runtimes/runtimes.h"

/* Segments begin and end at multiples of this. */
#define LEAST_PAGE_SIZE 4096

struct segment {
	uint64_t start, end, offset;
	int fd;
	const char *path; /* NULL in the dump itself */
	struct elf_file *file;
};

struct core {
	int fd;
	Elf *elf;
	vec(struct segment) segments; /* those of the dump come first */
	struct map by_page; /* where search_segments() has ended; a fuzzer asks millions of times */
	struct dumped_threads threads;
};

static struct segment *search_segments(const struct core *core, uint64_t address, bool is_of_file)
{
	vec_for_each(segment, &core->segments)
		if (address >= segment->start && address < segment->end &&
		    (segment->path || !is_of_file))
			return segment;
	return vec_end(&core->segments);
}

static struct segment *find_segment(struct core *core, uint64_t address, bool is_of_file)
{
	void **found = map_at_pair(&core->by_page, address / LEAST_PAGE_SIZE, is_of_file);

	if (!*found)
		*found = search_segments(core, address, is_of_file);
	return *found == vec_end(&core->segments) ? NULL : *found;
}

static bool read_core(void *core, uint64_t address, void *buffer, size_t size)
{
	const struct segment *segment = find_segment(core, address, false);

	return segment &&
	       pread(segment->fd, buffer, size,
		     (off_t)(segment->offset + address - segment->start)) == (ssize_t)size;
}

struct process_memory core_memory(struct core *core)
{
	return (struct process_memory){ .context = core, .read = read_core };
}

bool core_read_stack(void *memory, __u64 address, __u64 *word)
{
	return memory_read(memory, address, word, sizeof(*word));
}

static void add_thread(struct core *core, const void *note)
{
	struct user_regs_struct saved;
	struct dumped_thread thread = { .regs.is_exact = true };

	memcpy(&saved, (const char *)note + offsetof(struct elf_prstatus, pr_reg), sizeof(saved));
	memcpy(&thread.id, (const char *)note + offsetof(struct elf_prstatus, pr_pid),
	       sizeof(thread.id));
#ifdef __aarch64__
	thread.futex = saved.regs[0];
	thread.regs.pc = saved.pc;
	thread.regs.sp = saved.sp;
	thread.regs.lr = saved.regs[30];
	thread.regs.fp.value = saved.regs[29];
#else
	thread.futex = saved.rdi;
	thread.regs.pc = saved.rip;
	thread.regs.sp = saved.rsp;
	thread.regs.fp.value = saved.rbp;
	thread.regs.bx.value = saved.rbx;
	thread.thread_pointer = saved.fs_base;
#endif
	vec_push(&core->threads, thread);
}

/* The note has a count and a page size, three words for each mapping, and then their paths. */
static void add_files(struct core *core, const char *note)
{
	uint64_t header[2], words[3];
	const char *path;

	memcpy(header, note, sizeof(header));
	path = note + sizeof(header) + header[0] * sizeof(words);
	for (uint64_t i = 0; i < header[0]; i++, path += strlen(path) + 1) {
		memcpy(words, note + sizeof(header) + i * sizeof(words), sizeof(words));
		vec_push(&core->segments, (struct segment){ .start = words[0],
							    .end = words[1],
							    .offset = words[2] * header[1],
							    .fd = open(path, O_RDONLY),
							    .path = path });
	}
}

static void read_notes(struct core *core, const GElf_Phdr *header)
{
	Elf_Data *notes = elf_getdata_rawchunk(core->elf, (int64_t)header->p_offset,
					       header->p_filesz, ELF_T_NHDR);
	size_t next = 0, name, body;
	GElf_Nhdr note;

	while ((next = gelf_getnote(notes, next, &note, &name, &body))) {
		const char *bytes = (const char *)notes->d_buf + body;

		if (note.n_type == NT_PRSTATUS)
			add_thread(core, bytes);
		else if (note.n_type == NT_ARM_TLS && core->threads.nr)
			memcpy(&vec_end(&core->threads)[-1].thread_pointer, bytes,
			       sizeof(uint64_t));
		else if (note.n_type == NT_FILE)
			add_files(core, bytes);
	}
}

static struct elf_file *file_of(struct segment *segment)
{
	if (!segment->file)
		segment->file = elf_file_new(dup(segment->fd), segment->path, -1);
	return segment->file;
}

const struct dumped_threads *core_threads(const struct core *core)
{
	return &core->threads;
}

bool core_leave_files(struct core *core, struct user_regs *regs, struct process_memory *memory)
{
	for (int i = 0; i < MAX_USER_FRAMES; i++) {
		struct segment *code = find_segment(core, user_code_address(regs), true);
		struct unwind_rule rule;

		if (!code || !file_of(code))
			return !code;
		rule = elf_file_rule(
			code->file,
			elf_file_address(code->file, regs->pc - code->start + code->offset),
			regs->is_exact);
		if (unwind_frame(regs, &rule, core_read_stack, memory))
			break;
	}
	return false;
}

struct core *core_open(const char *path)
{
	struct core *core = xcalloc(1, sizeof(*core));
	GElf_Phdr header;

	elf_version(EV_CURRENT);
	core->fd = open(path, O_RDONLY);
	core->elf = elf_begin(core->fd, ELF_C_READ, NULL);
	for (int i = 0; gelf_getphdr(core->elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			vec_push(&core->segments,
				 (struct segment){ .start = header.p_vaddr,
						   .end = header.p_vaddr + header.p_filesz,
						   .offset = header.p_offset,
						   .fd = core->fd });
	for (int i = 0; gelf_getphdr(core->elf, i, &header); i++)
		if (header.p_type == PT_NOTE)
			read_notes(core, &header);
	if (!core->threads.nr)
		errx(1, "%s is no core dump", path);
	return core;
}

void core_free(struct core *core)
{
	vec_for_each(segment, &core->segments) {
		if (segment->file)
			elf_file_free(segment->file);
		if (segment->path)
			close(segment->fd);
	}
	map_free(&core->by_page);
	vec_free(&core->segments);
	vec_free(&core->threads);
	elf_end(core->elf);
	close(core->fd);
	free(core);
}

/* A file's first mapping is that of its first segment. */
static uint64_t lowest_address(const struct segment *segment)
{
	Elf *elf = elf_begin(segment->fd, ELF_C_READ, NULL);
	GElf_Phdr header = {};

	for (int i = 0; gelf_getphdr(elf, i, &header) && header.p_type != PT_LOAD; i++)
		;
	elf_end(elf);
	return header.p_vaddr - header.p_offset;
}

bool core_open_vm(struct core *core, struct process_memory *memory, struct dumped_vm *vm)
{
	*vm = (struct dumped_vm){};
	vec_for_each(segment, &core->segments) {
		struct program library;

		if (!segment->path || !file_of(segment))
			continue;
		library = elf_file_as_program(segment->file);
		vm->ops = runtimes_managed_by(&library);
		if (!vm->ops)
			continue;
		vm->file = segment->file;
		vm->bias = segment->start - lowest_address(segment);
		vm->vm = vm->ops->open(memory, &library, vm->bias);
		break;
	}
	if (!vm->ops || !vm->vm)
		return false;
	vec_for_each(thread, &core->threads) {
		struct managed_sample sample = { .thread_pointer = thread->thread_pointer };
		struct user_regs regs = thread->regs;
		struct process_memory intact = core_memory(core);

		if (!vm->ops->scripts && !vm->ops->fibers &&
		    !core_leave_files(core, &regs, &intact))
			continue;
		sample.sp = regs.sp;
		if (!vm->view.layout)
			vm->view = process_view(memory, vm->ops->find_layout(vm->vm, &sample));
	}
	if (!vm->view.layout)
		vm->ops->close(vm->vm);
	return vm->view.layout;
}
