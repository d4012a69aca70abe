// SPDX-License-Identifier: BSD-2-Clause
#include "naming/user_stacks.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "bpf/abi/managed_frames.h"
#include "hooks/logging.h"
#include "naming/late_copies.h"
#include "naming/scripts.h"
#include "symbols/user/frames.h"

/* An open file takes memory for its symbols, and keeps its file system from being unmounted. */
#define SWEEP_PERIOD	(60 * NS_PER_SEC)
#define SWEEP_INTERVALS 60 /* or after this many intervals, if that is sooner */

/* Two root directories, an O_PATH descriptor, and the file itself. */
#define DESCRIPTORS_TO_OPEN_FILE 4

struct user_stacks {
	struct hooks *hooks;
	struct user_files *files;
	struct user_code code;
	struct copy_unwinder unwinder;
	struct late_copies copies;
	struct managed_processes *processes;
	struct managed_names managed;
	__u32 *managed_stacks;
	uint64_t swept_at, intervals_since_sweep;
	uint64_t retried_after; /* ns from the last sweep to the last retry */
};

void user_stacks_declare(struct hooks *hooks)
{
	hooks_add_table(hooks, "user_files", NR_USER_FILES, sizeof(struct user_file));
	hooks_add_table(hooks, "unwind_rules", NR_UNWIND_RULES, sizeof(struct rule_entry));
	hooks_add_table(hooks, "stack_copies", SLEEPER_COPY + 1, sizeof(struct user_copy));
	sleeper_copies_declare(hooks);
	hooks_add_variable(hooks, "managed_stacks", NR_MANAGED_STACKS * sizeof(__u32));
	managed_processes_declare(hooks);
}

struct user_stacks *user_stacks_new(struct hooks *hooks, bool with_lines)
{
	struct user_stacks *stacks = xcalloc(1, sizeof(*stacks));

	stacks->hooks = hooks;
	stacks->files = user_files_new(hooks, with_lines);
	stacks->code = (struct user_code){ .files = stacks->files, .log = hooks->log };
	stacks->processes = managed_processes_new(hooks, stacks->files);
	stacks->unwinder = (struct copy_unwinder){ .hooks = hooks,
						   .rules = hooks_table(hooks, "unwind_rules"),
						   .files = stacks->files,
						   .processes = stacks->processes };
	stacks->managed =
		(struct managed_names){ .processes = stacks->processes, .log = hooks->log };
	stacks->copies = (struct late_copies){ .unwinder = &stacks->unwinder,
					       .names = &stacks->managed,
					       .slots = hooks_table(hooks, "stack_copies") };
	stacks->managed_stacks = hooks_table(hooks, "managed_stacks");
	stacks->swept_at = monotonic_ns();
	return stacks;
}

void user_stacks_free(struct user_stacks *stacks)
{
	if (!stacks)
		return;
	managed_names_free(&stacks->managed);
	managed_processes_free(stacks->processes);
	user_files_free(stacks->files);
	user_code_forget_frames(&stacks->code);
	free(stacks);
}

struct managed_processes *user_stacks_processes(const struct user_stacks *stacks)
{
	return stacks->processes;
}

struct user_code *user_stacks_code(struct user_stacks *stacks)
{
	return &stacks->code;
}

uint64_t user_stacks_nr_busy_reads(const struct user_stacks *stacks)
{
	if (!stacks)
		return 0;
	return event_log_number(stacks->hooks->log, RECORD_BUSY_READS, 0,
				managed_processes_nr_busy_reads(stacks->processes));
}

bool user_stacks_drain(struct user_stacks *stacks)
{
	return late_copies_drain(&stacks->copies);
}

static bool has_user_frames(const struct stack_entry *entry)
{
	return entry->user_status != USER_NONE && entry->user_status != USER_LINK;
}

/* The acquire pairs with the release in store_user_stack(), in bpf/user_stacks/unwind.h. */
void user_stacks_read_names(struct user_stacks *stacks)
{
	for (__u32 *slot = stacks->managed_stacks;
	     slot < stacks->managed_stacks + NR_MANAGED_STACKS; slot++) {
		const struct stack_entry *entry;

		if (!__atomic_load_n(slot, __ATOMIC_RELAXED))
			continue;
		entry = hooks_stack(stacks->hooks, __atomic_exchange_n(slot, 0, __ATOMIC_ACQUIRE));
		if (has_user_frames(entry))
			managed_names_keep(&stacks->managed, entry);
	}
}

