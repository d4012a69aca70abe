// SPDX-License-Identifier: BSD-2-Clause
#include "locks/known_objects.h"

#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define PERCPU_REACH	 (1 << 20) /* the static per-CPU data is smaller */
#define MAX_ZONES	 4096
#define MAX_SUPER_BLOCKS 65536

struct landmarks {
	struct memory_view *view;
	const struct slabs *slabs;
	const struct symtab *table;

	vec(uint64_t) run_queues; /* by CPU */
	long run_queue_offset;	  /* in the per-CPU area, or -1 */
	uint64_t run_queue_symbol;
	struct type percpu_section;

	struct landmark_list {
		struct landmark *items;
		size_t nr, room;
	} nodes, zones, file_systems;
	uint64_t nr_pages;
	bool expired;
	struct map instances;
};

/* What a file system's s_fs_info points to. */
static const char *const file_system_structures[][2] = {
	{ "ext2", "ext4_sb_info" },    { "ext3", "ext4_sb_info" },   { "ext4", "ext4_sb_info" },
	{ "xfs", "xfs_mount" },	       { "btrfs", "btrfs_fs_info" }, { "tmpfs", "shmem_sb_info" },
	{ "rootfs", "shmem_sb_info" },
};

/* Each text is kept once, as file systems are listed again and again in a long run. */
static __printf(2, 3) const
	char *instance_text(struct landmarks *landmarks, const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return map_intern_string(&landmarks->instances, text);
}

static void add(struct landmarks *landmarks, struct landmark_list *list, uint64_t address,
		const char *structure, const char *instance)
{
	struct type type = view_type(landmarks->view, structure);

	if (address && type.id)
		vec_push(list, (struct landmark){ address, type, structure, instance });
}

static const struct landmark *find_in(const struct landmark_list *list, uint64_t address)
{
	vec_for_each(landmark, list)
		if (address - landmark->address < (uint64_t)type_size(landmark->type))
			return landmark;
	return NULL;
}

static void find_run_queues(struct landmarks *landmarks)
{
	struct memory_view *view = landmarks->view;
	uint64_t queue =
		view_read(view, view_read(view, view->task, "task_struct.se.cfs_rq"), "cfs_rq.rq");
	uint64_t its_area = view->percpu(view->context, view_read(view, queue, "rq.cpu"));
	const struct symbol *symbol = symtab_named(landmarks->table, "runqueues", NULL);

	for (unsigned int cpu = 0; queue && cpu < view->nr_cpus; cpu++)
		vec_push(&landmarks->run_queues,
			 queue - its_area + view->percpu(view->context, cpu));
	landmarks->percpu_section = type_percpu_section(view->btf);
	landmarks->run_queue_offset = type_percpu_offset(view->btf, "runqueues");
	landmarks->run_queue_symbol = symbol ? symbol->address : 0;
}

static uint64_t any_node(struct landmarks *landmarks)
{
	struct memory_view *view = landmarks->view;
	const struct symbol *symbol = symtab_named(landmarks->table, "node_data", NULL);
	long subsys = type_enum_value(view->btf, "cgroup_subsys_id", "memory_cgrp_id");
	uint64_t set = view_read(view, view->task, "task_struct.cgroups"), group, parent;

	if (symbol)
		return view->peek(view->context, symbol->address);
	symbol = symtab_named(landmarks->table, "contig_page_data", NULL);
	if (symbol || subsys < 0)
		return symbol ? symbol->address : 0;
	/* A memory cgroup starts with its cgroup_subsys_state. The root has used the first node. */
	group = view_read(view, set + subsys * sizeof(void *), "css_set.subsys");
	while ((parent = view_read(view, group, "cgroup_subsys_state.parent")))
		group = parent;
	return view_read(view, view_read(view, group, "mem_cgroup.nodeinfo"),
			 "mem_cgroup_per_node.lruvec.pgdat");
}

