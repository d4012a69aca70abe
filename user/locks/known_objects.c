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

/* Distinguishes a super block from a later one that reuses its address. */
struct super_identity {
	uint64_t next, device, info, root; /* the kernel sets the root last when mounting */
};

struct known_objects {
	struct memory_view *view;
	const struct slabs *slabs;
	const struct symtab *table;

	vec(uint64_t) run_queues; /* by CPU */
	long run_queue_offset;	  /* in the per-CPU area, or -1 */
	uint64_t run_queue_symbol;
	struct type percpu_section;

	struct object_list {
		struct known_object *items;
		size_t nr, room;
	} nodes, zones, file_systems;
	uint64_t nr_pages;
	bool expired;
	uint64_t newest_super;
	struct super_identity newest_identity;
	struct map instances;
};

/* What a file system's s_fs_info points to. */
static const char *const file_system_structures[][2] = {
	{ "ext2", "ext4_sb_info" },    { "ext3", "ext4_sb_info" },   { "ext4", "ext4_sb_info" },
	{ "xfs", "xfs_mount" },	       { "btrfs", "btrfs_fs_info" }, { "tmpfs", "shmem_sb_info" },
	{ "rootfs", "shmem_sb_info" },
};

/* Interns the string, because a long run lists the file systems many times. */
__attribute__((format(printf, 2, 3))) static const char *
instance_text(struct known_objects *objects, const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return map_intern_string(&objects->instances, text);
}

static void add(struct known_objects *objects, struct object_list *list, uint64_t address,
		const char *structure, const char *instance)
{
	struct type type = view_type(objects->view, structure);

	if (address && type.id)
		vec_push(list, (struct known_object){ .address = address,
						      .type = type,
						      .name = structure,
						      .instance = instance });
}

static const struct known_object *find_in(const struct object_list *list, uint64_t address)
{
	vec_for_each(known, list)
		if (address - known->address < (uint64_t)type_size(known->type))
			return known;
	return NULL;
}

static void find_run_queues(struct known_objects *objects)
{
	struct memory_view *view = objects->view;
	uint64_t queue =
		view_read(view, view_read(view, view->task, "task_struct.se.cfs_rq"), "cfs_rq.rq");
	uint64_t its_area = view->percpu(view->context, view_read(view, queue, "rq.cpu"));
	const struct symbol *symbol = symtab_named(objects->table, "runqueues", NULL);

	for (unsigned int cpu = 0; queue && cpu < view->nr_cpus; cpu++)
		vec_push(&objects->run_queues, queue - its_area + view->percpu(view->context, cpu));
	objects->percpu_section = type_percpu_section(view->btf);
	objects->run_queue_offset = type_percpu_offset(view->btf, "runqueues");
	objects->run_queue_symbol = symbol ? symbol->address : 0;
}

static uint64_t any_node(struct known_objects *objects)
{
	struct memory_view *view = objects->view;
	const struct symbol *symbol = symtab_named(objects->table, "node_data", NULL);
	long subsys = type_enum_value(view->btf, "cgroup_subsys_id", "memory_cgrp_id");
	uint64_t set = view_read(view, view->task, "task_struct.cgroups"), group, parent;

	if (symbol)
		return view->peek(view->context, symbol->address);
	symbol = symtab_named(objects->table, "contig_page_data", NULL);
	if (symbol)
		return symbol->address;
	if (subsys < 0)
		return 0;
	/*
	 * struct mem_cgroup starts with its cgroup_subsys_state. Use the root cgroup: it has used
	 * the first node, so that lruvec's pgdat is set.
	 */
	group = view_read(view, set + subsys * sizeof(void *), "css_set.subsys");
	while ((parent = view_read(view, group, "cgroup_subsys_state.parent")))
		group = parent;
	return view_read(view, view_read(view, group, "mem_cgroup.nodeinfo"),
			 "mem_cgroup_per_node.lruvec.pgdat");
}

/* Any node's zonelist has the zones of all nodes, in fallback order. */
static void find_zones(struct known_objects *objects)
{
	struct memory_view *view = objects->view;
	uint64_t first = any_node(objects), step = type_size(view_type(view, "zoneref"));

	for (uint64_t i = 0; first && i < MAX_ZONES; i++) {
		uint64_t zone = view_read(view, first + i * step,
					  "pglist_data.node_zonelists[]._zonerefs[].zone");
		uint64_t node = view_read(view, zone, "zone.zone_pgdat");
		int number = (int)view_read(view, node, "pglist_data.node_id");
		uint64_t end_pfn;
		char name[16];

		if (!zone)
			break;
		view_string(view, view_read(view, zone, "zone.name"), name, sizeof(name));
		add(objects, &objects->zones, zone, "zone",
		    instance_text(objects, "node %d, zone %s", number, name));
		if (!find_in(&objects->nodes, node))
			add(objects, &objects->nodes, node, "pglist_data",
			    instance_text(objects, "node %d", number));
		end_pfn = view_read(view, zone, "zone.zone_start_pfn") +
			  view_read(view, zone, "zone.spanned_pages");
		objects->nr_pages = MAX(objects->nr_pages, end_pfn);
	}
}

