/* SPDX-License-Identifier: BSD-2-Clause */
/* Which signs of a lock's holder this kernel gives. */
#pragma once

#include "bpf/abi/maps.h"

struct btf;

/* Fills in the tracepoints and the owner fields. */
void find_holder_sources(struct holder_settings *holders, const struct btf *btf);