/* A wait can last for hours, and its stack be named again meanwhile. So keep its files' ids. */
static void keep_ids_in_use(struct user_stacks *stacks)
{
	const struct hooks *hooks = stacks->hooks;
	uint32_t nr_stacks = hooks_nr_taken_ids(hooks, POOL_STACKS);
	uint32_t nr_rows = hooks_nr_taken_ids(hooks, POOL_ROWS);

	for (uint32_t id = 1; id <= nr_stacks; id++) {
		const struct stack_entry *entry = hooks_stack(hooks, id);

		if (!has_user_frames(entry))
			continue;
		for (uint32_t i = 0; i < entry->nr_frames; i++)
			user_files_keep_id(stacks->files, entry->frames[i]);
		managed_names_keep(&stacks->managed, entry);
	}
	for (uint32_t id = 1; hooks_have_lock_facts(hooks) && id <= nr_rows; id++)
		if (hooks->lock_facts[id].kind == OBJECT_PRIVATE_MEMORY)
			user_files_keep_id(stacks->files, hooks->lock_facts[id].user.variable);
}

bool user_stacks_reclaim(struct user_stacks *stacks)
{
	bool has_freed;

	if (++stacks->intervals_since_sweep < SWEEP_INTERVALS &&
	    monotonic_ns() - stacks->swept_at < SWEEP_PERIOD)
		return false;
	stacks->swept_at = monotonic_ns();
	stacks->intervals_since_sweep = stacks->retried_after = 0;
	keep_ids_in_use(stacks);
	managed_names_sweep(&stacks->managed);
	forget_rules_without_files(&stacks->unwinder, true);
	has_freed = user_files_sweep(stacks->files);
	managed_processes_expire(stacks->processes);
	return has_freed;
}

/*
 * Retries the files that could not be opened: the next process to map one may live long enough.
 * Each retry uses up stack ids, so back off exponentially.
 */
static void retry_files(struct user_stacks *stacks)
{
	uint64_t elapsed = monotonic_ns() - stacks->swept_at;

	if (!stacks->unwinder.lacks_files || elapsed < 2 * stacks->retried_after)
		return;
	stacks->retried_after = elapsed;
	forget_rules_without_files(&stacks->unwinder, false);
}

void user_stacks_expire(struct user_stacks *stacks, bool is_new)
{
	user_files_expire(stacks->files);
	retry_files(stacks);
	managed_processes_expire(stacks->processes);
	if (is_new)
		user_code_forget_frames(&stacks->code);
}

static void name_callees(struct user_stacks *stacks, struct profile *profile,
			 const struct frame *const *frames, uint32_t nr)
{
	for (uint32_t i = 1; i < nr; i++)
		if (frames[i]->kind == FRAME_NATIVE && frames[i]->file != frames[i - 1]->file &&
		    !frames[i]->callee)
			profile_set_callee(profile, frames[i],
					   user_code_callee(&stacks->code, frames[i]));
}

const struct stack *user_stacks_name_frames(struct user_stacks *stacks, struct profile *profile,
					    const struct logged_frames *stack)
{
	enum user_status status = stack->user_status;
	const struct frame *frames[MAX_FRAMES];
	uint32_t nr = 0, i = 0;
	__u64 words[2];

	for (; i < stack->nr_frames && nr < MAX_FRAMES - 1; i += form_words(frame_form(*words))) {
		managed_words_at(stack->frames, stack->nr_frames, i, words);
		if (frame_form(*words) == FORM_NATIVE)
			frames[nr++] = user_code_name_frame(&stacks->code, profile, *words);
		else if (frame_form(*words) < FORM_MONITOR)
			nr += managed_names_frames(&stacks->managed, profile, words, frames + nr,
						   MAX_FRAMES - 1 - nr);
	}
	if (nr == MAX_FRAMES - 1)
		status = USER_TOO_DEEP;
	name_callees(stacks, profile, frames, nr);
	return user_stack_of(profile, frames, nr, status == USER_PENDING ? USER_NO_ROOM : status);
}