static void add_file_system(struct known_objects *objects, uint64_t super)
{
	struct object_list *list = &objects->file_systems;
	struct memory_view *view = objects->view;
	uint64_t info = view_read(view, super, "super_block.s_fs_info");
	uint64_t type = view_read(view, super, "super_block.s_type");
	uint32_t device = view_read(view, super, "super_block.s_dev");
	const char *instance;
	char name[32];

	view_string(view, view_read(view, type, "file_system_type.name"), name, sizeof(name));
	instance = instance_text(objects, "%s on %u:%u", name, device_major(device),
				 device_minor(device));
	add(objects, list, super, "super_block", instance);
	/* All mounts of sysfs, or of one cgroup hierarchy, share a kernfs_root. */
	if (view_read(view, info, "kernfs_super_info.sb") == super &&
	    (!strcmp(name, "sysfs") || starts_with(name, "cgroup") || !strcmp(name, "resctrl")))
		add(objects, list, view_read(view, info, "kernfs_super_info.root"), "kernfs_root",
		    strcmp(name, "cgroup") ? instance_text(objects, "%s", name) : instance);
	for (size_t i = 0; i < ARRAY_SIZE(file_system_structures); i++) {
		const char *structure = file_system_structures[i][1];

		if (strcmp(name, file_system_structures[i][0]) != 0)
			continue;
		add(objects, list, info, structure, instance);
		if (!strcmp(structure, "ext4_sb_info"))
			add(objects, list, view_read(view, info, "ext4_sb_info.s_journal"),
			    "journal_s", instance);
	}
}

static struct super_identity identify_super(struct memory_view *view, uint64_t super)
{
	return (struct super_identity){ .next = view_next(view, super, "super_block.s_list"),
					.device = view_read(view, super, "super_block.s_dev"),
					.info = view_read(view, super, "super_block.s_fs_info"),
					.root = view_read(view, super, "super_block.s_root") };
}

/* A host may have thousands of super blocks. New ones are appended, so check only the last. */
static bool has_new_file_system(struct known_objects *objects)
{
	struct super_identity now = identify_super(objects->view, objects->newest_super);

	return !objects->newest_super || memcmp(&now, &objects->newest_identity, sizeof(now)) != 0;
}

static void find_file_systems(struct known_objects *objects)
{
	struct memory_view *view = objects->view;
	uint64_t root = view_read(view, view_read(view, view->task, "task_struct.fs"),
				  "fs_struct.root.dentry");
	uint64_t first = view_read(view, root, "dentry.d_sb"), super = first;
	uint64_t previous = 0;

	objects->expired = false;
	objects->file_systems.nr = 0;
	objects->newest_super = 0;
	for (int i = 0; super && i < MAX_SUPER_BLOCKS && (!i || super != first); i++) {
		/* The list head is not a slab object. */
		if (slabs_cache_of(objects->slabs, super)) {
			add_file_system(objects, super);
		} else {
			objects->newest_super = previous;
			objects->newest_identity = identify_super(view, previous);
			/* Keep the link that this walk followed, so that a later append is noticed. */
			objects->newest_identity.next = super;
		}
		previous = super;
		super = view_next(view, super, "super_block.s_list");
	}
}

struct known_objects *known_objects_new(struct memory_view *view, const struct slabs *slabs,
					const struct symtab *table)
{
	struct known_objects *objects = xcalloc(1, sizeof(*objects));

	*objects = (struct known_objects){
		.view = view, .slabs = slabs, .table = table, .expired = true
	};
	find_run_queues(objects);
	find_zones(objects);
	return objects;
}

void known_objects_free(struct known_objects *objects)
{
	if (!objects)
		return;
	vec_free(&objects->run_queues);
	vec_free(&objects->nodes);
	vec_free(&objects->zones);
	vec_free(&objects->file_systems);
	map_free(&objects->instances);
	free(objects);
}

void known_objects_expire(struct known_objects *objects)
{
	objects->expired = true;
}

/*
 * Returns the CPU whose per-CPU area starts closest below @address, or -1. @distance is the offset
 * of @address from that CPU's run queue.
 */
