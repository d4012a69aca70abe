// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/sections.h"

#include <bpf/btf.h>
#include <linux/bpf.h>
#include <sys/param.h>

#include "base/text.h"
#include "bpf/abi/maps.h"
#include "perfdata/formats.h"
#include "profile/profile.h"

#define MAX_NAME 256

#define BUILD_ID_ROOM	   24
#define BUILD_ID_USUAL	   20
#define MISC_BUILD_ID_SIZE (1 << 15)

typedef void feature_reader(struct perf_header *header, struct bytes *bytes);

/* A 32-bit length, then a string padded to that length. */
static const char *take_string(struct bytes *bytes)
{
	struct bytes padded = bytes_take(bytes, bytes_u32(bytes));

	return bytes_string(&padded);
}

static const char *keep_name(struct perf_header *header, const char *name)
{
	return arena_strndup(&header->arena, name, strnlen(name, MAX_NAME));
}

static void read_formats(struct perf_header *header, struct bytes *bytes)
{
	bytes->is_short = !perf_formats_read(header, *bytes);
}

void perf_header_add_build_id(struct perf_header *header, struct bytes *bytes)
{
	uint16_t misc = bytes_number_at(*bytes, offsetof(struct perf_event_header, misc), 2);
	uint16_t size = bytes_number_at(*bytes, offsetof(struct perf_event_header, size), 2);
	struct bytes entry = bytes_take(bytes, size), id;
	size_t id_size = BUILD_ID_USUAL;
	struct build_id found = {};
	const char *name;

	bytes_take(&entry, sizeof(struct perf_event_header) + sizeof(uint32_t));
	id = bytes_take(&entry, BUILD_ID_ROOM);
	bytes->is_short |= entry.is_short;
	/* If perf found a vmlinux, the kernel's entry has that file's name. */
	name = bytes_string(&entry);
	if (!id.left)
		return;
	if (misc & MISC_BUILD_ID_SIZE)
		id_size = MIN(id.at[BUILD_ID_USUAL], BUILD_ID_USUAL);
	build_id_from_bytes(&found, id.at, id_size);
	if ((misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL)
		*map_at(&header->user_build_ids, name, strlen(name)) =
			arena_strdup(&header->arena, found.text);
	else if (!strcmp(name, "[kernel.kallsyms]") || strstr(name, "vmlinux"))
		header->build_id = found;
}

static void read_build_ids(struct perf_header *header, struct bytes *bytes)
{
	while (bytes->left && !bytes->is_short)
		perf_header_add_build_id(header, bytes);
}

static void read_host(struct perf_header *header, struct bytes *bytes)
{
	header->host = keep_name(header, take_string(bytes));
}

static void read_release(struct perf_header *header, struct bytes *bytes)
{
	header->release = keep_name(header, take_string(bytes));
}

static void read_nr_cpus(struct perf_header *header, struct bytes *bytes)
{
	header->nr_cpus = bytes_number_at(*bytes, sizeof(uint32_t), sizeof(uint32_t));
}

static void read_command_line(struct perf_header *header, struct bytes *bytes)
{
	char line[MAX_COMMAND_LINE] = "";

	for (uint32_t nr = bytes_u32(bytes);
	     nr-- && !bytes->is_short && strlen(line) + 1 < sizeof(line);)
		text_join(line, sizeof(line), " ", take_string(bytes));
	header->command_line = arena_strdup(&header->arena, line);
}

static void read_nodes(struct perf_header *header, struct bytes *bytes)
{
	for (uint32_t nr = bytes_u32(bytes), left = MAX_CPUS; nr-- && !bytes->is_short;) {
		uintptr_t node = bytes_u32(bytes);
		char *list;

		bytes_take(bytes, 2 * sizeof(uint64_t)); /* total and free memory */
		for (list = (char *)take_string(bytes); *list; list += !!*list) {
			uint64_t cpu = strtoul(list, &list, 10);
			uint64_t last = *list == '-' ? strtoul(list + 1, &list, 10) : cpu;

			for (; cpu <= last && left; cpu++, left--)
				*map_at_number(&header->nodes, cpu) = (void *)(node + 1);
		}
	}
}

/* A struct bpf_prog_info, with its pointers turned into offsets into the data that follows it. */
static void read_bpf_program(struct perf_header *header, struct bytes *bytes)
{
	uint32_t info_size = bytes_u32(bytes), data_size = bytes_u32(bytes);
	struct bpf_prog_info info = {};
	struct bytes given, data;

	bytes_u64(bytes); /* which arrays there are */
	given = bytes_take(bytes, info_size);
	data = bytes_take(bytes, data_size);
	if (given.left)
		memcpy(&info, given.at, MIN(given.left, sizeof(info)));
	for (uint64_t i = 0; i < MIN(info.nr_jited_ksyms, data.left / sizeof(uint64_t)); i++) {
		uint64_t func_info = info.func_info + info.func_info_rec_size * i;
		uint64_t type_id = func_info + offsetof(struct bpf_func_info, type_id);
		struct bpf_function function = {
			.address = bytes_number_at(data, info.jited_ksyms + 8 * i, 8),
			.size = bytes_number_at(data, info.jited_func_lens + 4 * i, 4),
			.tag = bytes_number_at(data, info.prog_tags + BPF_TAG_SIZE * i,
					       BPF_TAG_SIZE),
			.btf = info.btf_id,
		};

		if (i < info.nr_func_info)
			function.type = bytes_number_at(data, type_id, 4);
		memcpy(function.program, info.name, sizeof(function.program) - 1);
		vec_push(&header->bpf_functions, function);
	}
}

static void read_bpf_programs(struct perf_header *header, struct bytes *bytes)
{
	for (uint32_t nr = bytes_u32(bytes); nr-- && !bytes->is_short;)
		read_bpf_program(header, bytes);
}

static void read_bpf_types(struct perf_header *header, struct bytes *bytes)
{
	for (uint32_t nr = bytes_u32(bytes); nr-- && !bytes->is_short;) {
		uint32_t id = bytes_u32(bytes);
		struct bytes types = bytes_take(bytes, bytes_u32(bytes)), *kept;

		if (!types.left)
			continue;
		kept = arena_alloc(&header->arena, sizeof(*kept) + types.left);
		*kept = (struct bytes){ .at = memcpy(kept + 1, types.at, types.left),
					.left = types.left };
		*map_at_number(&header->bpf_types, id) = kept;
	}
}

static void read_clock(struct perf_header *header, struct bytes *bytes)
{
	uint64_t wall;

	bytes_take(bytes, 2 * sizeof(uint32_t)); /* a version, and which clock */
	wall = bytes_u64(bytes);
	header->to_wall_clock = wall - bytes_u64(bytes);
}

/* Indexed by perf's HEADER_ constants. */
static feature_reader *const readers[] = {
	[1] = read_formats,	  /* TRACING_DATA */
	[2] = read_build_ids,	  /* BUILD_ID */
	[3] = read_host,	  /* HOSTNAME */
	[4] = read_release,	  /* OSRELEASE */
	[7] = read_nr_cpus,	  /* NRCPUS */
	[11] = read_command_line, /* CMDLINE */
	[14] = read_nodes,	  /* NUMA_TOPOLOGY */
	[25] = read_bpf_programs, /* BPF_PROG_INFO */
	[26] = read_bpf_types,	  /* BPF_BTF */
	[29] = read_clock,	  /* CLOCK_DATA */
};

bool perf_feature_is_read(uint64_t feature)
{
	return feature < ARRAY_SIZE(readers) && readers[feature];
}

bool perf_header_add_feature(struct perf_header *header, uint64_t feature, struct bytes bytes)
{
	if (perf_feature_is_read(feature))
		readers[feature](header, &bytes);
	return !bytes.is_short;
}

const char *bpf_function_name(struct perf_header *header, const struct bpf_function *function)
{
	const struct bytes *types = map_get_number(&header->bpf_types, function->btf);
	struct btf *btf = types && function->type ? btf__new(types->at, types->left) : NULL;
	const struct btf_type *type = btf ? btf__type_by_id(btf, function->type) : NULL;
	const char *name = type ? btf__name_by_offset(btf, type->name_off) : NULL;

	if (!name)
		name = function->program;
	name = arena_printf(&header->arena, "bpf_prog_%016llx%s%.*s",
			    (unsigned long long)__builtin_bswap64(function->tag), *name ? "_" : "",
			    MAX_NAME, name);
	btf__free(btf);
	return name;
}
