// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/header.h"

#include <sys/param.h>

#define MAX_ATTRS 65536
#define MAX_IDS	  (1 << 22)

bool perf_header_add_attr(struct perf_header *header, struct bytes bytes, struct bytes ids)
{
	struct perf_event_attr *attr;

	if (bytes.left < PERF_ATTR_SIZE_VER0 || header->attrs.nr == MAX_ATTRS ||
	    header->attrs_by_id.nr + ids.left / sizeof(uint64_t) > MAX_IDS)
		return false;
	attr = arena_alloc(&header->arena, sizeof(*attr));
	memcpy(attr, bytes.at, MIN(bytes.left, sizeof(*attr)));
	vec_push(&header->attrs, attr);
	header->overwrites |= attr->write_backward;
	while (ids.left >= sizeof(uint64_t))
		*map_at_number(&header->attrs_by_id, bytes_u64(&ids)) = attr;
	return true;
}

bool perf_header_has(const struct perf_header *header, enum lock_event event)
{
	vec_for_each(attr, &header->attrs)
		if ((*attr)->type == PERF_TYPE_TRACEPOINT && header->formats[event].is_known &&
		    (*attr)->config == header->formats[event].id)
			return true;
	return false;
}

void perf_header_free(struct perf_header *header)
{
	vec_free(&header->attrs);
	vec_free(&header->bpf_functions);
	map_free(&header->attrs_by_id);
	map_free(&header->nodes);
	map_free(&header->user_build_ids);
	map_free(&header->bpf_types);
	arena_free(&header->arena);
}
