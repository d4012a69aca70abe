// SPDX-License-Identifier: BSD-2-Clause
#include "hooks/hooks.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "bpf/abi/managed.h"
#include "hooks.skel.h"
#include "hooks_direct.skel.h"
#include "hooks_slab.skel.h"
#include "kernel/core_types.h"
#include "kernel/limits.h"

#define NOTEWORTHY_SIZE (256 << 20)

/* All builds share one skeleton, which finds maps and programs by name but settings by offset. */
#define SETTINGS_OFFSET(build) offsetof(struct build##_bpf__rodata, settings)

_Static_assert(SETTINGS_OFFSET(hooks_direct) == SETTINGS_OFFSET(hooks) &&
		       SETTINGS_OFFSET(hooks_slab) == SETTINGS_OFFSET(hooks),
	       "the builds of the hooks have their settings in different places");

struct table {
	const char *name;
	size_t nr;
	size_t entry_size; /* 0 if user space does not read it */
	bool is_variable;
	void *start;
	bool is_mapped; /* by us, and not by libbpf */
};

struct program_request {
	const char *name;
	uint32_t flags;
};

struct hooks_object {
	vec(struct table) tables;
	vec(struct program_request) programs;
	struct hooks_bpf *skeleton; /* NULL in a replay */
	enum hooks_build build;
};

struct hooks *hooks_new(struct kernel *kernel, const struct settings *settings)
{
	struct hooks *hooks = xcalloc(1, sizeof(*hooks));

	hooks->kernel = kernel;
	hooks->log = kernel->log;
	hooks->settings = *settings;
	hooks->nr_cpus = kernel->nr_cpus;
	hooks->object = xcalloc(1, sizeof(*hooks->object));
	return hooks;
}

void hooks_free(struct hooks *hooks)
{
	if (!hooks)
		return;
	hooks_bpf__destroy(hooks->object->skeleton);
	vec_for_each(table, &hooks->object->tables)
		if (table->is_mapped)
			munmap(table->start, table->nr * table->entry_size);
	vec_free(&hooks->object->tables);
	vec_free(&hooks->object->programs);
	free(hooks->object);
	vec_for_each(snapshot, &hooks->snapshots)
		vec_free(&snapshot->tasks);
	vec_free(&hooks->snapshots);
	vec_free(&hooks->all_tasks.tasks);
	vec_free(&hooks->waiting_tasks.tasks);
	vec_free(&hooks->freed_ids);
	free(hooks);
}

void hooks_add_table(struct hooks *hooks, const char *name, size_t nr, size_t entry_size)
{
	const struct table table = { .name = name, .nr = nr ?: 1, .entry_size = entry_size };

	vec_push(&hooks->object->tables, table);
}

void hooks_size_table(struct hooks *hooks, const char *name, size_t nr)
{
	hooks_add_table(hooks, name, nr, 0);
}

void hooks_add_variable(struct hooks *hooks, const char *name, size_t size)
{
	const struct table table = {
		.name = name, .nr = 1, .entry_size = size, .is_variable = true
	};

	vec_push(&hooks->object->tables, table);
}

static const struct program_request *find_request(const struct hooks_object *object,
						  const char *name)
{
	vec_for_each(request, &object->programs)
		if (!strcmp(request->name, name))
			return request;
	return NULL;
}

void hooks_add_program(struct hooks *hooks, const char *name, uint32_t flags)
{
	if (!find_request(hooks->object, name))
		vec_push(&hooks->object->programs,
			 (struct program_request){ .name = name, .flags = flags });
}

void *hooks_table(const struct hooks *hooks, const char *name)
{
	vec_for_each(table, &hooks->object->tables)
		if (!strcmp(table->name, name))
			return table->start;
	return NULL;
}

/* libbpf reads the file @core_types only when it loads the object. */
static int open_skeleton(struct hooks_object *object, int core_types)
{
	char path[32];
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);
	struct bpf_object_skeleton *skeleton;
	int err;

	hooks_bpf__destroy(object->skeleton);
	object->skeleton = xcalloc(1, sizeof(*object->skeleton));
	err = hooks_bpf__create_skeleton(object->skeleton);
	if (err)
		return err;

	skeleton = object->skeleton->skeleton;
	if (object->build == HOOKS_DIRECT)
		skeleton->data = (void *)hooks_direct_bpf__elf_bytes(&skeleton->data_sz);
	if (object->build == HOOKS_SLAB)
		skeleton->data = (void *)hooks_slab_bpf__elf_bytes(&skeleton->data_sz);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", core_types);
	return bpf_object__open_skeleton(skeleton, &options);
}

