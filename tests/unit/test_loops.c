// SPDX-License-Identifier: BSD-2-Clause
/* Loops as gcc and clang emit them. Each is judged at the place that SAMPLE marks. */
#include <fcntl.h>

#include "symbols/user/loops.h"
#include "unit.h"

#ifdef __x86_64__

extern const char __executable_start[];

static enum loop_kind loop_at(const char *sample)
{
	struct elf_file *file = elf_file_new(open("/proc/self/exe", O_RDONLY), "", -1);
	enum loop_kind kind = elf_file_loop_at(file, sample - __executable_start);

	elf_file_free(file);
	return kind;
}

#define SAMPLE "9:"

/* The padding keeps each loop out of reach of its neighbours' constants. */
#define LOOP(code)                                                                   \
	({                                                                           \
		const char *sample;                                                  \
                                                                                     \
		__asm__(".pushsection .text.loops, \"ax\"; .fill 128, 1, 0xcc;" code \
			"; ret; .fill 32, 1, 0xcc; .popsection; lea 9b(%%rip), %0"   \
			: "=r"(sample));                                             \
		loop_at(sample);                                                     \
	})

#else

#define LOOP(code)            \
	({                    \
		skip();       \
		LOOP_UNKNOWN; \
	})

#endif

#define assert_loop(kind, code) assert_int_equal(LOOP(code), kind)

/* clang-format off */
TEST(a_loop_that_exchanges_a_one_is_a_lock)
{
	assert_loop(LOOP_TESTS_AND_SETS, "mov $1, %%ecx; 1: mov %%ecx, %%edx; xchg %%dl, (%%rax);" SAMPLE "test %%dl, %%dl; jne 1b");
	assert_loop(LOOP_TESTS_AND_SETS, "1: mov $1, %%al; xchg %%al, 200(%%rbx);" SAMPLE "test $1, %%al; jne 1b");
	assert_loop(LOOP_TESTS_AND_SETS, "1: mov $1, %%r9d; xchg %%r9d, (%%r12, %%r13, 4);" SAMPLE "dec %%r9d; je 1b");
	assert_loop(LOOP_TESTS_AND_SETS, "1: test %%al, %%al; je 2f; pause; mov $1, %%al; xchg %%al, (%%rbx);" SAMPLE "jmp 1b; 2:");
}

TEST(a_loop_that_compares_or_sets_a_bit_is_a_lock)
{
	/* The MOV before the CMPXCHG ends in a byte that could be a second LOCK prefix. */
	assert_loop(LOOP_TESTS_AND_SETS, "xor %%esi, %%esi; mov $1, %%ecx; 1: mov %%esi, %%eax; lock cmpxchg %%ecx, (%%rdx);" SAMPLE "jne 1b");
	assert_loop(LOOP_TESTS_AND_SETS, "1: lock btsl $2, (%%rax);" SAMPLE "jb 1b");
}

TEST(the_reads_and_pauses_between_tries_belong_to_the_lock)
{
	assert_loop(LOOP_TESTS_AND_SETS, "1: movzbl (%%rbx), %%eax;" SAMPLE "test $1, %%al; jne 1b; mov $1, %%al; xchg %%al, (%%rbx); test $1, %%al; jne 1b");
	assert_loop(LOOP_TESTS_AND_SETS, "1: mov $1, %%al; xchg %%al, (%%rbx); test %%al, %%al; jne 2f; ret; 2: pause;" SAMPLE "jmp 1b");
}

TEST(a_locks_address_may_be_loaded_in_each_round)
{
	assert_loop(LOOP_TESTS_AND_SETS, "1: mov -8(%%rbp), %%rdx; add $8, %%rdx; mov $1, %%eax; xchg %%eax, (%%rdx);" SAMPLE "test %%eax, %%eax; jne 1b");
}

TEST(marking_one_node_after_another_is_work)
{
	assert_loop(LOOP_OF_WORK, "1: add $4, %%rdi; mov $1, %%eax; xchg %%eax, (%%rdi);" SAMPLE "test %%eax, %%eax; jne 1b");
	assert_loop(LOOP_OF_WORK, "1: mov (%%rdi), %%rdi; lock btsl $0, 8(%%rdi);" SAMPLE "jb 1b");
	assert_loop(LOOP_OF_WORK, "mov $1, %%cl; 1: inc %%r8; movslq (%%rsi, %%r8, 4), %%rdx; xor %%eax, %%eax; lock cmpxchg %%cl, (%%rdi, %%rdx);" SAMPLE "jne 1b");
}

