// SPDX-License-Identifier: BSD-2-Clause
#include "base/untrusted.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Closes @handle, which was opened with O_PATH. */
static int reopen(int handle, struct stat *status)
{
	char link[32];
	int fd = -1;

	if (handle < 0)
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	/* Without O_NONBLOCK, the file's owner could block this open with a lease. */
	if (!fstat(handle, status) && S_ISREG(status->st_mode))
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(handle);
	return fd;
}

int open_in_root(int root, const char *path, struct stat *status)
{
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	if (root < 0)
		return -1;
	return reopen((int)syscall(SYS_openat2, root, path, &how, sizeof(how)), status);
}

int open_regular_file(const char *path, struct stat *status)
{
	return reopen(open(path, O_PATH | O_CLOEXEC), status);
}

int open_root(int pid)
{
	char path[32] = "/";

	if (pid)
		snprintf(path, sizeof(path), "/proc/%d/root", pid);
	return open(path, O_PATH | O_CLOEXEC | O_DIRECTORY);
}