/* Each node lists all zones, in the order in which it would use them. */
static void find_zones(struct landmarks *landmarks)
{
	struct memory_view *view = landmarks->view;
	uint64_t first = any_node(landmarks), step = type_size(view_type(view, "zoneref"));

	for (uint64_t i = 0; first && i < MAX_ZONES; i++) {
		uint64_t zone = view_read(view, first + i * step,
					  "pglist_data.node_zonelists[]._zonerefs[].zone");
		uint64_t node = view_read(view, zone, "zone.zone_pgdat");
		int number = (int)view_read(view, node, "pglist_data.node_id");
		char name[16];

		if (!zone)
			break;
		view_string(view, view_read(view, zone, "zone.name"), name, sizeof(name));
		add(landmarks, &landmarks->zones, zone, "zone",
		    instance_text(landmarks, "node %d, zone %s", number, name));
		if (!find_in(&landmarks->nodes, node))
			add(landmarks, &landmarks->nodes, node, "pglist_data",
			    instance_text(landmarks, "node %d", number));
		landmarks->nr_pages = MAX(landmarks->nr_pages,
					  view_read(view, zone, "zone.zone_start_pfn") +
						  view_read(view, zone, "zone.spanned_pages"));
	}
}

static void add_file_system(struct landmarks *landmarks, uint64_t super)
{
	struct landmark_list *list = &landmarks->file_systems;
	struct memory_view *view = landmarks->view;
	uint64_t info = view_read(view, super, "super_block.s_fs_info");
	uint64_t type = view_read(view, super, "super_block.s_type");
	uint32_t device = view_read(view, super, "super_block.s_dev");
	const char *instance;
	char name[32];

	view_string(view, view_read(view, type, "file_system_type.name"), name, sizeof(name));
	instance = instance_text(landmarks, "%s on %u:%u", name, device_major(device),
				 device_minor(device));
	add(landmarks, list, super, "super_block", instance);
	/* All mounts of sysfs, or of one cgroup hierarchy, share a tree. */
	if (view_read(view, info, "kernfs_super_info.sb") == super &&
	    (!strcmp(name, "sysfs") || starts_with(name, "cgroup") || !strcmp(name, "resctrl")))
		add(landmarks, list, view_read(view, info, "kernfs_super_info.root"), "kernfs_root",
		    strcmp(name, "cgroup") ? instance_text(landmarks, "%s", name) : instance);
	for (size_t i = 0; i < ARRAY_SIZE(file_system_structures); i++) {
		const char *structure = file_system_structures[i][1];

		if (strcmp(name, file_system_structures[i][0]) != 0)
			continue;
		add(landmarks, list, info, structure, instance);
		if (!strcmp(structure, "ext4_sb_info"))
			add(landmarks, list, view_read(view, info, "ext4_sb_info.s_journal"),
			    "journal_s", instance);
	}
}

static void find_file_systems(struct landmarks *landmarks)
{
	struct memory_view *view = landmarks->view;
	uint64_t root = view_read(view, view_read(view, view->task, "task_struct.fs"),
				  "fs_struct.root.dentry");
	uint64_t first = view_read(view, root, "dentry.d_sb"), super = first;

	landmarks->expired = false;
	landmarks->file_systems.nr = 0;
	for (int i = 0; super && i < MAX_SUPER_BLOCKS && (!i || super != first); i++) {
		/* The list's head lies in no cache. */
		if (slabs_cache_of(landmarks->slabs, super))
			add_file_system(landmarks, super);
		super = view_next(view, super, "super_block.s_list");
	}
}

struct landmarks *landmarks_new(struct memory_view *view, const struct slabs *slabs,
				const struct symtab *table)
{
	struct landmarks *landmarks = xcalloc(1, sizeof(*landmarks));

	*landmarks =
		(struct landmarks){ .view = view, .slabs = slabs, .table = table, .expired = true };
	find_run_queues(landmarks);
	find_zones(landmarks);
	return landmarks;
}

void landmarks_free(struct landmarks *landmarks)
{
	if (!landmarks)
		return;
	vec_free(&landmarks->run_queues);
	vec_free(&landmarks->nodes);
	vec_free(&landmarks->zones);
	vec_free(&landmarks->file_systems);
	map_free(&landmarks->instances);
	free(landmarks);
}

void landmarks_expire(struct landmarks *landmarks)
{
	landmarks->expired = true;
}