TEST(a_lock_free_update_is_work)
{
	assert_loop(LOOP_OF_WORK, "xor %%eax, %%eax; 1: lea 1(%%rax), %%rcx; lock cmpxchg %%rcx, (%%rdi);" SAMPLE "jne 1b");
	assert_loop(LOOP_OF_WORK, "1: mov (%%rdi), %%rax; mov %%rax, (%%rsi); lock cmpxchg %%rsi, (%%rdi);" SAMPLE "jne 1b");
}

TEST(a_store_and_a_release_are_work)
{
	assert_loop(LOOP_OF_WORK, "1: mov $1, %%ecx; xchg %%ecx, (%%rdi);" SAMPLE "test %%eax, %%eax; jne 1b");
	assert_loop(LOOP_OF_WORK, "1: mov $1, %%al; xchg %%al, (%%rdi); test %%al, %%al; jne 1b; xor %%eax, %%eax; xchg %%al, (%%rdi);" SAMPLE "jmp 1b");
}

TEST(a_try_whose_purpose_does_not_show_may_be_for_a_lock)
{
	/* A function that tries once; an owner's id; unoptimized code; the fast path of a mutex that sleeps. */
	assert_loop(LOOP_MAY_LOCK, "mov $1, %%al; xchg %%al, (%%rdi);" SAMPLE "test %%al, %%al; sete %%al");
	assert_loop(LOOP_MAY_LOCK, "1: xor %%eax, %%eax; lock cmpxchg %%rsi, (%%rdi);" SAMPLE "jne 1b");
	assert_loop(LOOP_MAY_LOCK, "1: mov -8(%%rbp), %%rdx; mov $1, %%eax; xchg %%al, (%%rdx);" SAMPLE "mov %%al, -9(%%rbp); testb $1, -9(%%rbp); jne 1b");
	assert_loop(LOOP_MAY_LOCK, "1: mov $1, %%ecx; xor %%eax, %%eax; lock cmpxchg %%ecx, (%%rbx);" SAMPLE "je 2f; call *%%r12; 2: lock decl (%%rbx); jmp 1b");
}

TEST(reading_one_place_over_and_over_is_polling)
{
	assert_loop(LOOP_POLLS, "1: mov 4(%%rdi), %%eax;" SAMPLE "cmp %%eax, %%edx; jne 1b");
	assert_loop(LOOP_POLLS, "1: mov (%%rdi), %%eax; cltq;" SAMPLE "cmp %%rax, %%rdx; jne 1b");
	assert_loop(LOOP_POLLS, "1: cmpl $0, 1b(%%rip);" SAMPLE "je 1b");
	assert_loop(LOOP_POLLS, "1: pause; xor %%eax, %%eax; xchg %%rax, (%%rdi);" SAMPLE "test %%rax, %%rax; je 1b");
}

TEST(reading_other_places_is_work)
{
	assert_loop(LOOP_OF_WORK, "1: mov (%%rax), %%rax;" SAMPLE "test %%rax, %%rax; jne 1b");
	assert_loop(LOOP_OF_WORK, "1: inc %%rax; cmpb $0, (%%rax);" SAMPLE "jne 1b");
	assert_loop(LOOP_OF_WORK, "1: mov (%%rdi), %%eax;" SAMPLE "dec %%ecx; jne 1b");
}
/* clang-format on */

RUN_TESTS(T(a_loop_that_exchanges_a_one_is_a_lock), T(a_loop_that_compares_or_sets_a_bit_is_a_lock),
	  T(the_reads_and_pauses_between_tries_belong_to_the_lock),
	  T(a_locks_address_may_be_loaded_in_each_round), T(marking_one_node_after_another_is_work),
	  T(a_lock_free_update_is_work), T(a_store_and_a_release_are_work),
	  T(a_try_whose_purpose_does_not_show_may_be_for_a_lock),
	  T(reading_one_place_over_and_over_is_polling), T(reading_other_places_is_work))
