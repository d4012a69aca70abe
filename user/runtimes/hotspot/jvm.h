/* SPDX-License-Identifier: BSD-2-Clause */
/* What is known of one JVM: the layout that the hooks share, and what only naming needs. */
#pragma once

#include "runtimes/hotspot/tables.h"
#include "runtimes/managed.h"

/* Members of ConstantPool, ConstMethod and InstanceKlass. */
struct jvm_classes {
	uint32_t constants_size;
	struct managed_field constants, body_flags;
	struct managed_field source_in_class, source_in_constants; /* a JVM has one of each pair */
	struct managed_field field_array, field_stream;
	struct managed_field nr_fields, state;
	struct managed_field array_bytes;
};

/* Members of nmethod and PcDesc. Since JDK 23 its tables are allocated apart, at @immutable and @mutable. */
struct jvm_methods {
	struct managed_field is_used; /* in the header of its block of the code heap */
	struct managed_field method;
	struct managed_field immutable, mutable;
	struct managed_field places, places_end, scopes, metadata;
	struct managed_field place_pc, place_scope;
	uint32_t place_size;
};

struct jvm {
	struct process_memory *memory;
	struct vm_tables tables; /* freed once the layout is known */
	unsigned int version;
	struct managed_layout layout;
	struct jvm_classes classes;
	struct jvm_methods methods;

	/* Fields of java.lang.Thread, String and byte[]. */
	struct managed_field thread_name, string_bytes, string_coder, array_length;
	uint32_t array_start;
	struct map fields;	       /* those that conditions.c has looked up */
	uint64_t virtual_thread_class; /* 0 before JDK 19 */
};

static inline struct managed_view jvm_view(const struct jvm *jvm)
{
	return process_view(jvm->memory, &jvm->layout);
}

static inline uint64_t jvm_read(const struct jvm *jvm, uint64_t base, struct managed_field field)
{
	return memory_field(jvm->memory, base, field);
}
