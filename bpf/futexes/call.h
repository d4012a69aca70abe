/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* A task's futex call, from the registers with which it entered the kernel. */
#pragma once

#include <linux/futex.h>

#include "bpf/waits/attributes.h"

#define TASK_INTERRUPTIBLE 1
#define EBUSY		   16

/* The same on all architectures, and newer than some headers. */
#define NR_FUTEX_WAITV 449
#define NR_FUTEX_WAKE  454
#define NR_FUTEX_WAIT  455

/* The system calls of i386 and arm. */
enum {
	COMPAT_FCNTL = 55,
	COMPAT_FLOCK = 143,
	COMPAT_FCNTL64 = 221,
	COMPAT_FUTEX = 240,
	COMPAT_SEMTIMEDOP_TIME64 = 420,
	COMPAT_FUTEX_TIME64 = 422,
#ifdef __TARGET_ARCH_arm64
	COMPAT_SEMOP = 298,
	COMPAT_SEMTIMEDOP = 312,
#else
	COMPAT_SEMOP = 117, /* ipc() does both */
	COMPAT_SEMTIMEDOP = COMPAT_SEMOP,
#endif
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct___futex {
	struct {
		struct {
			void *uaddr;
			__u32 val;
		} futex;
	} restart_block;
};

#pragma clang attribute pop

/* Where the number and the arguments lie in struct pt_regs. */
#ifdef __TARGET_ARCH_arm64
enum {
	NUMBER_WORD = 35,
	FIRST_WORD = 34,
	SECOND_WORD = 1,
	THIRD_WORD = 2,
	FOURTH_WORD = 3,
	RESULT_WORD = 0
};
#else
enum {
	NUMBER_WORD = 15,
	FIRST_WORD = 14,
	SECOND_WORD = 13,
	THIRD_WORD = 12,
	FOURTH_WORD = 7,
	RESULT_WORD = 10
};
#endif

static __always_inline __u64 syscall_word(struct task_struct *task, __u32 word)
{
	return peek((__u64)task->stack + settings.kernel.stack_top + word * sizeof(__u64));
}

static __always_inline __u32 futex_command(struct task_struct *task)
{
	return syscall_word(task, SECOND_WORD) & FUTEX_CMD_MASK;
}

/* A timed wait that a stop or a signal has interrupted continues as restart_syscall(). */
static __always_inline bool restarts_futex_wait(struct task_struct *task)
{
	struct task_struct___futex *restarting = (void *)task;

	return (__u64)BPF_CORE_READ(restarting, restart_block.futex.uaddr) ==
		       syscall_word(task, FIRST_WORD) &&
	       restarting->restart_block.futex.val == (__u32)syscall_word(task, THIRD_WORD);
}

static __always_inline bool is_epoll_wait(__u32 number)
{
#ifdef __NR_epoll_wait
	number = number == __NR_epoll_wait ? __NR_epoll_pwait : number;
#endif
	return number == __NR_epoll_pwait;
}

static __always_inline bool may_poll_for_lock(struct task_struct *task, __u32 number)
{
	return is_epoll_wait(number) &&
	       (__u32)syscall_word(task, THIRD_WORD) == settings.runtimes.poll_events;
}

/* The CALL_ bit of the signature, or 0 if the task is not in a call that waits on a futex. */
static __always_inline __u32 futex_wait_of(struct task_struct *task)
{
	__u32 number = syscall_word(task, NUMBER_WORD);

	if (is_compat_call(task))
		return number == COMPAT_FUTEX || number == COMPAT_FUTEX_TIME64 ||
				       number == NR_FUTEX_WAITV || number == NR_FUTEX_WAIT ?
			       CALL_COMPAT :
			       0;
	if (number == NR_FUTEX_WAITV || number == NR_FUTEX_WAIT)
		return CALL_OTHER;
	if (may_poll_for_lock(task, number))
		return CALL_POLL;
	if (number != __NR_futex && (number != __NR_restart_syscall || !restarts_futex_wait(task)))
		return 0;
	switch (futex_command(task)) {
	case FUTEX_WAIT:
		return CALL_WAIT;
	case FUTEX_WAIT_BITSET:
		return CALL_WAIT_BITSET;
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		return CALL_LOCK_PI;
	case FUTEX_WAIT_REQUEUE_PI:
		return CALL_OTHER;
	default:
		return 0;
	}
}

/* Some programs sleep with a select() of no descriptors. */
static __always_inline bool is_in_timed_sleep(struct task_struct *task)
{
	__u32 number = syscall_word(task, NUMBER_WORD);

#ifdef __NR_select
	number = number == __NR_select ? __NR_pselect6 : number;
#endif
	if (is_compat_call(task))
		return false;
	return number == __NR_nanosleep || number == __NR_clock_nanosleep ||
	       (number == __NR_pselect6 && !(__u32)syscall_word(task, FIRST_WORD));
}

/* The calls in which a pool's leader waits for work. */
static __always_inline bool is_event_wait(struct task_struct *task, __u32 number)
{
	return (is_epoll_wait(number) || number == __NR_accept || number == __NR_accept4) &&
	       !is_compat_call(task);
}

/* Whether @task is in a call that is meant to end a sleep with that @signature. */
static __always_inline bool is_waker(struct task_struct *task, __u32 signature)
{
	const __u32 waking = 1 << FUTEX_WAKE | 1 << FUTEX_REQUEUE | 1 << FUTEX_CMP_REQUEUE |
			     1 << FUTEX_WAKE_OP | 1 << FUTEX_UNLOCK_PI | 1 << FUTEX_WAKE_BITSET;
	__u32 number = syscall_word(task, NUMBER_WORD);

	if (signature & CALL_SLEEP)
		return false;
	if (signature & CALL_POLL)
		return number == settings.runtimes.poll_waker;
	return number == NR_FUTEX_WAKE ||
	       (number == __NR_futex && (waking >> (futex_command(task) & 31) & 1));
}

static __always_inline __u32 classify_value(__u32 value)
{
	if (value == 2 || value == 3)
		return value == 2 ? EXPECTS_2 : EXPECTS_3;
	if (!(value & FUTEX_WAITERS))
		return EXPECTS_OTHER;
	value &= ~FUTEX_WAITERS;
	if (value == EBUSY)
		return EXPECTS_BUSY;
	return value && value < MAX_PIDS ? EXPECTS_WAITERS : EXPECTS_NEGATIVE;
}

/* Fills in all that the saved registers give. @kind is from futex_wait_of(). */
static __always_inline void read_futex_call(struct futex_call *call, struct task_struct *task,
					    __u32 kind)
{
	*call = (struct futex_call){ .word = { .address = syscall_word(task, FIRST_WORD),
					       .signature = kind } };
	if (kind & (CALL_POLL | CALL_COMPAT | CALL_SLEEP)) {
		call->word = (struct futex_word){ .signature = kind | EXPECTS_OTHER | IS_PRIVATE };
		call->has_timeout = kind & CALL_SLEEP;
		return;
	}
	if (kind & (CALL_WAIT | CALL_WAIT_BITSET))
		call->value = syscall_word(task, THIRD_WORD);
	call->word.signature |= classify_value(call->value);
	if (kind == CALL_WAIT && call->value)
		call->word.signature |= IS_NOT_ZERO;
	if (kind == CALL_WAIT && (call->word.signature & EXPECTS_OTHER) && (call->value & 3) == 2)
		call->word.signature |= ENDS_IN_2;
	if (syscall_word(task, SECOND_WORD) & FUTEX_PRIVATE_FLAG)
		call->word.signature |= IS_PRIVATE;
	call->has_timeout = syscall_word(task, FOURTH_WORD);
}
