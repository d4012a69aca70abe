// SPDX-License-Identifier: BSD-2-Clause
/* Rules from following the code, against the call frame information of this program and of the C library. */
#include <dlfcn.h>
#include <fcntl.h>

#include "symbols/user/cfi.h"
#include "symbols/user/elf_file.h"
#include "symbols/user/elf_internal.h"
#include "symbols/user/x86_frames.h"
#include "symbols/user/x86_instruction.h"
#include "unit.h"

struct tally {
	size_t calls, answered, wrong;
};

static bool read_code(const void *file, uint64_t address, void *bytes, size_t size)
{
	return elf_file_read(file, address, bytes, size);
}

static void compare(struct elf_file *file, uint64_t return_address, struct tally *tally)
{
	struct unwind_rule known, found;

	if (!cfi_rule(file->eh_frame, return_address - 1, &known) || known.kind != UNWIND_FROM_SP)
		return;
	tally->calls++;
	if (!x86_frame_rule(read_code, file, return_address, false, &found))
		return;
	tally->answered++;
	tally->wrong += memcmp(&known, &found, sizeof(known)) != 0;
}

/* A call that is a function's last instruction does not return, and leaves nothing to follow. */
static struct tally compare_all(const char *path)
{
	struct elf_file *file = elf_file_new(open(path, O_RDONLY), path, -1);
	struct tally tally = {};

	elf_file_variable_named(file, "", &(struct function){});
	vec_for_each(function, &file->functions) {
		uint64_t at = function->address, end = at + function->size;
		struct x86_instruction instruction = { .length = 1 };
		uint8_t code[X86_FETCH_SIZE];

		while (instruction.length && at < end &&
		       elf_file_read(file, at, code, sizeof(code))) {
			instruction = x86_decode(code);
			at += instruction.length;
			if (instruction.kind == X86_CALL && at < end)
				compare(file, at, &tally);
		}
	}
	elf_file_free(file);
	return tally;
}

TEST(rules_agree_with_call_frame_information)
{
	Dl_info library;
	struct tally tally;

#ifndef __x86_64__
	skip();
#endif
	assert_true(dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &library));
	tally = compare_all(library.dli_fname);
	assert_in_range(tally.answered, 1000 + tally.calls * 3 / 4, tally.calls);
	assert_in_range(tally.wrong, 0, tally.answered / 1000);
}

RUN_TESTS(T(rules_agree_with_call_frame_information))