static int size_table(const struct bpf_object *obj, const struct table *table)
{
	struct bpf_map *map = bpf_object__find_map_by_name(obj, table->name);
	int err;

	if (!map)
		return fail(-ENOENT, "the BPF programs have no map '%s'", table->name);
	err = bpf_map__set_max_entries(map, table->nr);
	if (err || !table->entry_size)
		return err;
	return bpf_map__set_value_size(map, table->entry_size);
}

static int choose_programs(const struct hooks_object *object)
{
	const struct bpf_object *obj = object->skeleton->obj;
	struct bpf_program *program;

	bpf_object__for_each_program(program, obj)
		bpf_program__set_autoload(program, false);
	vec_for_each(request, &object->programs) {
		program = bpf_object__find_program_by_name(obj, request->name);
		if (!program)
			return fail(-ENOENT, "there is no BPF program '%s'", request->name);
		bpf_program__set_autoload(program, true);
		bpf_program__set_autoattach(program, !(request->flags & PROGRAM_ATTACHED_LATER));
	}
	return 0;
}

static int prepare(struct hooks *hooks, enum hooks_build build, int core_types)
{
	struct hooks_object *object = hooks->object;
	int err;

	object->build = build;
	err = open_skeleton(object, core_types);
	if (err)
		return err;

	object->skeleton->rodata->settings = hooks->settings;
	vec_for_each(table, &object->tables) {
		if (table->is_variable)
			continue;
		err = size_table(object->skeleton->obj, table);
		if (err)
			return err;
	}
	return choose_programs(object);
}

