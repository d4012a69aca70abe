// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/types.h"

#include <bpf/btf.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "profile/wait_kind.h"

/* The C types whose address a tracepoint reports, by lock family. */
static const struct {
	const char *name;
	enum wait_kind family, family_on_rt;
} lock_structures[] = {
	{ "spinlock", WAIT_SPINLOCK, WAIT_RT_MUTEX },
	{ "raw_spinlock", WAIT_SPINLOCK, WAIT_SPINLOCK },
	{ "qspinlock", WAIT_SPINLOCK, WAIT_SPINLOCK },
	{ "rqspinlock", WAIT_SPINLOCK, WAIT_SPINLOCK },
	{ "rwlock_t", WAIT_RWLOCK_WRITE, WAIT_RT_WRITE },
	{ "rwlock", WAIT_RWLOCK_WRITE, WAIT_RT_WRITE },
	{ "qrwlock", WAIT_RWLOCK_WRITE, WAIT_RWLOCK_WRITE },
	{ "mutex", WAIT_MUTEX, WAIT_RT_MUTEX },
	{ "rw_semaphore", WAIT_RWSEM_WRITE, WAIT_RT_WRITE },
	{ "semaphore", WAIT_SEMAPHORE, WAIT_SEMAPHORE },
	{ "percpu_rw_semaphore", WAIT_PERCPU_WRITE, WAIT_PERCPU_WRITE },
	{ "rt_mutex", WAIT_RT_MUTEX, WAIT_RT_MUTEX },
	{ "rt_mutex_base", WAIT_RT_MUTEX, WAIT_RT_MUTEX },
};

static const struct btf_type *details(struct type type)
{
	return btf__type_by_id(type.btf, type.id);
}

static const char *name_of(struct type type)
{
	return btf__name_by_offset(type.btf, details(type)->name_off);
}

static bool is_alias(struct type type)
{
	return btf_is_typedef(details(type)) || btf_is_mod(details(type));
}

static struct type underlying(struct type type)
{
	while (is_alias(type))
		type.id = details(type)->type;
	return type;
}

static struct type find(const struct btf *btf, const char *name, __u32 kind)
{
	__s32 id = btf__find_by_name_kind(btf, name, kind);

	return (struct type){ .btf = btf, .id = id > 0 ? id : 0 };
}

struct type type_named(const struct btf *btf, const char *structure)
{
	return find(btf, structure, BTF_KIND_STRUCT);
}

long type_size(struct type type)
{
	return type.id ? (long)btf__resolve_size(type.btf, type.id) : -1;
}

struct type type_pointee(struct type type)
{
	const struct btf_type *pointer = details(underlying(type));

	return (struct type){ .btf = type.btf, .id = btf_is_ptr(pointer) ? pointer->type : 0 };
}

static long direct_member(struct type type, const char *name, size_t length, struct type *found)
{
	const struct btf_type *outer = details(underlying(type));

	for (__u32 i = 0; btf_is_composite(outer) && i < btf_vlen(outer); i++) {
		const struct btf_member *member = btf_members(outer) + i;
		const char *its_name = btf__name_by_offset(type.btf, member->name_off);
		long offset = btf_member_bit_offset(outer, i) / 8, inner;

		*found = (struct type){ .btf = type.btf, .id = member->type };
		if (!strncmp(its_name, name, length) && !its_name[length] && length)
			return offset;
		inner = *its_name ? -1 : direct_member(*found, name, length, found);
		if (inner >= 0)
			return offset + inner;
	}
	return -1;
}

long type_member(struct type type, const char *path, struct type *member)
{
	long total = 0;

	if (!type.id)
		return -1;
	while (*path) {
		size_t length = strcspn(path, ".[");
		long offset = 0;

		if (!strncmp(path, "[]", 2) && btf_is_array(details(underlying(type)))) {
			type.id = btf_array(details(underlying(type)))->type;
			length = 2;
		} else {
			offset = direct_member(type, path, length, &type);
		}
		if (offset < 0)
			return -1;
		total += offset;
		path += length + (path[length] == '.');
	}
	if (member)
		*member = type;
	return total;
}

/* The entry of lock_structures for @type or one of its aliases, or -1. */
static int lock_structure(struct type type)
{
	for (;; type.id = details(type)->type) {
		for (size_t i = 0; i < ARRAY_SIZE(lock_structures); i++)
			if (!strcmp(name_of(type), lock_structures[i].name))
				return (int)i;
		if (!is_alias(type))
			return -1;
	}
}

