// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/holder_sources.h"

#include <bpf/btf.h>

#include "base/memory.h"
#include "kernel/types.h"

/* 0 if there is no such tracepoint. */
static int count_arguments(const struct btf *btf, const char *tracepoint)
{
	int id = btf__find_by_name_kind(btf, tracepoint, BTF_KIND_TYPEDEF);
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;

	while (type && !btf_is_func_proto(type))
		type = btf__type_by_id(btf, type->type);
	return type ? btf_vlen(type) - 1 : 0;
}

void find_holder_sources(struct holder_settings *holders, const struct btf *btf)
{
	static const struct {
		uint8_t type;
		const char *structure, *path;
	} owners[] = {
		{ LOCK_MUTEX, "mutex", "owner" },
		{ LOCK_READER, "rw_semaphore", "owner" },
		{ LOCK_WRITER, "rw_semaphore", "owner" },
		{ LOCK_RT, "rt_mutex_base", "owner" },
		{ LOCK_RT | LOCK_READER, "rwbase_rt", "rtmutex.owner" },
	};
	/* Until 6.14 a cgroup's path came before the last argument. */
	int nr_arguments = count_arguments(btf, "btf_trace_mmap_lock_acquire_returned");

	holders->mmap_success_at = nr_arguments == 3 || nr_arguments == 4 ? nr_arguments - 1 : 0;
	/* Since 7.2. */
	holders->has_release = count_arguments(btf, "btf_trace_contended_release");
	for (size_t type = 0; type < ARRAY_SIZE(holders->owner_offsets); type++)
		holders->owner_offsets[type] = NO_OWNER_FIELD;
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
		long offset = type_member_offset(btf, owners[i].structure, owners[i].path);

		holders->owner_offsets[owners[i].type] = offset < 0 ? NO_OWNER_FIELD : offset;
	}
}
