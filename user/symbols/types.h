/* SPDX-License-Identifier: BSD-2-Clause */
/* Questions about the kernel's types, answered from its BTF. Each returns -1 for "no such thing".
 */
#pragma once

struct btf;

/* The byte offset of a member of a structure, also within its unnamed structures and unions. */
long type_member_offset(const struct btf *btf, const char *structure, const char *member);

long type_size(const struct btf *btf, const char *structure);

/* The offset of a per-CPU variable within each CPU's area. */
long type_percpu_offset(const struct btf *btf, const char *variable);

long type_enum_value(const struct btf *btf, const char *enumeration, const char *name);
