/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The few kernel types that the programs read. CO-RE finds each field in the running kernel. */
#pragma once

#include <linux/types.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct range {
	__u64 start;
};

struct list_head {
	struct list_head *next;
};

/* On PREEMPT_RT a mutex has neither field, and is traced as an rt-mutex. */
struct mutex {
	struct list_head wait_list;
	void *first_waiter;
};

struct rq {
	int cpu;
	unsigned int nr_running;
	__u64 clock;
};

struct task_group {
	struct task_group *parent;
	struct cfs_bandwidth {
		__u64 period, quota, throttled_time;
	} cfs_bandwidth;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	__u64 run_delay, last_queued;
};

struct thread_info {
	unsigned long flags;
	__u32 status; /* x86 */
	__u32 cpu;
	struct {
		__u32 count;
	} preempt; /* arm64 */
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct hlist_head {
		struct hlist_node *first;
	} tasks[1];
	struct upid numbers[1];
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct rw_semaphore {
};

struct percpu_rw_semaphore {
	struct {
		int counter;
	} block;
};

struct mm_struct {
	struct rw_semaphore mmap_lock;
	struct task_struct *owner;
	struct file *exe_file;
	unsigned long mmap_base, exec_vm;
	struct {
		__u64 ctx_id; /* x86 */
		struct {
			__s64 counter;
		} id; /* arm64 */
	} context;
};

struct kmem_cache {
	unsigned int size, object_size, red_left_pad;
};

struct hlist_node {
	void *next;
};

struct file_system_type {
	const char *name;
};

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
	struct file_system_type *s_type;
	struct dentry *s_root;
};

struct dentry {
	struct qstr {
		__u64 hash_len;
		const unsigned char *name;
	} d_name;
	struct dentry *d_parent;
	struct inode *d_inode;
	struct super_block *d_sb;
	struct hlist_node d_alias;
	union {
		struct hlist_node d_alias;
	} d_u; /* older kernels */
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	__u32 i_generation;
	struct hlist_head i_dentry;
	struct address_space {
		struct inode *host;
	} i_data;
	void *i_pipe;
};

struct file {
	struct inode *f_inode;
	struct path {
		struct dentry *dentry;
	} f_path;
};

struct fdtable {
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct net_device {
	char name[16];
	int ifindex;
};

struct netdev_queue {
	struct net_device *dev;
};

struct Qdisc_ops {
	void *dequeue;
};

struct Qdisc {
	void *dequeue;
	struct Qdisc_ops *ops;
	__u32 handle;
	struct netdev_queue *dev_queue;
};

struct pt_regs {
	unsigned long di; /* x86 */
	__u64 orig_x0;	  /* arm64 */
};

struct thread_struct {
	unsigned long sp; /* x86 */
	struct {
		unsigned long sp;
	} cpu_context; /* arm64 */
};

struct llist_head {
	void *first;
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct signal_struct {
	struct sigpending shared_pending;
	int nr_threads;
};

struct cred {
	struct {
		__u32 val;
	} uid;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state, flags;
	unsigned int in_iowait : 1, frozen : 1;
	int exit_state;
	struct task_group *sched_task_group;
	int nr_cpus_allowed;
	const struct cpumask *cpus_ptr;
	void *stack;
	int on_cpu;
	int pid, tgid;
	int softirq_disable_cnt; /* PREEMPT_RT */
	unsigned long nvcsw, nivcsw;
	__u64 start_time;
	char comm[16];
	struct sched_entity se;
	struct sched_info sched_info;
	struct mm_struct *mm;
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	struct hlist_node pid_links[1];
	const struct cred *real_cred;
	struct files_struct *files;
	void *fs;
	struct signal_struct *signal;
	struct sigpending pending;
	sigset_t blocked;
	struct css_set *cgroups;
	void *ret_stack; /* the function graph tracer */
	int curr_ret_depth;
	struct llist_head rethooks, kretprobe_instances;
	struct thread_struct thread;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

#define SOFTIRQ_OFFSET 0x100 /* in the preempt count: serving a softirq */

/* The offset of a field in the running kernel. */
#define kernel_offset(type, field) \
	__builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_BYTE_OFFSET)
#define kernel_has(type, field) bpf_core_field_exists(((type *)0)->field)

/* For a word that all CPUs read: even storing the same value would invalidate their cache line. */
#define WRITE_IF_CHANGED(x, value)           \
	do {                                 \
		typeof(x) new_ = (value);    \
                                             \
		if (READ_ONCE(x) != new_)    \
			WRITE_ONCE(x, new_); \
	} while (0)

#define READ_ONCE(x)	     (*(const volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value) (*(volatile typeof(x) *)&(x) = (value))

/* libbpf has these since 1.6. */
#ifndef likely
#define likely(x)   __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#endif
