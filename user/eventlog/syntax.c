// SPDX-License-Identifier: BSD-2-Clause
#include "eventlog/syntax.h"

#include <bpf/btf.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "event_log.skel.h"

#define BLANKS " \t\r"

/* Numbers from here up are written in hex. Times are smaller; most addresses and hashes are not. */
#define LEAST_HEXADECIMAL (1ULL << 48)

/* A number, an array of numbers, or a text. */
struct member {
	const char *path;
	uint32_t offset, size, count; /* @size is that of one element */
	bool is_signed, is_text;
};

struct layout {
	const char *name;
	size_t size;
	vec(struct member) members;
};

struct syntax {
	struct layout layouts[NR_RECORD_KINDS];
	struct arena arena;
};

static const struct btf_type *resolve(const struct btf *btf, uint32_t id)
{
	return btf__type_by_id(btf, btf__resolve_type(btf, id));
}

static void add_members(struct syntax *syntax, struct layout *layout, const struct btf *btf,
			uint32_t id, struct member member)
{
	const struct btf_type *type = resolve(btf, id);
	const char *path = member.path;
	uint32_t offset = member.offset;

	if (btf_is_composite(type)) {
		for (uint32_t i = 0; i < btf_vlen(type); i++) {
			const char *name = btf__name_by_offset(btf, btf_members(type)[i].name_off);

			member.path = arena_printf(&syntax->arena, "%s%s%s", path,
						   *path && *name ? "." : "", name);
			member.offset = offset + btf_member_bit_offset(type, i) / 8;
			add_members(syntax, layout, btf, btf_members(type)[i].type, member);
		}
	} else if (!btf_is_array(type)) {
		member.size = type->size;
		member.is_signed = btf_is_int(type) && (btf_int_encoding(type) & BTF_INT_SIGNED);
		member.is_text = !strcmp(btf__name_by_offset(btf, type->name_off), "char");
		vec_push(&layout->members, member);
	} else if (btf_is_composite(resolve(btf, btf_array(type)->type))) {
		for (uint32_t i = 0; i < btf_array(type)->nelems; i++) {
			member.path = arena_printf(&syntax->arena, "%s[%u]", path, i);
			member.offset = offset + i * btf__resolve_size(btf, btf_array(type)->type);
			add_members(syntax, layout, btf, btf_array(type)->type, member);
		}
	} else {
		member.count = btf_array(type)->nelems;
		add_members(syntax, layout, btf, btf_array(type)->type, member);
	}
}

struct syntax *syntax_new(void)
{
	struct syntax *syntax = xcalloc(1, sizeof(*syntax));
	size_t size;
	const void *bytes = event_log_bpf__elf_bytes(&size);
	struct bpf_object *object = must(bpf_object__open_mem(bytes, size, NULL));
	const struct btf *btf = bpf_object__btf(object);
	const struct btf_member *kinds = btf_members(
		btf__type_by_id(btf, btf__find_by_name_kind(btf, "record", BTF_KIND_UNION)));

	for (int kind = 0; kind < NR_RECORD_KINDS; kind++) {
		struct layout *layout = &syntax->layouts[kind];

		layout->name = arena_strdup(&syntax->arena,
					    btf__name_by_offset(btf, kinds[kind].name_off));
		layout->size = btf__resolve_size(btf, kinds[kind].type);
		add_members(syntax, layout, btf, kinds[kind].type,
			    (struct member){ .path = "", .count = 1 });
	}
	bpf_object__close(object);
	return syntax;
}

void syntax_free(struct syntax *syntax)
{
	for (int kind = 0; kind < NR_RECORD_KINDS; kind++)
		vec_free(&syntax->layouts[kind].members);
	arena_free(&syntax->arena);
	free(syntax);
}

size_t syntax_record_size(const struct syntax *syntax, enum record_kind kind)
{
	return syntax->layouts[kind].size;
}

/* The number of elements up to the last that is not zero. */
static uint32_t count_used(const struct member *member, const unsigned char *record)
{
	uint32_t size = member->size * member->count;

	while (size && !record[member->offset + size - 1])
		size--;
	return (size + member->size - 1) / member->size;
}

