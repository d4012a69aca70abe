// SPDX-License-Identifier: BSD-2-Clause
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

char *read_fd(int fd, size_t limit, size_t *size)
{
	size_t used = 0, room = 1 << 16;
	char *bytes = must(malloc(room));

	for (;;) {
		ssize_t got = read(fd, bytes + used, room - used - 1);

		if (!got)
			break;
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0 || used + got > limit) {
			int error = got < 0 ? errno : EFBIG;

			free(bytes);
			errno = error;
			return NULL;
		}
		used += got;
		if (used + 1 == room) {
			room *= 2;
			bytes = must(realloc(bytes, room));
		}
	}
	bytes[used] = '\0';
	if (size)
		*size = used;
	return bytes;
}

char *read_file(const char *path, size_t limit, size_t *size)
{
	int error, fd = open(path, O_RDONLY | O_CLOEXEC);
	char *bytes;

	if (fd < 0)
		return NULL;
	bytes = read_fd(fd, limit, size);
	error = errno;
	close(fd);
	errno = error;
	return bytes;
}

bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
