/* SPDX-License-Identifier: BSD-2-Clause */
/* The optional sections of a perf.data file. */
#pragma once

#include "perfdata/header.h"

bool perf_feature_is_read(uint64_t feature);

/* Returns false, raising no error, if @bytes is malformed. Unused features are skipped. */
bool perf_header_add_feature(struct perf_header *header, uint64_t feature, struct bytes bytes);

/* Consumes one build ID entry from @bytes. A RECORD_BUILD_ID has the same layout. */
void perf_header_add_build_id(struct perf_header *header, struct bytes *bytes);

/* The name that the kernel gives @function. */
const char *bpf_function_name(struct perf_header *header, const struct bpf_function *function);
