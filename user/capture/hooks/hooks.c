// SPDX-License-Identifier: BSD-2-Clause
#include "capture/hooks/hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/error.h"
#include "hooks.skel.h"
#include "hooks_direct.skel.h"
#include "hooks_slab.skel.h"
#include "kernel/core_types.h"
#include "kernel/limits.h"

#define NOTEWORTHY_SIZE (256 << 20)

/* One skeleton serves all builds. It finds maps and programs by name, but variables by offset. */
#define SAME_OFFSET(other, section, variable)                       \
	(offsetof(struct other##__##section, variable) ==           \
		 offsetof(struct hooks_bpf__##section, variable) && \
	 sizeof(((struct other##__##section *)0)->variable) ==      \
		 sizeof(((struct hooks_bpf__##section *)0)->variable))
#define SAME_LAYOUT(other)                                                                       \
	(SAME_OFFSET(other, rodata, settings) && SAME_OFFSET(other, bss, control) &&             \
	 SAME_OFFSET(other, bss, usage) && SAME_OFFSET(other, bss, ring_pause) &&                \
	 SAME_OFFSET(other, bss, snapshot_scope) && SAME_OFFSET(other, bss, sleeper_request) &&  \
	 SAME_OFFSET(other, bss, pending_stacks) && SAME_OFFSET(other, bss, restart_suspects) && \
	 sizeof(struct other##__bss) == sizeof(struct hooks_bpf__bss) &&                         \
	 sizeof(struct other) == sizeof(struct hooks_bpf))

_Static_assert(SAME_LAYOUT(hooks_direct_bpf) && SAME_LAYOUT(hooks_slab_bpf),
	       "the builds of the hooks differ in their variables, maps or programs");

/* libbpf reads the file @core_types only when it loads the object. */
static int open_skeleton(struct hooks_bpf *skeleton, enum hooks_build build, int core_types)
{
	char path[32];
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);
	int err = hooks_bpf__create_skeleton(skeleton);

	snprintf(path, sizeof(path), "/proc/self/fd/%d", core_types);
	if (!err && build == HOOKS_DIRECT)
		skeleton->skeleton->data =
			(void *)hooks_direct_bpf__elf_bytes(&skeleton->skeleton->data_sz);
	if (!err && build == HOOKS_SLAB)
		skeleton->skeleton->data =
			(void *)hooks_slab_bpf__elf_bytes(&skeleton->skeleton->data_sz);
	return err ?: bpf_object__open_skeleton(skeleton->skeleton, &options);
}

static void choose_programs(struct hooks *hooks)
{
	const struct settings *settings = &hooks->settings;
	const struct holder_settings *holders = &settings->holders;
	const typeof(hooks->skeleton->progs) *programs = &hooks->skeleton->progs;

	bpf_program__set_autoload(programs->lockstat_sample, settings->sample_spinning);
	bpf_program__set_autoload(programs->lockstat_fork, settings->filter_tasks);
	bpf_program__set_autoload(programs->lockstat_module,
				  settings->cache_check_period &&
					  kernel_feature(hooks->kernel, FEATURE_MODULES));
	bpf_program__set_autoload(programs->lockstat_release, holders->has_release);
	bpf_program__set_autoload(programs->lockstat_mm_take, holders->mmap_success_at);
	bpf_program__set_autoload(programs->lockstat_mm_drop, holders->mmap_success_at);
	bpf_program__set_autoload(programs->lockstat_waking, holders->nr_entries);
	bpf_program__set_autoload(programs->lockstat_switch, holders->nr_entries);
	bpf_program__set_autoload(programs->lockstat_sleep, traces_sleeps(settings));
	bpf_program__set_autoload(programs->lockstat_wake, traces_sleeps(settings));
	bpf_program__set_autoload(programs->lockstat_settle, settings->nr_budget_slots);
	bpf_program__set_autoload(
		programs->lockstat_retry,
		settings->other_waits &&
			kernel_feature(hooks->kernel, FEATURE_SYSCALL_TRACEPOINTS));
	bpf_program__set_autoattach(programs->lockstat_retry, false);
	bpf_program__set_autoload(programs->lockstat_exit, settings->user.nr_frames);
	bpf_program__set_autoload(programs->lockstat_exec,
				  settings->user.nr_frames &&
					  kernel_feature(hooks->kernel, FEATURE_EXEC_TRACEPOINT));
	bpf_program__set_autoload(programs->lockstat_copy, settings->user.nr_frames);
	bpf_program__set_autoattach(programs->lockstat_copy, false);
}

static int configure(struct hooks *hooks)
{
	const struct settings *settings = &hooks->settings;
	struct hooks_bpf *skeleton = hooks->skeleton;
	uint32_t holders = !!settings->holders.nr_entries, user = !!settings->user.nr_frames;
	const struct {
		struct bpf_map *map;
		uint32_t nr;
	} sizes[] = {
		{ skeleton->maps.cpus, hooks->nr_cpus },
		{ skeleton->maps.tasks, settings->nr_task_slots },
		{ skeleton->maps.task_addresses,
		  settings->kernel.pid_level ? settings->nr_task_slots : 1 },
		{ skeleton->maps.index_slots, settings->nr_index_slots },
		{ skeleton->maps.stacks, 1 + settings->nr_stacks },
		{ skeleton->maps.rows, hooks_nr_rows(hooks) },
		{ skeleton->maps.lock_facts,
		  1 + (hooks_have_lock_facts(hooks) ? settings->nr_rows : 0) },
		{ skeleton->maps.row_attributes,
		  1 + (settings->attributes ? settings->nr_rows : 0) },
		{ skeleton->maps.row_sums, 2 * hooks_nr_rows(hooks) },
		{ skeleton->maps.cells, 2 * settings->nr_cells },
		{ skeleton->maps.slow_waits, 2 * hooks->nr_cpus * settings->nr_slowest },
		{ skeleton->maps.holder_events, hooks->nr_cpus * settings->holders.nr_entries },
		{ skeleton->maps.holder_rings, holders * hooks->nr_cpus },
		{ skeleton->maps.free_ids, settings->reuses_ids * pool_start(settings, NR_POOLS) },
		{ skeleton->maps.lock_watches, holders * NR_LOCK_WATCHES },
		{ skeleton->maps.held_locks, holders * NR_HELD_SLOTS },
		{ skeleton->maps.sleep_infos, traces_sleeps(settings) * (1 + settings->nr_stacks) },
		{ skeleton->maps.falling_asleep, traces_sleeps(settings) * hooks->nr_cpus },
		{ skeleton->maps.first_runs, traces_sleeps(settings) * settings->nr_task_slots },
		{ skeleton->maps.pending_sleeps,
		  settings->nr_budget_slots ? NR_PENDING_SLEEPS : 0 },
		{ skeleton->maps.restarts, settings->other_waits * hooks->nr_cpus },
		{ skeleton->maps.budget_keys, settings->nr_budget_slots / BUDGET_BUCKET },
		{ skeleton->maps.budget_slots, settings->nr_budget_slots },
		{ skeleton->maps.user_files, user * NR_USER_FILES },
		{ skeleton->maps.unwind_rules, user * NR_UNWIND_RULES },
		{ skeleton->maps.stack_copies, user * (SLEEPER_COPY + 1) },
		{ skeleton->maps.kept_stacks, user * NR_KEPT_STACKS },
		{ skeleton->maps.user_unwinders, user * hooks->nr_cpus * NR_USER_HOOKS },
	};
	int err;

	skeleton->rodata->settings = *settings;
	choose_programs(hooks);
	err = bpf_map__set_value_size(skeleton->maps.stacks, hooks_stack_size(hooks));
	err = err ?: bpf_map__set_value_size(skeleton->maps.tasks, hooks_task_size(hooks));
	err = err ?: bpf_map__set_value_size(skeleton->maps.slow_waits, hooks_slow_size(hooks));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		err = err ?: bpf_map__set_max_entries(sizes[i].map, sizes[i].nr ?: 1);
	if (!settings->filter_tasks)
		err = err ?: bpf_map__set_value_size(skeleton->maps.targets, sizeof(__u64));
	return err;
}

/* Sets @err on failure, unless it already holds an error. */
static void *map_array(struct hooks *hooks, const struct bpf_map *map, int *err)
{
	size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	if (start == MAP_FAILED) {
		*err = *err ?: -errno;
		return NULL;
	}
	vec_push(&hooks->mappings, (struct mapping){ start, size });
	return start;
}

static int map_arrays(struct hooks *hooks)
{
	struct hooks_bpf *skeleton = hooks->skeleton;
	int err = 0;

	hooks->control = &skeleton->bss->control;
	hooks->usage = &skeleton->bss->usage;
	hooks->cpus = map_array(hooks, skeleton->maps.cpus, &err);
	hooks->tasks = map_array(hooks, skeleton->maps.tasks, &err);
	hooks->task_addresses = map_array(hooks, skeleton->maps.task_addresses, &err);
	hooks->rows = map_array(hooks, skeleton->maps.rows, &err);
	hooks->row_attributes = map_array(hooks, skeleton->maps.row_attributes, &err);
	hooks->lock_facts = map_array(hooks, skeleton->maps.lock_facts, &err);
	hooks->row_sums = map_array(hooks, skeleton->maps.row_sums, &err);
	hooks->cells = map_array(hooks, skeleton->maps.cells, &err);
	hooks->stacks = map_array(hooks, skeleton->maps.stacks, &err);
	hooks->slow_waits = map_array(hooks, skeleton->maps.slow_waits, &err);
	hooks->holder_events = map_array(hooks, skeleton->maps.holder_events, &err);
	hooks->holder_rings = map_array(hooks, skeleton->maps.holder_rings, &err);
	hooks->held_locks = map_array(hooks, skeleton->maps.held_locks, &err);
	hooks->lock_watches = map_array(hooks, skeleton->maps.lock_watches, &err);
	hooks->sleeper = &skeleton->bss->sleeper_request;
	hooks->pending_stacks = skeleton->bss->pending_stacks;
	hooks->restart_suspects = &skeleton->bss->restart_suspects.nr;
	hooks->ring_pause = &skeleton->bss->ring_pause;
	if (hooks->settings.reuses_ids) {
		hooks->index_slots = map_array(hooks, skeleton->maps.index_slots, &err);
		hooks->free_ids = map_array(hooks, skeleton->maps.free_ids, &err);
	}
	if (hooks->settings.user.nr_frames) {
		hooks->user_files = map_array(hooks, skeleton->maps.user_files, &err);
		hooks->unwind_rules = map_array(hooks, skeleton->maps.unwind_rules, &err);
		hooks->stack_copies = map_array(hooks, skeleton->maps.stack_copies, &err);
	}
	if (hooks->settings.nr_budget_slots) {
		hooks->budget_keys = map_array(hooks, skeleton->maps.budget_keys, &err);
		hooks->budget_slots = map_array(hooks, skeleton->maps.budget_slots, &err);
		hooks->pending_sleeps = map_array(hooks, skeleton->maps.pending_sleeps, &err);
	}
	if (traces_sleeps(&hooks->settings)) {
		hooks->sleep_infos = map_array(hooks, skeleton->maps.sleep_infos, &err);
		hooks->first_runs = map_array(hooks, skeleton->maps.first_runs, &err);
	}
	if (hooks->settings.other_waits)
		hooks->restarts = map_array(hooks, skeleton->maps.restarts, &err);
	if (hooks->settings.filter_tasks)
		hooks->targets = map_array(hooks, skeleton->maps.targets, &err);
	return err;
}

static int prepare(struct hooks *hooks, enum hooks_build build, int core_types)
{
	hooks->build = build;
	hooks_bpf__destroy(hooks->skeleton);
	hooks->skeleton = xcalloc(1, sizeof(*hooks->skeleton));
	return open_skeleton(hooks->skeleton, build, core_types) ?: configure(hooks);
}

/* The kernel allocates a whole array at once, and invokes the OOM killer before it fails. */
static int check_memory(const struct hooks *hooks)
{
	uint64_t size = 0, available = memory_available();
	const struct bpf_map *map;

	bpf_object__for_each_map(map, hooks->skeleton->obj)
		size += (uint64_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	if (size > available)
		return fail(-ENOMEM,
			    "the kernel's tables would take %" PRIu64
			    " MiB, and this machine or cgroup has %" PRIu64
			    " MiB left. Use a smaller -M, or raise the memory limit",
			    size >> 20, available >> 20);
	if (size > NOTEWORTHY_SIZE)
		log_warning("the kernel's tables take %" PRIu64
			    " MiB while lockstat runs. A smaller -M takes less",
			    size >> 20);
	return 0;
}

static int load(struct hooks *hooks, enum hooks_build build, int core_types)
{
	int err = core_types < 0 ? -errno : prepare(hooks, build, core_types);

	if (!err && check_memory(hooks))
		return -ENOMEM;
	err = err   ?:
		      core_types_write(core_types, hooks->kernel->btf,
				       bpf_object__btf(hooks->skeleton->obj));
	/* libbpf is about to read its own copy, to find the tracepoints. */
	kernel_drop_types(hooks->kernel);
	err = err ?: hooks_bpf__load(hooks->skeleton);
	if (build != HOOKS_PLAIN && (err == -EINVAL || err == -EACCES)) {
		log_info("the verifier refused the faster hooks, so the plain ones serve");
		err = prepare(hooks, HOOKS_PLAIN, core_types) ?: hooks_bpf__load(hooks->skeleton);
	}
	return err ? kernel_refused(err, "load BPF programs") : 0;
}

static int set_up(struct hooks *hooks, enum hooks_build build)
{
	int core_types = memfd_create("core_types", MFD_CLOEXEC);
	int err = load(hooks, build, core_types);

	if (core_types >= 0)
		close(core_types);
	if (err)
		return err;
	err = map_arrays(hooks);
	if (err)
		return kernel_refused(err, "map the BPF tables");
	err = hooks_bpf__attach(hooks->skeleton);
	hooks->control->mmap_hooks_run = hooks->settings.holders.mmap_success_at;
	return err ? kernel_refused(err, "attach to the lock tracepoints") : 0;
}

struct hooks *hooks_new(struct kernel *kernel, const struct settings *settings,
			enum hooks_build build)
{
	struct hooks *hooks = xcalloc(1, sizeof(*hooks));

	hooks->settings = *settings;
	hooks->kernel = kernel;
	hooks->log = kernel->log;
	hooks->nr_cpus = kernel->nr_cpus;
	if (set_up(hooks, build)) {
		hooks_free(hooks);
		return NULL;
	}
	return hooks;
}

void hooks_free(struct hooks *hooks)
{
	if (!hooks)
		return;
	hooks_bpf__destroy(hooks->skeleton);
	vec_for_each(mapping, &hooks->mappings)
		munmap(mapping->start, mapping->size);
	vec_free(&hooks->mappings);
	vec_free(&hooks->all_tasks.tasks);
	vec_free(&hooks->waiting_tasks.tasks);
	vec_free(&hooks->freed_ids);
	free(hooks);
}

void hooks_set_phase(struct hooks *hooks, enum phase phase)
{
	__atomic_store_n(&hooks->control->phase, phase, __ATOMIC_SEQ_CST);
}

void hooks_run_mmap_hooks(struct hooks *hooks, bool run)
{
	typeof(hooks->skeleton->links) *links;

	if (!hooks->skeleton || run == !!hooks->control->mmap_hooks_run)
		return;
	links = &hooks->skeleton->links;
	if (run) {
		for (size_t i = 0; i < NR_HELD_SLOTS; i++)
			__atomic_store_n(&hooks->held_locks[i].mmap_lock, 0, __ATOMIC_RELAXED);
		/* Releases first, or a lock could be marked as held for ever. */
		links->lockstat_mm_drop =
			bpf_program__attach(hooks->skeleton->progs.lockstat_mm_drop);
		if (links->lockstat_mm_drop)
			links->lockstat_mm_take =
				bpf_program__attach(hooks->skeleton->progs.lockstat_mm_take);
		run = links->lockstat_mm_take;
	}
	__atomic_store_n(&hooks->control->mmap_hooks_run, run, __ATOMIC_SEQ_CST);
	if (run)
		return;
	bpf_link__destroy(links->lockstat_mm_take);
	bpf_link__destroy(links->lockstat_mm_drop);
	links->lockstat_mm_take = links->lockstat_mm_drop = NULL;
}

bool hooks_count_restarts(struct hooks *hooks, bool count)
{
	struct bpf_program *program;
	struct bpf_link **link;

	if (!hooks->skeleton)
		return count;
	program = hooks->skeleton->progs.lockstat_retry;
	link = &hooks->skeleton->links.lockstat_retry;
	bpf_link__destroy(*link);
	*link = count && bpf_program__autoload(program) ? bpf_program__attach(program) : NULL;
	return *link;
}

const struct bpf_program *hooks_sampler(const struct hooks *hooks)
{
	return hooks->skeleton->progs.lockstat_sample;
}

static struct bpf_prog_info info_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = {};
	__u32 size = sizeof(info);

	if (bpf_program__autoload(program) &&
	    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
		log_warning("cannot ask the kernel how many events it skipped: %m");
	return info;
}

struct hook_usage hooks_usage(const struct hooks *hooks, enum hook hook)
{
	struct bpf_prog_info info = {};
	struct logged_usage usage;

	if (hooks->skeleton)
		info = info_of(hook == HOOK_BEGIN ? hooks->skeleton->progs.lockstat_begin :
						    hooks->skeleton->progs.lockstat_end);
	usage = (struct logged_usage){ hook, info.recursion_misses, info.run_cnt,
				       info.run_time_ns };
	event_log_fact(hooks->log, RECORD_USAGE, &usage);
	return (struct hook_usage){ usage.recursion_misses, usage.runs, usage.run_time };
}

static uint64_t count_holder_misses(const struct hooks_bpf *skeleton)
{
	const typeof(skeleton->progs) *programs = &skeleton->progs;
	const struct bpf_program *const of_holders[] = {
		programs->lockstat_release, programs->lockstat_mm_take, programs->lockstat_mm_drop,
		programs->lockstat_waking,  programs->lockstat_switch,	programs->lockstat_sleep,
		programs->lockstat_wake,
	};
	uint64_t misses = 0;

	for (size_t i = 0; i < ARRAY_SIZE(of_holders); i++)
		misses += info_of(of_holders[i]).recursion_misses;
	return misses;
}

uint64_t hooks_holder_misses(const struct hooks *hooks)
{
	return event_log_number(hooks->log, RECORD_HOLDER_MISSES, 0,
				hooks->skeleton ? count_holder_misses(hooks->skeleton) : 0);
}

int hooks_open_snapshot(struct hooks *hooks, enum snapshot_scope scope)
{
	hooks->skeleton->bss->snapshot_scope = scope;
	return bpf_iter_create(bpf_link__fd(hooks->skeleton->links.lockstat_tasks));
}

void hooks_copy_sleeper(struct hooks *hooks, const struct sleeping_task *task)
{
	union bpf_iter_link_info target = { .task.tid = task->pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &target,
		    .iter_info_len = sizeof(target));
	int link, iterator;
	char nothing;

	*hooks->sleeper = (struct sleeper_request){ task->switches };
	link = bpf_link_create(bpf_program__fd(hooks->skeleton->progs.lockstat_copy), 0,
			       BPF_TRACE_ITER, &options);
	if (link < 0)
		return;
	iterator = bpf_iter_create(link);
	if (iterator >= 0 && read(iterator, &nothing, sizeof(nothing)) < 0)
		log_debug("cannot copy the stack of task %d: %m", task->pid);
	if (iterator >= 0)
		close(iterator);
	close(link);
}
