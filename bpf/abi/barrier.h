/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Sharing memory among CPUs, for BPF and the host. Each release's comment names its partner. */
#pragma once

/*
 * BPF has no barrier instructions before 6.15. x86 does not reorder stores, so a compiler barrier
 * is enough there. Other architectures use an atomic exchange.
 */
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

#define CACHE_LINE 64

#define __line_aligned __attribute__((aligned(CACHE_LINE)))
