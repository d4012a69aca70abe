// SPDX-License-Identifier: BSD-2-Clause
/* read_core CORE: prints what core_describe() finds in it. */
#include <err.h>

#include "core.h"

int main(int argc, char **argv)
{
	struct core *core = core_open(argc > 1 ? argv[1] : "core");
	struct process_memory memory = core_memory(core);
	struct dumped_vm vm;

	if (!core_open_vm(core, &memory, &vm))
		errx(1, "its virtual machine cannot be read");
	core_describe(core, &vm, stdout);
	vm.ops->close(vm.vm);
	core_free(core);
	return 0;
}
