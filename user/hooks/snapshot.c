// SPDX-License-Identifier: BSD-2-Clause
#include "hooks/snapshot.h"

#include <errno.h>
#include <unistd.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/file.h"
#include "hooks/logging.h"

#define MAX_SNAPSHOT_SIZE (MAX_PIDS * sizeof(struct task_record))

static int compare_ids(const void *a, const void *b)
{
	return order_of(((const struct task_record *)a)->thread.id,
			((const struct task_record *)b)->thread.id);
}

const struct task_record *snapshot_find(const struct snapshot *snapshot, uint32_t tid)
{
	const struct task_record key = { .thread.id = tid };

	if (!snapshot->nr)
		return NULL;
	return bsearch(&key, snapshot->items, snapshot->nr, sizeof(key), compare_ids);
}

void snapshot_declare(struct hooks *hooks)
{
	hooks_add_variable(hooks, "snapshot_scope", sizeof(__u32));
	hooks_add_program(hooks, "lockstat_tasks", 0);
}

static int open_iterator(struct hooks *hooks, enum snapshot_scope scope)
{
	__u32 *wanted = hooks_table(hooks, "snapshot_scope");

	*wanted = scope;
	return bpf_iter_create(bpf_link__fd(hooks_link(hooks, "lockstat_tasks")));
}

static int read_snapshot(struct snapshot *snapshot, struct hooks *hooks, enum snapshot_scope scope)
{
	int err = 0, fd = open_iterator(hooks, scope);
	size_t size = 0;

	if (fd < 0)
		return fd;
	snapshot->items = (struct task_record *)read_fd(fd, MAX_SNAPSHOT_SIZE, &size);
	if (snapshot->items)
		snapshot->nr = size / sizeof(*snapshot->items);
	else
		err = -errno;
	close(fd);
	return err;
}

bool snapshot_advance(struct hooks *hooks)
{
	if (!hooks->snapshots.nr)
		return false;
	vec_free(&hooks->waiting_tasks.tasks);
	hooks->waiting_tasks = hooks->snapshots.items[0];
	vec_shift(&hooks->snapshots);
	/* A snapshot of all tasks has the waiting ones too. */
	if (!hooks->waiting_tasks.is_of_waiters) {
		vec_free(&hooks->all_tasks.tasks);
		vec_copy(&hooks->all_tasks.tasks, &hooks->waiting_tasks.tasks);
		hooks->all_tasks.error = hooks->waiting_tasks.error;
	}
	return true;
}

static int copy_snapshot(struct snapshot *snapshot, struct hooks *hooks, enum snapshot_scope scope)
{
	const struct replayed_snapshot *replayed =
		scope == SNAPSHOT_WAITERS ? &hooks->waiting_tasks : &hooks->all_tasks;

	snapshot_advance(hooks);
	snapshot->items = xcalloc(replayed->tasks.nr, sizeof(*snapshot->items));
	vec_for_each(task, &replayed->tasks)
		snapshot->items[snapshot->nr++] = *task;
	return replayed->error;
}

int snapshot_take(struct snapshot *snapshot, struct hooks *hooks, enum snapshot_scope scope)
{
	int err;

	*snapshot = (struct snapshot){};
	if (event_log_is_replayed(hooks->log))
		err = copy_snapshot(snapshot, hooks, scope);
	else
		err = read_snapshot(snapshot, hooks, scope);
	vec_sort(snapshot, compare_ids);
	snapshot->is_valid = !err;
	log_snapshot(hooks, &(struct logged_snapshot){ .scope = scope, .error = err },
		     snapshot->items, snapshot->nr);
	return err;
}

int open_task_iterator(const struct hooks *hooks, const char *program, int pid)
{
	union bpf_iter_link_info target = { .task.tid = pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &target,
		    .iter_info_len = sizeof(target));
	int link, iterator;

	link = bpf_link_create(bpf_program__fd(hooks_program(hooks, program)), 0, BPF_TRACE_ITER,
			       &options);
	if (link < 0)
		return -1;
	iterator = bpf_iter_create(link);
	close(link);
	return iterator < 0 ? -1 : iterator;
}

static bool read_task(struct task_record *task, struct hooks *hooks, int pid)
{
	int iterator = pid > 0 ? open_task_iterator(hooks, "lockstat_tasks", pid) : -1;
	__u32 *wanted = hooks_table(hooks, "snapshot_scope");
	bool is_read;

	if (iterator < 0)
		return false;
	*wanted = SNAPSHOT_ONE;
	is_read = read(iterator, task, sizeof(*task)) == sizeof(*task);
	close(iterator);
	return is_read;
}

bool snapshot_take_one(struct task_record *task, struct hooks *hooks, int pid)
{
	struct logged_task seen = { .id = pid };

	if (!event_log_is_replayed(hooks->log))
		seen.is_there = read_task(&seen.task, hooks, pid);
	log_task(hooks, &seen);
	*task = seen.task;
	return seen.is_there && task->nr_frames <= SNAPSHOT_FRAMES;
}