bool type_is_lock(struct type type)
{
	return lock_structure(type) >= 0;
}

/* Only on PREEMPT_RT are the ordinary locks built on an rt-mutex. */
static bool holds_rt_mutex(struct type type)
{
	return type_member(type, "lock.waiters", NULL) >= 0 ||
	       type_member(type, "rtmutex", NULL) >= 0 || type_member(type, "rwbase", NULL) >= 0;
}

static bool is_lock_of_family(struct type type, uint8_t family)
{
	int i = lock_structure(type);

	if (i < 0)
		return false;
	if (holds_rt_mutex(type))
		return family == lock_structures[i].family_on_rt;
	return family == lock_structures[i].family;
}

struct path_search {
	uint8_t family;
	char trail[256], *result;
	size_t result_size, found;
};

static void search(struct path_search *state, size_t length, struct type type, uint64_t offset)
{
	const struct btf_type *outer = details(underlying(type));
	size_t room = sizeof(state->trail) - length;

	if (length >= sizeof(state->trail) - 1 || offset >= (uint64_t)type_size(type))
		return;
	if (!offset && is_lock_of_family(type, state->family)) {
		state->found++;
		snprintf(state->result, state->result_size, "%.*s", (int)length, state->trail);
		return;
	}
	if (btf_is_array(outer)) {
		struct type element = { .btf = type.btf, .id = btf_array(outer)->type };

		search(state, length + snprintf(state->trail + length, room, "[]"), element,
		       offset % type_size(element));
	}
	for (__u32 i = 0; btf_is_composite(outer) && i < btf_vlen(outer); i++) {
		const struct btf_member *member = btf_members(outer) + i;
		const char *name = btf__name_by_offset(type.btf, member->name_off);
		uint64_t start = btf_member_bit_offset(outer, i) / 8;
		struct type inner = { .btf = type.btf, .id = member->type };
		int added;

		if (start > offset)
			continue;
		added = snprintf(state->trail + length, room, "%s%s", *name ? "." : "", name);
		search(state, length + added, inner, offset - start);
	}
}

bool type_lock_path(struct type type, uint64_t offset, uint8_t lock_type, char *path, size_t size)
{
	struct path_search state = { .family = wait_kind_family(lock_type),
				     .trail = "",
				     .result = path,
				     .result_size = size };

	if (type.id)
		search(&state, 0, type, offset);
	return state.found == 1;
}

struct type type_percpu_section(const struct btf *btf)
{
	return find(btf, ".data..percpu", BTF_KIND_DATASEC);
}

/* Finds the variable called @name, or if @name is NULL the one that contains @offset. */
static bool find_percpu(struct type area, const char *name, uint64_t offset,
			struct percpu_variable *variable)
{
	const struct btf_type *section = details(area);
	const struct btf *btf = area.btf;

	for (__u32 i = 0; i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *entry = btf_var_secinfos(section) + i;
		struct type declaration = { .btf = btf, .id = entry->type };

		if (name && strcmp(name, name_of(declaration)) != 0)
			continue;
		if (!name && offset - entry->offset >= entry->size)
			continue;
		variable->name = name_of(declaration);
		variable->type = (struct type){ .btf = btf, .id = details(declaration)->type };
		variable->offset = entry->offset;
		return true;
	}
	return false;
}

bool type_percpu_named(const struct btf *btf, const char *name, struct percpu_variable *variable)
{
	return find_percpu(type_percpu_section(btf), name, 0, variable);
}

bool type_percpu_at(struct type section, uint64_t offset, struct percpu_variable *variable)
{
	return find_percpu(section, NULL, offset, variable);
}

long type_percpu_offset(const struct btf *btf, const char *name)
{
	struct percpu_variable variable;

	return type_percpu_named(btf, name, &variable) ? (long)variable.offset : -1;
}

long type_enum_value(const struct btf *btf, const char *enumeration, const char *name)
{
	const struct btf_type *type = details(find(btf, enumeration, BTF_KIND_ENUM));

	for (__u32 i = 0; i < btf_vlen(type); i++)
		if (!strcmp(btf__name_by_offset(btf, btf_enum(type)[i].name_off), name))
			return (uint32_t)btf_enum(type)[i].val;
	return -1;
}
