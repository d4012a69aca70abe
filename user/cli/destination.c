// SPDX-License-Identifier: BSD-2-Clause
#include "cli/destination.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static bool is_open_as(const char *path, int fd)
{
	struct stat a, b;

	return !stat(path, &a) && !fstat(fd, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Replacing a file would change its owner and break hard links, and fails on a mount point. */
static bool can_replace(const char *path)
{
	struct statx old;

	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &old))
		return errno == ENOENT;
	return !statx(AT_FDCWD, path, 0, STATX_BASIC_STATS, &old) && S_ISREG(old.stx_mode) &&
	       old.stx_uid == geteuid() && old.stx_nlink == 1 &&
	       !(old.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

int destination_open(struct destination *destination, const char *path, bool is_stream)
{
	int fd;

	if (path && !strcmp(path, "-"))
		path = NULL;
	*destination = (struct destination){ .path = path };
	destination->is_stdout = !path || is_open_as(path, STDOUT_FILENO);
	/* If stderr is redirected to a file, reopening /dev/stderr would overwrite its contents. */
	destination->is_shared = destination->is_stdout || is_open_as(path, STDERR_FILENO);
	if (destination->is_shared) {
		fd = fcntl(destination->is_stdout ? STDOUT_FILENO : STDERR_FILENO, F_DUPFD_CLOEXEC,
			   STDERR_FILENO + 1);
	} else if (!is_stream && can_replace(path) &&
		   !replacement_open(&destination->replacement, path, 0666)) {
		destination->file = destination->replacement.file;
		return 0;
	} else {
		destination->is_new = faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW);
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
	/* Pipes and devices fail with EINVAL, and need no truncation. */
	if (!destination->is_shared && ftruncate(fileno(destination->file), 0) && errno != EINVAL)
		log_warning("cannot empty %s: %m", destination->path);
	return destination->file;
}

int destination_close(struct destination *destination)
{
	int error = ferror(destination->file) ? errno : 0;
	bool is_replaced = destination->replacement.file;
	const char *remedy = "Free some space, or give --output another place";

	if (is_replaced)
		error = -replacement_commit(&destination->replacement);
	else if (fclose(destination->file))
		error = errno;
	destination->file = NULL;
	if (!error)
		return 0;
	if (error == EPIPE)
		remedy = "Its reader has gone; use -E for fewer rows";
	return fail(-error, "cannot write the report to %s%s: %s. %s",
		    destination->path ?: "stdout", is_replaced ? ", which is left as it was" : "",
		    strerror(error), remedy);
}

void destination_abandon(struct destination *destination)
{
	if (!destination->file)
		return;
	if (destination->replacement.file)
		replacement_abandon(&destination->replacement);
	else
		fclose(destination->file);
	destination->file = NULL;
	if (destination->is_new)
		unlink(destination->path);
}
