// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* The cases. In each, the function named wait_KIND waits for the lock named KIND_lock. */
#include <linux/delay.h>
#include <linux/percpu-rwsem.h>
#include <linux/rtmutex.h>
#include <linux/sched/signal.h>
#include <linux/semaphore.h>
#include <linux/smp.h>

#include "stage.h"

#define LONG_WAIT (200 * NSEC_PER_MSEC)

/* For cases where holder and waiter each lock and unlock with a pair of plain functions. */
#define DEFINE_PLAIN(name, hold, release, take, drop)                                            \
	DEFINE_KIND(name, hold(&name##_lock), release(&name##_lock), ALWAYS(take(&name##_lock)), \
		    drop(&name##_lock))

/* Lockdep objects to a lock that is taken both in interrupts and with interrupts on. */
static void parked(void *lock)
{
	lockdep_off();
	raw_spin_lock((raw_spinlock_t *)lock);
	raw_spin_unlock((raw_spinlock_t *)lock);
	lockdep_on();
}

/* Gives up after LONG_WAIT, since virt_spin_lock has no bits that show a waiter. */
static void await_waiter(raw_spinlock_t *lock, u32 mask)
{
	u64 end = ktime_get_ns() + LONG_WAIT;

	while (!(atomic_read(&lock->raw_lock.val) & mask) && ktime_get_ns() < end)
		cpu_relax();
}

/* A native spinlock's first waiter spins on the pending bit, untraced. Park @cpu as that waiter. */
static void park(raw_spinlock_t *lock, int cpu)
{
	smp_call_function_single(cpu, parked, lock, false);
	await_waiter(lock, _Q_PENDING_MASK);
}

static void hold_parked(raw_spinlock_t *lock)
{
	raw_spin_lock(lock);
	park(lock, PARKER_CPU);
}

static void hold_spinlock_t(spinlock_t *lock)
{
	spin_lock(lock);
#ifndef CONFIG_PREEMPT_RT
	park(&lock->rlock, PARKER_CPU);
#endif
}

static DEFINE_RAW_SPINLOCK(raw_lock);
static DEFINE_RAW_SPINLOCK(pair_lock);
static DEFINE_RAW_SPINLOCK(irq_in_spin_lock);
static DEFINE_RAW_SPINLOCK(in_irq_lock);
static DEFINE_SPINLOCK(spinlock_lock);
static DEFINE_RWLOCK(rwlock_r_lock);
static DEFINE_RWLOCK(rwlock_w_lock);
static DEFINE_MUTEX(mutex_spin_lock);
static DEFINE_MUTEX(mutex_sleep_lock);
static DEFINE_MUTEX(irq_in_mutex_lock);
static DEFINE_MUTEX(signal_lock);
static DECLARE_RWSEM(rwsem_r_lock);
static DECLARE_RWSEM(rwsem_w_lock);
static DEFINE_RT_MUTEX(rtmutex_lock);
static struct semaphore semaphore_lock, timeout_lock, outlier_lock, spin_in_sem_lock;
static struct percpu_rw_semaphore percpu_r_lock, percpu_w_lock;

DEFINE_PLAIN(raw, hold_parked, raw_spin_unlock, raw_spin_lock, raw_spin_unlock)
DEFINE_PLAIN(pair, raw_spin_lock, raw_spin_unlock, raw_spin_lock, raw_spin_unlock)
DEFINE_PLAIN(spinlock, hold_spinlock_t, spin_unlock, spin_lock, spin_unlock)
DEFINE_PLAIN(rwlock_r, write_lock, write_unlock, read_lock, read_unlock)
DEFINE_PLAIN(rwlock_w, read_lock, read_unlock, write_lock, write_unlock)
DEFINE_PLAIN(mutex_spin, mutex_lock, mutex_unlock, mutex_lock, mutex_unlock)
DEFINE_PLAIN(mutex_sleep, mutex_lock, mutex_unlock, mutex_lock, mutex_unlock)
DEFINE_PLAIN(rwsem_r, down_write, up_write, down_read, up_read)
DEFINE_PLAIN(rwsem_w, down_read, up_read, down_write, up_write)
DEFINE_PLAIN(semaphore, down, up, down, up)
DEFINE_PLAIN(percpu_r, percpu_down_write, percpu_up_write, percpu_down_read, percpu_up_read)
DEFINE_PLAIN(percpu_w, percpu_down_write, percpu_up_write, percpu_down_write, percpu_up_write)
DEFINE_PLAIN(rtmutex, rt_mutex_lock, rt_mutex_unlock, rt_mutex_lock, rt_mutex_unlock)
DEFINE_PLAIN(irq_in_spin, hold_parked, raw_spin_unlock, raw_spin_lock, raw_spin_unlock)
DEFINE_PLAIN(irq_in_mutex, mutex_lock, mutex_unlock, mutex_lock, mutex_unlock)
DEFINE_PLAIN(spin_in_sem, down, up, down, up)
DEFINE_PLAIN(outlier, down, up, down, up)
DEFINE_KIND(signal, mutex_lock(&signal_lock), mutex_unlock(&signal_lock),
	    mutex_lock_interruptible(&signal_lock), mutex_unlock(&signal_lock))
DEFINE_KIND(timeout, down(&timeout_lock), up(&timeout_lock),
	    down_timeout(&timeout_lock, nsecs_to_jiffies(stage->length)), up(&timeout_lock))
DEFINE_WAITER(wait_in_irq, inner, ALWAYS(raw_spin_lock(&in_irq_lock)),
	      raw_spin_unlock(&in_irq_lock))

static void on_interrupt(struct irq_work *work)
{
	struct stage *stage = container_of(work, struct stage, interrupt);

	wait_in_irq(stage);
	atomic_set(&stage->inner_done, 1);
}

/* A CPU that polls in idle runs a cross-CPU call in the idle task, without an interrupt. */
static void interrupt_self(void *work)
{
	irq_work_queue(work);
}

/* Half way through its wait, the waiter is interrupted and has to wait for a spinlock too. */
static void linger_interrupting(struct stage *stage)
{
	linger_busy(stage);
	atomic_set(&stage->inner_done, 0);
	lockdep_off(); /* as in parked() */
	raw_spin_lock(&in_irq_lock);
	park(&in_irq_lock, SPARE_CPU);
	stage->interrupt = IRQ_WORK_INIT_HARD(on_interrupt);
	smp_call_function_single(WAITER_CPU, interrupt_self, &stage->interrupt, false);
	await_waiter(&in_irq_lock, _Q_TAIL_MASK);
	linger_busy(stage);
	raw_spin_unlock(&in_irq_lock);
	lockdep_on();
	while (!atomic_read(&stage->inner_done) || irq_work_is_busy(&stage->interrupt))
		cpu_relax();
}

/* The waiter gets a spurious wake-up, and has to wait for the semaphore's own spinlock. */
static void linger_on_inner_lock(struct stage *stage)
{
	u64 start;

	linger_asleep(stage);
	hold_parked(&spin_in_sem_lock.lock);
	wake_up_process(stage->waiter);
	start = ktime_get_ns();
	linger_busy(stage);
	record(&stage->inner, start, 0);
	raw_spin_unlock(&spin_in_sem_lock.lock);
	linger_asleep(stage);
}

static void linger_until_given_up(struct stage *stage)
{
	while (!completion_done(&stage->waited))
		msleep(1);
}

static void linger_signalling(struct stage *stage)
{
	linger_asleep(stage);
	send_sig(SIGUSR1, stage->waiter, 1);
	linger_until_given_up(stage);
}

/* Every wait is as short as possible, except the middle one. */
static void linger_once(struct stage *stage)
{
	while (task_is_running(stage->waiter))
		cpu_relax();
	if (stage->round == stage->count / 2)
		linger_asleep(stage);
}

const struct kind type_kinds[] = {
	BUSY_KIND(raw, linger_busy),
	KIND(pair, linger_busy),
	BUSY_KIND(spinlock, linger_busy),
	BUSY_KIND(rwlock_r, linger_busy),
	BUSY_KIND(rwlock_w, linger_busy),
	BUSY_KIND(mutex_spin, linger_busy),
	KIND(mutex_sleep, linger_asleep),
	KIND(rwsem_r, linger_asleep),
	KIND(rwsem_w, linger_asleep),
	KIND(semaphore, linger_asleep),
	KIND(percpu_r, linger_asleep),
	KIND(percpu_w, linger_asleep),
	KIND(rtmutex, linger_asleep),
	BUSY_KIND(irq_in_spin, linger_interrupting),
	BUSY_KIND(irq_in_mutex, linger_interrupting),
	KIND(spin_in_sem, linger_on_inner_lock),
	KIND(signal, linger_signalling),
	KIND(timeout, linger_until_given_up),
	KIND(outlier, linger_once),
	{},
};

int kinds_init(void)
{
	sema_init(&semaphore_lock, 1);
	sema_init(&timeout_lock, 1);
	sema_init(&outlier_lock, 1);
	sema_init(&spin_in_sem_lock, 1);
	return percpu_init_rwsem(&percpu_r_lock) ?: percpu_init_rwsem(&percpu_w_lock);
}

void kinds_exit(void)
{
	percpu_free_rwsem(&percpu_r_lock);
	percpu_free_rwsem(&percpu_w_lock);
}
