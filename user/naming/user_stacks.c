// SPDX-License-Identifier: BSD-2-Clause
#include "naming/user_stacks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"
#include "hooks/logging.h"
#include "naming/user_files.h"
#include "symbols/user/frames.h"

/* An open file takes memory for its symbols, and keeps its file system from being unmounted. */
#define SWEEP_PERIOD	(60 * NS_PER_SEC)
#define SWEEP_INTERVALS 60 /* or after this many intervals, if that is sooner */

/* Two root directories, an O_PATH descriptor, and the file itself. */
#define DESCRIPTORS_TO_OPEN_FILE 4

struct user_stacks {
	struct hooks *hooks;
	struct rule_entry *rules;
	struct user_copy *copies;
	struct user_files *files;
	struct map frames; /* by the hooks' word, in the present profile */
	struct map words;  /* the reverse */
	size_t nr_rules;
	uint64_t swept_at, intervals_since_sweep;
	bool lacks_files;	/* some rule is UNWIND_NO_FILE */
	uint64_t retried_after; /* ns from the last sweep to the last retry */
};

void user_stacks_declare(struct hooks *hooks)
{
	hooks_add_table(hooks, "user_files", NR_USER_FILES, sizeof(struct user_file));
	hooks_add_table(hooks, "unwind_rules", NR_UNWIND_RULES, sizeof(struct rule_entry));
	hooks_add_table(hooks, "stack_copies", SLEEPER_COPY + 1, sizeof(struct user_copy));
	hooks_add_variable(hooks, "sleeper_request", sizeof(struct sleeper_request));
	hooks_add_program(hooks, "lockstat_copy", PROGRAM_ATTACHED_LATER);
}

struct user_stacks *user_stacks_new(struct hooks *hooks, bool with_lines)
{
	struct user_stacks *stacks = xcalloc(1, sizeof(*stacks));

	stacks->hooks = hooks;
	stacks->rules = hooks_table(hooks, "unwind_rules");
	stacks->copies = hooks_table(hooks, "stack_copies");
	stacks->files = user_files_new(hooks, with_lines);
	stacks->swept_at = monotonic_ns();
	return stacks;
}

void user_stacks_free(struct user_stacks *stacks)
{
	if (!stacks)
		return;
	user_files_free(stacks->files);
	map_free(&stacks->frames);
	map_free(&stacks->words);
	free(stacks);
}

/* Rules that are still needed are learned again from the next stack copies. */
static void forget_rules(struct user_stacks *stacks)
{
	for (size_t i = 0; i < NR_UNWIND_RULES; i++)
		__atomic_store_n(&stacks->rules[i].frame, 0, __ATOMIC_SEQ_CST);
	stacks->nr_rules = 0;
}

