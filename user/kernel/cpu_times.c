// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/cpu_times.h"

#include <unistd.h>

#include "base/units.h"

uint64_t clock_tick(void)
{
	return NS_PER_SEC / sysconf(_SC_CLK_TCK);
}

/* The columns of /proc/stat. Those after these overlap them. */
enum {
	USER,
	NICE,
	SYSTEM,
	IDLE,
	IOWAIT,
	IRQ,
	SOFTIRQ,
	STEAL,
	NR_COLUMNS
};

struct cpu_times read_cpu_times(const struct kernel *kernel, enum steal_reader reader)
{
	FILE *stat = fopen("/proc/stat", "re");
	uint64_t ticks[NR_COLUMNS] = {}, total = 0;
	char word[32];

	for (int i = 0; stat && i < NR_COLUMNS; i++) {
		if (fscanf(stat, i ? "%31s" : "cpu %31s", word) == 1)
			parse_number(word, 10, UINT64_MAX, &ticks[i]);
		total += ticks[i];
	}
	if (stat)
		fclose(stat);
	return (struct cpu_times){
		.total = event_log_number(kernel->log, RECORD_CPU_TIME, reader,
					  total * clock_tick()),
		.idle = event_log_number(kernel->log, RECORD_IDLE_TIME, reader,
					 (ticks[IDLE] + ticks[IOWAIT]) * clock_tick()),
		.steal = event_log_number(kernel->log, RECORD_STEAL_TIME, reader,
					  ticks[STEAL] * clock_tick()),
	};
}
