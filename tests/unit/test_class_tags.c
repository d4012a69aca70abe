// SPDX-License-Identifier: BSD-2-Clause
/* The tag that tells a JVM's class from a later one at the same address. */
#include "bpf/abi/managed.h"
#include "unit.h"

static struct {
	const void *name;
} class;

static struct symbol {
	uint16_t nr_references, hash, length;
	char text[64];
} symbol;

static const struct managed_layout layout = {
	.objects.class_name = { 0, sizeof(class.name) },
	.objects.name_hash = { offsetof(struct symbol, hash), sizeof(symbol.hash) },
	.objects.name_length = { offsetof(struct symbol, length), sizeof(symbol.length) },
	.objects.name_text = { .offset = offsetof(struct symbol, text) },
};

static __u64 read_own(void *context, __u64 address, __u32 size)
{
	__u64 value = 0;

	memcpy(&value, (void *)address, size);
	return value;
}

static uint32_t tag_of(const char *name, uint16_t hash)
{
	class.name = &symbol;
	symbol.nr_references++;
	symbol.hash = hash;
	symbol.length = strlen(name);
	memcpy(symbol.text, name, symbol.length);
	return class_tag((struct managed_view){ .layout = &layout, .read = read_own },
			 (uintptr_t)(&class));
}

TEST(names_differ_by_their_hash_or_by_their_end)
{
	assert_int_not_equal(tag_of("shop/rules/Script23", 7), tag_of("shop/rules/Script47", 7));
	assert_int_not_equal(tag_of("one/Generated", 7), tag_of("two/Generated", 8));
	assert_int_not_equal(tag_of("A", 0), tag_of("B", 0));
}

TEST(the_bytes_around_a_name_do_not_count)
{
	uint32_t tag = tag_of("Job", 7);

	tag_of("a/longer/Name", 7);
	assert_int_equal(tag_of("Job", 7), tag);
}

RUN_TESTS(T(names_differ_by_their_hash_or_by_their_end), T(the_bytes_around_a_name_do_not_count))
