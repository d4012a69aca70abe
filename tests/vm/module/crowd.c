// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* One task holds a spinlock for a long time, while seven others hold it for microseconds. */
#include <linux/delay.h>
#include <linux/kthread.h>

#include "stage.h"

#define NR_QUICK   7
#define QUICK_HOLD (5 * NSEC_PER_USEC)

static DEFINE_RAW_SPINLOCK(crowd_lock);
static atomic_t arrived;
static bool is_over;

static noinline void crowd_hold(u64 length)
{
	raw_spin_lock(&crowd_lock);
	linger_busy(&(struct stage){ .length = length });
	raw_spin_unlock(&crowd_lock);
	cond_resched();
}

static int crowd_quick(void *unused)
{
	atomic_inc(&arrived);
	while (!READ_ONCE(is_over))
		crowd_hold(QUICK_HOLD);
	while (!kthread_should_stop())
		msleep(10);
	return 0;
}

/* The calling task is the slow holder, and should run on HOLDER_CPU. */
int run_crowd(unsigned int count, u64 length)
{
	static const unsigned int cpus[] = { WAITER_CPU, PARKER_CPU, SPARE_CPU };
	struct task_struct *quick[NR_QUICK];
	int nr, err = 0;

	atomic_set(&arrived, 0);
	is_over = false;
	for (nr = 0; nr < NR_QUICK; nr++) {
		quick[nr] = kthread_create(crowd_quick, NULL, "stage-quick");
		if (IS_ERR(quick[nr])) {
			err = PTR_ERR(quick[nr]);
			break;
		}
		kthread_bind(quick[nr], cpus[nr % ARRAY_SIZE(cpus)]);
	}
	for (int i = 0; i < nr; i++)
		wake_up_process(quick[i]);
	while (atomic_read(&arrived) < min_t(int, nr, ARRAY_SIZE(cpus)))
		crowd_hold(QUICK_HOLD);
	while (!err && count--)
		crowd_hold(length);
	WRITE_ONCE(is_over, true);
	while (nr--)
		kthread_stop(quick[nr]);
	return err;
}
