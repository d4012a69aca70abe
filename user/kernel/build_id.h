/* SPDX-License-Identifier: BSD-2-Clause */
/* What identifies one build and one boot of a kernel. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct build_id {
	unsigned char bytes[32];
	char text[2 * 32 + 1]; /* in hex; empty if there is none */
};

void build_id_from_bytes(struct build_id *id, const unsigned char *bytes, size_t size);

/* Leaves @id unchanged unless the ELF notes have a build ID. */
void build_id_from_notes(struct build_id *id, const void *notes, size_t size);

/* Empty unless @text is hex digits in pairs. */
struct build_id build_id_from_text(const char *text);

/* The folder for @id in perf's build-ID cache. Returns @buffer. */
const char *perf_cache_folder(const struct build_id *id, char *buffer, size_t size);

/* The build ID of a loaded module, or of the running kernel if @module is NULL. */
struct build_id running_build_id(const char *module);

/* The function whose address gives the KASLR offset. */
#define ANCHOR_FUNCTION "array_map_lookup_elem"

/* The kernel that the addresses come from. */
struct kernel_identity {
	struct build_id build_id;
	uint64_t anchor; /* the address of ANCHOR_FUNCTION */
};
