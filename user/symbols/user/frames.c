// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/frames.h"

#include <sys/param.h>

#include "symbols/user/demangle.h"

static const struct {
	enum gap gap;
	enum diagnostic diagnostic;
} endings[NR_USER_STATUSES] = {
	[USER_NO_RULE] = { GAP_NO_RULE, DIAG_USER_NO_RULE },
	[USER_NO_FILE] = { GAP_NO_FILE, DIAG_USER_NO_FILE },
	[USER_UNREADABLE] = { GAP_UNREADABLE, DIAG_USER_UNREADABLE },
	[USER_TOO_DEEP] = { GAP_TOO_DEEP, DIAG_USER_TOO_DEEP },
	[USER_NO_ROOM] = { GAP_NO_ROOM, DIAG_USER_NO_ROOM },
};

static uint64_t address_of(const struct user_place *place)
{
	return place->elf ? elf_file_address(place->elf, place->offset) : place->offset;
}

/* A return address lies just past its instruction. */
static uint64_t instruction_of(const struct user_place *place)
{
	return address_of(place) - !place->is_exact;
}

static bool find_function(const struct user_place *place, struct function *function)
{
	const struct function *found;

	if (place->elf)
		return elf_file_function(place->elf, instruction_of(place), function);
	found = place->functions ? functions_find(place->functions, instruction_of(place)) : NULL;
	if (found)
		*function = *found;
	return found;
}

const struct frame *user_frame_at(struct profile *profile, const struct user_place *place,
				  bool with_lines)
{
	struct frame frame = { .address = address_of(place),
			       .module = basename(place->file.path),
			       .file = &place->file };
	const struct frame *named;
	struct function function;
	char *name = NULL;

	if (find_function(place, &function)) {
		frame.function = name = demangle(function.name);
		frame.offset = frame.address - function.address;
	}
	named = profile_frame(profile, &frame);
	if (place->elf && with_lines && !named->source)
		profile_set_source(
			named, elf_file_source(place->elf, profile, instruction_of(place), name));
	free(name);
	return named;
}

struct unwind_rule user_rule_at(const struct user_place *place)
{
	if (place->functions)
		return FRAME_POINTER_RULE;
	if (!place->elf)
		return (struct unwind_rule){ .kind = UNWIND_NO_FILE };
	return elf_file_rule(place->elf, address_of(place), place->is_exact);
}

const struct frame *user_marker(struct profile *profile, enum gap gap)
{
	const struct frame marker = marker_frame(gap);

	return profile_frame(profile, &marker);
}

const struct stack *user_stack_of(struct profile *profile, const struct frame **frames, uint32_t nr,
				  enum user_status status)
{
	enum gap gap = endings[status % NR_USER_STATUSES].gap;

	if (gap)
		frames[nr++] = user_marker(profile, gap);
	return nr ? profile_stack(profile, frames, nr, 0, 0) : NULL;
}

const struct stack *user_stack_join(struct profile *profile, const struct stack *kernel_part,
				    const struct stack *user_part)
{
	const struct frame *frames[MAX_FRAMES];
	uint32_t nr;

	if (!kernel_part || !user_part || kernel_part->nr >= MAX_FRAMES)
		return kernel_part;
	nr = MIN(user_part->nr, MAX_FRAMES - kernel_part->nr);
	memcpy(frames, kernel_part->frames, kernel_part->nr * sizeof(void *));
	memcpy(frames + kernel_part->nr, user_part->frames, nr * sizeof(void *));
	if (nr < user_part->nr)
		frames[MAX_FRAMES - 1] = user_marker(profile, GAP_TOO_DEEP);
	return profile_stack(profile, frames, kernel_part->nr + nr, kernel_part->shown,
			     kernel_part->caller);
}

void user_stacks_count(struct profile *profile)
{
	for_each_row_in(row, &profile->rows, VIEW_WAITS) {
		const struct frame *marker = stack_marker(row->subject.stack);

		for (int status = 0; marker && marker->gap && status < NR_USER_STATUSES; status++)
			if (endings[status].gap == marker->gap)
				profile->diagnostics[endings[status].diagnostic] +=
					row->stats.count;
	}
}
