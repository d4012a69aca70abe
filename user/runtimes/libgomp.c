// SPDX-License-Identifier: BSD-2-Clause
/*
 * GCC's OpenMP library. Most of its entry points end in a tail call and leave no frame, so they are
 * matched as the target of the application's call instruction.
 */
#include "runtimes/runtime.h"

#define LIBGOMP_FRAMES "@libgomp*", "GOMP_*", "gomp_*", "omp_set_*", "omp_unset_*"
#define LIBGOMP	       ANY_OF(LIBGOMP_FRAMES)
#define NAMED_LOCKS    ANY_OF("GOMP_critical_name_start", "*omp_set_lock*", "*omp_set_nest_lock*")
#define BARRIER	       "omp barrier"

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ LOCK(WAIT_USER_MUTEX), .frames = ANY_OF("GOMP_critical_start"), .innermost = LIBGOMP,
	  .name = "omp critical" },
	{ LOCK(WAIT_USER_MUTEX), .frames = ANY_OF("GOMP_atomic_start"), .innermost = LIBGOMP,
	  .name = "omp atomic" },
	{ LOCK(WAIT_USER_MUTEX), .frames = NAMED_LOCKS,
	  .innermost = LIBGOMP },

	{ SPINNING, .frames = ANY_OF("GOMP_critical_start"), .innermost = LIBGOMP, .name = "omp critical" },
	{ SPINNING, .frames = ANY_OF("GOMP_atomic_start"), .innermost = LIBGOMP, .name = "omp atomic" },
	{ SPINNING, .frames = NAMED_LOCKS, .innermost = LIBGOMP },

	/* A thread at a barrier waits for the next parallel region or for a slower thread. Its spinning matters if that lacks a CPU. */
	{ SPINNING, .flags = WAS_PREEMPTED, .innermost = LIBGOMP, .name = BARRIER },
	{ RUNNING, .innermost = LIBGOMP },
	{ IDLE, .innermost = LIBGOMP, .frames = ANY_OF("GOMP_barrier*", "GOMP_parallel*", "GOMP_*_end*", "GOMP_task*", "gomp_*barrier*") },
	{ IDLE, .innermost = LIBGOMP, .frames = ANY_OF("start_thread", "clone*", "__clone*") },
	{ UNCLASSIFIED, .innermost = LIBGOMP },
	{},
};

static const struct lock_advice advice[] = {
	{ .locks = ANY_OF(BARRIER), .is_barrier = true,
	  .text = "OpenMP's threads spin at a barrier, while those that they wait for have no CPU.",
	  .remedy = "Set OMP_WAIT_POLICY=passive, or lower OMP_NUM_THREADS." },
	{ .locks = ANY_OF("omp critical"),
	  .text = "All OpenMP critical sections without a name share this one lock.",
	  .remedy = "Use a reduction, or name the sections that protect different data." },
	{ .locks = ANY_OF(".gomp_critical_user_*"),
	  .text = "The OpenMP critical sections with this name take turns.",
	  .remedy = "Use a reduction, or gather results in each thread and enter the section once." },
	{ .locks = ANY_OF("omp atomic"),
	  .text = "OpenMP's atomic updates and reductions share one lock if the CPU cannot do them in one instruction.",
	  .remedy = "Gather results in each thread, or use a type of at most 8 bytes." },
	{ SPINS_BEFORE_SLEEPING, .within = NAMED_LOCKS },
	{},
};

const struct runtime libgomp_runtime = {
	.plumbing = ANY_OF(LIBGOMP_FRAMES),
	.rules = rules,
	.advice = advice,
};
/* clang-format on */