static int nearest_cpu(const struct known_objects *objects, uint64_t address, int64_t *distance)
{
	int cpu = -1;

	*distance = PERCPU_REACH;
	vec_for_each(queue, &objects->run_queues) {
		int64_t from_queue = (int64_t)(address - *queue);

		if (from_queue >= -MAX(objects->run_queue_offset, 0) && from_queue < *distance) {
			*distance = from_queue;
			cpu = (int)(queue - objects->run_queues.items);
		}
	}
	return cpu;
}

bool known_objects_percpu(struct known_objects *objects, uint64_t address, uint64_t *link,
			  const char **instance)
{
	int64_t distance;
	int cpu = nearest_cpu(objects, address, &distance);

	if (cpu < 0)
		return false;
	*link = objects->run_queue_symbol ? objects->run_queue_symbol + distance : 0;
	*instance = instance_text(objects, "cpu %d", cpu);
	return true;
}

static bool find_percpu(struct known_objects *objects, uint64_t address, struct known_object *found)
{
	struct percpu_variable variable = { .name = "runqueues",
					    .type = view_type(objects->view, "rq") };
	long base = objects->run_queue_offset;
	uint64_t area;
	int64_t distance;
	int cpu = nearest_cpu(objects, address, &distance);

	if (cpu < 0)
		return false;
	if (base >= 0 && !type_percpu_at(objects->percpu_section, base + distance, &variable))
		return false;
	area = address - distance - MAX(base, 0);
	*found = (struct known_object){ .address = area + variable.offset,
					.type = variable.type,
					.name = variable.name,
					.instance = instance_text(objects, "cpu %d", cpu) };
	return true;
}

/* A memory cgroup has an lruvec for each node, which points back to the node's pglist_data. */
static bool find_lru(struct known_objects *objects, uint64_t address, struct known_object *found)
{
	struct memory_view *view = objects->view;
	uint64_t lruvec = address - view_offset(view, "lruvec.lru_lock");
	uint64_t pointer = view_read(view, lruvec, "lruvec.pgdat");
	const struct known_object *node = find_in(&objects->nodes, pointer);

	if (!node || node->address != pointer)
		return false;
	*found = (struct known_object){ .address = lruvec,
					.type = view_type(view, "lruvec"),
					.name = "lruvec",
					.instance = node->instance };
	return true;
}

/* A transmit queue points to its device, which points back to the array of queues. */
static bool find_tx_queue(struct known_objects *objects, uint64_t address,
			  struct known_object *found)
{
	struct memory_view *view = objects->view;
	struct type type = view_type(view, "netdev_queue");
	uint64_t queue = address - view_offset(view, "netdev_queue._xmit_lock");
	uint64_t device = view_read(view, queue, "netdev_queue.dev");
	uint64_t first = view_read(view, device, "net_device._tx"), size = type_size(type);
	const char *instance;
	char name[IFNAMSIZ];
	uint64_t index;

	if (!first || (queue - first) % size)
		return false;
	index = (queue - first) / size;
	if (index >= (uint32_t)view_read(view, device, "net_device.num_tx_queues"))
		return false;
	view_string(view, device + view_offset(view, "net_device.name"), name, sizeof(name));
	instance = instance_text(objects, "%s, queue %u", name, (unsigned int)index);
	*found = (struct known_object){
		.address = queue, .type = type, .name = "netdev_queue", .instance = instance
	};
	return true;
}

/* A page table's lock is in its struct page, which struct ptdesc overlays since 6.6. */
static bool find_page_table(struct known_objects *objects, uint64_t address,
			    struct known_object *found)
{
	const struct page_layout *layout = slabs_layout(objects->slabs);
	const char *structure = view_type(objects->view, "ptdesc").id ? "ptdesc" : "page";

	if (!slabs_is_page(objects->slabs, address, objects->nr_pages))
		return false;
	*found = (struct known_object){ .address = address - address % layout->size,
					.type = view_type(objects->view, structure),
					.name = structure };
	return true;
}

bool known_objects_find(struct known_objects *objects, uint64_t address, struct known_object *found)
{
	const struct known_object *listed = find_in(&objects->zones, address);

	if (listed) {
		*found = *listed;
		return true;
	}
	if (find_percpu(objects, address, found) || find_lru(objects, address, found) ||
	    find_page_table(objects, address, found) || find_tx_queue(objects, address, found))
		return true;
	/* Refresh on a match too, because that file system may have been unmounted since. */
	if (objects->expired &&
	    (find_in(&objects->file_systems, address) || has_new_file_system(objects)))
		find_file_systems(objects);
	listed = find_in(&objects->nodes, address);
	if (!listed)
		listed = find_in(&objects->file_systems, address);
	if (listed)
		*found = *listed;
	return listed;
}