static struct unwind_rule find_rule(struct user_stacks *stacks, const struct user_copy *copy,
				    const struct user_mapping *mapping, uint64_t frame)
{
	struct rule_entry *entry = NULL;
	struct unwind_rule rule;

	if (mapping->is_anonymous)
		return FRAME_POINTER_RULE;
	if (stacks->nr_rules >= NR_UNWIND_RULES / 2)
		forget_rules(stacks);
	for (uint32_t i = 0; i < RULE_PROBES && (!entry || entry->frame); i++) {
		entry = &stacks->rules[rule_index(frame, i)];
		if (entry->frame == frame && entry->rule.kind != UNWIND_NO_FILE)
			return entry->rule;
		if (entry->frame == frame)
			break;
	}
	rule = user_files_rule(stacks->files, frame, mapping, copy->pid);
	stacks->lacks_files |= rule.kind == UNWIND_NO_FILE;
	stacks->nr_rules += !entry->frame;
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

static enum user_status unwind_copy(struct user_stacks *stacks, const struct user_copy *copy,
				    struct stack_entry *entry)
{
	struct copy_reader reader = { .copy = copy };
	struct user_regs regs = copy->regs;
	enum user_status status = USER_NONE;
	struct unwind_rule rule = {};

	while (!status && entry->nr_frames < MAX_USER_FRAMES) {
		const struct user_mapping *mapping = find_mapping(copy, user_code_address(&regs));
		uint64_t frame;

		if (!mapping)
			return rule.kind == UNWIND_FRAME_POINTER ? USER_NO_RULE : USER_UNREADABLE;
		frame = user_frame(mapping, &regs);
		entry->frames[entry->nr_frames++] = frame;
		rule = find_rule(stacks, copy, mapping, frame);
		status = unwind_frame(&regs, &rule, read_copy, &reader);
	}
	if (status == USER_UNREADABLE && reader.ran_out)
		return USER_NO_ROOM;
	return status ?: USER_TOO_DEEP;
}

void user_stacks_drain(struct user_stacks *stacks)
{
	for (size_t i = 0; i < NR_STACK_COPIES; i++) {
		struct user_copy *copy = &stacks->copies[i];
		struct stack_entry *entry;

		/* Pairs with the release in publish_copy(), in bpf/user_stacks/copy.h. */
		if (__atomic_load_n(&copy->state, __ATOMIC_ACQUIRE) != COPY_READY)
			continue;
		/* A stack with no id is unwound into the unused entry 0, to learn its rules. */
		entry = hooks_stack(stacks->hooks, copy->stack);
		if (copy->stack == NO_STACK)
			entry->nr_frames = 0;
		entry->user_status = unwind_copy(stacks, copy, entry);
		__atomic_store_n(&copy->state, COPY_FREE, __ATOMIC_RELEASE);
	}
}

static bool has_user_frames(const struct stack_entry *entry)
{
	return entry->user_status != USER_NONE && entry->user_status != USER_LINK;
}

/* A wait can last for hours, and its stack be named again meanwhile. So keep its files' ids. */
static void keep_ids_in_use(struct user_stacks *stacks)
{
	const struct hooks *hooks = stacks->hooks;
	uint32_t nr_stacks = hooks_nr_taken_ids(hooks, POOL_STACKS);
	uint32_t nr_rows = hooks_nr_taken_ids(hooks, POOL_ROWS);

	for (uint32_t id = 1; id <= nr_stacks; id++) {
		const struct stack_entry *entry = hooks_stack(hooks, id);

		for (uint32_t i = 0; has_user_frames(entry) && i < entry->nr_frames; i++)
			user_files_keep_id(stacks->files, entry->frames[i]);
	}
	for (uint32_t id = 1; hooks_have_lock_facts(hooks) && id <= nr_rows; id++)
		if (hooks->lock_facts[id].kind == OBJECT_PRIVATE_MEMORY)
			user_files_keep_id(stacks->files, hooks->lock_facts[id].user.variable);
}

/* Forgets the rules in files that could not be read and, if @is_sweep, in those that are unlisted. */
static void forget_rules_without_files(struct user_stacks *stacks, bool is_sweep)
{
	stacks->lacks_files = false;
	for (size_t i = 0; i < NR_UNWIND_RULES; i++) {
		struct rule_entry *entry = &stacks->rules[i];

		if (entry->frame &&
		    (entry->rule.kind == UNWIND_NO_FILE ||
		     (is_sweep && user_files_is_unlisted(stacks->files, entry->frame)))) {
			__atomic_store_n(&entry->frame, 0, __ATOMIC_SEQ_CST);
			stacks->nr_rules--;
		}
	}
}

bool user_stacks_reclaim(struct user_stacks *stacks)
{
	if (++stacks->intervals_since_sweep < SWEEP_INTERVALS &&
	    monotonic_ns() - stacks->swept_at < SWEEP_PERIOD)
		return false;
	stacks->swept_at = monotonic_ns();
	stacks->intervals_since_sweep = stacks->retried_after = 0;
	keep_ids_in_use(stacks);
	forget_rules_without_files(stacks, true);
	return user_files_sweep(stacks->files);
}

/*
 * Retries the files that could not be opened: the next process to map one may live long enough.
 * Each retry uses up stack ids, so back off exponentially.
 */
static void retry_files(struct user_stacks *stacks)
{
	uint64_t elapsed = monotonic_ns() - stacks->swept_at;

	if (!stacks->lacks_files || elapsed < 2 * stacks->retried_after)
		return;
	stacks->retried_after = elapsed;
	forget_rules_without_files(stacks, false);
}

void user_stacks_expire(struct user_stacks *stacks, bool is_new)
{
	user_files_expire(stacks->files);
	retry_files(stacks);
	if (is_new) {
		map_free(&stacks->frames);
		map_free(&stacks->words);
	}
}

static const struct frame *name_frame(struct user_stacks *stacks, struct profile *profile,
				      uint64_t word)
{
	const struct frame **frame = (const struct frame **)map_at_number(&stacks->frames, word);

	/* Look up an unnamed frame again, since its perf map may have grown. */
	if (!*frame || (!(*frame)->function && !(*frame)->file->build_id)) {
		*frame = user_files_name(stacks->files, profile, word);
		*map_at_number(&stacks->words, (uintptr_t)*frame) = (void *)word;
	}
	return *frame;
}

/* 0 for a marker frame, which only says why a stack ends. */
static uint64_t word_of(const struct user_stacks *stacks, const struct frame *frame)
{
	return (uintptr_t)map_get_number(&stacks->words, (uintptr_t)frame);
}

struct elf_file *user_stacks_file_of(struct user_stacks *stacks, const struct frame *frame)
{
	uint64_t word = word_of(stacks, frame);

	return word ? user_files_elf(stacks->files, word) : NULL;
}

const char *user_stacks_callee(struct user_stacks *stacks, const struct frame *frame)
{
	struct elf_file *file = user_stacks_file_of(stacks, frame);

	return event_log_name(stacks->hooks->log, RECORD_CALLEE, word_of(stacks, frame),
			      file ? elf_file_callee(file, frame->address) : NULL);
}

const char *user_stacks_name_variable(struct user_stacks *stacks, uint64_t word, char *buffer,
				      size_t size)
{
	struct elf_file *file = user_files_elf(stacks->files, word);
	bool is_named = file && elf_file_lock_name(file, word & USER_ADDRESS_MASK, buffer, size);

	return event_log_name(stacks->hooks->log, RECORD_VARIABLE, word, is_named ? buffer : NULL);
}

static const struct stack *name_entry(struct user_stacks *stacks, struct profile *profile,
				      const struct stack_entry *entry)
{
	const struct frame *frames[MAX_USER_FRAMES + 1];
	enum user_status status;

	for (uint32_t i = 0; i < entry->nr_frames; i++)
		frames[i] = name_frame(stacks, profile, entry->frames[i]);
	status = entry->user_status == USER_PENDING ? USER_NO_ROOM : entry->user_status;
	return user_stack_of(profile, frames, entry->nr_frames, status);
}

const struct stack *user_stacks_name(struct user_stacks *stacks, struct profile *profile,
				     uint32_t id)
{
	const struct stack_entry *entry = hooks_stack(stacks->hooks, id);

	if (id == NO_STACK)
		return NULL;
	if (entry->user_status == USER_LINK)
		entry = hooks_stack(stacks->hooks, entry->frames[0]);
	if (entry->user_status == USER_PENDING)
		user_stacks_drain(stacks);
	return has_user_frames(entry) ? name_entry(stacks, profile, entry) : NULL;
}

/*
 * Runs the iterator on task @pid. Unless the task has run or exited, that fills sleeper_request and
 * the copy at SLEEPER_COPY.
 */
static void copy_sleeper(const struct hooks *hooks, int pid)
{
	union bpf_iter_link_info target = { .task.tid = pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &target,
		    .iter_info_len = sizeof(target));
	int link, iterator;
	char nothing;

	link = bpf_link_create(bpf_program__fd(hooks_program(hooks, "lockstat_copy")), 0,
			       BPF_TRACE_ITER, &options);
	if (link < 0)
		return;
	iterator = bpf_iter_create(link);
	if (iterator >= 0) {
		if (read(iterator, &nothing, sizeof(nothing)) < 0)
			log_debug("cannot copy the stack of task %d: %m", pid);
		close(iterator);
	}
	close(link);
}

static void unwind_sleeper(struct user_stacks *stacks, const struct sleeping_task *task,
			   struct logged_sleeper *seen)
{
	struct sleeper_request *request = hooks_table(stacks->hooks, "sleeper_request");
	struct stack_entry *entry = hooks_stack(stacks->hooks, NO_STACK);
	struct user_copy *copy = &stacks->copies[SLEEPER_COPY];

	*request = (struct sleeper_request){ .switches = task->switches };
	copy->state = COPY_FREE;
	copy_sleeper(stacks->hooks, task->pid);

	entry->nr_frames = 0;
	if (copy->state == COPY_READY)
		entry->user_status = unwind_copy(stacks, copy, entry);
	seen->is_asleep = copy->state == COPY_READY;
	seen->copy_size = copy->size;
	seen->answer = *request;
	seen->stack = frames_of(entry);
}

struct sleeper_stack user_stacks_of_sleeper(struct user_stacks *stacks, struct profile *profile,
					    const struct sleeping_task *task)
{
	struct stack_entry *entry = hooks_stack(stacks->hooks, NO_STACK);
	struct logged_sleeper seen = { .id = task->pid };
	struct event_log *log = stacks->hooks->log;

	if (task->pid <= 0)
		return (struct sleeper_stack){};
	if (!event_log_is_replayed(log))
		unwind_sleeper(stacks, task, &seen);
	event_log_fact(log, RECORD_SLEEPER, &seen);
	if (!seen.is_asleep ||
	    (task->switches != ANY_SLEEP && task->switches != seen.answer.switches))
		return (struct sleeper_stack){};

	store_frames(entry, &seen.stack, MAX_USER_FRAMES);
	return (struct sleeper_stack){ .stack = name_entry(stacks, profile, entry),
				       .is_copied = seen.copy_size,
				       .answer = seen.answer };
}

/* Files stay open once read, so an earlier shortage of descriptors still shows now. */
static bool is_out_of_descriptors(void)
{
	int spare[DESCRIPTORS_TO_OPEN_FILE], nr = 0;
	bool is_out;

	while (nr < DESCRIPTORS_TO_OPEN_FILE && (spare[nr] = open("/", O_PATH | O_CLOEXEC)) >= 0)
		nr++;
	is_out = nr < DESCRIPTORS_TO_OPEN_FILE;
	while (nr--)
		close(spare[nr]);
	return is_out;
}

void user_stacks_finish(struct user_stacks *stacks, struct profile *profile)
{
	user_files_add_lines(stacks->files, profile);
	user_stacks_count(profile);
	if (is_out_of_descriptors())
		profile_note(
			profile, NOTE_LIMIT,
			"lockstat has run out of file descriptors, so user stacks may lack frames, names and lines. Raise the hard limit on open files (ulimit -Hn)");
	else if (profile->diagnostics[DIAG_USER_NO_FILE])
		profile_note(
			profile, NOTE_LIMIT,
			"some user stacks end at a file that could not be read. That of another user or in a container takes CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, a deleted one CAP_CHECKPOINT_RESTORE, and both a process that is still there");
}
