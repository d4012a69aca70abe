// SPDX-License-Identifier: BSD-2-Clause
/* Reading kallsyms takes about 100 ms, so a long run rereads it only when there is a reason. */
#include "symbols/kernel/loaded.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/map.h"
#include "base/units.h"
#include "symbols/kernel/bpf_programs.h"
#include "symbols/kernel/kallsyms.h"

/* BPF symbols expire unless the same programs are loaded, since a new one may reuse an address. */
#define TRUSTED_FOR  (60 * NS_PER_SEC)
#define MAX_NAMELESS 4096

struct loaded {
	struct symtab table;
	uint64_t checked_at; /* 0 while the table from startup is in use */
	uint64_t programs;   /* their fingerprint when the latest table was read */
	char *modules;	     /* the module list when the latest table was read */
	struct map nameless; /* code addresses that rereading kallsyms did not resolve */
	bool may_read, modules_checked;
	bool is_hidden; /* kallsyms hides its addresses, which is allowed with --vmlinux */
};

/* A reloaded module can have the same name, size and address, but its sysfs inode is new. */
static char *list_modules(void)
{
	char *text = read_file("/proc/modules", 1 << 24, NULL), *list = NULL, *rest;
	size_t size;
	FILE *out = must(open_memstream(&list, &size));

	for (char *line = text ? strtok_r(text, "\n", &rest) : NULL; line;
	     line = strtok_r(NULL, "\n", &rest)) {
		struct stat folder = {};
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "/sys/module/%.*s", (int)strcspn(line, " "), line);
		stat(path, &folder);
		fprintf(out, "%s %ju%s\n", path, (uintmax_t)folder.st_ino,
			strstr(line, " 0x") ?: "");
	}
	fclose(out);
	free(text);
	return list;
}

struct loaded *loaded_new(bool with_modules)
{
	struct loaded *loaded = xcalloc(1, sizeof(*loaded));

	loaded->modules = with_modules ? list_modules() : must(strdup(""));
	loaded_expire(loaded);
	return loaded;
}

void loaded_free(struct loaded *loaded)
{
	if (!loaded)
		return;
	symtab_free(&loaded->table);
	map_free(&loaded->nameless);
	free(loaded->modules);
	free(loaded);
}

void loaded_expire(struct loaded *loaded)
{
	loaded->may_read = !loaded->is_hidden;
	loaded->modules_checked = false;
}

static bool modules_have_changed(struct loaded *loaded)
{
	char *now;

	if (loaded->modules_checked)
		return false;
	now = list_modules();
	loaded->modules_checked = !strcmp(now, loaded->modules);
	free(now);
	return !loaded->modules_checked;
}

static bool programs_may_have_changed(struct loaded *loaded)
{
	uint64_t now = monotonic_ns();

	if (loaded->checked_at && now - loaded->checked_at <= TRUSTED_FOR)
		return false;
	if (!loaded->programs || loaded->programs != bpf_programs_fingerprint())
		return true;
	loaded->checked_at = now;
	return false;
}

/* Whether @address, which the latest table resolves to @symbol, may be in a newer BPF program. */
static bool may_be_new_code(struct loaded *loaded, uint64_t address, const struct symbol *symbol)
{
	if (symbol)
		return !strcmp(symbol->module, BPF_MODULE) && programs_may_have_changed(loaded);
	return !map_get_number(&loaded->nameless, address) || programs_may_have_changed(loaded);
}

static void read_again(struct loaded *loaded)
{
	loaded->may_read = false;
	loaded->checked_at = monotonic_ns();
	loaded->programs = bpf_programs_fingerprint();
	free(loaded->modules);
	loaded->modules = list_modules();
	if (loaded->nameless.nr > MAX_NAMELESS)
		map_free(&loaded->nameless);
	symtab_free(&loaded->table);
	loaded->table.only_modules = true;
	loaded->is_hidden = kallsyms_read(&loaded->table, PROC_KALLSYMS);
	bpf_programs_add_ends(&loaded->table);
	symtab_finish(&loaded->table);
}

const struct symbol *loaded_find(struct loaded *loaded, uint64_t address, bool is_code,
				 const struct symbol *at_start)
{
	const struct symbol *symbol = at_start;

	if (loaded->checked_at)
		symbol = symtab_find(&loaded->table, address);
	if (loaded->may_read && (modules_have_changed(loaded) ||
				 (is_code && may_be_new_code(loaded, address, symbol)))) {
		read_again(loaded);
		symbol = symtab_find(&loaded->table, address);
	}
	if (is_code && !symbol && !loaded->may_read && !loaded->is_hidden)
		*map_at_number(&loaded->nameless, address) = loaded;
	return symbol ?: at_start;
}
