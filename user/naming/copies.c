// SPDX-License-Identifier: BSD-2-Clause
#include "naming/copies.h"

#include "bpf/abi/scripts.h"

/* Rules that are still needed are learned again from the next stack copies. */
static void forget_rules(struct copy_unwinder *unwinder)
{
	for (size_t i = 0; i < NR_UNWIND_RULES; i++)
		__atomic_store_n(&unwinder->rules[i].frame, 0, __ATOMIC_SEQ_CST);
	unwinder->nr_rules = 0;
}

static struct unwind_rule find_rule(struct copy_unwinder *unwinder, const struct user_copy *copy,
				    const struct user_mapping *mapping, uint64_t frame)
{
	struct rule_entry *entry = NULL;
	struct unwind_rule rule;

	if (mapping->is_anonymous)
		return FRAME_POINTER_RULE;
	if (unwinder->nr_rules >= NR_UNWIND_RULES / 2)
		forget_rules(unwinder);
	for (uint32_t i = 0; i < RULE_PROBES && (!entry || entry->frame); i++) {
		entry = &unwinder->rules[rule_index(frame, i)];
		if (entry->frame == frame && entry->rule.kind != UNWIND_NO_FILE)
			return entry->rule;
		if (entry->frame == frame)
			break;
	}
	rule = user_files_rule(unwinder->files, frame, mapping, copy->pid);
	unwinder->lacks_files |= rule.kind == UNWIND_NO_FILE;
	unwinder->nr_rules += !entry->frame;
	__atomic_store_n(&entry->frame, 0, __ATOMIC_SEQ_CST);
	entry->rule = rule;
	__atomic_store_n(&entry->frame, frame, __ATOMIC_RELEASE);
	return rule;
}

struct copy_reader {
	const struct user_copy *copy;
	bool ran_out;
};

static bool read_copy(void *context, __u64 address, __u64 *word)
{
	struct copy_reader *reader = context;
	uint64_t offset = address - reader->copy->base;

	if (offset >= reader->copy->size || offset % sizeof(*word)) {
		reader->ran_out =
			reader->copy->size == STACK_COPY_SIZE && address > reader->copy->base;
		return false;
	}
	*word = reader->copy->words[offset / sizeof(*word)];
	return true;
}

static const struct user_mapping *find_mapping(const struct user_copy *copy, uint64_t address)
{
	for (uint32_t i = 0; i < copy->nr_mappings; i++)
		if (address >= copy->mappings[i].start && address < copy->mappings[i].end)
			return &copy->mappings[i];
	return NULL;
}

struct walk {
	struct copy_reader reader;
	struct user_regs regs;
	struct stack_entry *entry;
	const struct user_mapping *mapping; /* of the last frame */
	bool was_guess;
};

static enum user_status step_in_managed_code(struct walk *walk,
					     const struct managed_process *process,
					     const struct user_mapping *mapping)
{
	uint64_t native = walk->regs.is_exact ? user_frame(mapping, &walk->regs) : 0;
	struct stack_entry *entry = walk->entry;
	uint64_t nr_busy_reads = *process->reader.nr_busy_reads;
	struct managed_frame frame;
	enum user_status status;

	if (entry->nr_frames + ARRAY_SIZE(frame.words) > MAX_USER_FRAMES)
		return USER_TOO_DEEP;
	status = managed_unwind(process->view, process->file, &walk->regs, &frame, read_copy,
				&walk->reader);
	if (*process->reader.nr_busy_reads != nr_busy_reads)
		return USER_UNREADABLE;
	for (uint32_t i = 0; *frame.words && i < form_words(frame.form); i++)
		entry->frames[entry->nr_frames++] = frame.words[i];
	if (!frame.form && native)
		entry->frames[entry->nr_frames++] = native;
	walk->was_guess = false;
	return status;
}

static enum user_status step(struct copy_unwinder *unwinder, struct walk *walk)
{
	const struct user_copy *copy = walk->reader.copy;
	const struct user_mapping *mapping = find_mapping(copy, user_code_address(&walk->regs));
	const struct managed_process *process = NULL;
	struct unwind_rule rule;
	uint64_t frame;

	if (!mapping)
		return walk->was_guess ? USER_NO_RULE : USER_UNREADABLE;
	if (mapping->is_anonymous)
		process = managed_processes_examine(unwinder->processes, mapping->file, copy);
	else if (mapping != walk->mapping)
		managed_processes_notice(unwinder->processes, mapping, copy);
	walk->mapping = mapping;
	if (process_is_compiled(process))
		return step_in_managed_code(walk, process, mapping);
	frame = user_frame(mapping, &walk->regs);
	walk->entry->frames[walk->entry->nr_frames++] = frame;
	rule = find_rule(unwinder, copy, mapping, frame);
	walk->was_guess = rule.kind == UNWIND_FRAME_POINTER;
	return unwind_frame(&walk->regs, &rule, read_copy, &walk->reader);
}

enum user_status unwind_copy(struct copy_unwinder *unwinder, const struct user_copy *copy,
			     struct stack_entry *entry)
{
	struct walk walk = { .reader.copy = copy, .regs = copy->regs, .entry = entry };
	struct interpreter_entries entries = copy->entries;
	enum user_status status = USER_NONE;

	/* A stub adds no frame, so the steps are counted too. */
	for (int i = 0; !status && i < MAX_USER_FRAMES && entry->nr_frames < MAX_USER_FRAMES; i++) {
		status = step(unwinder, &walk);
		if (!status && entry->nr_frames < MAX_USER_FRAMES &&
		    pass_entry(&entries, walk.regs.sp))
			entry->frames[entry->nr_frames++] = ENTRY_WORD;
	}
	if (status == USER_UNREADABLE && walk.reader.ran_out)
		return USER_NO_ROOM;
	return status ?: USER_TOO_DEEP;
}

void forget_rules_without_files(struct copy_unwinder *unwinder, bool is_sweep)
{
	unwinder->lacks_files = false;
	for (size_t i = 0; i < NR_UNWIND_RULES; i++) {
		struct rule_entry *entry = &unwinder->rules[i];

		if (entry->frame &&
		    (entry->rule.kind == UNWIND_NO_FILE ||
		     (is_sweep && user_files_is_unlisted(unwinder->files, entry->frame)))) {
			__atomic_store_n(&entry->frame, 0, __ATOMIC_SEQ_CST);
			unwinder->nr_rules--;
		}
	}
}
