// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/build_id.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

static size_t note_padded(uint32_t size)
{
	return ((size_t)size + 3) & ~(size_t)3;
}

void build_id_from_bytes(struct build_id *id, const unsigned char *bytes, size_t size)
{
	for (size_t i = 0; i < size && i < sizeof(id->bytes); i++) {
		id->bytes[i] = bytes[i];
		sprintf(id->text + 2 * i, "%02x", bytes[i]);
	}
}

void build_id_from_notes(struct build_id *id, const void *notes, size_t size)
{
	Elf64_Nhdr note;

	for (size_t at = 0; at + sizeof(note) <= size;) {
		const unsigned char *name = (const unsigned char *)notes + at + sizeof(note);

		memcpy(&note, name - sizeof(note), sizeof(note));
		at += sizeof(note) + note_padded(note.n_namesz) + note_padded(note.n_descsz);
		if (at > size || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
		    memcmp(name, "GNU", sizeof("GNU")) != 0)
			continue;
		build_id_from_bytes(id, name + sizeof("GNU"), note.n_descsz);
		return;
	}
}

struct build_id build_id_from_text(const char *text)
{
	struct build_id id = {};
	unsigned char bytes[sizeof(id.bytes)];
	size_t size = strlen(text) / 2;

	if (size > sizeof(bytes) || strspn(text, "0123456789abcdef") != 2 * size || text[2 * size])
		return id;
	for (size_t i = 0; i < size; i++)
		bytes[i] = strtoul((char[]){ text[2 * i], text[2 * i + 1], '\0' }, NULL, 16);
	build_id_from_bytes(&id, bytes, size);
	return id;
}

struct build_id running_build_id(const char *module)
{
	char path[128] = "/sys/kernel/notes", *notes;
	struct build_id id = {};
	size_t size;

	if (module)
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", module);
	notes = read_file(path, 1 << 20, &size);
	if (notes)
		build_id_from_notes(&id, notes, size);
	free(notes);
	return id;
}

const char *perf_cache_folder(const struct build_id *id, char *buffer, size_t size)
{
	const char *cache = getenv("PERF_BUILDID_DIR"), *subfolder = "";

	if (!cache) {
		cache = getenv("HOME") ?: "";
		subfolder = "/.debug";
	}
	snprintf(buffer, size, "%s%s/.build-id/%.2s/%s", cache, subfolder, id->text, id->text + 2);
	return buffer;
}
