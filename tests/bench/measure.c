// SPDX-License-Identifier: BSD-2-Clause
/*
 * measure [--empty | --floor] OUTPUT COMMAND...
 *
 * Runs a command with the kernel's BPF statistics on. Writes the CPU time that its own parent took
 * meanwhile and the time that passed, and then "NAME RUNS NANOSECONDS" for each program that is loaded. Start it as a
 * tracer's command, so that the tracer's programs still are. The statistics are on only while a
 * descriptor is open, so no sysctl changes.
 *
 * --empty attaches programs that do nothing to the lock tracepoints. --floor attaches them to the
 * scheduler's too, and leaves the statistics off.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "empty.skel.h"

static void write_programs(FILE *out)
{
	for (__u32 id = 0; !bpf_prog_get_next_id(id, &id);) {
		struct bpf_prog_info info = {};
		__u32 size = sizeof(info);
		int fd = bpf_prog_get_fd_by_id(id);

		if (fd < 0)
			continue;
		if (!bpf_obj_get_info_by_fd(fd, &info, &size) && info.name[0])
			fprintf(out, "%s %llu %llu\n", info.name, info.run_cnt, info.run_time_ns);
		close(fd);
	}
}

static long long parent_time(void)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(getppid(), &clock) || clock_gettime(clock, &time))
		errx(1, "cannot read the tracer's clock");
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
	bool is_floor = argc > 1 && !strcmp(argv[1], "--floor");
	int stats = -1, status;
	long long before, start;
	pid_t child;
	FILE *out;

	if (is_floor || (argc > 1 && !strcmp(argv[1], "--empty"))) {
		struct empty_bpf *empty = empty_bpf__open_and_load();

		if (!empty)
			err(1, "cannot load the empty programs");
		bpf_program__set_autoattach(empty->progs.empty_switch, is_floor);
		bpf_program__set_autoattach(empty->progs.empty_waking, is_floor);
		if (empty_bpf__attach(empty))
			err(1, "cannot attach the empty programs");
		argv++, argc--;
	}
	if (argc < 3)
		errx(2, "usage: measure [--empty | --floor] OUTPUT COMMAND...");

	if (!is_floor)
		stats = bpf_enable_stats(BPF_STATS_RUN_TIME);
	if (!is_floor && stats < 0)
		err(1, "cannot turn BPF statistics on");
	before = parent_time();
	start = now();
	if (posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) ||
	    waitpid(child, &status, 0) < 0 || status)
		errx(1, "%s failed", argv[2]);
	if (stats >= 0)
		close(stats);

	out = fopen(argv[1], "w");
	if (!out)
		err(1, "%s", argv[1]);
	fprintf(out, "%lld %lld\n", parent_time() - before, now() - start);
	write_programs(out);
	return fclose(out) != 0;
}
