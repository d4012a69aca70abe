// SPDX-License-Identifier: BSD-2-Clause
/* Members and -L values, on a small kernel made of the types below. */
#include <bpf/btf.h>

#include "base/text.h"
#include "locks/filter_values.h"
#include "unit.h"

#define TEXT 0xffffffff81000000

static const char kallsyms[] = "ffffffff81000000 T _stext\n"
			       "ffffffff81000000 t array_map_lookup_elem\n"
			       "ffffffff81000100 t ksys_read.isra.0\n"
			       "ffffffff81000200 T _etext\n"
			       "ffffffff82000000 D tasklist_lock\n"
			       "ffffffff82000040 B _end\n";

static void add_field(struct btf *btf, const char *name, int type, int offset)
{
	assert_int_equal(btf__add_field(btf, name, type, 8 * offset, 0), 0);
}

/*
 * struct thing {
 *	long count;
 *	struct mutex { long owner; struct raw_spinlock wait_lock; } mutex;
 *	struct raw_spinlock buckets[2];
 *	union { struct raw_spinlock left, right; };
 * };
 */
static struct btf *small_types(void)
{
	struct btf *btf = btf__new_empty();
	int word = btf__add_int(btf, "long", 8, BTF_INT_SIGNED);
	int spinlock = btf__add_struct(btf, "raw_spinlock", 4);
	int array = btf__add_array(btf, word, spinlock, 2);
	int mutex = btf__add_struct(btf, "mutex", 16), either;

	add_field(btf, "owner", word, 0);
	add_field(btf, "wait_lock", spinlock, 8);
	either = btf__add_union(btf, NULL, 4);
	add_field(btf, "left", spinlock, 0);
	add_field(btf, "right", spinlock, 0);
	btf__add_struct(btf, "thing", 40);
	add_field(btf, "count", word, 0);
	add_field(btf, "mutex", mutex, 8);
	add_field(btf, "buckets", array, 24);
	add_field(btf, NULL, either, 32);
	return btf;
}

TEST(a_member_is_named_only_if_it_alone_is_a_lock_of_the_traced_type)
{
	static const struct {
		uint64_t offset;
		uint8_t type;
		const char *path;
	} cases[] = {
		{ 8, WAIT_MUTEX, ".mutex" },
		{ 16, WAIT_SPINLOCK, ".mutex.wait_lock" },
		{ 28, WAIT_SPINLOCK, ".buckets[]" },
		{ 8, WAIT_SPINLOCK, NULL },
		{ 0, WAIT_MUTEX, NULL },
		{ 26, WAIT_SPINLOCK, NULL },
		{ 32, WAIT_SPINLOCK, NULL },
		{ 40, WAIT_SPINLOCK, NULL },
	};
	struct btf *btf = small_types();
	char path[64];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(type_lock_path(type_named(btf, "thing"), cases[i].offset,
						cases[i].type, path, sizeof(path)),
				 !!cases[i].path);
		if (cases[i].path)
			assert_string_equal(path, cases[i].path);
	}
	btf__free(btf);
}

static uint64_t nothing_there(void *context, uint64_t address)
{
	return 0;
}

static uint64_t no_percpu(void *context, unsigned int cpu)
{
	return 0;
}

/* Resolves @value, and returns its range, its name, or the error message. */
static const char *resolve(const char *value)
{
	static char text[4096];
	struct btf *btf = small_types();
	struct symbols *symbols =
		symbols_new(&(struct symbol_sources){ .kallsyms = file_of_text(kallsyms) },
			    &(struct kernel_identity){ .anchor = TEXT });
	struct lock_namer *namer = lock_namer_new(&(struct memory_view){ .peek = nothing_there,
									 .percpu = no_percpu,
									 .btf = btf,
									 .modules_read = true },
						  symbols);
	struct range_list ranges = {};
	struct string_list names = {};
	int err;

	err = resolve_lock_filter(namer, &(struct string_list){ &value, 1, 1 }, false, &ranges,
				  &names);
	snprintf(text, sizeof(text), "%s", taken_error());
	if (!err && ranges.nr)
		snprintf(text, sizeof(text), "%lx-%lx", ranges.items->start, ranges.items->end);
	else if (!err)
		snprintf(text, sizeof(text), "%s", names.items[0]);
	vec_free(&ranges);
	vec_free(&names);
	lock_namer_free(namer);
	symbols_free(symbols);
	btf__free(btf);
	return text;
}

TEST(the_lock_filter_takes_addresses_variables_and_names)
{
	assert_string_equal(resolve("ffff888000000010"), "ffff888000000010-ffff888000000011");
	assert_string_equal(resolve("tasklist_lock"), "ffffffff82000000-ffffffff82000040");
	assert_string_equal(resolve("tasklist_lock+0x4"), "ffffffff82000004-ffffffff82000005");
	assert_string_equal(resolve("thing.buckets[]"), "thing.buckets[]");
	assert_string_equal(resolve("mm_struct.mmap_lock"), "mmap_lock");
	assert_string_equal(resolve("lock@ksys_read"), "lock@ksys_read");
}

TEST(a_value_that_is_no_lock_is_refused_with_the_nearest_names)
{
	assert_contains(resolve("tasklst_lock"), "nearest names are tasklist_lock, ");
	assert_contains(resolve("thing.count"), "no lock is named");
	assert_contains(resolve("lock@ksys_reed"), "nearest names are ksys_read");
	assert_contains(resolve("&nothing"), "no slab cache");
	assert_contains(resolve("1234"), "not a kernel address");
}

RUN_TESTS(T(a_member_is_named_only_if_it_alone_is_a_lock_of_the_traced_type),
	  T(the_lock_filter_takes_addresses_variables_and_names),
	  T(a_value_that_is_no_lock_is_refused_with_the_nearest_names))
