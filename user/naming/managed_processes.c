// SPDX-License-Identifier: BSD-2-Clause
#include "naming/managed_processes.h"

#include <sys/param.h>

#include "base/log.h"
#include "base/units.h"
#include "eventlog/event_log.h"
#include "runtimes/runtimes.h"

/* A stack need not point to the runtime's library, so this many are looked at in a row. */
#define LOOKS_FOR_LIBRARY 4

/* For this long a runtime may be starting, and each stack gets a look. */
#define STARTING_TIME (2 * NS_PER_SEC)

/* After that, the time between looks is that since the first one, within these bounds. */
#define LEAST_PAUSE (500 * NS_PER_MS)
#define MOST_PAUSE  (60 * NS_PER_SEC)

/* Short-lived processes must leave ids for the files. */
#define MAX_KNOWN (NR_USER_FILES / 4)

struct managed_processes {
	struct hooks *hooks;
	struct user_files *files;
	struct user_file *seen;
	struct managed_layout *layouts;
	__u32 *nr_layouts;
	struct managed_process *by_layout[NR_MANAGED_LAYOUTS];
	struct managed_process *by_file[NR_USER_FILES];
	size_t nr_known;
	uint64_t nr_busy_reads;
};

void managed_processes_declare(struct hooks *hooks)
{
	hooks_add_table(hooks, "managed_layouts", NR_MANAGED_LAYOUTS,
			sizeof(struct managed_layout));
	hooks_add_variable(hooks, "nr_managed_processes", sizeof(__u32));
	hooks_add_variable(hooks, "moved_objects", NR_MOVED_OBJECTS * sizeof(struct moved_object));
	hooks_add_variable(hooks, "memory_request", sizeof(struct memory_request));
	hooks_add_program(hooks, "lockstat_read", PROGRAM_ATTACHED_LATER);
}

struct managed_processes *managed_processes_new(struct hooks *hooks, struct user_files *files)
{
	struct managed_processes *processes = xcalloc(1, sizeof(*processes));

	processes->hooks = hooks;
	processes->files = files;
	processes->seen = hooks_table(hooks, "user_files");
	processes->layouts = hooks_table(hooks, "managed_layouts");
	processes->nr_layouts = hooks_table(hooks, "nr_managed_processes");
	return processes;
}

/* Whether the process's file id still stands for it. */
static bool has_id(const struct managed_processes *processes, const struct managed_process *process)
{
	uint64_t hash = __atomic_load_n(&processes->seen[process->file].hash, __ATOMIC_RELAXED);

	return hash == process->reader.space || hash == FILE_UNLISTED;
}

/* The release makes the layout visible before its id. The hooks' loads of it depend on the id. */
static void publish(struct managed_processes *processes, const struct managed_process *process,
		    uint32_t layout)
{
	if (has_id(processes, process))
		__atomic_store_n(&processes->seen[process->file].layout, layout, __ATOMIC_RELEASE);
}

static void detach(struct managed_processes *processes, struct managed_process *process)
{
	if (process->view.layout) {
		publish(processes, process, LAYOUT_NONE);
		processes->by_layout[process->view.layout - processes->layouts] = NULL;
		*processes->nr_layouts -= !process->ops->fibers;
	}
	if (process->vm)
		process->ops->close(process->vm);
	process->vm = NULL;
	process->view.layout = NULL;
	task_reader_close(&process->reader);
	thread_search_free(&process->search);
	vec_free(&process->threads);
	vec_free(&process->waiting);
	vec_free(&process->locks);
}

static void forget(struct managed_processes *processes, struct managed_process *process)
{
	detach(processes, process);
	processes->by_file[process->file] = NULL;
	processes->nr_known--;
	free(process);
}

void managed_processes_free(struct managed_processes *processes)
{
	for (size_t i = 0; i < NR_USER_FILES; i++)
		if (processes->by_file[i])
			forget(processes, processes->by_file[i]);
	free(processes);
}

