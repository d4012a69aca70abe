/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether a sleeping task waits for a lock, judged from its stack alone. */
#pragma once

#include "kernel/kernel.h"
#include "symbols/kernel/symtab.h"

/* The locking function in which @task sleeps, or NULL. */
const struct symbol *sleeper_lock_function(struct kernel *kernel, const struct symtab *table,
					   const struct task_record *task);
