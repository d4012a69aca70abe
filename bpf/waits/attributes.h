/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Attributes: small facts about the waiting task or its CPU, each of which is a key. The hooks read
 * each as two words, and user/hooks/attributes.c turns those into a name. Only the first part of
 * this file compiles for the host.
 */
#pragma once

#include <linux/types.h>

enum attribute {
	ATTRIBUTE_NODE,
	ATTRIBUTE_COMM,
	ATTRIBUTE_SYSCALL,
	NR_ATTRIBUTES,
};

/* Why a task is in the kernel. */
struct syscall_value {
	enum {
		ENTERED_BY_SYSCALL,
		ENTERED_BY_COMPAT_SYSCALL,
		ENTERED_BY_IOCTL,     /* @detail is the request */
		ENTERED_BY_NETLINK,   /* @detail is the protocol << 32 | the message's type, or 0 */
		ENTERED_BY_EXCEPTION, /* on x86, @detail is an address in its entry code */
		ENTERED_AS_KTHREAD,
		ENTERED_AS_IO_WORKER,
	} entry;
	__u32 number;
	__u64 detail;
};

struct attribute_value {
	union {
		__u64 words[2];
		struct syscall_value syscall;
	};
};

struct row_attributes {
	struct attribute_value values[NR_ATTRIBUTES];
};

#ifdef __bpf__
#include <asm/unistd.h>

#include "bpf/common/task.h"

#define PF_IO_WORKER 0x00000010
#define PF_KTHREAD   0x00200000
#define AF_NETLINK   16

/* From the user-space ABI. */
#define MSGHDR_IOV_OFFSET    16
#define NLMSGHDR_TYPE_OFFSET 4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs___syscall {
	unsigned long orig_ax, di, si; /* x86 */
	__u64 regs[31], orig_x0;       /* arm64 */
	__s32 syscallno;
};

struct file___syscall {
	void *private_data;
};

struct socket {
	struct file *file;
	struct sock *sk;
};

struct sock {
	struct {
		unsigned short skc_family;
	} __sk_common;
	__u16 sk_protocol;
};

struct netlink_sock {
	bool cb_running;
	struct {
		void *nlh;
	} cb;
};
#pragma clang attribute pop

/* The netlink socket that the current task has open as @fd, or 0. */
static __always_inline __u64 netlink_socket(__u32 fd)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 file = peek((__u64)BPF_CORE_READ(task, files, fdt, fd) + fd * sizeof(void *));
	__u64 socket = peek_field(file, struct file___syscall, private_data);
	__u64 sock = peek_field(socket, struct socket, sk);

	if (!file || peek_field(socket, struct socket, file) != file)
		return 0;
	return (__u16)peek_field(sock, struct sock, __sk_common.skc_family) == AF_NETLINK ? sock :
											    0;
}

/* The type of the message being sent, or of the request whose dump is being received. */
static __always_inline __u16 netlink_message_type(__u64 sock, __u32 number, __u64 buffer)
{
	if (number == __NR_sendmsg)
		buffer = peek_user(peek_user(buffer + MSGHDR_IOV_OFFSET, 8), 8);
	if (number == __NR_sendmsg || number == __NR_sendto)
		return peek_user(buffer + NLMSGHDR_TYPE_OFFSET, 2);
	if (!(__u8)peek_field(sock, struct netlink_sock, cb_running))
		return 0;
	return peek(peek_field(sock, struct netlink_sock, cb.nlh) + NLMSGHDR_TYPE_OFFSET);
}

static __always_inline void read_request(struct syscall_value *value, __u32 fd, __u64 argument)
{
	__u32 number = value->number;
	__u64 sock;

	if (number == __NR_ioctl) {
		value->entry = ENTERED_BY_IOCTL;
		value->detail = (__u32)argument;
	}
	if (number != __NR_sendmsg && number != __NR_sendto && number != __NR_recvmsg &&
	    number != __NR_recvfrom)
		return;
	sock = netlink_socket(fd);
	if (!sock)
		return;
	value->entry = ENTERED_BY_NETLINK;
	value->detail = (__u64)(__u16)peek_field(sock, struct sock, sk_protocol) << 32 |
			netlink_message_type(sock, number, argument);
}

/* The saved user registers hold the syscall number, or -1 after any other kernel entry. */
static __always_inline void read_syscall(struct syscall_value *value)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs___syscall *regs = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
#ifdef __TARGET_ARCH_arm64
	__s32 number = regs->syscallno;
	__u64 first = regs->orig_x0, second = regs->regs[1], entry_code = 0;
#else
	__s32 number = regs->orig_ax;
	__u64 first = regs->di, second = regs->si;
	/* The entry code calls its handler with the stack pointer at those registers. */
	__u64 top = (__u64)bpf_get_current_task_btf()->stack + settings.kernel.stack_top;
	__u64 entry_code = number < 0 ? peek(top - sizeof(__u64)) : 0;
#endif

	if (task->flags & (PF_KTHREAD | PF_IO_WORKER)) {
		value->entry = task->flags & PF_KTHREAD ? ENTERED_AS_KTHREAD : ENTERED_AS_IO_WORKER;
	} else if (number < 0) {
		value->entry = ENTERED_BY_EXCEPTION;
		value->detail = entry_code;
	} else {
		value->entry =
			is_compat_call(task) ? ENTERED_BY_COMPAT_SYSCALL : ENTERED_BY_SYSCALL;
		value->number = number;
		if (!is_compat_call(task))
			read_request(value, first, second);
	}
}

static __always_inline void read_comm(struct attribute_value *value)
{
	struct task_struct *task = bpf_get_current_task_btf();

	/* Each CPU's idle task has its own name, but they are reported as one task. */
	if (!task->pid)
		return;
	value->words[0] = *(__u64 *)task->comm;
	value->words[1] = *(__u64 *)(task->comm + sizeof(__u64));
}

/* @value must be zeroed. Outside task context, the current task is unrelated to the wait. */
static __always_inline void read_attribute(enum attribute attribute, bool in_task,
					   struct attribute_value *value)
{
	switch (attribute) {
	case ATTRIBUTE_NODE:
		value->words[0] = bpf_get_numa_node_id();
		break;
	case ATTRIBUTE_COMM:
		if (in_task)
			read_comm(value);
		break;
	case ATTRIBUTE_SYSCALL:
		if (in_task)
			read_syscall(&value->syscall);
		break;
	case NR_ATTRIBUTES:
		break;
	}
}
#endif
