// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/*
 * Stages lock contention with known answers. Load it only in a guest with at least 4 CPUs.
 *
 * Writing "KIND COUNT MICROSECONDS [DEPTH]" to /proc/lockstage stages that many waits of that
 * length, DEPTH calls deep, and returns when they are over. With a length of 0, the holder
 * keeps the lock until "release" is written, and writing "await N" returns once N holders
 * are doing so. Reading gives "KIND COUNT TOTAL MAX FAILED" for each stage since the last read, and
 * the same as "KIND/inner" for the nested waits, and as "KIND/hold" for the part of each wait before
 * the release. The kind "crowd" is in crowd.c, and is not timed.
 */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "stage.h"

#ifndef FRAME_WORDS
#define FRAME_WORDS 2
#endif

#define PATIENCE      (500 * NSEC_PER_MSEC)
#define MAX_LOCK_SIZE 256 /* a mutex with lockdep */

enum {
	TURN_NONE,
	TURN_OFFERED,
	TURN_TAKEN
};

static DECLARE_COMPLETION(released);
static atomic_t nr_holding_on, nr_endless;
static DEFINE_MUTEX(results_mutex);
static char results[16384];
static size_t results_size;

void linger_busy(struct stage *stage)
{
	/* No state shows that a waiter has begun to spin, so an endless stage gives it time to. */
	u64 end = ktime_get_ns() + (stage->length ?: PATIENCE);

	while (ktime_get_ns() < end)
		cpu_relax();
	if (stage->length)
		return;
	atomic_inc(&nr_holding_on);
	while (!completion_done(&released))
		cpu_relax();
	atomic_dec(&nr_holding_on);
}

void linger_asleep(struct stage *stage)
{
	unsigned long us = stage->length / NSEC_PER_USEC;
	u64 end = ktime_get_ns() + PATIENCE;

	/* Start timing once the waiter sleeps. An rt_mutex sets its state before the begin event. */
	while ((task_is_running(stage->waiter) || READ_ONCE(stage->waiter->on_cpu)) &&
	       ktime_get_ns() < end)
		usleep_range(200, 200);
	if (us) {
		usleep_range(us, us);
		return;
	}
	atomic_inc(&nr_holding_on);
	wait_for_completion(&released);
	atomic_dec(&nr_holding_on);
}

static noinline void stage_descend(struct stage *stage, unsigned int depth)
{
	volatile unsigned long frame[FRAME_WORDS];

	frame[0] = depth;
	if (depth)
		stage_descend(stage, depth - 1);
	else
		stage->kind->wait(stage);
	frame[1] = frame[0];
}

/* A thread must not return into a module that may be gone. */
static int __noreturn finish(struct stage *stage)
{
	kthread_complete_and_exit(&stage->done, 0);
}

static int stage_waiter(void *argument)
{
	struct stage *stage = argument;

	allow_signal(SIGUSR1);
	for (unsigned int i = 0; i < stage->count; i++) {
		do
			wait_for_completion(&stage->held);
		while (atomic_cmpxchg(&stage->turn, TURN_OFFERED, TURN_TAKEN) != TURN_OFFERED);
		stage_descend(stage, stage->depth);
		flush_signals(current);
		complete(&stage->waited);
	}
	finish(stage);
}

/*
 * Takes the lock, and keeps it only if the waiter arrives. A parked CPU handles no interrupts, so a
 * task that sends it an IPI from the waiter's CPU blocks that CPU until the lock is released.
 */
static bool hold_for_waiter(struct stage *stage)
{
	const struct kind *kind = stage->kind;
	size_t size = min_t(size_t, kind->lock_size, MAX_LOCK_SIZE);
	u8 unwaited[MAX_LOCK_SIZE];
	u64 end;

	kind->hold(stage);
	if (size)
		memcpy(unwaited, kind->lock, size);
	atomic_set(&stage->turn, TURN_OFFERED);
	complete(&stage->held);
	end = ktime_get_ns() + PATIENCE;
	while (atomic_read(&stage->turn) == TURN_OFFERED && ktime_get_ns() < end)
		cpu_relax();
	if (atomic_xchg(&stage->turn, TURN_NONE) != TURN_TAKEN) {
		kind->release(stage);
		return false;
	}
	end = ktime_get_ns() + PATIENCE;
	while (size && !memcmp(unwaited, kind->lock, size) && ktime_get_ns() < end)
		cpu_relax();
	return true;
}

/* A wait lasts longer than this, by the time that the waiter needs to wake up. */
static void record_hold(struct stage *stage)
{
	u64 since = READ_ONCE(stage->outer.since);

	if (since)
		record(&stage->hold, since, 0);
}

