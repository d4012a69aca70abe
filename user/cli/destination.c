// SPDX-License-Identifier: BSD-2-Clause
#include "cli/destination.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

static bool is_open_as(const char *path, int fd)
{
	struct stat a, b;

	return !stat(path, &a) && !fstat(fd, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int destination_open(struct destination *destination, const char *path)
{
	int fd;

	if (path && !strcmp(path, "-"))
		path = NULL;
	*destination = (struct destination){ .path = path };
	destination->is_stdout = !path || is_open_as(path, STDOUT_FILENO);
	/* Opening /dev/stderr anew would write over what is in a file that it is redirected to. */
	destination->is_shared = destination->is_stdout || is_open_as(path, STDERR_FILENO);
	if (destination->is_shared) {
		fd = fcntl(destination->is_stdout ? STDOUT_FILENO : STDERR_FILENO, F_DUPFD_CLOEXEC,
			   STDERR_FILENO + 1);
	} else {
		destination->is_new = access(path, F_OK);
		fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	}
	destination->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!destination->file)
		return fail(-errno,
			    "cannot write to %s: %m. Give --output a file that can be written",
			    path ?: "stdout");
	return 0;
}

FILE *destination_begin(struct destination *destination)
{
	destination->is_new = false;
	/* Pipes and devices refuse, and need not. */
	if (!destination->is_shared && ftruncate(fileno(destination->file), 0) && errno != EINVAL)
		log_warning("cannot empty %s: %m", destination->path);
	return destination->file;
}

int destination_close(struct destination *destination)
{
	int error = ferror(destination->file) ? errno : 0;

	if (fclose(destination->file))
		error = errno;
	destination->file = NULL;
	if (!error)
		return 0;
	return fail(-error, "cannot write the report to %s: %s. %s", destination->path ?: "stdout",
		    strerror(error),
		    error == EPIPE ? "Its reader has gone; use -E for fewer rows" :
				     "Free some space, or give --output another place");
}

void destination_abandon(struct destination *destination)
{
	if (!destination->file)
		return;
	fclose(destination->file);
	destination->file = NULL;
	if (destination->is_new)
		unlink(destination->path);
}
