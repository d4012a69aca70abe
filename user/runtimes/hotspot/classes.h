/* SPDX-License-Identifier: BSD-2-Clause */
/* The names, lines and fields in the JVM's metadata. A class is a Klass, and a body a ConstMethod. */
#pragma once

#include "runtimes/hotspot/jvm.h"

/* As Java writes it, but without the suffix that makes a generated class's name unique. */
bool jvm_class_name(const struct jvm *jvm, uint64_t class, char name[MANAGED_NAME_SIZE]);

/* @bytecode may be NO_BYTECODE. */
bool jvm_method_frame(const struct jvm *jvm, uint64_t body, uint32_t bytecode,
		      struct method_frame *frame);

/* The offset of a field that @class itself declares, or 0. */
uint16_t jvm_field_offset(const struct jvm *jvm, uint64_t class, const char *name);
