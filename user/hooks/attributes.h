/* SPDX-License-Identifier: BSD-2-Clause */
/* The user-space side of bpf/waits/attributes.h: each attribute's key, and its values' names. */
#pragma once

#include "bpf/waits/attributes.h"
#include "symbols/kernel/symbols.h"

/* A bit for each enum attribute that @keys need. */
uint32_t attributes_for(uint32_t keys);

/* Names the attributes that are among the profile's keys. Returns NULL if there are none. */
const struct attributes *name_attributes(struct profile *profile, struct symbols *symbols,
					 const struct row_attributes *row);

/* NULL if it is not known. */
const char *syscall_name(uint32_t number);
