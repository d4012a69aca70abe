// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/core_types.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"

struct copier {
	const struct btf *from;
	struct btf *to;
	int *ids; /* in @to, by the id in @from; 0 until the type is copied */
};

static int must_add(int id)
{
	must(id > 0 ? &id : NULL);
	return id;
}

/* The result is valid only until the next type is added, which may reallocate the BTF. */
static struct btf_type *copy_of(const struct copier *copier, __u32 id)
{
	return (struct btf_type *)btf__type_by_id(copier->to, copier->ids[id]);
}

/* CO-RE treats any two pointers as compatible, so every pointer is copied as void *. */
static int copy_type(struct copier *copier, __u32 id)
{
	const struct btf_type *type = btf__type_by_id(copier->from, id);
	int part;

	if (!id || copier->ids[id])
		return copier->ids[id];
	if (btf_is_ptr(type))
		return copier->ids[id] = must_add(btf__add_ptr(copier->to, 0));
	copier->ids[id] = must_add(btf__add_type(copier->to, copier->from, type));
	for (__u32 i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		part = copy_type(copier, btf_members(type)[i].type);
		btf_members(copy_of(copier, id))[i].type = part;
	}
	if (btf_is_array(type)) {
		part = copy_type(copier, btf_array(type)->type);
		btf_array(copy_of(copier, id))->type = part;
		part = copy_type(copier, btf_array(type)->index_type);
		btf_array(copy_of(copier, id))->index_type = part;
	} else if (btf_is_typedef(type) || btf_is_mod(type)) {
		part = copy_type(copier, type->type);
		copy_of(copier, id)->type = part;
	}
	return copier->ids[id];
}

/* NULL unless @id is a named struct. @length excludes a flavor's suffix, as in "file___old". */
static const char *structure_name(const struct btf *btf, __u32 id, size_t *length)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	const char *name, *flavor;

	if (!btf_is_struct(type) || !type->name_off)
		return NULL;
	name = btf__name_by_offset(btf, type->name_off);
	flavor = strstr(name, "___");
	*length = flavor ? (size_t)(flavor - name) : strlen(name);
	return name;
}

int core_types_write(int fd, const struct btf *kernel, const struct btf *program)
{
	__u32 nr = btf__type_cnt(kernel), size = 0;
	struct copier copier = { .from = kernel,
				 .to = must(btf__new_empty()),
				 .ids = xcalloc(nr, sizeof(int)) };
	struct map wanted = {};
	const void *bytes;
	const char *name;
	size_t length;
	int err;

	for (__u32 id = 1; id < btf__type_cnt(program); id++)
		if ((name = structure_name(program, id, &length)))
			*map_at(&wanted, name, length) = &wanted;
	for (__u32 id = 1; id < nr; id++)
		if ((name = structure_name(kernel, id, &length)) && map_get(&wanted, name, length))
			copy_type(&copier, id);
	bytes = must((void *)btf__raw_data(copier.to, &size));
	err = write(fd, bytes, size) == size ? 0 : -ENOMEM;
	map_free(&wanted);
	free(copier.ids);
	btf__free(copier.to);
	return err;
}
