// SPDX-License-Identifier: BSD-2-Clause
#include "core.h"

#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/procfs.h>
#include <sys/user.h>
#include <unistd.h>

#include "bpf/abi/managed_locks.h"
#include "runtimes/managed_threads.h"
#include "runtimes/runtimes.h"
#include "symbols/user/elf_file.h"

struct segment {
	uint64_t start, end, offset;
	int fd;
	const char *path; /* NULL in the dump itself */
	struct elf_file *file;
};

struct dumped_thread {
	struct user_regs regs; /* once the dump is open, of its innermost frame in no file */
	uint64_t thread_pointer;
};

struct core {
	int fd;
	Elf *elf;
	vec(struct segment) segments; /* those of the dump come first */
	vec(struct dumped_thread) threads;
};

static struct segment *find_segment(const struct core *core, uint64_t address, bool is_of_file)
{
	vec_for_each(segment, &core->segments)
		if (address >= segment->start && address < segment->end &&
		    (segment->path || !is_of_file))
			return segment;
	return NULL;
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

static bool read_stack(void *memory, __u64 address, __u64 *word)
{
	return memory_read(memory, address, word, sizeof(*word));
}

static void add_thread(struct core *core, const void *note)
{
	struct user_regs_struct saved;
	struct dumped_thread thread = { .regs.is_exact = true };

	memcpy(&saved, (const char *)note + offsetof(struct elf_prstatus, pr_reg), sizeof(saved));
#ifdef __aarch64__
	thread.regs.pc = saved.pc;
	thread.regs.sp = saved.sp;
	thread.regs.lr = saved.regs[30];
	thread.regs.fp.value = saved.regs[29];
#else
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

/* Returns false at the end of the stack. */
static bool leave_files(struct core *core, struct user_regs *regs, struct process_memory *memory)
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
		if (unwind_frame(regs, &rule, read_stack, memory))
			break;
	}
	return false;
}

struct core *core_open(const char *path)
{
	struct core *core = xcalloc(1, sizeof(*core));
	struct process_memory memory = core_memory(core);
	GElf_Phdr header;
	size_t kept = 0;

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
	vec_for_each(thread, &core->threads)
		if (leave_files(core, &thread->regs, &memory))
			core->threads.items[kept++] = *thread;
	core->threads.nr = kept;
	if (!kept)
		errx(1, "%s is no core dump of a process that runs generated code", path);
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
	vec_free(&core->segments);
	vec_free(&core->threads);
	elf_end(core->elf);
	close(core->fd);
	free(core);
}

bool core_open_vm(struct core *core, struct process_memory *memory, struct dumped_vm *vm)
{
	*vm = (struct dumped_vm){};
	vec_for_each(segment, &core->segments) {
		struct program library;

		vm->ops = segment->path ? runtimes_managed_by(basename(segment->path)) : NULL;
		if (!vm->ops)
			continue;
		library = elf_file_as_program(file_of(segment));
		vm->vm = vm->ops->open(memory, &library,
				       segment->start -
					       elf_file_address(segment->file, segment->offset));
		break;
	}
	if (!vm->ops || !vm->vm)
		return false;
	vec_for_each(thread, &core->threads) {
		const struct managed_sample sample = { .thread_pointer = thread->thread_pointer,
						       .sp = thread->regs.sp };

		if (!vm->view.layout)
			vm->view = process_view(memory, vm->ops->find_layout(vm->vm, &sample));
	}
	if (!vm->view.layout)
		vm->ops->close(vm->vm);
	return vm->view.layout;
}

static void print_thread(const struct dumped_vm *vm, uint64_t thread, FILE *out)
{
	char name[MANAGED_NAME_SIZE];

	fprintf(out, "%s\t", thread && vm->ops->name_thread(vm->vm, thread, name) ? name : "");
}

static void print_wait(const struct dumped_vm *vm, uint64_t thread, FILE *out)
{
	struct thread_search search = {};
	char class[MANAGED_NAME_SIZE];
	struct managed_wait wait;
	__u64 words[2];

	if (!managed_wait_find(vm->view, &wait, thread)) {
		fputs("\t\t", out);
		return;
	}
	managed_follow_signal(vm->ops, vm->vm, vm->view, &wait);
	managed_wait_encode(vm->view, &wait, 1, words);
	fprintf(out, "%s\t", vm->ops->name_class(vm->vm, words, class) ? class : "");
	print_thread(vm, managed_find_owner(&search, vm->view, &wait), out);
	thread_search_free(&search);
}

static void print_frames(struct core *core, const struct dumped_vm *vm, struct user_regs regs,
			 FILE *out)
{
	enum user_status status = USER_NONE;

	for (int i = 0;
	     !status && i < MAX_USER_FRAMES && leave_files(core, &regs, vm->view.context); i++) {
		struct method_frame methods[MAX_INLINED_FRAMES];
		struct managed_frame frame;
		size_t nr;

		status = managed_unwind(vm->view, 1, &regs, &frame, read_stack, vm->view.context);
		nr = *frame.words ? vm->ops->name_frames(vm->vm, frame.words, methods) : 0;
		for (size_t j = 0; j < nr; j++)
			fprintf(out, "%s%s:%d\t", j + 1 < nr ? "+" : "", methods[j].function,
				methods[j].line);
	}
}

void core_describe(struct core *core, const struct dumped_vm *vm, FILE *out)
{
	vec_for_each(dumped, &core->threads) {
		uint64_t thread = managed_thread_of(vm->view, dumped->thread_pointer);

		print_thread(vm, thread, out);
		print_wait(vm, thread, out);
		print_frames(core, vm, dumped->regs, out);
		fputc('\n', out);
	}
}
