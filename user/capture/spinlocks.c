// SPDX-License-Identifier: BSD-2-Clause
#include "capture/spinlocks.h"

#ifdef __x86_64__
#include <cpuid.h>

#define CPUID_HYPERVISOR (1U << 31)

static bool is_guest(void)
{
	unsigned int eax, ebx, ecx, edx;

	return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & CPUID_HYPERVISOR);
}

/* At boot the kernel patches each call of the slow path to go straight to the chosen one. */
static bool uses_paravirt(struct kernel *kernel, const struct symtab *table)
{
	const struct symbol *slow = symtab_named(table, "__pv_queued_spin_lock_slowpath", NULL);
	const struct symbol *user = symtab_named(table, "queued_write_lock_slowpath", NULL);

	for (uint32_t end = 1; slow && user && end <= user->size; end++)
		if (kernel_callee(kernel, user->address + end) == slow->address)
			return true;
	return false;
}

enum spinlock_flavour spinlock_flavour(struct kernel *kernel, const struct symtab *table)
{
	const struct symbol *key;

	if (!is_guest())
		return SPINLOCKS_NATIVE;
	if (!table->symbols.nr)
		return SPINLOCKS_UNKNOWN;
	if (uses_paravirt(kernel, table))
		return SPINLOCKS_PARAVIRT;
	key = symtab_named(table, "virt_spin_lock_key", NULL);
	if (key)
		return (int32_t)kernel_peek(kernel, key->address) ? SPINLOCKS_VIRT :
								    SPINLOCKS_NATIVE;
	return symtab_has_data(table) ? SPINLOCKS_NATIVE : SPINLOCKS_NATIVE_OR_VIRT;
}
#else
enum spinlock_flavour spinlock_flavour(struct kernel *kernel, const struct symtab *table)
{
	return SPINLOCKS_NATIVE;
}
#endif

const struct spinlock_info *spinlock_info(enum spinlock_flavour flavour)
{
	static const struct spinlock_info infos[] = {
		[SPINLOCKS_UNKNOWN] = {
			.name = "unknown",
			.unseen = "without kernel symbols, lockstat cannot tell whether this guest's spinlock waits are traced",
			.may_hide_all = true,
		},
		[SPINLOCKS_NATIVE] = {
			.name = "native queued",
			.unseen = "the first waiter for a spinlock fires no tracepoint, so contention between just two CPUs is not traced",
		},
		[SPINLOCKS_PARAVIRT] = { .name = "paravirt queued" },
		[SPINLOCKS_VIRT] = {
			.name = "virt_spin_lock",
			.unseen = "spinlock waits are not traced: this guest uses virt_spin_lock, which fires no tracepoint, and without a PMU those with interrupts off are not sampled either. Have the hypervisor offer paravirt spinlocks",
			.may_hide_all = true,
		},
		[SPINLOCKS_NATIVE_OR_VIRT] = {
			.name = "native queued or virt_spin_lock",
			.unseen = "spinlock waits may not be traced: this guest has no paravirt spinlocks, and may use virt_spin_lock. Give --vmlinux to find out",
			.may_hide_all = true,
		},
	};

	return &infos[flavour];
}
