// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/hotspot/conditions.h"

#include "bpf/abi/managed_locks.h"
#include "runtimes/hotspot/classes.h"

#define SYNCHRONIZER "java.util.concurrent.locks.AbstractQueued*Synchronizer"

#define MAX_QUEUED	 256
#define MAX_KNOWN_FIELDS 4096

/*
 * The field @name of @class, if that has a name like @pattern. Else its size is 0. The JDK's classes
 * are never unloaded, so an answer stays right.
 */
static struct managed_field find_field(struct jvm *jvm, uint64_t class, const char *pattern,
				       const char *name)
{
	uint64_t nr_failures = jvm->memory->nr_failures;
	uintptr_t known = (uintptr_t)map_get_pair(&jvm->fields, class, (uintptr_t)name);
	char class_name[MANAGED_NAME_SIZE];

	if (!known) {
		known = 1;
		if (jvm_class_name(jvm, class, class_name) &&
		    name_is_one_of(class_name, ANY_OF(pattern)))
			known += jvm_field_offset(jvm, class, name);
		if (jvm->memory->nr_failures == nr_failures && jvm->fields.nr < MAX_KNOWN_FIELDS)
			*map_at_pair(&jvm->fields, class, (uintptr_t)name) = (void *)known;
	}
	return (struct managed_field){ .offset = known - 1,
				       .size = known > 1 ? jvm->layout.objects.owned_by.size : 0 };
}

static uint64_t follow(struct jvm *jvm, uint64_t object, struct managed_field field)
{
	return field.size ? read_reference(jvm_view(jvm), object, field) : 0;
}

/* Object is at the depth 0. */
static uint64_t ancestor_of(const struct jvm *jvm, uint64_t class, unsigned int depth)
{
	return jvm_read(jvm, class ? class + (depth - 1) * sizeof(uint64_t) : 0,
			jvm->layout.objects.class_base_class);
}

uint64_t jvm_lock_of_condition(void *jvm, const struct managed_wait *wait)
{
	if (wait->monitor || !wait->class)
		return 0;
	return follow(jvm, wait->object,
		      find_field(jvm, wait->class, SYNCHRONIZER "$ConditionObject", "this$0"));
}

void jvm_list_queued(void *vm, const struct managed_wait *lock, struct thread_addresses *threads)
{
	struct jvm *jvm = vm;
	uint64_t synchronizer = ancestor_of(jvm, lock->class, 2);
	uint64_t node =
		follow(jvm, lock->object, find_field(jvm, synchronizer, SYNCHRONIZER, "tail"));
	uint64_t class = node ? ancestor_of(jvm, read_class(jvm_view(jvm), node), 1) : 0;
	struct managed_field previous, waiter;

	if (!class)
		return;
	previous = find_field(jvm, class, SYNCHRONIZER "$Node", "prev");
	waiter = find_field(jvm, class, SYNCHRONIZER "$Node", "waiter");
	if (!waiter.size)
		waiter = find_field(jvm, class, SYNCHRONIZER "$Node", "thread");
	for (int i = 0; node && i < MAX_QUEUED; i++, node = follow(jvm, node, previous)) {
		uint64_t thread =
			jvm_read(jvm, follow(jvm, node, waiter), jvm->layout.threads.native_thread);

		if (checked_thread(jvm_view(jvm), thread))
			vec_push(threads, thread);
	}
}