/* The CPU whose area starts last before @address, and how far from its run queue @address lies. */
static int nearest_cpu(const struct landmarks *landmarks, uint64_t address, int64_t *distance)
{
	int cpu = -1;

	*distance = PERCPU_REACH;
	vec_for_each(queue, &landmarks->run_queues) {
		int64_t from_queue = (int64_t)(address - *queue);

		if (from_queue >= -MAX(landmarks->run_queue_offset, 0) && from_queue < *distance) {
			*distance = from_queue;
			cpu = (int)(queue - landmarks->run_queues.items);
		}
	}
	return cpu;
}

bool landmarks_percpu(struct landmarks *landmarks, uint64_t address, uint64_t *link,
		      const char **instance)
{
	int64_t distance;
	int cpu = nearest_cpu(landmarks, address, &distance);

	if (cpu < 0)
		return false;
	*link = landmarks->run_queue_symbol ? landmarks->run_queue_symbol + distance : 0;
	*instance = instance_text(landmarks, "cpu %d", cpu);
	return true;
}

static bool find_percpu(struct landmarks *landmarks, uint64_t address, struct landmark *found)
{
	struct percpu_variable variable = { "runqueues", view_type(landmarks->view, "rq"), 0 };
	long base = landmarks->run_queue_offset;
	int64_t distance;
	int cpu = nearest_cpu(landmarks, address, &distance);

	if (cpu < 0 ||
	    (base >= 0 && !type_percpu_at(landmarks->percpu_section, base + distance, &variable)))
		return false;
	*found = (struct landmark){ address - distance - MAX(base, 0) + variable.offset,
				    variable.type, variable.name,
				    instance_text(landmarks, "cpu %d", cpu) };
	return true;
}

/* A memory cgroup has an LRU list for each node, which points back to that. */
static bool find_lru(struct landmarks *landmarks, uint64_t address, struct landmark *found)
{
	struct memory_view *view = landmarks->view;
	uint64_t lruvec = address - view_offset(view, "lruvec.lru_lock");
	uint64_t pointer = view_read(view, lruvec, "lruvec.pgdat");
	const struct landmark *node = find_in(&landmarks->nodes, pointer);

	if (!node || node->address != pointer)
		return false;
	*found = (struct landmark){ lruvec, view_type(view, "lruvec"), "lruvec", node->instance };
	return true;
}

/* A transmit queue points to its device, and that to the array of them. */
static bool find_tx_queue(struct landmarks *landmarks, uint64_t address, struct landmark *found)
{
	struct memory_view *view = landmarks->view;
	struct type type = view_type(view, "netdev_queue");
	uint64_t queue = address - view_offset(view, "netdev_queue._xmit_lock");
	uint64_t device = view_read(view, queue, "netdev_queue.dev");
	uint64_t first = view_read(view, device, "net_device._tx"), size = type_size(type);
	char name[IFNAMSIZ];

	if (!first || (queue - first) % size ||
	    (queue - first) / size >= (uint32_t)view_read(view, device, "net_device.num_tx_queues"))
		return false;
	view_string(view, device + view_offset(view, "net_device.name"), name, sizeof(name));
	*found = (struct landmark){ queue, type, "netdev_queue",
				    instance_text(landmarks, "%s, queue %u", name,
						  (unsigned int)((queue - first) / size)) };
	return true;
}

/* A page table's lock lies in its struct page, which has had a type of its own since 6.6. */
static bool find_page_table(struct landmarks *landmarks, uint64_t address, struct landmark *found)
{
	const struct page_layout *layout = slabs_layout(landmarks->slabs);
	const char *structure = view_type(landmarks->view, "ptdesc").id ? "ptdesc" : "page";

	if (!slabs_is_page(landmarks->slabs, address, landmarks->nr_pages))
		return false;
	*found = (struct landmark){ address - address % layout->size,
				    view_type(landmarks->view, structure), structure, NULL };
	return true;
}

bool landmarks_find(struct landmarks *landmarks, uint64_t address, struct landmark *found)
{
	const struct landmark *listed = find_in(&landmarks->zones, address);

	if (!listed &&
	    (find_percpu(landmarks, address, found) || find_lru(landmarks, address, found) ||
	     find_page_table(landmarks, address, found) ||
	     find_tx_queue(landmarks, address, found)))
		return true;
	if (!listed && landmarks->expired)
		find_file_systems(landmarks);
	listed = listed ?: find_in(&landmarks->nodes, address);
	listed = listed ?: find_in(&landmarks->file_systems, address);
	if (listed)
		*found = *listed;
	return listed;
}
