/* SPDX-License-Identifier: BSD-2-Clause */
/* Which spinlock implementation the kernel uses, and so which waits fire a tracepoint. */
#pragma once

#include "kernel/kernel.h"
#include "symbols/kernel/symtab.h"

enum spinlock_flavour {
	SPINLOCKS_UNKNOWN,
	SPINLOCKS_NATIVE,
	SPINLOCKS_PARAVIRT,
	SPINLOCKS_VIRT,
	SPINLOCKS_NATIVE_OR_VIRT,
};

struct spinlock_info {
	const char *name;
	const char *unseen; /* a sentence on the waits that fire no tracepoint; NULL if all do */
	bool may_hide_all;
};

enum spinlock_flavour spinlock_flavour(struct kernel *kernel, const struct symtab *table);
const struct spinlock_info *spinlock_info(enum spinlock_flavour flavour);