static void open_runtime(struct managed_processes *processes, struct managed_process *process,
			 const struct user_mapping *mapping, int pid)
{
	const struct managed_ops *ops = user_files_runtime(processes->files, mapping, pid);
	struct program library;
	struct elf_file *elf;

	if (!ops)
		return;
	elf = user_files_open(processes->files, mapping, pid);
	process->ops = ops;
	process->code = *mapping;
	process->bias = mapping->start - elf_file_address(elf, mapping->offset);
	library = elf_file_as_program(elf);
	task_reader_open(&process->reader, processes->hooks, &processes->seen[process->file],
			 &processes->nr_busy_reads);
	process->vm = ops->open(&process->reader.memory, &library, process->bias);
	if (!process->vm)
		task_reader_close(&process->reader);
}

static bool has_threadless_waits(const struct managed_process *process)
{
	return process->ops->has_threadless_waits &&
	       process->ops->has_threadless_waits(process->vm);
}

static bool attach(struct managed_processes *processes, struct managed_process *process,
		   const struct user_copy *copy)
{
	const struct managed_sample sample = { .thread_pointer = copy->thread_pointer,
					       .sp = copy->base };
	const struct managed_layout *layout;
	size_t index = 0;

	while (index < NR_MANAGED_LAYOUTS && processes->by_layout[index])
		index++;
	for (uint32_t i = 0; !process->vm && i < copy->nr_mappings; i++)
		open_runtime(processes, process, &copy->mappings[i], copy->pid);
	if (!process->vm || index == NR_MANAGED_LAYOUTS)
		return false;
	layout = process->ops->find_layout(process->vm, &sample);
	if (!layout)
		return false;
	processes->by_layout[index] = process;
	processes->layouts[index] = *layout;
	if (process->ops->scripts)
		processes->layouts[index].interpreter.file = process->code.file;
	*processes->nr_layouts += !process->ops->fibers;
	process->view = process_view(&process->reader.memory, &processes->layouts[index]);
	process->moves = hooks_table(processes->hooks, "moved_objects");
	process->has_threadless_waits = has_threadless_waits(process);
	publish(processes, process, process->ops->fibers ? LAYOUT_NONE : index + 1);
	log_debug("reading the runtime of process %d", process->pid);
	return true;
}

/* Until the next look, the hooks follow frame pointers. */
static void look_later(struct managed_processes *processes, struct managed_process *process,
		       uint64_t now)
{
	uint64_t age = now - process->first_look;

	if (process->vm ? age < STARTING_TIME :
			  !process->ops && ++process->nr_looks % LOOKS_FOR_LIBRARY)
		return;
	process->next_look = now + MIN(MAX(age, LEAST_PAUSE), MOST_PAUSE);
	publish(processes, process, LAYOUT_NONE);
}

struct managed_process *managed_processes_examine(struct managed_processes *processes,
						  uint32_t file, const struct user_copy *copy)
{
	struct managed_process **known = &processes->by_file[file % NR_USER_FILES];
	const struct user_file *seen = &processes->seen[file % NR_USER_FILES];
	uint64_t now;

	if (*known && (*known)->view.layout)
		return *known;
	now = monotonic_ns();
	if (!*known) {
		*known = xcalloc(1, sizeof(**known));
		**known =
			(struct managed_process){ .reader = { .space = seen->hash, .iterator = -1 },
						  .file = file % NR_USER_FILES,
						  .pid = seen->pid,
						  .first_look = now };
		processes->nr_known++;
	}
	if (now < (*known)->next_look)
		return NULL;
	if (attach(processes, *known, copy))
		return *known;
	look_later(processes, *known, now);
	return NULL;
}

void managed_processes_notice(struct managed_processes *processes,
			      const struct user_mapping *mapping, const struct user_copy *copy)
{
	const struct managed_ops *ops = user_files_runtime(processes->files, mapping, copy->pid);
	bool has_room = processes->nr_known < MAX_KNOWN;
	uint32_t file;

	if (!ops || (!ops->scripts && !ops->fibers))
		return;
	file = user_files_process(processes->files, copy, has_room);
	if (file)
		managed_processes_examine(processes, file, copy);
	__atomic_store_n(&processes->seen[mapping->file].has_runtime, file && has_room,
			 __ATOMIC_RELAXED);
}

