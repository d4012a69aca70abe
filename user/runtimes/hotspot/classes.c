// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/hotspot/classes.h"

#include <stdio.h>
#include <sys/param.h>

#include "runtimes/hotspot/stream.h"

#define HAS_LINE_TABLE 1
#define MAX_LINES      65536
#define LONG_LINE_STEP 0xff /* two numbers follow. Any other byte has both steps */
#define LINE_STEP_BITS 3

#define MAX_FIELDS 256

/* A field in the array of JDK 20 and before. */
struct packed_field {
	uint16_t access, name, signature, initial_value;
	uint16_t low, high; /* the offset, above a tag */
};

#define FIELD_TAG_BITS 2

/* In a field of the stream, each of these flags is followed by a number. */
#define FIELD_EXTRAS (1 << 0 | 1 << 2 | 1 << 4)

/* A longer one is cut. */
static bool read_symbol(const struct jvm *jvm, uint64_t symbol, char *text, size_t size)
{
	const struct managed_objects *objects = &jvm->layout.objects;
	size_t length = at_most(jvm_read(jvm, symbol, objects->name_length), size - 1);

	text[length] = '\0';
	return length &&
	       memory_read(jvm->memory, symbol + objects->name_text.offset, text, length) &&
	       strlen(text) == length;
}

static bool read_constant(const struct jvm *jvm, uint64_t constants, uint16_t index, char *text,
			  size_t size)
{
	uint64_t slot = constants + jvm->classes.constants_size + index * sizeof(uint64_t);

	return index && read_symbol(jvm, memory_word(jvm->memory, slot), text, size);
}

static const char *primitive_name(char letter)
{
	static const char *const names[] = { "Bbyte", "Cchar", "Ddouble", "Ffloat",
					     "Iint",  "Jlong", "Sshort",  "Zboolean" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (*names[i] == letter)
			return names[i] + 1;
	return "";
}

/* From "[[Ljava/lang/String;" or "[I". */
static void name_array(const char *descriptor, char name[MANAGED_NAME_SIZE])
{
	size_t nr = strspn(descriptor, "[");
	const char *item = descriptor + nr;

	item = *item == 'L' ? item + 1 : primitive_name(*item);
	snprintf(name, MANAGED_NAME_SIZE, "%.*s", (int)strcspn(item, ";"), item);
	while (nr--)
		strncat(name, "[]", MANAGED_NAME_SIZE - 1 - strlen(name));
}

static void cut_after(char *name, const char *mark, size_t kept)
{
	char *found = strstr(name, mark);

	if (found)
		found[kept] = '\0';
}

bool jvm_class_name(const struct jvm *jvm, uint64_t class, char name[MANAGED_NAME_SIZE])
{
	char symbol[MANAGED_NAME_SIZE];

	if (!read_symbol(jvm, jvm_read(jvm, class, jvm->layout.objects.class_name), symbol,
			 sizeof(symbol)))
		return false;
	if (*symbol == '[')
		name_array(symbol, name);
	else
		memcpy(name, symbol, strlen(symbol) + 1);
	cut_after(name, "$$Lambda", strlen("$$Lambda"));
	cut_after(name, "+0x", 0);
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return true;
}

/* The table follows the bytecodes. Its entries need not be in their order. */
static int find_line(const struct jvm *jvm, uint64_t body, uint32_t bytecode)
{
	const struct managed_code *code = &jvm->layout.code;
	uint32_t size = jvm_read(jvm, body, code->body_size);
	struct stream table = { .jvm = jvm, .address = body + code->body_header_size + size };
	uint32_t start = 0, line = 0, best_start = 0, best = 0;

	if (bytecode >= size || !(jvm_read(jvm, body, jvm->classes.body_flags) & HAS_LINE_TABLE))
		return 0;
	for (uint32_t i = 0, step; i < MAX_LINES && (step = stream_byte(&table)); i++) {
		if (step == LONG_LINE_STEP) {
			start += stream_signed(&table);
			line += stream_signed(&table);
		} else {
			start += step >> LINE_STEP_BITS;
			line += step % (1 << LINE_STEP_BITS);
		}
		if (start <= bytecode && start >= best_start) {
			best_start = start;
			best = line;
		}
		if (start == bytecode)
			break;
	}
	return table.has_failed || best > UINT16_MAX ? 0 : (int)best;
}

bool jvm_method_frame(const struct jvm *jvm, uint64_t body, uint32_t bytecode,
		      struct method_frame *frame)
{
	const struct managed_code *code = &jvm->layout.code;
	const struct jvm_classes *classes = &jvm->classes;
	uint64_t constants = jvm_read(jvm, body, code->body_constants);
	uint64_t class = jvm_read(jvm, constants, code->constants_class);
	uint16_t source = jvm_read(jvm, class, classes->source_in_class) |
			  jvm_read(jvm, constants, classes->source_in_constants);
	size_t length;

	if (!jvm_class_name(jvm, class, frame->function))
		return false;
	length = MIN(strlen(frame->function), sizeof(frame->function) * 3 / 4);
	frame->function[length++] = '.';
	if (!read_constant(jvm, constants, jvm_read(jvm, body, code->body_name),
			   frame->function + length, sizeof(frame->function) - length))
		return false;
	if (!read_constant(jvm, constants, source, frame->file, sizeof(frame->file)))
		*frame->file = '\0';
	frame->line = find_line(jvm, body, bytecode);
	return true;
}

static bool is_named(const struct jvm *jvm, uint64_t class, uint32_t index, const char *name)
{
	char text[64];

	return read_constant(jvm, jvm_read(jvm, class, jvm->classes.constants), index, text,
			     sizeof(text)) &&
	       !strcmp(text, name);
}

static uint16_t find_in_array(const struct jvm *jvm, uint64_t class, const char *name)
{
	const struct jvm_classes *classes = &jvm->classes;
	uint64_t address = jvm_read(jvm, class, classes->field_array) + classes->array_bytes.offset;
	uint32_t nr = at_most(jvm_read(jvm, class, classes->nr_fields), MAX_FIELDS);
	struct packed_field field;

	for (; nr && memory_read(jvm->memory, address, &field, sizeof(field));
	     nr--, address += sizeof(field))
		if (is_named(jvm, class, field.name, name))
			return ((uint32_t)field.high << 16 | field.low) >> FIELD_TAG_BITS;
	return 0;
}

static uint16_t find_in_stream(const struct jvm *jvm, uint64_t class, const char *name)
{
	const struct jvm_classes *classes = &jvm->classes;
	struct stream fields = { .jvm = jvm,
				 .address = jvm_read(jvm, class, classes->field_stream) +
					    classes->array_bytes.offset };
	uint32_t nr = stream_number(&fields);

	stream_number(&fields); /* how many fields the JVM has added */
	for (nr = MIN(nr, MAX_FIELDS); nr && !fields.has_failed; nr--) {
		uint32_t index = stream_number(&fields), offset, flags;

		stream_number(&fields); /* its type */
		offset = stream_number(&fields);
		stream_number(&fields); /* its access flags */
		flags = stream_number(&fields);
		for (int i = __builtin_popcount(flags & FIELD_EXTRAS); i; i--)
			stream_number(&fields);
		if (is_named(jvm, class, index, name))
			return offset;
	}
	return 0;
}

uint16_t jvm_field_offset(const struct jvm *jvm, uint64_t class, const char *name)
{
	if (jvm->classes.field_stream.size)
		return find_in_stream(jvm, class, name);
	return find_in_array(jvm, class, name);
}
