// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/hotspot/names.h"

#include <sys/param.h>

#include "bpf/abi/managed_frames.h"
#include "bpf/abi/managed_locks.h"
#include "runtimes/hotspot/classes.h"
#include "runtimes/hotspot/stream.h"

#define MAX_PLACES	(1 << 20)
#define MAX_THREAD_NAME 128

/* The start of one of a compiled method's tables. @area is where its group is, if that is apart. */
static uint64_t table_of(const struct jvm *jvm, uint64_t blob, struct managed_field area,
			 struct managed_field table)
{
	if (area.size)
		return jvm_read(jvm, blob, area) + jvm_read(jvm, blob, table);
	return read_blob_address(jvm_view(jvm), blob, table);
}

/* Where the scopes of the call that returns to @pc start. 0 if the compiler has recorded none. */
static uint32_t find_scope(const struct jvm *jvm, uint64_t blob, uint64_t pc)
{
	const struct jvm_methods *methods = &jvm->methods;
	uint64_t first = table_of(jvm, blob, methods->immutable, methods->places);
	uint64_t size = table_of(jvm, blob, methods->immutable, methods->places_end) - first;
	uint64_t low = 0, high = MIN(size / methods->place_size, MAX_PLACES);
	int32_t wanted =
		(int32_t)(pc - read_blob_address(jvm_view(jvm), blob, jvm->layout.code.code_start));

	while (low < high) {
		uint64_t middle = (low + high) / 2, place = first + middle * methods->place_size;
		int32_t offset = (int32_t)jvm_read(jvm, place, methods->place_pc);

		if (offset == wanted)
			return jvm_read(jvm, place, methods->place_scope);
		if (offset < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

static bool name_method(const struct jvm *jvm, uint64_t method, uint32_t bytecode,
			struct method_frame *frame)
{
	return jvm_method_frame(jvm, jvm_read(jvm, method, jvm->layout.code.method_body), bytecode,
				frame);
}

/* A scope is that of its caller, the index of its method from 1, and 1 + the index of its bytecode. */
static size_t name_scopes(const struct jvm *jvm, uint64_t blob, uint32_t scope,
			  struct method_frame *frames)
{
	const struct jvm_methods *methods = &jvm->methods;
	uint64_t scopes = table_of(jvm, blob, methods->immutable, methods->scopes);
	uint64_t metadata = table_of(jvm, blob, methods->mutable, methods->metadata), method = 0;
	size_t nr = 0;

	while (scope && nr < MAX_INLINED_FRAMES) {
		struct stream stream = { .jvm = jvm, .address = scopes + scope };
		uint32_t bytecode;

		scope = stream_number(&stream);
		method = memory_word(jvm->memory,
				     metadata + (stream_number(&stream) - 1) * sizeof(uint64_t));
		bytecode = stream_number(&stream);
		/* A synchronized method takes its monitor before its first bytecode. */
		if (stream.has_failed ||
		    !name_method(jvm, method, bytecode ? bytecode - 1 : 0, &frames[nr++]))
			return 0;
	}
	return !scope && method == jvm_read(jvm, blob, methods->method) ? nr : 0;
}

/* A blob that was freed keeps its id, but the memory of its methods may have others by now. */
static uint64_t find_compiled(const struct jvm *jvm, uint64_t pc, __u64 word)
{
	const struct managed_code *code = &jvm->layout.code;
	uint64_t blob = find_blob(jvm_view(jvm), pc - !(word & FRAME_IS_EXACT));
	uint64_t id = jvm_read(jvm, blob, code->compile_id);

	if (!blob || !jvm_read(jvm, blob - code->block_header_size, jvm->methods.is_used) ||
	    !is_compiled_method(jvm_view(jvm), blob))
		return 0;
	return (id ^ word >> CODE_OFFSET_BITS) & COMPILE_ID_MASK ? 0 : blob;
}

/* Without a scope, as at the call that releases a monitor, only the outermost method is certain. */
static size_t name_compiled(const struct jvm *jvm, __u64 word, struct method_frame *frames)
{
	uint64_t pc = jvm->layout.code.start + word % (1ULL << CODE_OFFSET_BITS);
	uint64_t blob = find_compiled(jvm, pc, word);
	uint32_t scope;
	size_t nr;

	if (!blob)
		return 0;
	scope = word & FRAME_IS_EXACT ? 0 : find_scope(jvm, blob, pc);
	if (scope)
		nr = name_scopes(jvm, blob, scope, frames);
	else
		nr = name_method(jvm, jvm_read(jvm, blob, jvm->methods.method), NO_BYTECODE,
				 frames);
	return find_compiled(jvm, pc, word) == blob ? nr : 0;
}

static bool has_tag(const __u64 words[2], uint32_t present)
{
	uint32_t tag = words[1] >> BYTECODE_BITS;

	return !tag || tag == present;
}

size_t jvm_name_frames(void *jvm, const __u64 words[2],
		       struct method_frame frames[MAX_INLINED_FRAMES])
{
	uint64_t body = words[0] & USER_ADDRESS_MASK;

	if (frame_form(words[0]) == FORM_COMPILED)
		return name_compiled(jvm, words[0], frames);
	return jvm_method_frame(jvm, body, words[1] & NO_BYTECODE, frames) &&
	       has_tag(words, method_tag(jvm_view(jvm), body));
}

bool jvm_name_class(void *jvm, const __u64 words[2], char name[MANAGED_NAME_SIZE])
{
	uint64_t class = words[0] & USER_ADDRESS_MASK & ~CLASS_IS_MIRRORED;

	if (!jvm_class_name(jvm, class, name) || !has_tag(words, class_tag(jvm_view(jvm), class)))
		return false;
	if (words[0] & CLASS_IS_MIRRORED)
		strncat(name, ".class", MANAGED_NAME_SIZE - 1 - strlen(name));
	return true;
}

static char *put_utf8(char *at, uint32_t character)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	*at++ = (char)(leads[more] | character >> 6 * more);
	while (more--)
		*at++ = (char)(0x80 | (character >> 6 * more & 0x3f));
	return at;
}

/* A string is in Latin-1 or in UTF-16. */
static void decode_string(const uint8_t *bytes, size_t size, bool is_wide, char *text)
{
	uint32_t high = 0;

	for (size_t i = 0; i + is_wide < size; i += 1 + is_wide) {
		uint32_t unit = is_wide ? bytes[i] | bytes[i + 1] << 8 : bytes[i];

		if (unit >> 10 == 0xd800 >> 10)
			high = 0x10000 + ((unit & 0x3ff) << 10);
		else
			text = put_utf8(text,
					unit >> 10 == 0xdc00 >> 10 ? high | (unit & 0x3ff) : unit);
	}
	*text = '\0';
}

static bool is_of_class(const struct jvm *jvm, uint64_t object, const char *wanted)
{
	char name[MANAGED_NAME_SIZE];

	return jvm_class_name(jvm, read_class(jvm_view(jvm), object), name) &&
	       !strcmp(name, wanted);
}

bool jvm_name_thread(void *vm, uint64_t thread, char name[MANAGED_NAME_SIZE])
{
	const struct jvm *jvm = vm;
	const struct managed_view view = jvm_view(jvm);
	const struct managed_threads *threads = &jvm->layout.threads;
	uint64_t object = read_root(view, thread, threads->object);
	uint64_t string = read_reference(view, object, jvm->thread_name);
	uint64_t array = read_reference(view, string, jvm->string_bytes);
	bool is_wide = jvm_read(jvm, string, jvm->string_coder);
	size_t size = at_most(jvm_read(jvm, array, jvm->array_length), MAX_THREAD_NAME << is_wide);
	uint8_t bytes[2 * MAX_THREAD_NAME];

	/* The collector may have moved any of these, and left other data in its place. */
	if (jvm_read(jvm, object, threads->native_thread) != thread ||
	    !is_of_class(jvm, string, "java.lang.String") || !is_of_class(jvm, array, "byte[]") ||
	    !size || !memory_read(jvm->memory, array + jvm->array_start, bytes, size))
		return false;
	decode_string(bytes, size, is_wide, name);
	return *name;
}