struct managed_process *managed_processes_of(struct managed_processes *processes,
					     const struct user_copy *copy)
{
	struct managed_process *process =
		processes->by_file[user_files_process(processes->files, copy, false)];

	return process && process->view.layout ? process : NULL;
}

struct managed_process *managed_processes_find(const struct managed_processes *processes,
					       uint64_t word)
{
	return processes->by_file[frame_file(word)];
}

struct managed_process *managed_processes_at(const struct managed_processes *processes,
					     size_t index)
{
	return processes->by_layout[index];
}

uint64_t managed_processes_nr_busy_reads(const struct managed_processes *processes)
{
	return processes->nr_busy_reads;
}

static void look_again(struct managed_processes *processes, struct managed_process *process)
{
	if (process->view.layout)
		process->has_threadless_waits |= has_threadless_waits(process);
	if (process->vm) {
		/* This shows whether it is gone. Its runtime's file must stay open even if it never runs. */
		memory_number(&process->reader.memory, process->code.start, 1);
		processes->seen[process->file].is_in_use = true;
		processes->seen[process->code.file].is_in_use = true;
	}
	if (process->vm && process->reader.is_gone) {
		process->was_read = process->view.layout;
		detach(processes, process);
		process->next_look = UINT64_MAX;
	}
	if (!process->view.layout && process->next_look && monotonic_ns() >= process->next_look) {
		process->next_look = 0;
		publish(processes, process, LAYOUT_UNKNOWN);
	}
}

void managed_processes_expire(struct managed_processes *processes)
{
	for (size_t i = 0; i < NR_USER_FILES; i++) {
		struct managed_process *process = processes->by_file[i];

		if (process && has_id(processes, process))
			look_again(processes, process);
		else if (process)
			forget(processes, process);
	}
}

/* A budget finds out by itself which threads run fibers that are not read, and for how long. */
static bool has_unread_fibers(const struct managed_process *process, const struct profile *profile)
{
	return process->ops && process->ops->fibers && !process->view.layout &&
	       !process->was_read && !profile->budget.is_kept;
}

/* Maps pids to their processes' activities. Pid 0 stands for any. */
static void list_threadless(struct managed_processes *processes, const struct profile *profile,
			    struct map *by_pid)
{
	managed_processes_expire(processes);
	for (size_t i = 0; i < NR_USER_FILES; i++) {
		const struct managed_process *process = processes->by_file[i];

		if (process &&
		    (process->has_threadless_waits || has_unread_fibers(process, profile))) {
			*map_at_number(by_pid, process->pid) = (void *)process->ops->threadless;
			*map_at_number(by_pid, 0) = (void *)process->ops->threadless;
		}
	}
}

static const struct activity *threadless_of(struct event_log *log, const struct map *by_pid,
					    int pid)
{
	const struct activity *live = map_get_number(by_pid, pid);
	const char *name = event_log_name(log, RECORD_THREADLESS, pid, live ? live->name : NULL);

	return name ? activity_named(name) : NULL;
}

void managed_processes_report(struct managed_processes *processes, struct profile *profile)
{
	struct event_log *log = processes->hooks->log;
	const struct activity *activity;
	struct map by_pid = {};

	list_threadless(processes, profile, &by_pid);
	activity = threadless_of(log, &by_pid, 0);
	if (activity && profile->has_user_locks && !profile->budget.is_kept)
		profile_note(profile, NOTE_HINT, "%s", activity->note);
	vec_for_each(row, &profile->budget.rows) {
		const struct subject subject = { .thread = row->thread,
						 .process = row->process,
						 .cgroup = row->cgroup };
		const struct activity *own = NULL;

		if (activity && row->process && row->process->pid > 0)
			own = threadless_of(log, &by_pid, row->process->pid);
		if (own)
			vec_push(&profile->rows, activity_row(&subject, own, 0));
	}
	map_free(&by_pid);
}
