/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

/* How often the calling thread has gone to sleep. */
static inline long count_sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* For a thread of this process. */
static inline bool is_asleep(int tid)
{
	char path[64], text[256] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	file = fopen(path, "r");
	if (!file || !fgets(text, sizeof(text), file))
		err(1, "%s", path);
	fclose(file);
	return strstr(text, ") S ") || strstr(text, ") D ");
}
