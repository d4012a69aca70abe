// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/keys.h"

#include "base/error.h"

int perf_keys_find(struct profile *profile, const struct perf_header *header, uint32_t wanted,
		   const char *name)
{
	enum lock_event first =
		perf_header_has(header, EVENT_BEGIN) ? EVENT_BEGIN : EVENT_CONTENDED;
	bool has_pair = perf_header_has(header, first) && perf_header_has(header, first + 1);
	uint32_t keys =
		((WAITER_KEYS | HOLDER_KEYS) & ~keys_with(KEY_IS_ATTRIBUTE)) | KEY_BIT(KEY_NODE);

	if (!has_pair && header->is_cut_short)
		return fail(
			-EINVAL,
			"%s is cut short, before any wait that can be made out. Copy or record it again",
			name);
	if (!has_pair)
		return fail(
			-EINVAL,
			"%s has no lock events, or only one of a pair. Record with perf lock record, or with -g -e lock:contention_begin -e lock:contention_end",
			name);
	profile->spin_is_upper_bound = true;
	vec_for_each(each, &header->attrs) {
		const struct perf_event_attr *attr = *each;
		uint64_t type = attr->sample_type;
		bool is_first = attr->config == header->formats[first].id;

		if (attr->context_switch)
			profile->spin_is_upper_bound = false;
		if (attr->type != PERF_TYPE_TRACEPOINT ||
		    (!is_first && attr->config != header->formats[first + 1].id))
			continue;
		if (!(type & PERF_SAMPLE_RAW) || !(type & PERF_SAMPLE_TIME))
			return fail(
				-EINVAL,
				"%s has lock events without their times or their data. Record with -R and -T",
				name);
		if (attr->freq || attr->sample_period > 1)
			profile_note(
				profile, NOTE_LIMIT,
				"the recording has only a sample of the events, so most waits cannot be paired. Record with -c 1");
		if (is_first && !(type & PERF_SAMPLE_CALLCHAIN) && (wanted & STACK_KEYS))
			profile_note(
				profile, NOTE_LIMIT,
				"the recording has no stacks. Record with -g, or group it with -t or -l");
		if (!(type & PERF_SAMPLE_TID))
			keys &= ~(KEY_BIT(KEY_PROCESS) | KEY_BIT(KEY_HOLDER_PROCESS) |
				  KEY_BIT(KEY_USER_CALLER));
		if (is_first && !(type & PERF_SAMPLE_STACK_USER) &&
		    (!(type & PERF_SAMPLE_CALLCHAIN) || attr->exclude_callchain_user))
			keys &= ~KEY_BIT(KEY_USER_CALLER);
		if (!(type & PERF_SAMPLE_CPU))
			keys &= ~(KEY_BIT(KEY_CPU) | KEY_BIT(KEY_NODE));
		if (!(type & PERF_SAMPLE_CGROUP))
			keys &= ~(KEY_BIT(KEY_CGROUP) | KEY_BIT(KEY_HOLDER_CGROUP));
	}
	if (!header->nodes.nr)
		keys &= ~KEY_BIT(KEY_NODE);
	keys &= ~CGROUP_KEYS | KEY_BIT(KEY_CGROUP) | KEY_BIT(KEY_HOLDER_CGROUP);
	profile->keys = (keys_and_derived(keys) & keys_and_origins(wanted)) | ALWAYS_KEYS;
	return 0;
}
