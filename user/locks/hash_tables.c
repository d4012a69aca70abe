// SPDX-License-Identifier: BSD-2-Clause
#include "locks/hash_tables.h"

#include "base/pattern.h"
#include "base/text.h"
#include "symbols/kernel/roles.h"

#define MAX_NAMESPACES 65536
#define UNIX_HASH_SIZE 512

#define TCP_TABLES "net.ipv4.tcp_death_row.hashinfo"
#define UDP_TABLES "net.ipv4.udp_table"

/* Hash tables reached from a network namespace. Most namespaces share the same tables. */
static const struct net_table {
	const char *name;
	const char *owner;   /* pointer to the struct with the members below; NULL for struct net */
	const char *buckets; /* the pointer to the array */
	const char *size;    /* the member with the array's size or mask; may be NULL */
	uint32_t more;	     /* added to the value of @size to give the number of buckets */
} net_tables[] = {
	/* clang-format off */
	{ "inet_hashinfo.ehash_locks[]", TCP_TABLES, "inet_hashinfo.ehash_locks", "inet_hashinfo.ehash_locks_mask", 1 },
	{ "inet_hashinfo.bhash[]", TCP_TABLES, "inet_hashinfo.bhash", "inet_hashinfo.bhash_size", 0 },
	{ "inet_hashinfo.bhash2[]", TCP_TABLES, "inet_hashinfo.bhash2", "inet_hashinfo.bhash_size", 0 },
	{ "inet_hashinfo.lhash2[]", TCP_TABLES, "inet_hashinfo.lhash2", "inet_hashinfo.lhash2_mask", 1 },
	{ "udp_table.hash[]", UDP_TABLES, "udp_table.hash", "udp_table.mask", 1 },
	{ "udp_table.hash2[]", UDP_TABLES, "udp_table.hash2", "udp_table.mask", 1 },
	{ "udp_table.hash4[]", UDP_TABLES, "udp_table.hash4", "udp_table.mask", 1 },
	{ "unix_table.locks[]", NULL, "net.unx.table.locks", NULL, UNIX_HASH_SIZE },
	/* clang-format on */
};

/*
 * Tables that are recognized by their variable's name, or by the @functions that lock a bucket.
 * List a function only if every other lock of the same type that it takes directly either gets a
 * name some other way, or cannot be at the offset of a bucket's lock.
 */
static const struct global_table {
	const char *name, *bucket, *lock;
	const char *const *functions; /* may be NULL */
} global_tables[] = {
	{ "futex_hash_bucket", "futex_hash_bucket", "lock", ANY_OF("futex_*", "do_futex") },
	{ "timer_hash_bucket", "timer_hash_bucket", "lock",
	  ANY_OF("posix_timer_add*", "do_timer_create", "posix_timer_unhash_and_free") },
	{ "bpf_htab.buckets[]", "bucket", "raw_lock",
	  ANY_OF("htab_lock_bucket", "htab_*map_*_elem*", "htab_lru_map_delete_node") },
	{ "folio_wait_table[]", "wait_queue_head", "lock",
	  ANY_OF("folio_wake_bit", "folio_wait_bit_common") },
	{ "hugetlb_fault_mutex_table[]", "mutex", "",
	  ANY_OF("hugetlb_fault", "hugetlbfs_fallocate") },
	{ "kernfs_locks[]", "mutex", "",
	  ANY_OF("kernfs_open_file_mutex_lock", "kernfs_node_lock", "kernfs_fop_open",
		 "kernfs_fop_release", "kernfs_unlink_open_file") },
	{ .name = "bit_wait_table[]", .bucket = "wait_queue_head" },
	{ .name = "nf_conntrack_locks[]", .bucket = "spinlock" },
	{ .name = "bsd_socket_locks[]", .bucket = "spinlock" },
	{ .name = "unix_table_locks[]", .bucket = "spinlock" },
};

struct array {
	uint64_t start, size;
	size_t table; /* in net_tables */
};

struct lock_tables {
	struct memory_view *view;
	struct type bucket_types[ARRAY_SIZE(net_tables)];
	vec(struct array) arrays;
	bool expired;
};

struct lock_tables *lock_tables_new(struct memory_view *view)
{
	struct lock_tables *tables = xcalloc(1, sizeof(*tables));

	*tables = (struct lock_tables){ .view = view, .expired = true };
	for (size_t i = 0; i < ARRAY_SIZE(net_tables); i++)
		tables->bucket_types[i] =
			type_pointee(view_member_type(view, net_tables[i].buckets));
	return tables;
}

