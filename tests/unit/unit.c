// SPDX-License-Identifier: BSD-2-Clause
#include "unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <stdio.h>

#include "runtimes/runtimes.h"

const char *file_of(const void *bytes, size_t size)
{
	static char path[64];
	static int fd = -1;

	if (fd >= 0)
		close(fd);
	fd = memfd_create("test", 0);
	assert_int_equal(write(fd, bytes, size), size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

const char *taken_error(void)
{
	static struct error error;

	error = error_take();
	return error.message;
}

const struct stack *stack_of(struct profile *profile, const char *const *functions)
{
	const struct frame *frames[16];
	uint32_t nr = 0;

	for (; functions[nr]; nr++) {
		struct frame frame = { .address =
					       0xffffffff8100003f + 0x100 * strlen(functions[nr]),
				       .offset = 0x3f,
				       .function = functions[nr] };

		frames[nr] = profile_frame(profile, &frame);
	}
	return profile_stack(profile, frames, nr, 0, 0);
}

const struct stack *user_stack_with(struct profile *profile, const char *const *functions)
{
	const struct frame *frames[16];
	uint32_t nr = 0;

	for (; functions[nr]; nr++) {
		const char *bar = strchr(functions[nr], '|'), *name = bar ? bar + 1 : functions[nr];
		char module[64] = "app";
		struct object_file file = { .path = "/app" };

		if (bar)
			snprintf(module, sizeof(module), "%.*s", (int)(bar - functions[nr]),
				 functions[nr]);
		if (is_managed_language(module))
			file.path = module;
		frames[nr] =
			profile_frame(profile, &(struct frame){ .address = 0x1000,
								.offset = 0x3f,
								.function = *name ? name : NULL,
								.module = module,
								.file = &file });
	}
	return profile_stack(profile, frames, nr, 0, 0);
}

struct stats *add_wait(struct profile *profile, struct subject subject, struct span span)
{
	struct stats stats = {};

	stats_add_wait(&stats, &span);
	profile_add(profile, &subject, &stats);
	return &profile->rows.items[profile->rows.nr - 1].stats;
}

uint64_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return *seed >> 24;
}

const struct task *task_of_name(void *profile, const struct task_name *name)
{
	return profile_task(profile, name->id, 0,
			    &(struct task){ .pid = name->pid, .comm = name->comm });
}

const struct cgroup *no_cgroup(void *profile, uint64_t id)
{
	return NULL;
}
