// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/types.h"

#include <bpf/btf.h>
#include <string.h>

static const struct btf_type *find(const struct btf *btf, const char *name, __u32 kind)
{
	__s32 id = btf__find_by_name_kind(btf, name, kind);

	return id > 0 ? btf__type_by_id(btf, id) : NULL;
}

static long member_offset(const struct btf *btf, const struct btf_type *type, const char *name)
{
	for (__u32 i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		long offset = btf_member_bit_offset(type, i) / 8, inner;

		if (!strcmp(btf__name_by_offset(btf, member->name_off), name))
			return offset;
		if (member->name_off)
			continue;
		inner = member_offset(btf, btf__type_by_id(btf, member->type), name);
		if (inner >= 0)
			return offset + inner;
	}
	return -1;
}

long type_member_offset(const struct btf *btf, const char *structure, const char *member)
{
	return member_offset(btf, find(btf, structure, BTF_KIND_STRUCT), member);
}

long type_size(const struct btf *btf, const char *structure)
{
	const struct btf_type *type = find(btf, structure, BTF_KIND_STRUCT);

	return type ? (long)type->size : -1;
}

long type_percpu_offset(const struct btf *btf, const char *variable)
{
	const struct btf_type *section = find(btf, ".data..percpu", BTF_KIND_DATASEC);

	for (__u32 i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *entry = btf_var_secinfos(section) + i;

		if (!strcmp(btf__name_by_offset(btf, btf__type_by_id(btf, entry->type)->name_off),
			    variable))
			return entry->offset;
	}
	return -1;
}

long type_enum_value(const struct btf *btf, const char *enumeration, const char *name)
{
	const struct btf_type *type = find(btf, enumeration, BTF_KIND_ENUM);

	for (__u32 i = 0; type && i < btf_vlen(type); i++)
		if (!strcmp(btf__name_by_offset(btf, btf_enum(type)[i].name_off), name))
			return btf_enum(type)[i].val;
	return -1;
}