static const struct stack *name_entry(struct user_stacks *stacks, struct profile *profile,
				      const struct stack_entry *entry, bool is_futex_call)
{
	struct logged_frames frames;

	interleave_frames(entry, is_futex_call, &frames);
	return user_stacks_name_frames(stacks, profile, &frames);
}

static const struct stack *name_pending_entry(struct user_stacks *stacks, struct profile *profile,
					      const struct stack_entry *entry)
{
	uint64_t nr_busy_reads = user_stacks_nr_busy_reads(stacks);
	struct logged_frames frames;

	user_stacks_drain(stacks);
	interleave_frames(entry, entry->signature, &frames);
	if (frames.user_status == USER_PENDING &&
	    user_stacks_nr_busy_reads(stacks) != nr_busy_reads)
		frames.user_status = USER_UNREADABLE;
	return user_stacks_name_frames(stacks, profile, &frames);
}

static struct waited_object object_of(struct user_stacks *stacks, struct profile *profile,
				      const struct stack_entry *entry)
{
	enum frame_form form = entry->nr_frames >= 2 ? frame_form(*entry->frames) : FORM_NATIVE;
	const char *class;

	if (!has_user_frames(entry) || (form != FORM_MONITOR && form != FORM_BLOCKER))
		return (struct waited_object){};
	class = managed_names_class(&stacks->managed, profile, entry->frames);
	return (struct waited_object){
		.class = class || form == FORM_MONITOR ? class : UNNAMED_CLASS,
		.is_monitor = form == FORM_MONITOR,
	};
}

struct waited_object user_stacks_object(struct user_stacks *stacks, struct profile *profile,
					uint32_t id)
{
	if (id == NO_STACK)
		return (struct waited_object){};
	return object_of(stacks, profile, hooks_stack(stacks->hooks, id));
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
		return name_pending_entry(stacks, profile, entry);
	return has_user_frames(entry) ? name_entry(stacks, profile, entry, entry->signature) : NULL;
}

int user_stacks_find_owner(struct user_stacks *stacks, const struct script_lock *lock, int pid)
{
	struct managed_process *process = lock->process;
	int owner = -1;

	if (lock->address)
		owner = task_reader_pid(&process->reader, process->ops->scripts->find_owner(
								  process->vm, lock->address));
	return (int)event_log_number(stacks->hooks->log, RECORD_OWNER, pid, MAX(owner, 0)) ?: -1;
}

struct sleeper_stack user_stacks_of_sleeper(struct user_stacks *stacks, struct profile *profile,
					    const struct sleeping_task *task)
{
	struct stack_entry *entry = hooks_stack(stacks->hooks, NO_STACK);
	struct logged_sleeper seen = { .id = task->pid };
	struct event_log *log = stacks->hooks->log;
	struct script_lock lock = {};

	if (task->pid <= 0)
		return (struct sleeper_stack){};
	if (!event_log_is_replayed(log))
		unwind_sleeper(&stacks->unwinder, task, &seen, &lock);
	event_log_fact(log, RECORD_SLEEPER, &seen);
	if (!seen.is_asleep ||
	    (task->switches != ANY_SLEEP && task->switches != seen.answer.switches))
		return (struct sleeper_stack){};

	store_frames(entry, &seen.stack, MAX_USER_FRAMES);
	return (struct sleeper_stack){ .stack = name_entry(stacks, profile, entry,
							   !seen.answer.waits_in_kernel &&
								   seen.answer.call.word.signature),
				       .object = object_of(stacks, profile, entry),
				       .thread_name = profile_string(profile,
								     logged_text(seen.thread_name)),
				       .was_notified = seen.was_notified,
				       .is_copied = seen.copy_size,
				       .is_polled = seen.is_polled,
				       .answer = seen.answer,
				       .script_lock = lock };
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
	managed_processes_report(stacks->processes, profile);
	if (is_out_of_descriptors())
		profile_note(
			profile, NOTE_LIMIT,
			"lockstat has run out of file descriptors, so user stacks may lack frames, names and lines. Raise the hard limit on open files (ulimit -Hn)");
	else if (profile->diagnostics[DIAG_USER_NO_FILE])
		profile_note(
			profile, NOTE_LIMIT,
			"some user stacks end at a file that could not be read. That of another user or in a container takes CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, a deleted one CAP_CHECKPOINT_RESTORE, and both a process that is still there");
}
