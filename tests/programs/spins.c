// SPDX-License-Identifier: BSD-2-Clause
/* Locks whose waiters spin, and loops that only look like them. See rounds.h. */
#include <sched.h>
#include <stdbool.h>

#include "rounds.h"

#ifdef __x86_64__
#define RELAX() __builtin_ia32_pause()
#else
#define RELAX() __asm__ volatile("yield")
#endif

#define HOLD_US 50

static pthread_spinlock_t log_lock;
static pthread_mutex_t adaptive = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static int word;
static bool flag;
static void *mailbox;

STEP(in_pthread)
{
	TIMED(pthread_spin_lock(&log_lock));
	compute(HOLD_US);
	pthread_spin_unlock(&log_lock);
}

STEP(behind_sleeper)
{
	TIMED(pthread_spin_lock(&log_lock));
	usleep(5000);
	pthread_spin_unlock(&log_lock);
}

STEP(in_adaptive)
{
	pthread_mutex_lock(&adaptive);
	for (int i = 0; i < 300; i++)
		__asm__ volatile("");
	pthread_mutex_unlock(&adaptive);
}

STEP(in_reader)
{
	pthread_rwlock_rdlock(&table_lock);
	pthread_rwlock_unlock(&table_lock);
}

STEP(in_exchange)
{
	TIMED(while (__atomic_test_and_set(&flag, __ATOMIC_ACQUIRE)) continue);
	compute(HOLD_US);
	__atomic_clear(&flag, __ATOMIC_RELEASE);
}

STEP(in_test_first)
{
	TIMED(while (__atomic_exchange_n(&word, 1, __ATOMIC_ACQUIRE)) {
		while (__atomic_load_n(&word, __ATOMIC_RELAXED))
			RELAX();
	});
	compute(HOLD_US);
	__atomic_store_n(&word, 0, __ATOMIC_RELEASE);
}

STEP(in_compare)
{
	TIMED(while (!__sync_bool_compare_and_swap(&word, 0, 1)) RELAX());
	compute(HOLD_US);
	__atomic_store_n(&word, 0, __ATOMIC_RELEASE);
}

STEP(in_bare_compare)
{
	TIMED(while (!__sync_bool_compare_and_swap(&word, 0, 1)) continue);
	compute(HOLD_US);
	__atomic_store_n(&word, 0, __ATOMIC_RELEASE);
}

STEP(in_bit)
{
	TIMED(while (__atomic_fetch_or(&word, 4, __ATOMIC_ACQUIRE) & 4) continue);
	compute(HOLD_US);
	__atomic_store_n(&word, 0, __ATOMIC_RELEASE);
}

STEP(in_yield)
{
	TIMED(while (__atomic_exchange_n(&word, 1, __ATOMIC_ACQUIRE)) sched_yield());
	usleep(1000);
	__atomic_store_n(&word, 0, __ATOMIC_RELEASE);
}

STEP(poll_for_work)
{
	while (!__atomic_load_n(&word, __ATOMIC_ACQUIRE))
		RELAX();
}

STEP(poll_mailbox)
{
	while (!__atomic_exchange_n(&mailbox, NULL, __ATOMIC_ACQUIRE))
		RELAX();
}

STEP(walk_list)
{
	static void *nodes[4096];

	for (int i = 0; !nodes[4094] && i < 4095; i++)
		nodes[i] = &nodes[i + 1];
	for (void *volatile *node = nodes; node; node = *node)
		continue;
}

STEP(mark_list)
{
	static struct node {
		struct node *next;
		int mark;
	} nodes[4096];

	for (int i = 0; !nodes[4094].next && i < 4095; i++)
		nodes[i].next = &nodes[i + 1];
	for (struct node *node = nodes; node; node = node->next)
		__atomic_store_n(&node->mark, 1, __ATOMIC_SEQ_CST);
}

/* All but the first round find each node marked. */
STEP(visit_nodes)
{
	static int marks[4096];

	for (int i = 0; i < 4096; i++)
		if (!__atomic_exchange_n(&marks[i], 1, __ATOMIC_ACQUIRE))
			compute(1);
}

STEP(add_lock_free)
{
	int old = __atomic_load_n(&word, __ATOMIC_RELAXED);

	while (!__atomic_compare_exchange_n(&word, &old, old ^ 6, true, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED))
		continue;
}

STEP(await_ticket)
{
	while (__atomic_load_n(&word, __ATOMIC_ACQUIRE) != number + 1)
		continue;
}

STEP(take_alone)
{
	pthread_spin_lock(&log_lock);
	pthread_spin_unlock(&log_lock);
	while (__atomic_test_and_set(&flag, __ATOMIC_ACQUIRE))
		continue;
	__atomic_clear(&flag, __ATOMIC_RELEASE);
}

int main(int argc, char **argv)
{
	static const struct kind kinds[] = {
		{ "pthread", in_pthread },
		{ "sleeper", behind_sleeper },
		{ "adaptive", in_adaptive },
		{ "reader", in_reader },
		{ "exchange", in_exchange },
		{ "test-first", in_test_first },
		{ "compare", in_compare },
		{ "yield", in_yield },
		{ "poll", poll_for_work },
		{ "mailbox", poll_mailbox },
		{ "list", walk_list },
		{ "marks", mark_list },
		{ "alone", take_alone },
		{ "bare-compare", in_bare_compare },
		{ "bit", in_bit },
		{ "visits", visit_nodes },
		{ "lock-free", add_lock_free },
		{ "ticket", await_ticket },
		{},
	};

	pthread_spin_init(&log_lock, 0);
	return run_rounds(kinds, argc, argv);
}