static int stage_holder(void *argument)
{
	struct stage *stage = argument;

	for (; stage->round < stage->count; stage->round++) {
		while (!hold_for_waiter(stage))
			msleep(20);
		stage->kind->linger(stage);
		record_hold(stage);
		stage->kind->release(stage);
		wait_for_completion(&stage->waited);
	}
	finish(stage);
}

static struct task_struct *create(int (*function)(void *), struct stage *stage, unsigned int cpu,
				  const char *name)
{
	struct task_struct *task = kthread_create(function, stage, "%s", name);

	if (IS_ERR(task))
		return NULL;
	kthread_bind(task, cpu);
	/* need_resched() would end a mutex waiter's spinning. */
	sched_set_fifo(task);
	return task;
}

static void note(const char *name, const char *suffix, const struct timing *timing)
{
	mutex_lock(&results_mutex);
	if (timing->count)
		results_size += scnprintf(results + results_size, sizeof(results) - results_size,
					  "%s%s %llu %llu %llu %llu\n", name, suffix, timing->count,
					  timing->total, timing->max, timing->failed);
	mutex_unlock(&results_mutex);
}

static int run(struct stage *stage)
{
	struct task_struct *holder;

	init_completion(&stage->held);
	init_completion(&stage->waited);
	init_completion(&stage->done);
	stage->waiter = create(stage_waiter, stage, WAITER_CPU, "stage-waiter");
	if (!stage->waiter)
		return -ENOMEM;
	holder = create(stage_holder, stage, HOLDER_CPU, "stage-holder");
	if (!holder) {
		kthread_stop(stage->waiter);
		return -ENOMEM;
	}
	wake_up_process(stage->waiter);
	wake_up_process(holder);
	wait_for_completion(&stage->done);
	wait_for_completion(&stage->done);
	note(stage->kind->name, "", &stage->outer);
	note(stage->kind->name, "/inner", &stage->inner);
	note(stage->kind->name, "/hold", &stage->hold);
	return 0;
}

static const struct kind *kind_named(const struct kind *kind, const char *name)
{
	while (kind->name && strcmp(kind->name, name) != 0)
		kind++;
	return kind->name ? kind : NULL;
}

static int await(const atomic_t *counter, unsigned int wanted)
{
	for (int tries = 3000; atomic_read(counter) != wanted; msleep(10))
		if (!tries--)
			return -ETIMEDOUT;
	return 0;
}

static ssize_t stage_write(struct file *file, const char __user *user, size_t size, loff_t *at)
{
	char line[64] = "", name[32];
	struct stage stage = {};
	int fields, err;

	if (size >= sizeof(line) || copy_from_user(line, user, size))
		return -EINVAL;
	fields = sscanf(line, "%31s %u %llu %u", name, &stage.count, &stage.length, &stage.depth);
	if (fields == 1 && !strcmp(name, "release")) {
		complete_all(&released);
		return await(&nr_endless, 0) ?: size;
	}
	if (fields == 2 && !strcmp(name, "await"))
		return await(&nr_holding_on, stage.count) ?: size;
	if (fields < 3 || stage.depth > 100 || !cpu_online(PARKER_CPU))
		return -EINVAL;
	if (!strcmp(name, "crowd"))
		return run_crowd(stage.count, stage.length * NSEC_PER_USEC) ?: size;
	stage.kind = kind_named(type_kinds, name) ?: kind_named(place_kinds, name);
	if (!stage.kind)
		return -ENOENT;
	if (!stage.length && completion_done(&released))
		reinit_completion(&released);
	stage.length *= NSEC_PER_USEC;
	atomic_add(!stage.length, &nr_endless);
	err = run(&stage);
	atomic_sub(!stage.length, &nr_endless);
	return err ?: size;
}

static ssize_t stage_read(struct file *file, char __user *user, size_t size, loff_t *at)
{
	ssize_t got;

	mutex_lock(&results_mutex);
	got = simple_read_from_buffer(user, size, at, results, results_size);
	if (!got)
		results_size = 0;
	mutex_unlock(&results_mutex);
	return got;
}

static const struct proc_ops stage_ops = { .proc_read = stage_read, .proc_write = stage_write };

static int __init stage_init(void)
{
	int err = kinds_init() ?: places_init();

	if (!err && !proc_create("lockstage", 0666, NULL, &stage_ops))
		err = -ENOMEM;
	if (err) {
		places_exit();
		kinds_exit();
	}
	return err;
}

static void __exit stage_exit(void)
{
	remove_proc_entry("lockstage", NULL);
	places_exit();
	kinds_exit();
}

module_init(stage_init);
module_exit(stage_exit);
MODULE_DESCRIPTION("Staged lock contention for lockstat's tests");
MODULE_LICENSE("Dual BSD/GPL");
