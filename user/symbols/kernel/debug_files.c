// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/kernel/debug_files.h"

#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "symbols/debuginfod.h"

/* Paths to try, with the kernel release inserted between the two parts. */
static const char *const kernel_paths[][2] = {
	/* clang-format off */
	{ "/usr/lib/debug/boot/vmlinux-", "" },
	{ "/usr/lib/debug/boot/vmlinux-", ".debug" },
	{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
	{ "/boot/vmlinux-", "" },
	{ "/lib/modules/", "/build/vmlinux" },
	/* clang-format on */
};

static const char *const module_folders[] = { "/usr/lib/debug/lib/modules/",
					      "/usr/lib/debug/usr/lib/modules/", "/lib/modules/" };

static const Dwfl_Callbacks callbacks = {
	.find_elf = dwfl_build_id_find_elf,
	.find_debuginfo = dwfl_standard_find_debuginfo,
	.section_address = dwfl_offline_section_address,
};

void debug_file_close(struct debug_file *file)
{
	dwfl_end(file->session);
	*file = (struct debug_file){};
}

static bool try_file(struct debug_file *file, const char *path, const struct build_id *wanted)
{
	const unsigned char *bytes;
	struct build_id id = {};
	GElf_Addr address;
	int size;

	if (access(path, R_OK))
		return false;
	file->session = must(dwfl_begin(&callbacks));
	file->module = dwfl_report_offline(file->session, "", path, -1);
	dwfl_report_end(file->session, NULL, NULL);
	size = file->module ? dwfl_module_build_id(file->module, &bytes, &address) : 0;
	if (size > 0)
		build_id_from_bytes(&id, bytes, size);

	if (file->module && strcmp(id.text, wanted->text) != 0)
		log_warning("--lines: %s is refused: its build ID is %s, not %s", path,
			    *id.text ? id.text : "missing", wanted->text);
	else if (file->module && dwfl_module_getdwarf(file->module, &address))
		return true;
	debug_file_close(file);
	return false;
}

static bool try_build_id(struct debug_file *file, const struct build_id *wanted)
{
	int fd = open_debug_file(wanted);
	char path[32];
	bool found;

	if (fd < 0)
		return false;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	found = try_file(file, path, wanted);
	close(fd);
	return found;
}

/* A module's name has underscores where its file's may have dashes. */
static bool is_file_of(const char *name, const char *module)
{
	for (; *module; name++, module++)
		if (*name != *module && !(*name == '-' && *module == '_'))
			return false;
	return starts_with(name, ".ko");
}

static bool try_folder(struct debug_file *file, char *folder, const char *module,
		       const struct build_id *wanted)
{
	FTS *tree = fts_open((char *[]){ folder, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
			     NULL);
	const FTSENT *entry;
	bool found = false;

	if (!tree)
		return false;
	while (!found && (entry = fts_read(tree)))
		found = is_file_of(entry->fts_name, module) &&
			try_file(file, entry->fts_path, wanted);
	fts_close(tree);
	return found;
}

static bool try_usual_paths(struct debug_file *file, const char *module, const char *release,
			    const struct build_id *wanted)
{
	char path[PATH_MAX];

	for (size_t i = 0; !module && i < ARRAY_SIZE(kernel_paths); i++) {
		snprintf(path, sizeof(path), "%s%s%s", kernel_paths[i][0], release,
			 kernel_paths[i][1]);
		if (try_file(file, path, wanted))
			return true;
	}
	for (size_t i = 0; module && i < ARRAY_SIZE(module_folders); i++) {
		snprintf(path, sizeof(path), "%s%s", module_folders[i], release);
		if (try_folder(file, path, module, wanted))
			return true;
	}
	return false;
}

void debug_file_open(struct debug_file *file, const char *module, const char *release,
		     const struct build_id *wanted, const char *given)
{
	const char *subject = module ?: "the kernel";

	*file = (struct debug_file){};
	if (!*wanted->text)
		log_warning("--lines: %s shows no build ID, so no debug file can be trusted",
			    subject);
	else if (!(given && try_file(file, given, wanted)) &&
		 !try_usual_paths(file, module, release, wanted) && !try_build_id(file, wanted))
		log_warning(
			"--lines: no debug file for %s. Install linux-image-%s-dbg (Debian), -dbgsym (Ubuntu) or kernel-debuginfo (Fedora, RHEL), %sor set DEBUGINFOD_URLS",
			subject, release, module ? "" : "give --vmlinux, ");
}
