// SPDX-License-Identifier: BSD-2-Clause
#include "sources/user_stacks/layout.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "base/macros.h"

#define MAX_PATHS 3

int user_settings_fill(struct user_settings *settings, const struct btf *btf)
{
	const struct {
		__u16 *offset;
		const char *structure, *paths[MAX_PATHS]; /* names in different kernels */
	} members[] = {
		{ &settings->mm_root, "mm_struct", { "mm_mt.ma_root" } },
		{ &settings->mm_start_code, "mm_struct", { "start_code" } },
		{ &settings->range_slots, "maple_range_64", { "slot" } },
		{ &settings->arange_slots, "maple_arange_64", { "slot" } },
		{ &settings->vma_start, "vm_area_struct", { "vm_start" } },
		{ &settings->vma_end, "vm_area_struct", { "vm_end" } },
		{ &settings->vma_mm, "vm_area_struct", { "vm_mm" } },
		{ &settings->vma_flags, "vm_area_struct", { "vm_flags", "flags" } },
		{ &settings->vma_pgoff, "vm_area_struct", { "vm_pgoff" } },
		{ &settings->vma_file, "vm_area_struct", { "vm_file" } },
		{ &settings->file_inode, "file", { "f_inode" } },
		{ &settings->file_dentry, "file", { "f_path.dentry" } },
		{ &settings->file_mount, "file", { "f_path.mnt" } },
		{ &settings->inode_number, "inode", { "i_ino" } },
		{ &settings->inode_sb, "inode", { "i_sb" } },
		{ &settings->inode_size, "inode", { "i_size" } },
		{ &settings->inode_generation, "inode", { "i_generation" } },
		{ &settings->inode_mtime, "inode", { "i_mtime_sec", "__i_mtime", "i_mtime" } },
		{ &settings->dentry_parent, "dentry", { "d_parent" } },
		{ &settings->dentry_name, "dentry", { "d_name.name" } },
		{ &settings->mount_public, "mount", { "mnt" } },
		{ &settings->mount_parent, "mount", { "mnt_parent" } },
		{ &settings->mount_point, "mount", { "mnt_mountpoint" } },
		{ &settings->mount_root, "vfsmount", { "mnt_root" } },
		{ &settings->task_exec_id, "task_struct", { "self_exec_id" } },
		{ &settings->task_thread_pointer,
		  "task_struct",
		  { "thread.fsbase", "thread.uw.tp_value" } },
		{ &settings->task_flags, "task_struct", { "flags" } },
	};
	struct type type = {};

	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		const char *const *paths = members[i].paths;
		long offset = -1;

		if (!i || members[i].structure != members[i - 1].structure)
			type = type_named(btf, members[i].structure);
		for (size_t j = 0; offset < 0 && j < MAX_PATHS && paths[j]; j++)
			offset = type_member(type, paths[j], NULL);
		if (offset < 0)
			return fail(
				-ENOTSUP,
				"user stacks need Linux 6.1 or later, and this kernel has no %s in struct %s. Leave out -U and user-caller",
				paths[0], members[i].structure);
		*members[i].offset = offset;
	}
	settings->page_shift = __builtin_ctz(getpagesize());
	return 0;
}
