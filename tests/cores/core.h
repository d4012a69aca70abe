/* SPDX-License-Identifier: BSD-2-Clause */
/* Running the readers of user/runtimes/ on a core dump of a managed process. */
#pragma once

#include <stdio.h>

#include "runtimes/managed.h"

/* Exits if @path is no core dump of this architecture. */
struct core *core_open(const char *path);
void core_free(struct core *core);

/* Reads what the dump has. The files that the process had mapped must still be there. */
struct process_memory core_memory(struct core *core);

struct dumped_vm {
	const struct managed_ops *ops;
	void *vm;
	struct managed_view view;
};

/* Returns false if there is no virtual machine that can be read. Else ops->close() frees it. */
bool core_open_vm(struct core *core, struct process_memory *memory, struct dumped_vm *vm);

/*
 * A line for each thread: its name, the class that it waits for, the owner's name, and its managed
 * frames as FUNCTION:LINE, all between tabs. An inlined frame starts with a "+".
 */
void core_describe(struct core *core, const struct dumped_vm *vm, FILE *out);