/* The kernel allocates a whole array at once, and invokes the OOM killer before it fails. */
static int check_memory(const struct bpf_object *obj)
{
	uint64_t size = 0, available = memory_available();
	const struct bpf_map *map;

	bpf_object__for_each_map(map, obj)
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

static enum hooks_build best_build(struct kernel *kernel)
{
	if (!kernel_feature(kernel, FEATURE_DIRECT_READS))
		return HOOKS_PLAIN;
	return kernel_feature(kernel, FEATURE_SLAB_KFUNC) ? HOOKS_SLAB : HOOKS_DIRECT;
}

static int load_or_fall_back(struct hooks *hooks, int core_types)
{
	struct hooks_object *object = hooks->object;
	int err;

	err = core_types_write(core_types, hooks->kernel->btf,
			       bpf_object__btf(object->skeleton->obj));
	if (err)
		return err;

	/* Free our copy of the kernel's BTF: libbpf reads its own, to find the tracepoints. */
	kernel_drop_types(hooks->kernel);
	err = hooks_bpf__load(object->skeleton);
	if (object->build == HOOKS_PLAIN || (err != -EINVAL && err != -EACCES))
		return err;

	log_info("the verifier refused the faster hooks, so the plain ones serve");
	err = prepare(hooks, HOOKS_PLAIN, core_types);
	if (err)
		return err;
	return hooks_bpf__load(object->skeleton);
}

static int load_best_build(struct hooks *hooks, int core_types)
{
	int err = prepare(hooks, best_build(hooks->kernel), core_types);

	if (err)
		return kernel_refused(err, "load BPF programs");
	err = check_memory(hooks->object->skeleton->obj);
	if (err)
		return err;
	err = load_or_fall_back(hooks, core_types);
	return err ? kernel_refused(err, "load BPF programs") : 0;
}

/* A variable's offset in .bss may differ between builds, so look it up in the loaded one's BTF. */
static int find_variable(const struct hooks_bpf *skeleton, struct table *variable)
{
	const struct btf *btf = bpf_object__btf(skeleton->obj);
	const struct btf_type *bss =
		btf__type_by_id(btf, btf__find_by_name_kind(btf, ".bss", BTF_KIND_DATASEC));
	int id = btf__find_by_name_kind(btf, variable->name, BTF_KIND_VAR);

	for (int i = 0; i < btf_vlen(bss); i++) {
		if ((int)btf_var_secinfos(bss)[i].type == id) {
			variable->start = (char *)skeleton->bss + btf_var_secinfos(bss)[i].offset;
			return 0;
		}
	}
	return fail(-ENOENT, "the BPF programs have no variable '%s'", variable->name);
}

static int map_table(struct table *table, int flags, int fd)
{
	void *start =
		mmap(NULL, table->nr * table->entry_size, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (start == MAP_FAILED)
		return -errno;
	table->start = start;
	table->is_mapped = true;
	return 0;
}

static int map_tables(struct hooks_object *object)
{
	const struct bpf_object *obj = object->skeleton->obj;

	vec_for_each(table, &object->tables) {
		int err = 0;

		if (table->is_variable)
			err = find_variable(object->skeleton, table);
		else if (table->entry_size)
			err = map_table(table, MAP_SHARED,
					bpf_object__find_map_fd_by_name(obj, table->name));
		if (err)
			return err;
	}
	return 0;
}

int hooks_load(struct hooks *hooks)
{
	int err, core_types = memfd_create("core_types", MFD_CLOEXEC);

	if (core_types < 0)
		return kernel_refused(-errno, "load BPF programs");
	err = load_best_build(hooks, core_types);
	close(core_types);
	if (err)
		return err;

	err = map_tables(hooks->object);
	if (err)
		return kernel_refused(err, "map the BPF tables");

	err = hooks_bpf__attach(hooks->object->skeleton);
	return err ? kernel_refused(err, "attach to the lock tracepoints") : 0;
}

/* Pages that are never touched cost nothing. */
void hooks_allocate(struct hooks *hooks)
{
	vec_for_each(table, &hooks->object->tables) {
		if (!table->entry_size)
			continue;
		map_table(table, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
		must(table->start);
	}
}

enum hooks_build hooks_loaded_build(const struct hooks *hooks)
{
	return hooks->object->build;
}

/* NULL if the program is not loaded. */
static const struct bpf_prog_skeleton *find_program(const struct hooks_object *object,
						    const char *name)
{
	const struct bpf_object_skeleton *skeleton;

	if (!object->skeleton || !find_request(object, name))
		return NULL;
	skeleton = object->skeleton->skeleton;
	for (int i = 0; i < skeleton->prog_cnt; i++)
		if (!strcmp(skeleton->progs[i].name, name))
			return &skeleton->progs[i];
	return NULL;
}

struct bpf_program *hooks_program(const struct hooks *hooks, const char *name)
{
	const struct bpf_prog_skeleton *program = find_program(hooks->object, name);

	return program ? *program->prog : NULL;
}

struct bpf_link *hooks_link(const struct hooks *hooks, const char *name)
{
	const struct bpf_prog_skeleton *program = find_program(hooks->object, name);

	return program ? *program->link : NULL;
}

bool hooks_attach(struct hooks *hooks, const char *name)
{
	const struct bpf_prog_skeleton *program = find_program(hooks->object, name);

	if (!program)
		return event_log_is_replayed(hooks->log);
	if (!*program->link)
		*program->link = bpf_program__attach(*program->prog);
	return *program->link;
}

void hooks_detach(struct hooks *hooks, const char *name)
{
	const struct bpf_prog_skeleton *program = find_program(hooks->object, name);

	if (!program)
		return;
	bpf_link__destroy(*program->link);
	*program->link = NULL;
}

static struct bpf_prog_info info_of(const struct hooks *hooks, const char *name)
{
	const struct bpf_program *program = hooks_program(hooks, name);
	struct bpf_prog_info info = {};
	__u32 size = sizeof(info);

	if (program && bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
		log_warning("cannot ask the kernel how many events it skipped: %m");
	return info;
}

struct hook_usage hooks_usage(const struct hooks *hooks, enum hook hook)
{
	const struct bpf_prog_info info =
		info_of(hooks, hook == HOOK_BEGIN ? "lockstat_begin" : "lockstat_end");
	struct logged_usage usage = { .id = hook,
				      .recursion_misses = info.recursion_misses,
				      .runs = info.run_cnt,
				      .run_time = info.run_time_ns };

	event_log_fact(hooks->log, RECORD_USAGE, &usage);
	return (struct hook_usage){ .recursion_misses = usage.recursion_misses,
				    .runs = usage.runs,
				    .run_time = usage.run_time };
}

uint64_t hooks_holder_misses(const struct hooks *hooks)
{
	uint64_t misses = 0;

	vec_for_each(request, &hooks->object->programs)
		if (request->flags & PROGRAM_SEES_HOLDERS)
			misses += info_of(hooks, request->name).recursion_misses;
	return event_log_number(hooks->log, RECORD_HOLDER_MISSES, 0, misses);
}
