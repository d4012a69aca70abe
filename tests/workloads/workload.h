/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of the program that stages contention from user space. main.c has its usage. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

uint64_t now_ns(void);

/* Counts among the CPUs that the program was started on, and wraps around. */
void pin_to_nth_cpu(long n);
long count_cpus(void);

/* Each gets its own name and its arguments, and returns the exit status. */
typedef int workload(int argc, char **argv);

workload run_storm, run_holds, run_queue, run_chain, run_smaps, run_crowd, run_convoy, run_stall;
