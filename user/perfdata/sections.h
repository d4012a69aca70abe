/* SPDX-License-Identifier: BSD-2-Clause */
/* The optional sections of a perf.data file. */
#pragma once

#include "perfdata/header.h"

bool perf_feature_is_read(uint64_t feature);

/* Fails without a word if @bytes are malformed. One that is of no use is skipped. */
bool perf_header_add_feature(struct perf_header *header, uint64_t feature, struct bytes bytes);

/* Takes one entry off @bytes. It is also a record of its own. */
void perf_header_add_build_id(struct perf_header *header, struct bytes *bytes);

/* The name that the kernel gives @function. */
const char *bpf_function_name(struct perf_header *header, const struct bpf_function *function);