static void write_text(FILE *out, const unsigned char *text, uint32_t length)
{
	for (uint32_t i = 0; i < length; i++)
		fprintf(out, isgraph(text[i]) && text[i] != '\\' ? "%c" : "\\x%02x", text[i]);
}

/* Both architectures are little-endian, so the first bytes of a word are its low ones. */
static void write_number(FILE *out, const struct member *member, const unsigned char *bytes)
{
	unsigned int unused_bits = 64 - 8 * member->size;
	uint64_t value = 0;

	memcpy(&value, bytes, member->size);
	if (member->is_signed)
		fprintf(out, "%" PRId64, (int64_t)(value << unused_bits) >> unused_bits);
	else
		fprintf(out, value < LEAST_HEXADECIMAL ? "%" PRIu64 : "%#" PRIx64, value);
}

void syntax_write(const struct syntax *syntax, FILE *out, enum record_kind kind, const void *record)
{
	const struct layout *layout = &syntax->layouts[kind];
	/* Of a union, only as many members are written as it takes to cover its bytes. */
	unsigned char unwritten[sizeof(union record)];

	memcpy(unwritten, record, layout->size);
	fputs(layout->name, out);
	vec_for_each(member, &layout->members) {
		const unsigned char *bytes = (const unsigned char *)record + member->offset;
		uint32_t used;

		if (!count_used(member, unwritten))
			continue;
		used = count_used(member, record);
		memset(unwritten + member->offset, 0, (size_t)member->size * member->count);
		fprintf(out, " %s=", member->path);
		if (member->is_text)
			write_text(out, bytes, MIN(used, member->count - 1));
		for (uint32_t i = 0; !member->is_text && i < used; i++) {
			fputs(i ? "," : "", out);
			write_number(out, member, bytes + (size_t)i * member->size);
		}
	}
	fputc('\n', out);
}

/* Fails unless there is room left for the terminating NUL. */
static bool parse_text(const struct member *member, const char *text, char *bytes)
{
	uint64_t value;

	for (uint32_t i = 0; *text; i++) {
		if (i + 1 == member->count)
			return false;
		value = (unsigned char)*text++;
		if (value == '\\') {
			if (strnlen(text, 3) < 3 || *text != 'x' ||
			    !parse_number((char[]){ text[1], text[2], 0 }, 16, UINT8_MAX, &value))
				return false;
			text += 3;
		}
		bytes[i] = (char)value;
	}
	return true;
}

static bool parse_numbers(const struct member *member, char *text, char *bytes)
{
	uint64_t max = UINT64_MAX >> (64 - 8 * member->size + member->is_signed), value;

	for (uint32_t i = 0; text; i++) {
		const char *number = strsep(&text, ",");
		bool is_negative = member->is_signed && *number == '-';
		bool is_hexadecimal = starts_with(number, "0x");

		if (i == member->count ||
		    !parse_number(number + is_negative + 2 * is_hexadecimal,
				  is_hexadecimal ? 16 : 10, max + is_negative, &value))
			return false;
		if (is_negative)
			value = -value;
		memcpy(bytes + (size_t)i * member->size, &value, member->size);
	}
	return true;
}

static bool parse_member(const struct layout *layout, char *word, union record *record)
{
	char *value = word;
	const char *path = strsep(&value, "=");

	vec_for_each(member, &layout->members) {
		char *bytes = (char *)record + member->offset;

		if (!value || strcmp(member->path, path) != 0)
			continue;
		if (member->is_text)
			return parse_text(member, value, bytes);
		return parse_numbers(member, value, bytes);
	}
	return false;
}

int syntax_parse(const struct syntax *syntax, char *line, union record *record, const char **bad)
{
	char *word = strtok_r(line, BLANKS, &line);
	int kind = 0;

	*bad = word;
	while (kind < NR_RECORD_KINDS && strcmp(syntax->layouts[kind].name, word) != 0)
		kind++;
	if (kind == NR_RECORD_KINDS)
		return -EINVAL;
	memset(record, 0, syntax->layouts[kind].size);
	while ((*bad = word = strtok_r(NULL, BLANKS, &line)))
		if (!parse_member(&syntax->layouts[kind], word, record))
			return -EINVAL;
	return kind;
}
