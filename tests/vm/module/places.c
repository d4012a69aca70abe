// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* Cases for lock naming: the same wait, on semaphores in different kinds of memory. */
#include <linux/percpu.h>
#include <linux/semaphore.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "stage.h"

#define MAX_TRIES 2048

/* A size that few of the kernel's own caches share. */
#define MERGED_SIZE 1720

struct stage_alpha {
	u64 before;
	struct semaphore first;
};

struct stage_beta {
	u64 before;
	struct semaphore second;
};

/* These three caches get merged. The first two have the same layout, so they are ambiguous. */
struct stage_gamma {
	u64 before[3];
	struct semaphore third;
};

struct stage_delta {
	u64 before[3];
	struct semaphore fourth;
};

struct stage_epsilon {
	u64 before[9];
	struct semaphore fifth;
};

static struct stage_global {
	u64 before[2];
	struct semaphore inside;
} stage_global;

static struct {
	u64 before[2];
	struct semaphore inside;
} stage_untyped;

static DEFINE_PER_CPU(struct semaphore, stage_percpu);

/* Nothing else would keep its type in the debug information. */
static struct stage_gamma *never_allocated __used;

static struct kmem_cache *alphas, *betas, *gammas, *deltas, *epsilons;
static struct stage_alpha *alpha;
static struct stage_beta *beta;
static struct stage_delta *delta;
static struct stage_epsilon *epsilon;
static struct semaphore *kmalloced, *vmalloced, *chosen;

/* Frees the alpha, and allocates betas until one reuses its address. */
static struct semaphore *reuse_alpha(void)
{
	static void *tried[MAX_TRIES];
	void *wanted = alpha;
	int nr = 0;

	kmem_cache_free(alphas, alpha);
	alpha = NULL;
	kmem_cache_shrink(alphas);
	do
		tried[nr] = kmem_cache_alloc(betas, GFP_KERNEL | __GFP_NOFAIL);
	while (tried[nr] != wanted && ++nr < MAX_TRIES - 1);
	beta = tried[nr] == wanted ? wanted : kmem_cache_alloc(betas, GFP_KERNEL | __GFP_NOFAIL);
	while (nr--)
		kmem_cache_free(betas, tried[nr]);
	return &beta->second;
}

static struct semaphore *new_alpha(void)
{
	if (beta)
		kmem_cache_free(betas, beta);
	beta = NULL;
	kmem_cache_shrink(betas);
	alpha = alpha ?: kmem_cache_alloc(alphas, GFP_KERNEL | __GFP_NOFAIL);
	return &alpha->first;
}

/* The semaphore is initialized as already held. */
#define DEFINE_PLACE(name, place)                                                           \
	DEFINE_KIND(name, sema_init(chosen = (place), 0), up(chosen), ALWAYS(down(chosen)), \
		    up(chosen))

DEFINE_PLACE(alpha, new_alpha())
DEFINE_PLACE(beta, alpha ? reuse_alpha() : &beta->second)
DEFINE_PLACE(delta, &delta->fourth)
DEFINE_PLACE(epsilon, &epsilon->fifth)
DEFINE_PLACE(global, &stage_global.inside)
DEFINE_PLACE(untyped, &stage_untyped.inside)
DEFINE_PLACE(percpu, per_cpu_ptr(&stage_percpu, PARKER_CPU))
DEFINE_PLACE(kmalloced, kmalloced)
DEFINE_PLACE(vmalloced, vmalloced)

const struct kind place_kinds[] = {
	KIND(alpha, linger_asleep),	KIND(beta, linger_asleep),
	KIND(delta, linger_asleep),	KIND(epsilon, linger_asleep),
	KIND(global, linger_asleep),	KIND(untyped, linger_asleep),
	KIND(percpu, linger_asleep),	KIND(kmalloced, linger_asleep),
	KIND(vmalloced, linger_asleep), {},
};

/* A cache with a constructor is never merged. */
static void construct(void *object)
{
}

int places_init(void)
{
	alphas = kmem_cache_create("stage_alpha", sizeof(*alpha), 0, 0, construct);
	betas = kmem_cache_create("stage_beta", sizeof(*beta), 0, 0, construct);
	gammas = kmem_cache_create("stage_gamma", MERGED_SIZE, 0, 0, NULL);
	deltas = kmem_cache_create("stage_delta", MERGED_SIZE, 0, 0, NULL);
	epsilons = kmem_cache_create("stage_epsilon", MERGED_SIZE, 0, 0, NULL);
	if (alphas && betas && gammas && deltas && epsilons) {
		delta = kmem_cache_alloc(deltas, GFP_KERNEL);
		epsilon = kmem_cache_alloc(epsilons, GFP_KERNEL);
	}
	kmalloced = kmalloc(sizeof(*kmalloced), GFP_KERNEL);
	vmalloced = vmalloc(sizeof(*vmalloced));
	return delta && epsilon && kmalloced && vmalloced ? 0 : -ENOMEM;
}

void places_exit(void)
{
	kfree(alpha);
	kfree(beta);
	kfree(delta);
	kfree(epsilon);
	kfree(kmalloced);
	vfree(vmalloced);
	kmem_cache_destroy(epsilons);
	kmem_cache_destroy(deltas);
	kmem_cache_destroy(gammas);
	kmem_cache_destroy(betas);
	kmem_cache_destroy(alphas);
}
