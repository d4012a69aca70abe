/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Publishing what has been written before. docs/architecture.md lists who pairs with whom. */
#pragma once

/* BPF has no barriers before 6.15. x86 keeps stores in order; elsewhere an exchange does. */
#if !defined(__bpf__)
#define store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#elif defined(__TARGET_ARCH_x86)
#define store_release(pointer, value)                                \
	do {                                                         \
		__asm__ volatile("" ::: "memory");                   \
		*(volatile typeof(*(pointer)) *)(pointer) = (value); \
	} while (0)
#else
#define store_release(pointer, value) ((void)__sync_lock_test_and_set(pointer, value))
#endif