void lock_tables_free(struct lock_tables *tables)
{
	if (tables)
		vec_free(&tables->arrays);
	free(tables);
}

void lock_tables_expire(struct lock_tables *tables)
{
	tables->expired = true;
}

static void add_arrays(struct lock_tables *tables, struct map *seen, uint64_t net)
{
	struct memory_view *view = tables->view;

	for (size_t i = 0; i < ARRAY_SIZE(net_tables); i++) {
		const struct net_table *table = &net_tables[i];
		uint64_t owner = table->owner ? view_read(view, net, table->owner) : net;
		void **is_seen = map_at_pair(seen, owner, i);
		uint64_t start, size;
		uint32_t nr;

		if (*is_seen || !tables->bucket_types[i].id)
			continue;
		*is_seen = tables;
		start = view_read(view, owner, table->buckets);
		nr = table->size ? view_read(view, owner, table->size) : 0;
		nr += table->more;
		size = (uint64_t)nr * type_size(tables->bucket_types[i]);
		if (start)
			vec_push(&tables->arrays,
				 (struct array){ .start = start, .size = size, .table = i });
	}
}

static void find_arrays(struct lock_tables *tables)
{
	struct memory_view *view = tables->view;
	uint64_t first = view_read(view, view_read(view, view->task, "task_struct.nsproxy"),
				   "nsproxy.net_ns");
	uint64_t net = first;
	struct map seen = {};

	tables->expired = false;
	tables->arrays.nr = 0;
	for (int i = 0; net && i < MAX_NAMESPACES && (!i || net != first); i++) {
		/* Skip the list head: it is not a struct net, so no device points back to it. */
		if (view_read(view, view_read(view, net, "net.loopback_dev"),
			      "net_device.nd_net.net") == net)
			add_arrays(tables, &seen, net);
		net = view_next(view, net, "net.list");
	}
	map_free(&seen);
}

static struct known_object bucket_in(uint64_t start, struct type type, const char *name,
				     uint64_t address)
{
	return (struct known_object){ .address = address - (address - start) % type_size(type),
				      .type = type,
				      .name = name };
}

bool lock_tables_find(struct lock_tables *tables, uint64_t address, struct known_object *bucket)
{
	if (tables->expired)
		find_arrays(tables);
	vec_for_each(array, &tables->arrays) {
		if (address - array->start < array->size) {
			*bucket = bucket_in(array->start, tables->bucket_types[array->table],
					    net_tables[array->table].name, address);
			return true;
		}
	}
	return false;
}

bool lock_tables_find_in(struct lock_tables *tables, const struct symbol *variable,
			 uint64_t address, struct known_object *bucket)
{
	for (size_t i = 0; i < ARRAY_SIZE(global_tables); i++) {
		const struct global_table *table = &global_tables[i];
		struct type type;

		if (!starts_with(table->name, variable->name) ||
		    strcmp(table->name + strlen(variable->name), "[]") != 0)
			continue;
		type = view_type(tables->view, table->bucket);
		if (type_size(type) <= 0)
			return false;
		*bucket = bucket_in(variable->address, type, table->name, address);
		return true;
	}
	return false;
}

bool lock_tables_find_by_caller(struct lock_tables *tables, const struct stack *stack,
				uint64_t address, struct known_object *bucket)
{
	for (size_t i = 0; i < ARRAY_SIZE(global_tables); i++) {
		const struct global_table *table = &global_tables[i];
		struct type type;
		long offset, size;

		if (!table->functions || !takes_lock_in(stack, table->functions))
			continue;
		type = view_type(tables->view, table->bucket);
		offset = type_member(type, table->lock, NULL);
		size = type_size(type);
		/* Buckets whose size is a power of 2 are aligned to it. */
		if (offset < 0 || size <= 0 || (!(size & (size - 1)) && (address - offset) % size))
			continue;
		*bucket = (struct known_object){ .address = address - offset,
						 .type = type,
						 .name = table->name };
		return true;
	}
	return false;
}

struct type lock_tables_named(struct lock_tables *tables, const char *name, const char **rest)
{
	for (size_t i = 0; i < ARRAY_SIZE(net_tables); i++) {
		*rest = name + strnlen(name, strlen(net_tables[i].name));
		if (starts_with(name, net_tables[i].name))
			return tables->bucket_types[i];
	}
	for (size_t i = 0; i < ARRAY_SIZE(global_tables); i++) {
		*rest = name + strnlen(name, strlen(global_tables[i].name));
		if (starts_with(name, global_tables[i].name))
			return view_type(tables->view, global_tables[i].bucket);
	}
	return (struct type){};
}
