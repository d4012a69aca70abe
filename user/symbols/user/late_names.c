// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/late_names.h"

#include "symbols/user/demangle.h"
#include "symbols/user/elf_file.h"
#include "profile/visit.h"

struct namer {
	struct profile *profile;
	bool with_lines;
	struct map files, frames; /* those that were tried */
	vec(struct elf_file *) found;
};

static struct elf_file *file_of(struct namer *namer, const struct object_file *wanted)
{
	void **index = map_at_number(&namer->files, (uintptr_t)wanted);

	if (!*index) {
		vec_push(&namer->found, elf_file_find(wanted));
		*index = (void *)namer->found.nr;
	}
	return namer->found.items[(size_t)*index - 1];
}

static void name_frame(struct namer *namer, const struct frame *frame, bool is_return_address)
{
	void **tried = map_at_number(&namer->frames, (uintptr_t)frame);
	uint64_t address = frame->address - is_return_address;
	struct function function;
	struct elf_file *file;

	if (*tried || !frame->address || (frame->function && (frame->source || !namer->with_lines)))
		return;
	*tried = namer;
	file = file_of(namer, frame->file);
	if (file && !frame->function && elf_file_function(file, address, &function)) {
		char *name = demangle(function.name);

		profile_set_function(namer->profile, frame, name,
				     frame->address - function.address);
		free(name);
	}
	if (file && namer->with_lines && !frame->source)
		profile_set_source(frame,
				   elf_file_source(file, namer->profile, address, frame->function));
}

static void name_stack(void *namer, const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->nr; i++)
		if (frame_is_user(stack->frames[i]))
			name_frame(namer, stack->frames[i],
				   i && frame_is_user(stack->frames[i - 1]));
}

void add_late_names(struct profile *profile, bool with_lines)
{
	struct namer namer = { .profile = profile, .with_lines = with_lines };

	if (!(profile->keys & KEY_BIT(KEY_USER_CALLER)))
		return;
	profile_for_each_stack(profile, name_stack, &namer);
	vec_for_each(file, &namer.found)
		elf_file_free(*file);
	vec_free(&namer.found);
	map_free(&namer.files);
	map_free(&namer.frames);
}
