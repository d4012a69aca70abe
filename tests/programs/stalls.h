/* SPDX-License-Identifier: BSD-2-Clause */
/* Stalls with a known lock, culprit and cause. stalls.c runs them. */
#pragma once

#include <stdbool.h>

#define MIB (1L << 20)

typedef void step(long id);

struct stall {
	const char *name;
	void (*prepare)(void);
	step *victim, *culprit; /* each is repeated */
	int nr_victims, nr_culprits;
	bool culprit_is_outside; /* in a process of its own */
	bool runs_apart;	 /* on other CPUs than the victims */
};

/* Each ends with one that has no name. */
extern const struct stall kernel_stalls[], other_stalls[], user_stalls[];

/* Whether to take lockstat's advice. */
extern bool is_fixed;

/* A sleep that is no part of the step's time. */
void rest(long microseconds);
void compute(long microseconds);
long check(long result);

/* Each thread's own file of that name, or of that name and @id. */
int open_once(const char *name, long id);
